import { z } from "zod";
import { MINUTE } from "../../../model/clock.ts";
import { messageOf, PermanentError } from "../../../model/errors.ts";
import {
  connectionText,
  type Resolved,
  connectionName,
  webAddress,
} from "../../../definitions/connections.ts";
import type { JobContext } from "../../../definitions/job-type.ts";
import { nodeAgents } from "../../../platform/network/node-agents.ts";
import { TurnedAway } from "../remote/once.ts";

export const awsConnection = z
  .strictObject({
    type: z.literal("aws"),
    region: z.string().min(1),
    endpoint: webAddress.optional(),
    profile: z.string().optional(),
    accessKeyId: connectionText
      .optional()
      .describe("Without keys, the SDK finds the worker's own credentials"),
    secretAccessKey: connectionText.optional(),
    sessionToken: connectionText.optional(),
    emrPollsPerMinute: z.number().positive().optional().describe("20 by default, of an account's usual 30"),
  })
  .refine((aws) => !aws.accessKeyId === !aws.secretAccessKey, "Give both accessKeyId and secretAccessKey");

export type AwsConnection = Partial<Resolved<z.infer<typeof awsConnection>>>;

export const awsFields = {
  connection: connectionName.optional(),
  region: z.string().optional().describe("In place of the connection's, or the worker's AWS_REGION"),
};

export async function awsOf(
  context: JobContext<{ connection?: string; region?: string }>,
): Promise<AwsConnection> {
  const { connection, region } = context.settings;
  const named: AwsConnection = connection ? await context.connection(connection) : {};
  const aws = { ...named, region: region ?? named.region ?? context.services.env.AWS_REGION };
  if (!aws.region) throw new PermanentError("Give the task a region, or a connection of type aws.");
  return aws;
}

function configOf(aws: AwsConnection): object {
  const { region, endpoint, profile, accessKeyId, secretAccessKey, sessionToken } = aws;
  // Keep-alive probes stop a NAT gateway from dropping the idle connection of a long invocation.
  const agents = nodeAgents({ keepAlive: true, keepAliveMsecs: 30_000, maxSockets: Infinity });
  const requestHandler = { ...agents, requestTimeout: MINUTE, throwOnRequestTimeout: true };
  return {
    region,
    endpoint,
    profile,
    credentials: accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken } : undefined,
    // The SDK would send a start again after a reset or a 500, and so run the job twice.
    maxAttempts: 1,
    requestHandler,
    // For the clients that find credentials. Those for SSO would not take the handler above.
    clientConfig: { requestHandler },
  };
}

/** Keeps one client a connection, since finding credentials is slow, and loads its library at the first use. */
export function clientsOf<Client>(
  create: (config: object) => Promise<Client>,
): (connection: AwsConnection) => Promise<Client> {
  const clients = new Map<string, Promise<Client>>();
  return (connection) => {
    const key = JSON.stringify(connection);
    if (!clients.has(key)) clients.set(key, create(configOf(connection)));
    return clients.get(key)!;
  };
}

export const lambdaClient = clientsOf(
  async (config) => new (await import("@aws-sdk/client-lambda")).Lambda(config),
);

/** Nothing ran, and the cause may pass: a limit, or a function whose network, mounts or snapshot are not ready. */
const NOT_NOW =
  /Throttl|TooManyRequests|NotReady|Pending|ResourceConflict|LimitReached|EC2Unexpected|Mount(Connectivity|Timeout)|SnapStart(Timeout|Regeneration)|CredentialsProviderError/;
/** Nothing ran, and nothing will until its settings are mended. Lambda answers these with a 502. */
const SET_UP_WRONGLY = /^(KMS|Invalid|EC2AccessDenied)/;

/** An SDK error as `TurnedAway` (try later), `PermanentError` (refused) or a plain one (outcome unknown). */
export function awsError(error: unknown): Error {
  const { name, $metadata } = error as Error & { $metadata?: { httpStatusCode?: number } };
  const status = $metadata?.httpStatusCode;
  const message = status ? `${name}: ${messageOf(error)}` : messageOf(error);
  if (NOT_NOW.test(name) || status === 429) return new TurnedAway(message, { cause: error });
  const refused = (status !== undefined && status >= 400 && status < 500) || SET_UP_WRONGLY.test(name);
  return new (refused ? PermanentError : Error)(message, { cause: error });
}

export function consoleLink({ region }: AwsConnection, service: string, page: string): string {
  return `https://${region}.console.aws.amazon.com/${service}/home?region=${region}#${page}`;
}

export async function probeAws(connection: AwsConnection): Promise<string> {
  const lambda = await lambdaClient(connection);
  try {
    await lambda.getAccountSettings();
  } catch (error) {
    // Only credentials that AWS knows get as far as being denied, and no task needs this permission.
    if ((error as Error).name !== "AccessDeniedException") throw awsError(error);
  }
  return `AWS accepts the credentials in ${connection.region}`;
}
