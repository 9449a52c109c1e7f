import fc from "fast-check";
import type { PipelineOptions } from "../../src/index.ts";

/** In the days that a walk covers, the calendar closes a Saturday and a Monday. */
export const CLOSED = ["2027-03-13", "2027-03-15"];
export const CALENDARS = `calendars: { desk: { weekend: [sat], closed: [2027-03-15], open: [2027-03-06, 2027-03-20] } }`;

const zone = fc.constantFrom("UTC", "America/New_York", "Asia/Kolkata", "Pacific/Auckland");
const timing = fc.constantFrom<Partial<PipelineOptions>>(
  { schedule: "0 */8 * * *" },
  { schedule: "30 2,14 * * *" },
  { schedule: "30 2 * * *" },
  { schedule: "0 22 * * 1-5" },
  { schedule: "0 5 * * 0" },
  { schedule: { cron: "30 21 * * *", calendar: "desk" } },
  { schedule: { every: "630m", calendar: "desk" }, start: "2027-03-13" },
  { schedule: { every: "2d", at: "02:30" }, start: "2027-03-14" },
  { period: "day" },
  {},
  {},
  {},
);
const edge = fc.record({
  parent: fc.nat(),
  window: fc.constantFrom<object>(
    {},
    {},
    {},
    { offset: -1 },
    { last: 2 },
    { offset: -1, last: 2 },
    { since: "previous" },
    { fresh: "20h" },
  ),
  task: fc.constantFrom(undefined, undefined, undefined, "pooled", "pooled", "alone"),
  oneKey: fc.boolean(),
});
const node = fc.record({
  timing,
  timezone: zone,
  edges: fc.array(edge, { minLength: 1, maxLength: 3 }),
  ownPast: fc.constantFrom(false, false, false, false, true),
  partitioned: fc.constantFrom(false, false, true),
  catchup: fc.constantFrom("all" as const, "all" as const, "latest" as const),
  priority: fc.constantFrom("critical" as const, "normal" as const, "low" as const),
  maxActiveRuns: fc.integer({ min: 1, max: 3 }),
  onUpstreamRerun: fc.constantFrom("auto" as const, "auto" as const, "auto" as const, "stale" as const),
});

/** Two roots, then pipelines that each follow some earlier ones. */
export const graph = fc.array(node, { minLength: 7, maxLength: 9 }).map((nodes) =>
  nodes.map(({ timing: own, edges, ownPast, partitioned, ...options }, index): PipelineOptions => {
    const timed = index < 2 && !own.schedule ? { period: "day" as const } : own;
    const parents = (index < 2 ? [] : edges).map(({ parent, window, task, oneKey }) => ({
      pipeline: `p${parent % index}`,
      ...((timed.schedule || timed.period || !("since" in window)) && window),
      ...(task && { task }),
      ...(oneKey && nodes[parent % index]!.partitioned && { partition: "tokyo" }),
    }));
    return {
      name: `p${index}`,
      ...options,
      ...timed,
      ...(partitioned && { partitions: "city" }),
      after: [...parents, ...(ownPast ? [{ pipeline: `p${index}`, offset: -1 }] : [])],
    };
  }),
);

/** What people and the clock do. `settles` is false when the next thing happens while tasks are still in flight. */
export const deeds = fc.array(
  fc.record({
    kind: fc.constantFrom(
      ...(["wait", "wait", "wait", "rerun", "cascade", "cascade", "backfill", "cancel", "pause"] as const),
    ),
    pick: fc.nat(),
    hours: fc.integer({ min: 1, max: 14 }),
    settles: fc.boolean(),
  }),
  { minLength: 40, maxLength: 40 },
);
