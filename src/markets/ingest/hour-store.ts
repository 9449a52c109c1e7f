import { HOUR } from "../../model/clock.ts";
import type { Database } from "../../platform/storage/database.ts";
import type { HourRecords } from "../mds/hour-records.ts";
import { claimHour, type Gap, type HourRef, settleHour } from "../tables/hours.ts";
import { packRecords, upsertRecords, withdrawOthers } from "../tables/records.ts";
import { nextRead } from "./read-schedule.ts";

/** What one read brought. A gap may come with records, all of them rejected. */
export type Reading = { gap: Gap; read?: HourRecords } | { gap?: undefined; read: HourRecords };

export interface StoredCounts {
  added: number;
  /** Records that the hour held before, and that the operator no longer serves. */
  withdrawn: number;
}

/**
 * Stores an hour's records and its outcome together, so that an ingest killed at any point resumes exactly.
 * `askedAt` is when the request was made.
 */
export async function storeReading(
  db: Database,
  ref: HourRef,
  reading: Reading,
  askedAt: Date,
): Promise<StoredCounts> {
  const { marketId, kind } = ref;
  const hour = new Date(ref.hour);
  const packed = packRecords(kind, reading.read?.records ?? []);
  const finished = askedAt.getTime() >= ref.hour + HOUR;
  return db.transaction(async (tx) => {
    const before = await claimHour(tx, ref, askedAt);
    // Neither a failure nor an empty list is believed over records already had: operators send both by mistake.
    const keepsRecords = before.digest !== null && packed.count === 0;
    const differs = packed.count > 0 && packed.digest !== before.digest;
    const added = differs ? await upsertRecords(tx, marketId, hour, packed) : 0;
    // A record that has turned unreadable has not been withdrawn.
    const withdraws = differs && before.digest !== null && (reading.read?.rejected ?? 0) <= before.rejected;
    const withdrawn = withdraws ? await withdrawOthers(tx, marketId, hour, packed) : 0;

    const gap = before.state === "complete" ? undefined : reading.gap;
    const stillClosed = before.state === "no_service" && gap?.kind === "not_found";
    const state = stillClosed ? "no_service" : gap ? "gap" : finished ? "complete" : "open";
    await settleHour(tx, ref, {
      ...nextRead(ref.hour, state, before.tries, askedAt),
      state,
      gap,
      digest: differs ? packed.digest : before.digest,
      added: added - withdrawn,
      changed: differs && before.wasRead,
      report: keepsRecords ? undefined : reading.read,
    });
    return { added, withdrawn };
  });
}
