import { handleDue } from "../engine/due.ts";
import { type Engine, TICK, TICK_EVERY } from "../engine/engine.ts";
import type { Duty } from "../../model/duty.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { handleDueSlots } from "./due-slots.ts";

async function nextDue(sql: Sql): Promise<Date | undefined> {
  const [row] = await sql.query<{ due: Date | null }>(
    `select least((select min(due_at) from timetables), (select min(due_at) from tasks),
       (select min(due_at) from limits)) as due`,
  );
  return row!.due ?? undefined;
}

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
        await handleDue(batch);
        await handleDueSlots(batch);
      });
      return nextDue(sql);
    },
  };
}
