import { z } from "zod";
import { PermanentError } from "../../../model/errors.ts";
import { connectionText, type Resolved, connectionUrl } from "../../../definitions/connections.ts";
import {
  basicAuthorization,
  below,
  isTransient,
  type Reply,
  request,
} from "../../../platform/http-client.ts";
import { tryParseJson } from "../../../model/json.ts";

export const oozieConnection = z.strictObject({
  type: z.literal("oozie"),
  url: connectionUrl.describe("Such as http://oozie.example.com:11000/oozie"),
  username: connectionText.describe("Sent as user.name"),
  password: connectionText.optional().describe("For a gateway that takes basic authentication"),
  doAs: connectionText.optional().describe("The user to act for; username must be a proxy user in Oozie"),
  properties: z.record(z.string(), connectionText).optional().describe("Given to every workflow"),
});

export type OozieConnection = Resolved<z.infer<typeof oozieConnection>>;

export interface Workflow {
  id: string;
  status: "PREP" | "RUNNING" | "SUSPENDED" | "SUCCEEDED" | "KILLED" | "FAILED";
  createdTime: string;
  /** For a coordinator's workflow: the coordinator's id, "@" and the action's number. */
  parentId?: string | null;
  actions?: WorkflowAction[];
}

/** One slot of a coordinator. */
export interface CoordinatorAction {
  id: string;
  status: string;
  nominalTime: string;
  /** Its workflow, once it has one. */
  externalId: string | null;
}

export interface WorkflowAction {
  name: string;
  status: string;
  errorCode: string | null;
  errorMessage: string | null;
  consoleUrl: string | null;
}

/** Oozie answers these with a 400, like any other mistake. */
const UNKNOWN_JOB = "E0604";
const ALREADY_RUNNING = "E0801";
/** Its own database failed, which it also reports as a 400. */
const DATABASE_FAULT = /^E060[137]$/;

/** It could not reach HDFS, which it reports as a 400 or a 401, under several codes. */
const HDFS_FAULT =
  /^E0307|ConnectException|connection (exception|refused)|StandbyException|safe ?mode|timed out/i;
const DENIED = /Permission denied|AccessControlException|not allowed to impersonate|FileNotFound/;

/** As Oozie's filters take a time. */
export const minuteOf = (time: Date): string => `${time.toISOString().slice(0, 16)}Z`;

const jobPath = (id: string): string => `/job/${encodeURIComponent(id)}`;

function codeOf(reply: Reply): string | undefined {
  return reply.header("oozie-error-code");
}

function refusal(reply: Reply, doing: string): Error {
  const reason = reply.header("oozie-error-message") ?? codeOf(reply) ?? "no reason given";
  const message = `Oozie answered ${reply.status} when asked to ${doing}: ${reason}`;
  const passing =
    isTransient(reply.status) ||
    DATABASE_FAULT.test(codeOf(reply) ?? "") ||
    (HDFS_FAULT.test(`${codeOf(reply)} ${reason}`) && !DENIED.test(reason));
  return passing ? new Error(message) : new PermanentError(message);
}

function bodyOf<Body>(reply: Reply, doing: string): Body {
  if (!reply.ok) throw refusal(reply, doing);
  const body = tryParseJson<Body>(reply.text);
  if (!body) throw new Error(`Oozie's answer was not JSON when asked to ${doing}`);
  return body;
}

/** A parser would turn a bare carriage return into a line feed. */
function escapeXml(text: string): string {
  return text.replace(/[&<>\r]/g, (character) => `&#${character.charCodeAt(0)};`);
}

export class OozieClient {
  readonly #connection: OozieConnection;

  constructor(connection: OozieConnection) {
    this.#connection = connection;
  }

  linkTo(id: string): string {
    return below(this.#connection.url, `/?job=${encodeURIComponent(id)}`).href;
  }

  async idOf(externalId: string): Promise<string | undefined> {
    const reply = await this.#send("GET", "/jobs", { jobtype: "wf", "external-id": externalId });
    return bodyOf<{ id: string }>(reply, "look the job up").id || undefined;
  }

  /** Leaves it in PREP, where a duplicate left by a lost reply does no harm. */
  async submit(properties: Record<string, string>): Promise<string> {
    const { username, doAs = username } = this.#connection;
    const all = { ...this.#connection.properties, ...properties, "user.name": doAs };
    const members = Object.entries(all).map(
      ([name, value]) =>
        `<property><name>${escapeXml(name)}</name><value>${escapeXml(value)}</value></property>`,
    );
    const xml = `<?xml version="1.0" encoding="UTF-8"?><configuration>${members.join("")}</configuration>`;
    return bodyOf<{ id: string }>(await this.#send("POST", "/jobs", {}, xml), "take the workflow").id;
  }

  async act(id: string, action: "start" | "kill"): Promise<void> {
    const reply = await this.#send("PUT", jobPath(id), { action });
    if (!reply.ok && codeOf(reply) !== ALREADY_RUNNING) throw refusal(reply, `${action} ${id}`);
  }

  async statusOf(id: string): Promise<Workflow["status"] | undefined> {
    const reply = await this.#send("GET", jobPath(id), { show: "status" });
    return codeOf(reply) === UNKNOWN_JOB ? undefined : bodyOf<Workflow>(reply, `show ${id}`).status;
  }

  async actionsOf(id: string): Promise<WorkflowAction[]> {
    const reply = await this.#send("GET", jobPath(id), { show: "info", timezone: "GMT" });
    return bodyOf<Workflow>(reply, `show ${id}`).actions ?? [];
  }

  /** Those whose nominal time is in these minutes, both included. */
  async coordinatorActions(id: string, from: Date, to: Date): Promise<CoordinatorAction[]> {
    const filter = `nominaltime>=${minuteOf(from)};nominaltime<=${minuteOf(to)}`;
    const query = { show: "info", timezone: "GMT", order: "desc", len: "50", filter };
    const reply = await this.#send("GET", jobPath(id), query);
    if (codeOf(reply) === UNKNOWN_JOB) return [];
    return bodyOf<{ actions?: CoordinatorAction[] }>(reply, `show ${id}`).actions ?? [];
  }

  /** Newest first. */
  async list(filter: string): Promise<{ total: number; workflows: Workflow[] }> {
    const query = { jobtype: "wf", timezone: "GMT", len: "50", filter };
    return bodyOf(await this.#send("GET", "/jobs", query), "list workflows");
  }

  #send(method: string, path: string, query: Record<string, string>, body?: string): Promise<Reply> {
    const { url, username, password, doAs } = this.#connection;
    const headers = {
      "content-type": "application/xml;charset=UTF-8",
      ...(password && { authorization: basicAuthorization(username, password) }),
    };
    const search = new URLSearchParams({ ...query, "user.name": username, ...(doAs && { doAs }) }).toString();
    return request(below(url, `/v2${path}?${search}`), { method, headers, body });
  }
}
