import { type Choice, LONGEST_OPTION } from "../../blocks/layout.ts";
import type { Message } from "../../src/model/message.ts";
import { boardMessage } from "../../blocks/reports/board.ts";
import { parseDate } from "../../src/model/calendar/typed-dates.ts";
import { readerFor } from "../../src/operations/alerts/incidents.ts";
import { keysOf, teamsOf } from "../../src/operations/reports/filter.ts";
import { today, digest, home } from "../../src/operations/reports/daily.ts";
import { labelOf } from "../../src/model/report-scope.ts";
import type { ActionContext, Context, HomeContext, OptionsContext, Verb } from "../toolkit/feature.ts";
import { readWords, type ReportQuery, wordsIn } from "./asked.ts";
import { PARTITION_SCOPE } from "../../src/model/subscription.ts";
import { digestMessage } from "../../blocks/reports/digest.ts";
import type { View } from "@slack/web-api";
import { z } from "zod";
import { homeView } from "../../blocks/reports/home.ts";
import { Refusal } from "../../src/model/errors.ts";
import { todayOf } from "../toolkit/answers.ts";
import { namesIn } from "../../src/model/grammar/topics.ts";

function readDayWords(context: Context, words: string[]): Promise<ReportQuery> {
  const isDate = (text: string): boolean => parseDate(text, todayOf(context)) !== undefined;
  return readWords(context, words, isDate, "yesterday, 5 Mar or team:name");
}

async function boardFor(context: Context, { filter, by, when, here }: ReportQuery): Promise<Message> {
  return boardMessage(
    await today(context.services, context.actor, { ...filter, by, date: when, zone: context.timezone }),
    await readerFor(context.services, context.actor, here),
  );
}

export const todayVerb: Verb = {
  name: "today",
  usage: "[date] [team:x | tag:x] [{partition}:y] [by team | {partition}]",
  summary: "What should run today against what did",
  async run(context) {
    const asked = await readDayWords(context, context.words);
    await (asked.here ? context.announce : context.reply)(await boardFor(context, asked));
  },
};

export async function showBoard(context: ActionContext): Promise<void> {
  if (context.surface === "home") return context.refreshHome({ filter: context.value });
  await context.replace(await boardFor(context, await readDayWords(context, wordsIn(context.value))));
}

export async function filterChoices({ readCatalog, query }: OptionsContext): Promise<Choice[]> {
  const catalog = await readCatalog();
  const labels = [
    ...teamsOf(catalog).map((target) => labelOf({ scope: "team", target })),
    ...namesIn(catalog, "tag").map((target) => labelOf({ scope: "tag", target })),
    ...keysOf(catalog).map((target) => labelOf({ scope: PARTITION_SCOPE, target })),
  ];
  const matches = labels.filter(
    (label) => label.length <= LONGEST_OPTION && label.toLowerCase().includes(query.toLowerCase()),
  );
  return [
    { label: "Everything", value: "all" },
    ...matches.slice(0, 99).map((label) => ({ label, value: label })),
  ];
}

export const digestVerb: Verb = {
  name: "digest",
  usage: "[date] [team:x | tag:x] [{partition}:y] [here]",
  summary: "The digest of the last 24 hours, or of a date",
  async run(context) {
    const { services, actor, timezone, words } = context;
    const { filter, when, here } = await readDayWords(context, words);
    const reader = await readerFor(services, actor, here);
    const found = await digest(services, actor, { ...filter, date: when, zone: timezone, reader });
    await (here ? context.announce : context.reply)(digestMessage(found, reader));
  },
};

const stateSchema = z.object({ filter: z.string().max(200) });

export async function showHome(context: HomeContext): Promise<View> {
  const { services, actor, timezone } = context;
  const words = stateSchema.safeParse(context.state).data?.filter ?? "";
  try {
    const { filter } = await readDayWords(context, wordsIn(words));
    const [data, ...added] = await Promise.all([
      home(services, actor, { ...filter, zone: timezone }),
      ...services.extensions.map(async (extension) => (await extension.slack()).homeSection?.(context) ?? []),
    ]);
    return homeView(data, words, added);
  } catch (error) {
    // The team or partition that was picked may be gone, and that must not cost the whole page.
    if (words && error instanceof Refusal && error.code === "not_found")
      return showHome({ ...context, state: undefined });
    throw error;
  }
}
