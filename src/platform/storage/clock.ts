import type { Clock } from "../../model/clock.ts";
import type { Sql } from "./database.ts";

/**
 * Real time as the database tells it. Between syncs it runs on the monotonic clock, so nothing that happens to this
 * machine's time of day changes what is due.
 */
export class DatabaseClock implements Clock {
  #offset = Date.now() - performance.now();

  now(): Date {
    return new Date(this.#offset + performance.now());
  }

  async sync(sql: Sql): Promise<void> {
    const asked = performance.now();
    const [row] = await sql.query<{ now: number }>(
      "select date_part('epoch', clock_timestamp()) * 1000 as now",
    );
    // The database read its clock between the question and the answer, so move only as far as that proves.
    this.#offset = Math.min(Math.max(this.#offset, row!.now - performance.now()), row!.now - asked);
  }
}
