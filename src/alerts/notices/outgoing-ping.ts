// Tells an outside monitor that work is moving. Its silence is the alarm, so it needs neither Slack nor the outbox.
import { later, MINUTE, SECOND } from "../../model/clock.ts";
import type { Duty } from "../../model/duty.ts";
import { messageOf, Refusal } from "../../model/errors.ts";
import type { Environment } from "../../platform/environment.ts";
import { requestBytes } from "../../platform/http-client.ts";
import { watchSql } from "../../platform/storage/database.ts";
import { databaseProblem, readyWork } from "../../scheduler/index.ts";
import { workersSeenLastMinute } from "../../scheduler/tables/workers.ts";
import type { Services } from "../../services.ts";

const ANSWER_WITHIN = 10 * SECOND;

/** The message never quotes it, since its path is a secret. */
function pingUrlOf(env: Environment): URL | undefined {
  const text = env.SIGNALBOX_PING_URL?.trim();
  if (!text) return undefined;
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
  throw new Refusal("invalid", "SIGNALBOX_PING_URL must be an address that starts with http:// or https://.");
}

export function outgoingPingDuties(services: Services): Duty[] {
  const { db, env, log, queue } = services;
  const url = pingUrlOf(env);
  if (!url) return [];
  let marks = new Map<string, string>();
  let next: Date | undefined;

  /** Work may look stuck at any one instant, so it counts once it has stood still from one look to the next. */
  async function problem(): Promise<string | undefined> {
    const database = await databaseProblem(watchSql(db));
    if (database) return database;
    await queue.probe();
    if ((await workersSeenLastMinute(db)).length === 0) return "No worker is alive.";
    const suspects = (await readyWork(services)).filter(({ cause }) => cause);
    const stuck = suspects.find(({ subject, mark, certain }) => certain || marks.get(subject) === mark);
    marks = new Map(suspects.map(({ subject, mark }) => [subject, mark]));
    return stuck?.cause;
  }

  async function ping(to: URL): Promise<string | undefined> {
    const { ok, status } = await requestBytes(to, { timeout: ANSWER_WITHIN }, 0);
    return ok ? undefined : `${to.host} answered ${status}.`;
  }

  const pass: Duty["pass"] = async (now) => {
    // A clock that was set back must not silence it.
    if (next && now < next && +next - +now <= MINUTE) return next;
    next = later(now, MINUTE);
    const reason = (await problem().catch(messageOf)) ?? (await ping(url).catch(messageOf));
    if (reason) log.warn({ reason }, "SIGNALBOX_PING_URL got no ping");
    return next;
  };
  return [{ name: "outgoing-ping", role: "scheduler", every: MINUTE, pass }];
}
