import { message } from "../../blocks/layout.ts";
import { reportMessage } from "../../blocks/reports/report.ts";
import { periodNamed, report, sendReport } from "../../src/operations/reports/report.ts";
import type { Report } from "../../src/reports/report.ts";
import type { ActionContext, Context, Feature, Verb } from "../toolkit/feature.ts";
import { readWords, wordsIn } from "./asked.ts";
import { todayOf } from "../toolkit/answers.ts";

const CSV_SENT = "The CSV is on its way to your direct messages with Signalbox.";

async function reportFor(context: Context, words: string[]): Promise<{ found: Report; here: boolean }> {
  const { services, actor } = context;
  const isPeriod = (text: string): boolean => periodNamed(text, todayOf(context)) !== undefined;
  const { filter, when, here } = await readWords(
    context,
    words,
    isPeriod,
    "week, last month, March or team:name",
  );
  return { found: await report(services, actor, { ...filter, period: when }), here };
}

export const reportVerb: Verb = {
  name: "report",
  usage: "[last] [week | month] [team:x | tag:x] [{partition}:y] [here]",
  summary: "Failures, misses and their causes, with a CSV",
  async run(context) {
    const { services, requestId, userId } = context;
    const { found, here } = await reportFor(context, context.words);
    if (here)
      return sendReport(services, found, {
        requestId,
        to: (await context.place()).channel,
        fallbackTo: userId,
      });
    // A private reply cannot carry a file.
    const hasRows = found.pipelines.length > 0;
    await context.reply(reportMessage(found, hasRows ? CSV_SENT : undefined));
    if (hasRows) await sendReport(services, found, { requestId, to: userId, onlyCsv: true });
  },
};

async function reportOfButton(context: ActionContext): Promise<Report> {
  return (await reportFor(context, wordsIn(context.value))).found;
}

export const reportActions: Feature["actions"] = {
  "report.show": async (context) => context.reply(reportMessage(await reportOfButton(context))),
  "report.turn": async (context) => context.replace(reportMessage(await reportOfButton(context))),
  async "report.csv"(context) {
    const { services, requestId, userId } = context;
    await sendReport(services, await reportOfButton(context), { requestId, to: userId, onlyCsv: true });
    await context.reply(message(CSV_SENT));
  },
};
