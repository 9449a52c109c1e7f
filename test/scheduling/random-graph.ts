import fc from "fast-check";
import type { PipelineOptions } from "../../src/index.ts";

const zone = fc.constantFrom("UTC", "America/New_York", "Asia/Kolkata", "Pacific/Auckland");
const timing = fc.constantFrom<Partial<PipelineOptions>>(
  { schedule: "0 */8 * * *" },
  { schedule: "30 2,14 * * *" },
  { schedule: "30 2 * * *" },
  { schedule: "0 22 * * 1-5" },
  { schedule: "0 5 * * 0" },
  { period: "day" },
  {},
  {},
);
const edge = fc.record({
  parent: fc.nat(),
  window: fc.constantFrom({}, {}, {}, { offset: -1 }, { last: 2 }, { offset: -1, last: 2 }),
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
    const parents =
      index < 2 ? [] : edges.map(({ parent, window }) => ({ pipeline: `p${parent % index}`, ...window }));
    return {
      name: `p${index}`,
      ...options,
      ...(index < 2 && !own.schedule ? { period: "day" } : own),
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
