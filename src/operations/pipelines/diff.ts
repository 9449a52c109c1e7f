import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { isJsonObject } from "../../model/json.ts";
import type { Pipeline, Sla } from "../../model/pipeline.ts";
import { distancesFrom } from "../../model/catalog.ts";
import { dateOfDay } from "../../model/calendar/dates.ts";
import { exceptionsOf, isOpenIn, type OpenDays } from "../../model/calendar/open-days.ts";
import { WEEKDAYS } from "../../model/calendar/typed-dates.ts";
import { definitionAsWritten } from "../../model/slack-names.ts";

export interface Stakeholder {
  pipeline: string;
  /** Absent for `main`. */
  project: string | undefined;
  team: string | undefined;
  owners: string[];
  sla: Sla | undefined;
}

/** `before` is undefined for what is new, and `after` for what is gone. */
export interface DefinitionEdit {
  /** Such as `schedule.cron` or `tasks.load.retries`. */
  path: string;
  before: unknown;
  after: unknown;
}

interface PipelineChange extends Stakeholder {
  kind: "added" | "changed" | "removed";
  /** Empty for a change that lies only in the source of code tasks. */
  edits: DefinitionEdit[];
}

export interface Diff {
  changes: PipelineChange[];
  pools: DefinitionEdit[];
  /** Pipelines that stay as they are, but lie below a change or share a resized pool. */
  touched: (Stakeholder & { through: string[] })[];
  /** Of everything changed or touched, before or after. */
  owners: string[];
}

export interface Definitions {
  pipelines: Pipeline[];
  pools: Record<string, number>;
}

/** A webhook's address is its password, so only the host is shown. The hash tells two of them apart. */
export function shownDefinition(pipeline: Pipeline): Pipeline {
  const shown = (to: string): string =>
    /^https?:/.test(to) ? `${URL.parse(to)?.origin ?? ""}/[redacted]#${hash("sha256", to).slice(0, 4)}` : to;
  const escalate = pipeline.alerts.escalate.map((step) => ({ ...step, to: step.to.map(shown) }));
  const { asWritten } = pipeline;
  return {
    ...pipeline,
    alerts: { ...pipeline.alerts, escalate },
    ...(asWritten && {
      asWritten: { ...asWritten, alerts: shownDefinition(definitionAsWritten(pipeline)).alerts },
    }),
  };
}

/** Changing only these cannot change when or whether a dependant runs. */
const COSMETIC = /^(description|team|tags|owners|runbook|alerts|progress|sla)\b|^tasks\.[^.]+\.(label|sla)\b/;

export function diff(running: Definitions, proposed: Definitions): Diff {
  const [before, after] = [byName(running.pipelines), byName(proposed.pipelines)];
  const all = new Map([...before, ...after]);
  const changes: PipelineChange[] = [];
  for (const [name, pipeline] of all) {
    const [old, next] = [before.get(name), after.get(name)];
    if (old?.version === next?.version) continue;
    const edits =
      old && next ? [...editsBetween(comparable(old), comparable(next), ""), ...dayEdits(old, next)] : [];
    changes.push({ ...stakeholder(pipeline), kind: !old ? "added" : !next ? "removed" : "changed", edits });
  }
  const pools = editsBetween(running.pools, proposed.pools, "");
  const causes = causesByPipeline(all, changes, pools);
  for (const change of changes) causes.delete(change.pipeline);
  const touched = [...causes].map(([name, through]) => ({ ...stakeholder(all.get(name)!), through }));
  const owners = [...changes, ...touched].flatMap(({ pipeline, owners }) => [
    ...owners,
    ...(before.get(pipeline)?.owners ?? []),
  ]);
  return { changes, pools, touched, owners: [...new Set(owners)].sort() };
}

function causesByPipeline(
  all: Map<string, Pipeline>,
  changes: PipelineChange[],
  pools: DefinitionEdit[],
): Map<string, string[]> {
  const dependants = new Map<string, Pipeline[]>([...all.keys()].map((name) => [name, []]));
  for (const child of all.values())
    for (const { pipeline } of child.after) dependants.get(pipeline)?.push(child);
  const causes = new Map<string, string[]>();
  const blame = (pipeline: Pipeline, cause: string): void => {
    if (!causes.get(pipeline.name)?.push(cause)) causes.set(pipeline.name, [cause]);
  };
  for (const { pipeline: name, edits } of changes) {
    if (edits.length > 0 && edits.every((edit) => COSMETIC.test(edit.path))) continue;
    for (const below of distancesFrom(all.get(name)!, (from) => dependants.get(from.name)!).keys())
      blame(below, name);
  }
  for (const { path: pool } of pools) {
    for (const user of all.values())
      if (user.tasks.some((task) => task.pool === pool)) blame(user, `pool ${pool}`);
  }
  return causes;
}

function byName<Item extends { name: string }>(items: Item[]): Map<string, Item> {
  return new Map(items.map((item) => [item.name, item]));
}

function stakeholder({ name, project, team, owners, sla }: Pipeline): Stakeholder {
  return { pipeline: name, project, team, owners, sla };
}

function comparable(pipeline: Pipeline): object {
  const { version: _version, openDays: _days, tasks, ...rest } = definitionAsWritten(pipeline);
  return { ...rest, tasks: Object.fromEntries(byName(tasks)) };
}

/** A calendar's days are packed, so its edits name the weekend and the dates that open or close. */
function dayEdits({ openDays: before }: Pipeline, { openDays: after }: Pipeline): DefinitionEdit[] {
  if (!before || !after) return [];
  const [wasOpen, isOpen] = [isOpenIn(before), isOpenIn(after)];
  const days = [...new Set([...exceptionsOf(before), ...exceptionsOf(after)])].sort((a, b) => a - b);
  const weekend = (calendar: OpenDays): string[] => calendar.weekend.map((day) => WEEKDAYS[day]!.slice(0, 3));
  const turned = (path: string, open: boolean): DefinitionEdit[] => {
    const dates = days.filter((day) => isOpen(day) === open && wasOpen(day) !== open).map(dateOfDay);
    return dates.length > 0 ? [{ path, before: undefined, after: dates }] : [];
  };
  return [
    ...editsBetween(weekend(before), weekend(after), "calendar.weekend"),
    ...turned("calendar.closes", false),
    ...turned("calendar.opens", true),
  ];
}

function editsBetween(before: unknown, after: unknown, path: string): DefinitionEdit[] {
  if (!isJsonObject(before) || !isJsonObject(after))
    return isDeepStrictEqual(before, after) ? [] : [{ path, before, after }];
  return Object.keys({ ...before, ...after }).flatMap((key) =>
    editsBetween(before[key], after[key], path ? `${path}.${key}` : key),
  );
}
