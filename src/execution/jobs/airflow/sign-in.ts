import { execa } from "execa";
import type { ConnectionContext } from "../../../definitions/job-type.ts";
import { HOUR, MINUTE } from "../../../model/clock.ts";
import { PermanentError } from "../../../model/errors.ts";
import { tryParseJson } from "../../../model/json.ts";
import { basicAuthorization, below, type Reply, request } from "../../../platform/http-client.ts";
import { type AwsConnection, awsError, clientsOf } from "../aws/connection.ts";
import { cleanEnvironment } from "../process/task-process.ts";
import type { AirflowConnection } from "./connection.ts";
import { airflowError } from "./errors.ts";

type Headers = Record<string, string>;

/** Airflow says when a session has expired. A gateway in front of it may not, so none is kept for longer than this. */
const LONGEST_SESSION = HOUR / 2;

/** By connection. */
const sessions = new Map<string, { headers: Promise<Headers>; since: number }>();

const mwaaClient = clientsOf(
  async (config) =>
    new (await import("@aws-sdk/client-mwaa")).MWAA({
      ...config,
      // The SDK puts "env." before the host, which an endpoint that is given in full has no place for.
      disableHostPrefix: !!(config as AwsConnection).endpoint,
    }),
);

const bearer = (token: string): Headers => ({ authorization: `Bearer ${token}` });

function ownHeaders({ headers = {} }: AirflowConnection): Headers {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
}

function post(connection: AirflowConnection, path: string, type: string, body: string): Promise<Reply> {
  const headers = { "content-type": type, ...ownHeaders(connection) };
  return request(below(connection.url, path), { method: "POST", headers, body });
}

async function withPassword(connection: AirflowConnection): Promise<Headers> {
  const { url, username, password } = connection;
  const reply = await post(
    connection,
    "/auth/token",
    "application/json",
    JSON.stringify({ username, password }),
  );
  const token = tryParseJson<{ access_token?: string }>(reply.text)?.access_token;
  if (token) return bearer(token);
  if (reply.status !== 404 && reply.status !== 405) throw airflowError(reply, `sign in as ${username}`);
  throw new PermanentError(`${url} issues no tokens. If it is Airflow 2, give the connection "version: 2".`);
}

async function withCommand(command: string, env: Headers | undefined, cwd: string): Promise<Headers> {
  const { failed, timedOut, exitCode, stdout, stderr } = await execa("/bin/sh", ["-ec", command], {
    cwd,
    env: { ...cleanEnvironment(), ...env },
    extendEnv: false,
    stdin: "ignore",
    timeout: MINUTE,
    killSignal: "SIGKILL",
    maxBuffer: 100_000,
    reject: false,
  });
  const token = stdout.trim();
  if (failed) {
    const cause = timedOut ? "it took over a minute" : stderr.trim().slice(-500) || `exit code ${exitCode}`;
    const message = `The command for Airflow's token failed: ${cause}`;
    // 126 and 127 are the shell's codes for a program that cannot be run. Any other may be the issuer's outage.
    throw exitCode === 126 || exitCode === 127 ? new PermanentError(message) : new Error(message);
  }
  if (/^[!-~]+$/.test(token)) return bearer(token);
  throw new PermanentError("The command for Airflow's token must print the token and nothing else.");
}

/** AWS issues a token that lasts a minute, and the web server gives a session for it. */
async function withMwaa(connection: AirflowConnection, context: ConnectionContext): Promise<Headers> {
  const { connection: name, environment } = connection.mwaa!;
  const aws: AwsConnection = await context.connection(name);
  if (aws.type !== "aws")
    throw new PermanentError(`mwaa needs a connection of type aws, and "${name}" is not one.`);
  const { WebToken = "" } = await (
    await mwaaClient(aws)
  )
    .createWebLoginToken({ Name: environment })
    .catch((error: unknown) => Promise.reject(awsError(error)));
  const [path, cookie] =
    connection.version === 2 ? ["/aws_mwaa/login", "session"] : ["/pluginsv2/aws_mwaa/login", "_token"];
  const form = new URLSearchParams({ token: WebToken }).toString();
  const reply = await post(connection, path, "application/x-www-form-urlencoded", form);
  const session = new RegExp(`^${cookie}=([^;\\n]+)`, "m").exec(reply.header("set-cookie") ?? "")?.[1];
  if (!session) throw airflowError(reply, `sign in to ${environment} as Airflow ${connection.version ?? 3}`);
  return connection.version === 2 ? { cookie: `session=${session}` } : bearer(session);
}

function signIn(connection: AirflowConnection, context: ConnectionContext): Promise<Headers> {
  const { mwaa, token } = connection;
  if (mwaa) return withMwaa(connection, context);
  return typeof token === "object"
    ? withCommand(token.command, token.env, context.projectDir)
    : withPassword(connection);
}

/** For the sign-ins that need no session. */
function standingHeaders({
  mwaa,
  token,
  username,
  password,
  version,
}: AirflowConnection): Headers | undefined {
  if (mwaa || typeof token === "object") return undefined;
  if (token) return bearer(token);
  if (!username) return {};
  return version === 2 ? { authorization: basicAuthorization(username, password) } : undefined;
}

/** Sends with the connection's credentials, and once more with a new session if they are refused. */
export async function sendSignedIn(
  connection: AirflowConnection,
  context: ConnectionContext,
  send: (headers: Headers) => Promise<Reply>,
): Promise<Reply> {
  const standing = standingHeaders(connection);
  if (standing) return send({ ...standing, ...ownHeaders(connection) });
  // Two projects may give one name to different AWS accounts, and one command may print different tokens for them.
  const key = JSON.stringify([connection, context.projectDir]);
  for (let renewed = false; ; renewed = true) {
    let session = sessions.get(key);
    if (!session || performance.now() - session.since > LONGEST_SESSION)
      sessions.set(key, (session = { headers: signIn(connection, context), since: performance.now() }));
    const forget = (): boolean => sessions.get(key) === session && sessions.delete(key);
    const headers = await session.headers.catch((error: unknown) => {
      forget();
      throw error;
    });
    const reply = await send({ ...headers, ...ownHeaders(connection) });
    // A 302 leads to a sign-in page.
    if (renewed || ![401, 403, 302].includes(reply.status)) return reply;
    forget();
  }
}
