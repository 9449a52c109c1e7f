import type { Choice } from "../../blocks/layout.ts";
import type { Message } from "../../src/model/message.ts";
import { boardMessage } from "../../blocks/reports/board.ts";
import { parseDate } from "../../src/model/calendar/typed-dates.ts";
import { dateIn } from "../../src/model/calendar/zones.ts";
import { readerFor } from "../../src/operations/alerts/readers.ts";
import { keysOf, teamsOf } from "../../src/operations/reports/report-scope.ts";
import { today } from "../../src/operations/reports/today.ts";
import { labelOf } from "../../src/model/report-scope.ts";
import type { ActionContext, Context, OptionsContext, Verb } from "../toolkit/feature.ts";
import { type ReportQuery, readWords, wordsIn } from "./asked.ts";
import { PARTITION_SCOPE } from "../../src/model/subscription.ts";

export function readDayWords(context: Context, words: string[]): Promise<ReportQuery> {
  const date = dateIn(context.services.clock.now(), context.timezone);
  return readWords(
    context,
    words,
    (text) => parseDate(text, date) !== undefined,
    "yesterday, 5 Mar or team:name",
  );
}

async function boardFor(context: Context, { filter, by, when, here }: ReportQuery): Promise<Message> {
  return boardMessage(
    await today(context.services, context.actor, { ...filter, by, date: when, zone: context.timezone }),
    await readerFor(context.services, context.actor, here),
  );
}

export const todayVerb: Verb = {
  name: "today",
  usage: "[date] [team:x] [{partition}:y] [by team | {partition}]",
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
    ...keysOf(catalog).map((target) => labelOf({ scope: PARTITION_SCOPE, target })),
  ];
  const matches = labels.filter(
    (label) => label.length <= 75 && label.toLowerCase().includes(query.toLowerCase()),
  );
  return [
    { label: "Everything", value: "all" },
    ...matches.slice(0, 99).map((label) => ({ label, value: label })),
  ];
}
