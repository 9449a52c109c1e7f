import { DAY, HOUR, later } from "../../model/clock.ts";
import type { IncidentDetail } from "../../model/incident.ts";
import { projectOf, type RecentDeploy } from "../../model/release.ts";
import { deployBefore } from "../../scheduler/tables/releases.ts";
import { succeededBetween } from "../../scheduler/tables/runs/since-deploy.ts";
import type { AlertWork } from "../work.ts";

/** For this long a deploy is a suspect, whatever has succeeded since. */
const SHORTLY = HOUR;
/** After that, only if the pipeline has not succeeded since: an afternoon's deploy may first run at night. */
const AT_MOST = DAY;

/** The deploy that may have caused an incident. */
export async function recentDeployOf(
  { tx, catalog }: AlertWork,
  { pipeline: name, openedAt, run }: Pick<IncidentDetail, "pipeline" | "openedAt" | "run">,
): Promise<RecentDeploy | undefined> {
  const pipeline = catalog.pipelines.get(name);
  if (!pipeline) return undefined;
  const deploy = await deployBefore(
    tx,
    projectOf(pipeline),
    pipeline.name,
    later(openedAt, -AT_MOST),
    openedAt,
  );
  // A run keeps the release that it began with, so a later one cannot have broken it.
  if (!deploy || (run?.release ?? deploy.id) < deploy.id) return undefined;
  const isFresh = later(deploy.registeredAt, SHORTLY) >= openedAt;
  return isFresh || !(await succeededBetween(tx, pipeline.name, deploy.registeredAt, openedAt))
    ? deploy
    : undefined;
}
