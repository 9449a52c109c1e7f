import type { Message } from "../../src/model/message.ts";
import { durationText, firstFew, firstLine } from "../../src/model/text/words.ts";
import { context, message, sections } from "../layout.ts";
import { bold, code, md } from "../text.ts";

const MOST_LINES = 10;

export function stallMessage(causes: string[], lasted: number): Message {
  const title = md`🔴 ${bold("Signalbox is not moving work")} · for ${durationText(lasted)}`;
  return message(title, [
    sections([title, ...firstFew(causes, MOST_LINES, (cause) => md`${firstLine(cause, 400)}`)]),
    context(
      md`The work is kept, and you will hear when it moves again. ${code("signalbox doctor")} checks each part.`,
    ),
  ]);
}

export function stallOverMessage(subjects: string[], lasted: number): Message {
  const title = md`✅ ${bold("Signalbox is moving work again")} · after ${durationText(lasted)}`;
  const rows = firstFew(subjects, MOST_LINES, (subject) => md`The ${subject} is no longer stuck.`);
  return message(title, [sections([title, ...rows])]);
}
