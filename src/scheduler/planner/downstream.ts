import { loadRuns } from "../tables/runs/load.ts";
import { Refusal } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Run } from "../../model/run.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { CascadeEdge } from "./cascade.ts";
import { edgesBelow } from "../tables/edges.ts";

const MOST_LINKS = 10 * LIMITS.runsInRerun;

export function tooManyRuns(): Refusal {
  return new Refusal(
    "too_large",
    `That reaches more than ${LIMITS.runsInRerun} runs. Take a shorter range, or leave pipelines out.`,
  );
}

/** Every run below these whose slot has come, and the edges that lead to them. */
export async function loadDownstream(sql: Sql, runs: Run[]): Promise<{ below: Run[]; links: CascadeEdge[] }> {
  const ids = runs.filter((run) => run.id > 0).map((run) => run.id);
  const links = await edgesBelow(sql, ids, MOST_LINKS + 1);
  if (links.length > MOST_LINKS) throw tooManyRuns();
  const below = await loadRuns(sql, [...new Set(links.map((link) => link.childId))]);
  return { below: below.filter((run) => run.state !== "scheduled"), links };
}
