import { digestMessage } from "../../blocks/reports/digest.ts";
import { digest } from "../../src/operations/reports/digest.ts";
import { readerFor } from "../../src/operations/alerts/readers.ts";
import type { Verb } from "../toolkit/feature.ts";
import { readDayWords } from "./today.ts";

export const digestVerb: Verb = {
  name: "digest",
  usage: "[date] [team:x] [{partition}:y] [here]",
  summary: "The digest of the last 24 hours, or of a date",
  async run(context) {
    const { services, actor, timezone, words } = context;
    const { filter, when, here } = await readDayWords(context, words);
    const reader = await readerFor(services, actor, here);
    const found = await digest(services, actor, { ...filter, date: when, zone: timezone, reader });
    await (here ? context.announce : context.reply)(digestMessage(found, reader));
  },
};
