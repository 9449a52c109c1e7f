import { keyOfPost, keyOfThread, threadKey } from "../../platform/tables/outbox/messages.ts";
import type { Services } from "../../services.ts";
import type { Transaction } from "../../platform/storage/database.ts";
import {
  addFollowed,
  followedRuns,
  type Following,
  latestProgressIn,
  markChanged,
  unfollow,
} from "../../scheduler/tables/progress.ts";
import type { Actor } from "../../model/permissions.ts";
import type { Run } from "../../model/run.ts";
import { loadRuns } from "../../scheduler/tables/runs/load.ts";
import { failedRunsOf, getIncident } from "../alerts/incidents.ts";
import { openIncidentOfRun } from "../../alerts/tables/incidents/members.ts";

export const PROGRESS_DUTY = "progress";

/** The outbox key of a progress message, for replies in its thread. */
export function progressKey(key: string): string {
  return `progress:${key}`;
}

/** Has a progress message rendered again, although none of its runs has changed. */
export async function redraw({ db, queue }: Pick<Services, "db" | "queue">, key: string): Promise<void> {
  await markChanged(db, key);
  queue.wake(PROGRESS_DUTY);
}

/** Starts a progress message, or adds runs to one. The runs must be `watched`. */
export async function follow(
  services: Pick<Services, "clock" | "queue">,
  tx: Transaction,
  following: Following,
): Promise<void> {
  if (following.replaces) await unfollow(tx, following.key, following.replaces);
  const threadOf = await keyOfThread(tx, following.channel, following.threadTs, services.clock.now());
  await addFollowed(tx, { ...following, threadOf }, services.clock.now());
  tx.afterCommit(() => services.queue.wake(PROGRESS_DUTY));
}

export interface ThreadSubject {
  /** The one that a command means if it names none. */
  pipeline: string;
  runs: Run[];
  incidentId: number | undefined;
}

/** What a Slack thread is about: the incident or runs of its first message, or else the runs last started in it. */
export async function subjectOfThread(
  services: Services,
  actor: Actor,
  channelId: string,
  threadTs: string | undefined,
): Promise<ThreadSubject | undefined> {
  if (!threadTs) return undefined;
  const first = await keyOfPost(services.db, channelId, threadTs);
  const [, kind, rest = ""] = /^(incident|progress):(.+)$/s.exec(first ?? "") ?? [];
  if (kind === "incident") return incidentSubject(services, actor, Number.parseInt(rest));

  const key = kind ? rest : await latestProgressIn(services.db, threadKey(channelId, threadTs));
  const runs = key ? await followedRuns(services.db, key) : [];
  const lead = runs.find(({ state }) => state === "failed") ?? runs[0];
  if (!lead) return undefined;
  const [incident] = await openIncidentOfRun(services.db, lead.id);
  return { pipeline: lead.pipeline, runs, incidentId: incident?.id };
}

async function incidentSubject(services: Services, actor: Actor, id: number): Promise<ThreadSubject> {
  const { pipeline, run } = await getIncident(services, actor, id);
  const failed = await loadRuns(services.db, await failedRunsOf(services, actor, id));
  return { pipeline, runs: failed.length > 0 || !run ? failed : [run], incidentId: id };
}
