import { isAllowed } from "../../src/model/permissions.ts";
import { changeOf } from "../../src/alerts/incidents/rights.ts";
import type { Context } from "../toolkit/feature.ts";

/** For which pipelines an answer is to offer changes: those that its reader may change, or all if a channel reads it. */
export async function changeableBy({
  services,
  readCatalog,
  actor,
  aloud,
}: Context): Promise<(pipeline: string) => boolean> {
  const catalog = await readCatalog();
  return (pipeline) => !!aloud || isAllowed(services.project.settings, actor, changeOf(catalog, pipeline));
}
