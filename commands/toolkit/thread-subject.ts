import { loadRuns } from "../../src/scheduler/tables/runs/load.ts";
import type { Run } from "../../src/model/run.ts";
import { failedRunsOf, getIncident } from "../../src/operations/alerts/incidents.ts";
import { threadKey } from "../../src/platform/tables/outbox/messages.ts";
import type { Context, ThreadSubject } from "./feature.ts";

/** What the person's thread is about: the incident or runs of its first message, or else the runs last started in it. */
export async function subjectOfThread(context: Context): Promise<ThreadSubject | undefined> {
  const { services, channelId, threadTs } = context;
  if (!threadTs) return undefined;
  const [first] = await services.db.query<{ key: string }>(
    "select key from outbox where ts = $2 and channel = $1 and transport = 'slack'",
    [channelId, threadTs],
  );
  const [, kind, rest = ""] = /^(incident|progress):(.+)$/s.exec(first?.key ?? "") ?? [];
  if (kind === "incident") return incidentSubject(context, Number.parseInt(rest));

  const runs = await services.db.query<Run>(
    `select runs.* from progress_runs followed join runs on runs.id = followed.run_id
     where followed.key = coalesce($1, (select key from progress_messages where thread_of = $2 order by created_at desc limit 1))
     order by followed.position`,
    [kind ? rest : null, threadKey(channelId, threadTs)],
  );
  const lead = runs.find(({ state }) => state === "failed") ?? runs[0];
  if (!lead) return undefined;
  const [incident] = await services.db.query<{ id: number }>(
    `select id from incident_runs join incidents on id = incident_id
     where run_id = $1 and resolved_at is null order by role, id limit 1`,
    [lead.id],
  );
  return { pipeline: lead.pipeline, runs, incidentId: incident?.id };
}

async function incidentSubject({ services, actor }: Context, id: number): Promise<ThreadSubject> {
  const { pipeline, run } = await getIncident(services, actor, id);
  const failed = await loadRuns(services.db, await failedRunsOf(services, actor, id));
  return { pipeline, runs: failed.length > 0 || !run ? failed : [run], incidentId: id };
}
