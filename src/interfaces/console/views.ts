import { z } from "zod";
import { addDays } from "../../model/calendar/dates.ts";
import { isZone } from "../../model/calendar/zones.ts";
import { BLOCK, type Cause, type Counts, type Filters, type Flag, FLAGS } from "../../model/console.ts";
import { type Listed, stateOf } from "../../model/console.ts";
import { projectOf } from "../../model/release.ts";
import { cellsOf, dayOf, matching, type Standings, standings } from "../../operations/console/overview.ts";
import { itemsPage, pipelinePage, runPage } from "../../operations/console/pages.ts";
import { criticalPath, type DayAsked, type DayPlan } from "../../operations/console/timeline.ts";
import { lanesOf, planOfDay, stretchOf } from "../../operations/console/timeline.ts";
import { getCatalog } from "../../operations/pipelines/catalog.ts";
import { keysOf } from "../../operations/reports/filter.ts";
import { count, isoDate, name } from "../http/fields.ts";
import { taskState } from "../http/run-json.ts";
import { type Look, view, type View } from "./view.ts";

const MOST_INCIDENTS = 100;

const whole = z.coerce.number().int().min(0).max(1e15);
const partition = name.optional();
const filters = z.object({
  q: name.optional(),
  team: name.optional(),
  tag: name.optional(),
  project: name.optional(),
  partition,
  show: z.enum(FLAGS).optional(),
});
const day = filters.extend({ date: isoDate, zone: name.refine(isZone, "expected a time zone") });

const namesOf = (rows: { name: string }[]): string[] => rows.map((row) => row.name);

function standingsFor({ services, actor, live }: Look, { partition = "" }: Filters): Promise<Standings> {
  return live.share(`standings ${partition}`, (inner) => {
    inner.watch("incidents");
    return standings(services, actor, partition);
  });
}

function cellsFor(
  look: Look,
  rows: { name: string }[],
  dates: string[],
  partition = "",
): Promise<Counts[][]> {
  return look.live.each(`cells ${dates[0]} ${dates.length} ${partition}`, namesOf(rows), (pipelines) =>
    cellsOf(look.services, look.actor, { pipelines, dates, partition }),
  );
}

/** The pipelines that have a slot or a run that day: those that need someone, then in the order of the day. */
async function dayFor(
  look: Look,
  asked: Filters & DayAsked,
): Promise<{ rows: Listed[]; cells: Counts[]; plan: DayPlan }> {
  const { date, zone, partition = "" } = asked;
  const plan = await look.live.share(`plan ${date} ${zone} ${partition}`, (inner) => {
    inner.watch("incidents");
    return planOfDay(look.services, look.actor, asked);
  });
  const all = matching(await standingsFor(look, asked), asked);
  const cells = (await cellsFor(look, all, [date], partition)).flat();
  const rows = all.filter((row, index) => plan.slots.has(row.name) || stateOf(cells[index]!) !== "none");
  const startOf = (row: Listed): number =>
    row.flags.length > 0 ? 0 : (plan.slots.get(row.name)?.first ?? Number.MAX_SAFE_INTEGER);
  return { rows: rows.sort((a, b) => startOf(a) - startOf(b)), cells, plan };
}

const sharedDay: typeof dayFor = (look, asked) =>
  look.live.share(`day ${JSON.stringify(asked)}`, (live) => dayFor({ ...look, live }, asked));

const runsIn = (causes: Cause[]): number[] =>
  causes.flatMap((cause) => [cause.runId ?? [], runsIn(cause.causes)].flat());

export const coreViews: View[] = [
  view("choices", z.object({}), async ({ services, actor }) => {
    const catalog = await getCatalog(services, actor);
    const pipelines = [...catalog.pipelines.values()];
    const sorted = (names: string[]): string[] => [...new Set(names)].sort();
    return {
      team: sorted(pipelines.flatMap(({ team }) => team ?? [])),
      tag: sorted(pipelines.flatMap(({ tags }) => tags ?? [])),
      project: sorted(pipelines.map(projectOf)),
      partition: sorted(keysOf(catalog)),
    };
  }),

  view("overview", filters, async (look, { show, ...asked }) => {
    const all = await standingsFor(look, asked);
    const rows = matching(all, asked);
    const names = new Set(namesOf(rows));
    const flags = Object.fromEntries(
      FLAGS.map((flag) => [flag, rows.filter((row) => row.flags.includes(flag)).length]),
    ) as Record<Flag, number>;
    return {
      today: all.today,
      total: show ? flags[show] : rows.length,
      all: rows.length,
      flags,
      incidents: all.incidents
        .filter(
          ({ pipeline, holdsUp }) =>
            rows.length === all.pipelines.length ||
            [pipeline ?? "", ...holdsUp].some((one) => names.has(one)),
        )
        .slice(0, MOST_INCIDENTS),
    };
  }),

  view("grid", filters.extend({ to: isoDate, days: count.max(92), from: whole }), async (look, asked) => {
    const rows = matching(await standingsFor(look, asked), asked).slice(asked.from, asked.from + BLOCK);
    const dates = Array.from({ length: asked.days }, (_, index) => addDays(asked.to, index + 1 - asked.days));
    const cells = await cellsFor(look, rows, dates, asked.partition);
    return rows.map((row, index) => ({ ...row, cells: cells[index]! }));
  }),

  view(
    "day",
    z.object({ pipeline: name, date: isoDate, partition, hour: whole.optional() }),
    ({ services, actor, live }, asked) => {
      live.watch(`pipeline:${asked.pipeline}`);
      return dayOf(services, actor, asked);
    },
  ),

  view("today", day, async (look, asked) => {
    const { rows, cells, plan } = await sharedDay(look, asked);
    const counts: Counts = {};
    for (const cell of cells)
      for (const key of Object.keys(cell) as (keyof Counts)[]) counts[key] = (counts[key] ?? 0) + cell[key]!;
    const names = new Set(namesOf(rows));
    return {
      day: stretchOf(asked),
      total: rows.length,
      counts,
      toCome: rows.reduce((sum, row) => sum + (plan.slots.get(row.name)?.toCome ?? 0), 0),
      pressing: plan.pressing.find(({ pipeline }) => names.has(pipeline))?.runId ?? null,
    };
  }),

  view("lanes", day.extend({ from: whole }), async (look, { from, ...asked }) => {
    const all = await sharedDay(look, asked);
    const rows = all.rows.slice(from, from + BLOCK);
    const key = `lanes ${asked.date} ${asked.zone} ${asked.partition ?? ""}`;
    const lanes = await look.live.each(key, namesOf(rows), (pipelines) =>
      lanesOf(look.services, look.actor, { ...asked, pipelines }),
    );
    return rows.map((row, index) => ({ ...row, ...lanes[index]! }));
  }),

  view("path", z.object({ run: whole }), async ({ services, actor, live }, { run }) => {
    const path = await criticalPath(services, actor, run);
    for (const { pipeline } of path) live.watch(`pipeline:${pipeline}`);
    return path;
  }),

  view("lineage", z.object({}), async ({ services, actor }) => {
    const { pipelines, revision } = await getCatalog(services, actor);
    const nodes = [...pipelines.values()].map(({ name, team = null, after }) => {
      const parents = new Set(after.map((parent) => parent.pipeline));
      return { name, team, needs: [...parents].filter((parent) => parent !== name && pipelines.has(parent)) };
    });
    return { revision, nodes };
  }),

  view("states", z.object({ date: isoDate }), async (look, { date }) => {
    const { pipelines, revision } = await getCatalog(look.services, look.actor);
    const cells = await cellsFor(look, [...pipelines.values()], [date]);
    return { revision, states: cells.map(([cell]) => stateOf(cell!)) };
  }),

  view("pipeline", z.object({ name, partition, limit: count.max(1000) }), async (look, asked) => {
    const page = await pipelinePage(look.services, look.actor, asked);
    look.live.watch(`pipeline:${page.name}`);
    return page;
  }),

  view(
    "run",
    z.object({ id: whole, generation: count.optional() }),
    async ({ services, actor, live }, asked) => {
      live.watch(`run:${asked.id}`);
      const page = await runPage(services, actor, asked);
      for (const id of runsIn(page.why)) live.watch(`run:${id}`);
      return page;
    },
  ),

  view(
    "items",
    z.object({ run: whole, task: name, from: whole, state: taskState.optional() }),
    ({ services, actor, live }, asked) => {
      live.watch(`run:${asked.run}`);
      return itemsPage(services, actor, asked);
    },
  ),
];
