import type { Catalog } from "../../src/model/catalog.ts";
import { Refusal } from "../../src/model/errors.ts";
import { didYouMean } from "../../src/model/suggest.ts";
import { type Filter, marketsOf, teamsOf } from "../../src/operations/report-scope.ts";
import type { Grouping } from "../../src/reports/board.ts";
import type { Context } from "../../src/slack/feature.ts";

/** What the words after `today`, `digest` or `report` ask for. */
export interface Asked {
  filter: Filter;
  by: Grouping | undefined;
  /** Post it in the channel rather than privately. */
  here: boolean;
  /** The words for a date or period. */
  when: string;
}

const GROUPING = /^(pipeline|team|market)s?$/i;
const FILTER = /^(?:--)?(pipeline|team|market)(?:[:=](.*))?$/i;

/** A button keeps the words that made it. */
export function wordsIn(value: string): string[] {
  return Array.from(value.matchAll(/"([^"]*)"|\S+/g), ([word, quoted]) => quoted ?? word);
}

function kindOfName(catalog: Catalog, word: string): keyof Filter | undefined {
  const typed = word.toLowerCase();
  if (teamsOf(catalog).some((team) => team.toLowerCase() === typed)) return "team";
  if (typed.includes("*") || [...catalog.pipelines.keys()].some((name) => name.toLowerCase() === typed))
    return "pipeline";
  return marketsOf(catalog).some((key) => key === typed || key.endsWith(`-${typed}`)) ? "market" : undefined;
}

/** `isWhen` says whether some words are a date or period; `examples` are offered if they are not. */
export async function readWords(
  { services }: Context,
  words: string[],
  isWhen: (text: string) => boolean,
  examples: string,
): Promise<Asked> {
  const catalog = await services.engine.catalog();
  const asked: Asked = { filter: {}, by: undefined, here: false, when: "" };
  const narrow = (kind: keyof Filter, name: string | undefined): void => {
    if (!name) throw new Refusal("invalid", `Say which ${kind}, as in ${kind}:name.`);
    if (asked.filter[kind]) throw new Refusal("invalid", `Name one ${kind}, or a pattern with * in it.`);
    asked.filter[kind] = name;
  };
  const rest: string[] = [];
  for (let index = 0; index < words.length; index++) {
    const word = words[index]!;
    const [, kind, name] = FILTER.exec(word) ?? [];
    const grouping = /^(--)?by$/i.test(word) && GROUPING.exec(words[++index] ?? "");
    if (grouping === null) throw new Refusal("invalid", "Say by pipeline, by team or by market.");
    if (grouping) asked.by = grouping[1]!.toLowerCase() as Grouping;
    else if (kind) narrow(kind.toLowerCase() as keyof Filter, name || words[++index]);
    else if (/^here$/i.test(word)) asked.here = true;
    else if (!/^(for|on|all)$/i.test(word)) rest.push(word);
  }
  const isSettled = (some: string[]): boolean => some.length === 0 || isWhen(some.join(" "));
  const unknown = isSettled(rest)
    ? rest
    : rest.filter((word) => {
        const kind = kindOfName(catalog, word);
        if (kind) narrow(kind, word);
        return !kind;
      });
  asked.when = unknown.join(" ");
  if (isSettled(unknown)) return asked;
  const stray = unknown.find((word) => !isWhen(word)) ?? asked.when;
  const suggestion = didYouMean(stray, [
    ...teamsOf(catalog),
    ...catalog.pipelines.keys(),
    ...marketsOf(catalog),
  ]);
  throw new Refusal(
    "not_found",
    `"${asked.when.slice(0, 100)}" is not a date, team, market or pipeline.${suggestion || ` Try ${examples}.`}`,
  );
}
