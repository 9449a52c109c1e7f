import { type Actor, authorize } from "../../model/permissions.ts";
import { type Pulse, readPulse } from "../../scheduler/tables/runs/shown.ts";
import type { Services } from "../../services.ts";

export type { Pulse };

/** What has changed since the pulse before. */
export function pulseAfter(
  { db, project }: Services,
  actor: Actor,
  before: Pulse | undefined,
  watchedRuns: number[],
): Promise<Pulse> {
  authorize(project.settings, actor, { kind: "read" });
  return readPulse(db, before?.horizon ?? null, watchedRuns);
}
