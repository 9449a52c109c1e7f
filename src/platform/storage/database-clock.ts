import type { Clock } from "../../model/clock.ts";
import type { Sql } from "./database.ts";

// Below this the difference is as likely to be the round trip as the clocks.
const NOTICEABLE_SKEW = 250;

/** Real time as the database tells it, so that machines whose clocks differ still agree on what is due. */
export class DatabaseClock implements Clock {
  #skew = 0;

  now(): Date {
    return new Date(Date.now() + this.#skew);
  }

  async sync(sql: Sql): Promise<void> {
    const asked = Date.now();
    const [row] = await sql.query<{ now: Date }>("select clock_timestamp() as now");
    const answered = Date.now();
    if (answered - asked > NOTICEABLE_SKEW) return;
    const skew = row!.now.getTime() - Math.round((asked + answered) / 2);
    this.#skew = Math.abs(skew) < NOTICEABLE_SKEW ? 0 : skew;
  }
}
