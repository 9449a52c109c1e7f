const KiB = 1024;
const MiB = 1024 * KiB;

/** Input past these is refused. Each is well above real use, and is stated in docs/limits.md. */
export const LIMITS = {
  tasksInPipeline: 20_000,
  definitionBytes: 5 * MiB,
  nestingDepth: 32,
  paramsBytes: 256 * KiB,
  outputBytes: 1 * MiB,
  /** Of a task with `forEach`, and all their outputs together. */
  itemsInMap: 10_000,
  mapOutputBytes: 16 * MiB,
  /** Kept of one attempt's log, its end included. */
  logBytes: 256 * MiB,
  /** Of a log's start and end together, where the whole will not do. */
  logExcerptBytes: 1 * MiB,
  /** Of one log, compressed, that a worker holds while the database does not take it. */
  logBacklogBytes: 32 * MiB,
  /** One row of a `sql` task, which the worker has to hold whole. */
  sqlRowBytes: 32 * MiB,
  /** Kept of the log that a beat brings, from its end. */
  beatLogCharacters: 100_000,
  errorCharacters: 8000,
  /** A release's files together, packed or unpacked. */
  releaseBytes: 50 * MiB,
  filesInRelease: 20_000,
  /** The definitions of one deploy, as JSON. */
  deployBytes: 16 * MiB,
  requestBytes: 2 * MiB,
  /** Incidents of outside alerts that are open at once. */
  openAlerts: 1000,
  /** Requests with outside alerts that one process takes in a minute. */
  alertRequestsPerMinute: 20_000,
  /** Kept of one outside alert. */
  alertLabels: 100,
  /** Runs that one backfill or rerun may create or reset. */
  runsInRerun: 20_000,
  /** Parent runs that one run may need. */
  parentsOfRun: 50_000,
  /** The most starts a `rate` may allow in its window. */
  rateStarts: 10_000,
} as const;
