import { type Actor, authorize } from "../../model/permissions.ts";
import { Refusal } from "../../model/errors.ts";
import { pauseName, pipelinesUnder } from "../../model/pause.ts";
import type { Services } from "../../services.ts";
import { type AuditRow, findAudit } from "../../scheduler/tables/audit.ts";
import { everPaused } from "../../scheduler/tables/catalog.ts";

export interface AuditRequest {
  subject?: string | undefined;
  actor?: string | undefined;
  /** Default 20, at most 1,000. */
  limit?: number | undefined;
  cursor?: string | undefined;
}

/** A pipeline's former names, and the teams, patterns, pools and partitions that were ever paused and that cover it. */
async function relatedTo(
  { db, engine }: Services,
  subject: string | undefined,
): Promise<{ pauseSubjects: string[]; formerNames: string[] }> {
  const catalog = await engine.catalog();
  const pipeline = catalog.pipelines.get(subject?.toLowerCase() ?? "");
  if (!pipeline) return { pauseSubjects: [], formerNames: [] };
  const targets = await everPaused(db);
  return {
    pauseSubjects: targets.filter((one) => pipelinesUnder(catalog, one).includes(pipeline)).map(pauseName),
    formerNames: pipeline.formerly ?? [],
  };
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
  const rows = await findAudit(services.db, request, await relatedTo(services, request.subject), limit + 1);
  const entries = rows.slice(0, limit);
  return { entries, next: rows.length > limit ? String(entries.at(-1)!.id) : null };
}
