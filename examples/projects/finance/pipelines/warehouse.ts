import { createHash } from "node:crypto";
import { defineJobType, type JobContext, type JobOutcome, z } from "signalbox";

// A project's own job type. This one only pretends: there is no warehouse, and its rows, timings and failures are
// made up, so that the examples run anywhere. A real one would submit a job in `start` and ask after it in `check`.

const schema = z.strictObject({ table: z.string(), rows: z.number(), minutes: z.number().default(0) });
type Context = JobContext<z.infer<typeof schema>>;

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;

/** What goes wrong in the demo's history. Each happens only until someone reruns it. */
const MISHAPS = [
  { table: "raw.trips", daysAgo: 1, hour: 23, error: "connection refused by warehouse-2:5432" },
  { table: "raw.trips", daysAgo: 5, hour: 14, error: "connection refused by warehouse-2:5432" },
  { table: "raw.payments", daysAgo: 3, error: 'column "fee_currency" of relation "payments" does not exist' },
  { table: "ml.demand_forecast", daysAgo: 6, error: "out of memory: the job was killed at 16 GB" },
];

/** Between 0.8 and 1.2, and the same whenever this run is tried. */
function wobble({ settings, slot, partition }: Context): number {
  const digest = createHash("sha256")
    .update(`${settings.table} ${slot?.toISOString()} ${partition?.key}`)
    .digest();
  return 0.8 + (0.4 * digest.readUInt8()) / 255;
}

/** The demo makes its history on a clock that is behind the real one. */
function isHistory(context: Context): boolean {
  return Date.now() - context.now().getTime() > MINUTE;
}

function finish(context: Context): JobOutcome<null> {
  const { settings, slot, run, log } = context;
  const daysAgo = Math.floor(Date.now() / DAY) - Date.parse(context.date) / DAY;
  const mishap = MISHAPS.find(
    (each) =>
      each.table === settings.table &&
      each.daysAgo === daysAgo &&
      [undefined, slot?.getUTCHours()].includes(each.hour),
  );
  if (mishap && run.generation === 1 && context.startedAt.getTime() < Date.now() - MINUTE) {
    log(`ERROR ${mishap.error}`);
    return { state: "failed", error: mishap.error };
  }
  // The demo starts these runs just before its outage.
  if (run.startedBy === "system:outage" && run.generation === 1)
    return { state: "failed", error: "connection refused by warehouse-2:5432", permanent: true };
  const rows = Math.round(settings.rows * wobble(context));
  log(`Wrote ${rows} rows to ${settings.table}`);
  context.progress(`${rows.toLocaleString("en")} rows`);
  return { state: "succeeded", output: { rows } };
}

export const warehouse = defineJobType({
  name: "warehouse",
  schema,
  async start(context) {
    const { table, minutes } = context.settings;
    context.log(`Building ${table} for ${context.date}`);
    if (minutes === 0) return finish(context);
    // While someone is watching, a minute's work takes a fifth of a second.
    const checkIn = Math.round(minutes * wobble(context) * (isHistory(context) ? MINUTE : 200));
    return { state: "running", handle: null, checkIn, detail: `building ${table}` };
  },
  check: async (_handle, context) => finish(context),
});
