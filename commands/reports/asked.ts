import type { Catalog } from "../../src/model/catalog.ts";
import { Refusal } from "../../src/model/errors.ts";
import { didYouMean } from "../../src/model/text/suggest.ts";
import { findName, findPipeline, findKey } from "../../src/model/grammar/names.ts";
import { type Filter, keysOf, teamsOf } from "../../src/operations/reports/filter.ts";
import { type Grouping, GROUPINGS } from "../../src/reports/board.ts";
import type { Context } from "../toolkit/feature.ts";
import { joinTarget, splitTarget } from "../../src/model/grammar/targets.ts";
import { namesIn, scopeOfPrefix } from "../../src/model/grammar/topics.ts";
import { partitionWord } from "../../src/model/partition.ts";
import { PARTITION_SCOPE, scopeWord, TOPIC_SCOPES } from "../../src/model/subscription.ts";

/** What the words after `today`, `digest` or `report` ask for. */
export interface ReportQuery {
  filter: Filter;
  by: Grouping | undefined;
  /** Post it in the channel rather than privately. */
  here: boolean;
  /** The words for a date or period. */
  when: string;
}

type Narrowing = Exclude<keyof Filter, "anyOf">;

const LONGEST_NAME = 3;

/** A button keeps the words that made it. */
export function wordsIn(value: string): string[] {
  return Array.from(value.matchAll(/"([^"]*)"|\S+/g), ([word, quoted]) => quoted ?? word);
}

function succeeds(find: () => unknown): boolean {
  try {
    return Boolean(find());
  } catch (error) {
    if (error instanceof Refusal && error.code === "not_found") return false;
    throw error;
  }
}

function kindOfName(catalog: Catalog, word: string): Narrowing | undefined {
  if (word.includes("*")) return "pipeline";
  if (succeeds(() => findName(word, teamsOf(catalog), "team"))) return "team";
  if (succeeds(() => findPipeline(catalog, word))) return "pipeline";
  if (succeeds(() => findKey(catalog, word))) return PARTITION_SCOPE;
  return succeeds(() => findName(word, namesIn(catalog, "tag"), "tag")) ? "tag" : undefined;
}

function groupingOf(word: string): Grouping | undefined {
  const scope = scopeOfPrefix(word.toLowerCase().replace(/s$/, ""));
  return GROUPINGS.find((grouping) => grouping === scope);
}

/** `isWhen` says whether some words are a date or period; `examples` are offered if they are not. */
export async function readWords(
  { readCatalog }: Context,
  words: string[],
  isWhen: (text: string) => boolean,
  examples: string,
): Promise<ReportQuery> {
  const catalog = await readCatalog();
  const asked: ReportQuery = { filter: {}, by: undefined, here: false, when: "" };
  const narrow = (kind: Narrowing, name: string | undefined): void => {
    if (!name) throw new Refusal("invalid", `Say which ${scopeWord(kind)}, as in ${scopeWord(kind)}:name.`);
    if (asked.filter[kind])
      throw new Refusal("invalid", `Name one ${scopeWord(kind)}, or a pattern with * in it.`);
    asked.filter[kind] = name;
  };
  const rest: string[] = [];
  for (let index = 0; index < words.length; index++) {
    const word = words[index]!;
    const isOr = (offset: number): boolean => /^or$/i.test(words[index + offset] ?? "");
    if (isOr(-1) || isOr(0) || isOr(1)) {
      if (!isOr(0)) (asked.filter.anyOf ??= []).push(word);
      continue;
    }
    const joined = joinTarget(word, words[index + 1] ?? "", TOPIC_SCOPES.map(scopeWord));
    if (joined) index++;
    const { prefix = "", name } = splitTarget(joined ?? word);
    const kind = scopeOfPrefix(prefix);
    const grouping = /^(--)?by$/i.test(word) && groupingOf(words[++index] ?? "");
    if (grouping === undefined)
      throw new Refusal("invalid", `Say by pipeline, by team or by ${partitionWord()}.`);
    if (grouping) asked.by = grouping;
    else if (kind) narrow(kind, name);
    else if (/^here$/i.test(word)) asked.here = true;
    else if (!/^(for|on|all)$/i.test(word)) rest.push(word);
  }
  // A name may be several words, as in "New York yesterday", and comes before or after the date.
  const takeNames = (some: string[]): string[] => {
    if (some.length === 0 || isWhen(some.join(" "))) return some;
    for (let length = Math.min(some.length, LONGEST_NAME); length > 0; length--) {
      for (const from of new Set([0, some.length - length])) {
        // In "5 Mar analytics", the 5 is not the end of a key such as shard-5.
        if (from === 0 && isWhen(some.slice(0, length + 1).join(" "))) continue;
        const name = some.slice(from, from + length).join(" ");
        const kind = length > 1 && name.includes("*") ? undefined : kindOfName(catalog, name);
        if (!kind) continue;
        narrow(kind, name);
        return takeNames(some.toSpliced(from, length));
      }
    }
    return some;
  };
  const unknown = takeNames(rest);
  if (asked.filter.anyOf && Object.keys(asked.filter).length > 1)
    throw new Refusal("invalid", `Put "or" between all of the filters, or between none.`);
  asked.when = unknown.join(" ");
  if (unknown.length === 0 || isWhen(asked.when)) return asked;
  const stray = unknown.find((word) => !isWhen(word)) ?? asked.when;
  const suggestion = didYouMean(stray, [
    ...teamsOf(catalog),
    ...catalog.pipelines.keys(),
    ...keysOf(catalog),
  ]);
  throw new Refusal(
    "not_found",
    `"${asked.when.slice(0, 100)}" is not a date, team, ${partitionWord()} or pipeline.${suggestion || ` Try ${examples}.`}`,
  );
}
