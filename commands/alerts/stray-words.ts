import { strayWordQuestion } from "../../blocks/alerts/subscriptions.ts";
import type { Message } from "../../src/model/message.ts";
import { coverageOf, parseTopic } from "../../src/model/grammar/topics.ts";
import type { TypedRequest } from "../../src/model/grammar/alerts.ts";
import type { Context } from "../toolkit/feature.ts";
import { ownSubscriptions } from "./recipient.ts";

const LISTING = /^(list|ls|show|mine|status|subscriptions?)$/i;
const ENDING = /^(stop|off|remove|delete|cancel|end|unsubscribe)$/i;
const HOW_OFTEN = /^(hourly|daily|nightly|weekly|monthly|summary|report)$/i;

/**
 * A subscription may name what does not exist yet, but a plain word that names nothing is more often an instruction.
 * Returns what was meant, or a question; nothing if the words are topics.
 */
export async function strayWordAnswer(
  context: Context,
  { topics, kinds, audience }: TypedRequest,
): Promise<Message | undefined> {
  const catalog = await context.readCatalog();
  const strays = topics.filter((word) => {
    if (!/^\p{L}+$/u.test(word)) return false;
    const topic = parseTopic(catalog, word);
    const { matches, suggestion } = coverageOf(catalog, topic);
    if (matches.length > 0 || topic.target === "*") return false;
    // A lone typo is kept, and its reply offers the name that was meant.
    return !suggestion || topics.length > 1 || [LISTING, ENDING, HOW_OFTEN].some((known) => known.test(word));
  });
  const [stray] = strays;
  if (!stray) return undefined;
  const named = topics.filter((word) => !strays.includes(word));
  if (named.length === 0 && strays.some((word) => LISTING.test(word))) return ownSubscriptions(context);

  const place = audience && /^[CG][A-Z0-9]+$/.test(audience) ? `<#${audience}>` : audience;
  const command = (verb: string, words: string[]): string =>
    [verb, ...words.map((word) => (/\s/.test(word) ? `"${word}"` : word)), place].filter(Boolean).join(" ");
  const what = named.join(", ");
  const choices: [label: string, command: string][] = [];
  if (ENDING.test(stray)) {
    choices.push([
      what ? `Unsubscribe from ${what}` : "My subscriptions",
      command("unsubscribe", [...named, ...kinds]),
    ]);
  } else {
    if (HOW_OFTEN.test(stray))
      choices.push([`Daily digest${what && ` of ${what}`}`, command("subscribe", [...named, "digest"])]);
    if (what) choices.push([`Subscribe to ${what}`, command("subscribe", [...named, ...kinds])]);
  }
  const literal = strays.map((word) => `pipeline:${word}`);
  choices.push([
    `Follow ${strays.join(", ")} anyway`,
    command("subscribe", [...named, ...literal, ...kinds]),
  ]);
  return strayWordQuestion(stray, coverageOf(catalog, parseTopic(catalog, stray)).suggestion, choices);
}
