import { type Engine, TICK, TICK_EVERY } from "../engine/engine.ts";
import type { Duty } from "../../model/duty.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { handleDueSlots } from "./due-slots.ts";
import { nextDue } from "../tables/timetables.ts";
import { dueTasks } from "../tables/tasks/load.ts";
import { handleDueTask } from "../rules/attempts.ts";
import { dueLimits } from "../tables/limits.ts";

/** Handles the slots, retries, checks, timeouts and limits that are due. With nothing due it takes no lock. */
export function tickDuty(sql: Sql, engine: Engine): Duty {
  return {
    name: TICK,
    role: "scheduler",
    every: TICK_EVERY,
    async pass(now) {
      const due = await nextDue(sql);
      if (!due || due > now) return due;
      await engine.transact(async (batch) => {
        const { snapshot, tx } = batch;
        for (const task of await batch.adoptTasks(await dueTasks(tx, snapshot.now)))
          handleDueTask(snapshot, task);
        for (const { key } of await dueLimits(tx, snapshot.now)) snapshot.agenda.openings.set(key, 1);
        await handleDueSlots(batch);
      });
      return nextDue(sql);
    },
  };
}
