import { isUnstarted, type Run } from "../../model/run.ts";
import type { Batch } from "./batch.ts";
import { holdRun } from "../rules/dependencies.ts";

// A rerun takes along the runs that were already waiting to start. They are not its own, so cancelling it gives them back.

type TakenAlong = Pick<Run, "id" | "state" | "held" | "groupId" | "generation">;

/** To be noted before the rerun changes the runs. */
export function takenAlong(planned: Run[]): TakenAlong[] {
  return planned
    .filter((run) => run.id > 0 && isUnstarted(run.state))
    .map(({ id, state, held, groupId, generation }) => ({ id, state, held, groupId, generation }));
}

/** Gives back those of the runs that this rerun only took along, and that have still not started. */
export async function giveBack({ snapshot, tx }: Batch, rerunId: string, runs: Run[]): Promise<Run[]> {
  const [rerun] = await tx.query<{ takenAlong: TakenAlong[] }>(
    "select taken_along from reruns where id = $1",
    [rerunId],
  );
  const found = new Map(rerun?.takenAlong.map((was) => [was.id, was]));
  const given = runs.filter(
    (run) => isUnstarted(run.state) && found.get(run.id)?.generation === run.generation,
  );
  const held: number[] = [];
  for (const run of given) {
    const was = found.get(run.id)!;
    if (run.groupId !== rerunId) continue;
    snapshot.editRun(run, { groupId: was.groupId });
    // Once the rerun has mended what blocked it, only a hold keeps it from starting.
    if (was.held || (was.state === "blocked" && run.state === "queued")) {
      holdRun(snapshot, run);
      held.push(run.id);
    }
  }
  await tx.query(
    `with held as (update reruns set held_run_ids = held_run_ids || $3::jsonb where id = $1)
     update progress_runs set called_off = true where key = $1 and run_id = any($2)`,
    [rerunId, given.map(({ id }) => id), JSON.stringify(held)],
  );
  return given;
}
