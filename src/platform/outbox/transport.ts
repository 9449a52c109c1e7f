import { MINUTE, SECOND } from "../../model/clock.ts";
import type { Duty } from "../../model/duty.ts";
import { messageOf, PermanentError } from "../../model/errors.ts";
import type { Services } from "../../services.ts";
import { tellAdmins, transportLane } from "./enqueue.ts";
import {
  type Claimed,
  giveUp,
  claimFor,
  nextDueFor,
  markSent,
  postpone,
  retryTime,
  whileLeased,
} from "../tables/outbox/sending.ts";

/** A way out other than Slack. */
export interface Transport<Payload> {
  name: string;
  /** Resolves once the other side has accepted it. A `PermanentError` gives up; any other is tried again. */
  send(payload: Payload, about: { key: string; to: string }): Promise<unknown>;
}

const LONGEST_BACK_OFF = 5 * MINUTE;
/** About a day of trying. */
const MOST_FAILURES = 300;

export function transportDuty<Payload>(services: Services, transport: Transport<Payload>): Duty {
  const { db } = services;
  return {
    name: transportLane(transport.name),
    role: "scheduler",
    every: 15 * SECOND,
    async pass(now) {
      const rows = await claimFor<Payload>(db, transport.name, now);
      await Promise.all(rows.map((row) => whileLeased(db, row, () => send(services, transport, row))));
      return nextDueFor(db, transport.name);
    },
  };
}

async function send<Payload>(
  services: Services,
  transport: Transport<Payload>,
  row: Claimed<Payload>,
): Promise<void> {
  const { db, clock, log } = services;
  try {
    await transport.send(row.payload, { key: row.key, to: row.destination });
  } catch (failure) {
    const error = messageOf(failure);
    if (row.failures === 0)
      log.warn({ transport: transport.name, reason: error }, "An alert could not be sent");
    if (!(failure instanceof PermanentError) && row.failures < MOST_FAILURES) {
      const until = retryTime(clock.now(), row.failures, LONGEST_BACK_OFF);
      return postpone(db, row, { until, error, failed: true });
    }
    return db.transaction(async (tx) => {
      await giveUp(tx, row, error);
      await tellAdmins(services, tx, transport.name, services.render.unsentMessage(transport.name, error));
    });
  }
  await markSent(db, row, { hash: row.hash }, clock.now());
}
