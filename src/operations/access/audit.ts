import { authorize } from "../../model/permissions.ts";
import type { Actor } from "../../model/actor.ts";
import { Refusal } from "../../model/errors.ts";
import type { JsonObject } from "../../model/json.ts";
import { pauseName, type PauseScope, pipelinesUnder } from "../../model/pause.ts";
import type { Services } from "../../services.ts";

export interface AuditRow {
  id: number;
  at: Date;
  /** An `actorKey`. */
  actor: string;
  action: string;
  subject: string;
  runId: number | null;
  why: string | null;
  detail: JsonObject;
}

export interface AuditRequest {
  subject?: string | undefined;
  actor?: string | undefined;
  /** Default 20, at most 1,000. */
  limit?: number | undefined;
  cursor?: string | undefined;
}

/** The teams, patterns, pools and partitions that were ever paused and that cover this pipeline. */
async function pauseSubjects({ db, engine }: Services, subject: string | undefined): Promise<string[]> {
  const catalog = await engine.catalog();
  const pipeline = catalog.pipelines.get(subject?.toLowerCase() ?? "");
  if (!pipeline) return [];
  const targets = await db.query<PauseScope>(`select distinct kind, target, "set" from pauses`);
  return targets.filter((target) => pipelinesUnder(catalog, target).includes(pipeline)).map(pauseName);
}

/** Newest first. A pipeline's rows include the wider pauses that stopped it. */
export async function listAudit(
  services: Services,
  actor: Actor,
  request: AuditRequest = {},
): Promise<{ entries: AuditRow[]; next: string | null }> {
  authorize(services.project.settings, actor, { kind: "read" });
  if (request.cursor !== undefined && !/^\d{1,15}$/.test(request.cursor)) {
    throw new Refusal("invalid", 'That cursor is not one of ours: pass the "next" of the page before.');
  }
  const limit = Math.min(request.limit ?? 20, 1000);
  const rows = await services.db.search<AuditRow>(
    `select * from audit
     where ($1::text is null or subject in ($1, lower($1)) or (subject = any($5) and action in ('pause', 'resume')))
       and ($2::text is null or actor = $2) and ($3::bigint is null or id < $3)
     order by id desc limit $4`,
    [
      request.subject ?? null,
      request.actor ?? null,
      request.cursor ?? null,
      limit + 1,
      await pauseSubjects(services, request.subject),
    ],
  );
  const entries = rows.slice(0, limit);
  return { entries, next: rows.length > limit ? String(entries.at(-1)!.id) : null };
}
