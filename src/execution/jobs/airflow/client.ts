import { z } from "zod";
import { PermanentError } from "../../../model/errors.ts";
import { stringifyJson, tryParseJson } from "../../../model/json.ts";
import { connectionText, type Resolved, connectionUrl } from "../../../definitions/connections.ts";
import {
  basicAuthorization,
  below,
  isTransient,
  type Reply,
  request,
} from "../../../platform/http-client.ts";

export const airflowConnection = z.strictObject({
  type: z.literal("airflow"),
  url: connectionUrl,
  version: z.literal([2, 3]).optional().describe("Airflow's major version; 3 by default"),
  username: connectionText.optional(),
  password: connectionText.optional(),
  token: connectionText.optional().describe("A bearer token, in place of the user name and password"),
});

export type AirflowConnection = Resolved<z.infer<typeof airflowConnection>>;

export interface DagRun {
  dag_run_id: string;
  state: "queued" | "running" | "success" | "failed";
  run_type: string;
  run_after?: string;
  execution_date?: string;
  data_interval_end: string | null;
}

/** By address and login. Airflow says when one has expired, so none needs a timer. */
const tokens = new Map<string, Promise<string>>();

/** Airflow's own words, which are a string, a list of problems or (with raw SQL, so not shown) an object. */
function detailOf(reply: Reply): string {
  const body = tryParseJson<{ detail?: unknown; title?: string; error?: string }>(reply.text);
  if (Array.isArray(body?.detail)) {
    const problems = body.detail as { loc?: string[]; msg?: string }[];
    return problems.map(({ loc = [], msg }) => `${loc.at(-1)}: ${msg}`).join("; ");
  }
  return typeof body?.detail === "string" ? body.detail : (body?.title ?? body?.error ?? "no reason given");
}

export function airflowError(reply: Reply, doing: string): Error {
  const message = `Airflow answered ${reply.status} when asked to ${doing}: ${detailOf(reply)}`;
  return isTransient(reply.status) ? new Error(message) : new PermanentError(message);
}

export class AirflowClient {
  readonly version: 2 | 3;
  readonly #connection: AirflowConnection;

  constructor(connection: AirflowConnection) {
    this.#connection = connection;
    this.version = connection.version ?? 3;
  }

  linkTo(dag: string, runId?: string): string {
    const run = this.version === 3 ? "/runs/" : "/grid?dag_run_id=";
    const path = `/dags/${encodeURIComponent(dag)}${runId ? run + encodeURIComponent(runId) : ""}`;
    return below(this.#connection.url, path).href;
  }

  async send(method: string, path: string, body?: unknown, accept = "application/json"): Promise<Reply> {
    const url = below(this.#connection.url, `/api/v${this.version - 1}${path}`);
    const attempt = async (): Promise<Reply> => {
      const headers = { accept, "content-type": "application/json", ...(await this.#authorization()) };
      return request(url, { method, headers, body: stringifyJson(body) });
    };
    const reply = await attempt();
    const stale = reply.status === 401 || (reply.status === 403 && reply.text.includes("Invalid JWT"));
    return stale && tokens.delete(this.#login) ? attempt() : reply;
  }

  /** Undefined when Airflow says that it has no such thing. A 404 from a proxy in front of it is an outage. */
  async find<Body>(path: string, doing: string): Promise<Body | undefined> {
    const reply = await this.send("GET", path);
    const body = tryParseJson<Body & { detail?: unknown }>(reply.text);
    if (reply.status === 404 && body?.detail !== undefined) return undefined;
    if (reply.status === 404 && !body)
      throw new Error(
        `Airflow ${this.version}'s API is not at ${this.#connection.url}. Check the url and version`,
      );
    if (!reply.ok) throw airflowError(reply, doing);
    if (!body) throw new Error(`What answers at ${this.#connection.url} is not Airflow's API`);
    return body;
  }

  get #login(): string {
    const { url, username, password } = this.#connection;
    return JSON.stringify([url, username, password]);
  }

  async #authorization(): Promise<{ authorization?: string }> {
    const { token, username, password } = this.#connection;
    if (token) return { authorization: `Bearer ${token}` };
    if (!username) return {};
    if (this.version === 2) return { authorization: basicAuthorization(username, password) };
    const issued = tokens.get(this.#login) ?? this.#signIn();
    tokens.set(this.#login, issued);
    try {
      return { authorization: `Bearer ${await issued}` };
    } catch (error) {
      tokens.delete(this.#login);
      throw error;
    }
  }

  async #signIn(): Promise<string> {
    const { url, username, password } = this.#connection;
    const reply = await request(below(url, "/auth/token"), {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ username, password }),
    });
    const token = tryParseJson<{ access_token?: string }>(reply.text)?.access_token;
    if (token) return token;
    if (reply.status !== 404 && reply.status !== 405) throw airflowError(reply, `sign in as ${username}`);
    throw new PermanentError(
      `${url} issues no tokens. If it is Airflow 2, give the connection "version: 2".`,
    );
  }
}

export function dagPath(dag: string): string {
  return `/dags/${encodeURIComponent(dag)}`;
}

export function runPath(dag: string, runId: string): string {
  return `${dagPath(dag)}/dagRuns/${encodeURIComponent(runId)}`;
}
