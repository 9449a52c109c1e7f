import { isDeepStrictEqual } from "node:util";
import { ruleAt } from "../../model/calendar/timetable.ts";
import type { Catalog } from "../../model/catalog.ts";
import { runsFor } from "../../model/partition.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Rule, Timetable } from "../../model/slot.ts";
import { endOf, ruleOf, startOf } from "../../model/schedules/schedule-of.ts";

export interface TimetableKey {
  pipeline: string;
  partition: string;
}

interface TimetableEdit extends TimetableKey, Timetable {
  /** Where planning goes on from, unless older slots are still unhandled. */
  from: Date;
}

export function isGone(catalog: Catalog, { pipeline, partition }: TimetableKey): boolean {
  const definition = catalog.pipelines.get(pipeline);
  if (!definition) return true;
  if (definition.partitions === undefined) return partition !== "";
  return !runsFor(catalog.partition(definition.partitions, partition), pipeline);
}

/** A start that has passed is read in the zone it had then, or a change of zone would reopen the past. */
function ownStartOf(
  pipeline: Pipeline,
  rule: Rule,
  stored: Timetable | undefined,
  now: Date,
): Date | undefined {
  const start = startOf(pipeline, rule.zone);
  if (!start || !stored || start > now) return start;
  return startOf(pipeline, (ruleAt(stored, start) ?? rule).zone);
}

/** The end is part of the rule, so that moving it is a schedule edit, which leaves the past alone. */
function withEnd(pipeline: Pipeline, rule: Rule | null): Rule | null {
  const end = rule && endOf(pipeline, rule.zone);
  return end ? { ...rule, until: end.getTime() } : rule;
}

/** The timetable as it should be from now on, if that differs from the stored one. */
export function editOf(catalog: Catalog, subject: TimetableKey, now: Date): TimetableEdit | undefined {
  const pipeline = isGone(catalog, subject) ? undefined : catalog.pipelines.get(subject.pipeline);
  const partition = pipeline?.partitions
    ? catalog.partition(pipeline.partitions, subject.partition)
    : undefined;
  const rule = pipeline ? withEnd(pipeline, ruleOf(pipeline, partition, catalog)) : null;
  const stored = catalog.timetableOf(subject.pipeline, subject.partition);
  const ownStart = pipeline && rule ? ownStartOf(pipeline, rule, stored, now) : stored?.start;
  if (!stored) {
    const start = ownStart ?? now;
    return rule ? { ...subject, start, eras: [{ from: now.getTime(), rule }], from: start } : undefined;
  }
  // If `start` is removed from the definition, the old one stands, or dependants would wait for slots that never ran.
  const start = ownStart ?? (stored.start < now ? stored.start : now);
  const sameRule = isDeepStrictEqual(stored.eras.at(-1)!.rule, rule);
  if (sameRule && start.getTime() === stored.start.getTime()) return undefined;
  const eras = sameRule
    ? stored.eras
    : [...stored.eras, { from: Math.max(now.getTime(), stored.eras.at(-1)!.from), rule }];
  return { ...subject, start, eras, from: (ownStart && start < stored.start) || start > now ? start : now };
}
