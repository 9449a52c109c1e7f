import { z } from "zod";
import { digest, today } from "../../../operations/reports/daily.ts";
import { report } from "../../../operations/reports/report.ts";
import { listStale } from "../../../operations/reruns/rerun.ts";
import { reportCsv } from "../../../reports/report-csv.ts";
import type { Filter } from "../../../operations/reports/filter.ts";
import { name } from "../fields.ts";
import { Download, type Route, route } from "../route.ts";
import { runJson } from "../run-json.ts";
import { partitionWord } from "../../../model/partition.ts";
import { PARTITION_SCOPE, scopeWord } from "../../../model/subscription.ts";
import { GROUPINGS } from "../../../reports/board.ts";

/** A partition is asked for under the word that it goes by. */
const filter = (): Record<"pipeline" | "team" | "tag", z.ZodOptional<typeof name>> => ({
  pipeline: name.optional().describe("A name or pattern"),
  team: name.optional(),
  tag: name.optional(),
  [partitionWord()]: name.optional(),
});

function narrowed<Query extends Filter>(query: Query): Query {
  return { ...query, [PARTITION_SCOPE]: Reflect.get(query, partitionWord()) };
}

const date = name.optional().describe("Such as 2027-03-05, yesterday or mon");

/** Run ids are text everywhere in the API. */
function withTextIds(value: unknown): unknown {
  const asText = (key: string, each: unknown): unknown =>
    (key === "runId" || key === "troubleId") && typeof each === "number" ? String(each) : each;
  return JSON.parse(JSON.stringify(value, asText));
}

export const reportRoutes = (): Route[] => [
  route({
    method: "get",
    path: "/v1/today",
    summary: "What should run on a date against what did",
    query: z.strictObject({
      ...filter(),
      date,
      by: z.enum(GROUPINGS.map(scopeWord)).default("pipeline"),
    }),
    async handle({ services, actor, query }) {
      const board = await today(services, actor, {
        ...narrowed(query),
        by: GROUPINGS.find((by) => scopeWord(by) === query.by),
      });
      const troubles = board.troubles.map((trouble) => ({
        ...trouble,
        run: trouble.run && runJson(trouble.run),
      }));
      return withTextIds({ ...board, by: query.by, troubles });
    },
  }),
  route({
    method: "get",
    path: "/v1/stale",
    summary: "For each pipeline, the runs that succeeded on data that has changed since",
    query: z.strictObject(filter()),
    handle: async ({ services, actor, query }) => ({
      stale: await listStale(services, actor, narrowed(query)),
    }),
  }),
  route({
    method: "get",
    path: "/v1/digest",
    summary: "The digest of the last 24 hours, or of a date",
    query: z.strictObject({ ...filter(), date }),
    handle: async ({ services, actor, query }) => withTextIds(await digest(services, actor, narrowed(query))),
  }),
  route({
    method: "get",
    path: "/v1/report",
    summary: "Failures and missed deadlines of a week or month",
    query: z.strictObject({
      ...filter(),
      period: name.optional().describe("Such as week, last month, last 30 days, 2027-03 or week 2027-03-05"),
      format: z.enum(["json", "csv"]).default("json"),
    }),
    async handle({ services, actor, query }) {
      const found = await report(services, actor, narrowed(query));
      return query.format === "csv" ? new Download("text/csv", reportCsv(found)) : found;
    },
  }),
];
