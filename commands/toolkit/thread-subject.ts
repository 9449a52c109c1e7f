import { loadRuns } from "../../src/scheduler/tables/runs/load.ts";
import { failedRunsOf, getIncident } from "../../src/operations/alerts/incidents.ts";
import { keyOfPost, threadKey } from "../../src/platform/tables/outbox/messages.ts";
import type { Context, ThreadSubject } from "./feature.ts";
import { followedRuns, latestProgressIn } from "../../src/scheduler/tables/progress.ts";
import { openIncidentOfRun } from "../../src/alerts/tables/incidents/members.ts";

/** What the person's thread is about: the incident or runs of its first message, or else the runs last started in it. */
export async function subjectOfThread(context: Context): Promise<ThreadSubject | undefined> {
  const { services, channelId, threadTs } = context;
  if (!threadTs) return undefined;
  const first = await keyOfPost(services.db, channelId, threadTs);
  const [, kind, rest = ""] = /^(incident|progress):(.+)$/s.exec(first ?? "") ?? [];
  if (kind === "incident") return incidentSubject(context, Number.parseInt(rest));

  const key = kind ? rest : await latestProgressIn(services.db, threadKey(channelId, threadTs));
  const runs = key ? await followedRuns(services.db, key) : [];
  const lead = runs.find(({ state }) => state === "failed") ?? runs[0];
  if (!lead) return undefined;
  const [incident] = await openIncidentOfRun(services.db, lead.id);
  return { pipeline: lead.pipeline, runs, incidentId: incident?.id };
}

async function incidentSubject({ services, actor }: Context, id: number): Promise<ThreadSubject> {
  const { pipeline, run } = await getIncident(services, actor, id);
  const failed = await loadRuns(services.db, await failedRunsOf(services, actor, id));
  return { pipeline, runs: failed.length > 0 || !run ? failed : [run], incidentId: id };
}
