import { takeWhen, type When } from "../calendar/typed-dates.ts";
import { Refusal } from "../errors.ts";
import { splitTarget } from "./targets.ts";
import { partitionWords } from "../partition.ts";
import { definedName } from "../runs/items.ts";

/** What `[pipeline] [date] [partition] [from <task>] [downstream] [except <pipelines>] [because …]` said. */
export interface RunWords extends Omit<When, "rest"> {
  pipeline?: string | undefined;
  partition?: string | undefined;
  task?: string | undefined;
  downstream: boolean;
  exclude: string[];
  why?: string | undefined;
}

export interface Vocabulary {
  /** The person's own date. */
  today: string;
  /** A pipeline's task names, or undefined if there is no such pipeline. With it, words may come in any order. */
  tasksOf?: (pipeline: string) => string[] | undefined;
}

/** Keywords that may be written like a prefix, as in `date:mon`. */
const KEYS = new Set(["pipeline", "date", "time", "partition", "task", "from", "to", "downstream", "except"]);
const FILLERS = new Set([
  "for",
  "in",
  "on",
  "at",
  "of",
  "the",
  "and",
  "with",
  "its",
  "please",
  "run",
  "runs",
]);
const LEADING_KEYWORDS = new Set(["downstream", "from", "task", "partition", "date", "pipeline"]);
const NEGATIONS = new Set(["no", "not", "without"]);
const KEYWORDS: Record<string, string> = {
  fromtask: "task",
  "from-task": "task",
  exclude: "except",
};

/** Splits off the reason, which is free text. */
export function takeWhy(words: string[]): { words: string[]; why: string | undefined } {
  const at = words.findIndex((word) => /^(because$|--(why|reason)$|-{0,2}(why|reason)[=:])/i.test(word));
  if (at < 0) return { words, why: undefined };
  const why = [words[at]!.replace(/^[^=:]*[=:]?/, ""), ...words.slice(at + 1)].join(" ").trim();
  return { words: words.slice(0, at), why: why || undefined };
}

export function readRunWords(typed: string[], { today, tasksOf }: Vocabulary): RunWords {
  const { words: given, why } = takeWhy(typed);
  const words = given
    .flatMap((word) => {
      const { prefix = "", name } = splitTarget(word);
      return KEYS.has(keywordOf(prefix)) ? [prefix, name] : word;
    })
    .map(bare)
    .filter(Boolean);
  const pipeline = takePipeline(words, { today, tasksOf });
  const tasks = new Set(tasksOf?.(pipeline?.toLowerCase() ?? "")?.map((name) => name.toLowerCase()));

  const read: RunWords = { pipeline, downstream: false, exclude: [], why };
  const loose: string[] = [];
  while (words.length > 0) {
    const word = words.shift()!;
    const keyword = keywordOf(word);
    const next = words[0];
    if (keyword === "downstream" || keyword === "no-downstream") {
      const answer = /^(true|yes|false|no)$/i.test(next ?? "") ? words.shift()! : "yes";
      const negated = NEGATIONS.has(loose.at(-1)?.toLowerCase() ?? "") && Boolean(loose.pop());
      read.downstream = keyword === "downstream" && !negated && /^(true|yes)$/i.test(answer);
    } else if (keyword === "except") read.exclude.push(...takeList(words, tasksOf));
    else if (keyword === "partition" && next) read.partition = words.shift();
    else if (
      keyword === "task" ||
      (keyword === "from" &&
        (tasks.has(next?.toLowerCase() ?? "") || takeWhen(words, today).rest[0] === next))
    ) {
      if (!next) throw new Refusal("invalid", `Name a task after "${keyword}".`);
      if (keywordOf(next) !== "task" || tasks.has("task")) read.task = words.shift();
    } else if (!["date", "time", "pipeline", "from"].includes(keyword))
      loose.push(keyword === "to" ? "to" : word);
  }

  const { rest, ...when } = takeWhen(loose, today);
  const names = rest.filter((word) => !FILLERS.has(word.toLowerCase()));
  const task = read.task ? undefined : names.find((word) => tasks.has(definedName(word).toLowerCase()));
  const unplaced = names.filter((word) => word !== task).join(" ") || undefined;
  if (unplaced && read.partition)
    throw new Refusal("invalid", `"${unplaced.slice(0, 60)}" is not a date or a time.`);
  return { ...read, ...when, task: read.task ?? task, partition: read.partition ?? unplaced };
}

/** The first word, unless that is a date or a keyword. */
function takePipeline(words: string[], { today, tasksOf }: Vocabulary): string | undefined {
  const known = words.findIndex((word) => tasksOf?.(word.toLowerCase()));
  if (known === 0) return words.shift();
  const first = words[0] ?? "";
  const isName =
    takeWhen(words, today).rest[0] === first &&
    !LEADING_KEYWORDS.has(keywordOf(first)) &&
    !FILLERS.has(first.toLowerCase());
  if (isName) return words.shift();
  return known > 0 ? words.splice(known, 1)[0] : undefined;
}

function keywordOf(word: string): string {
  const keyword = word.toLowerCase().replace(/^--?/, "");
  if (partitionWords().includes(keyword)) return "partition";
  return Object.hasOwn(KEYWORDS, keyword) ? KEYWORDS[keyword]! : keyword;
}

/** Without the bold, italics, brackets and punctuation that come along when a name is copied from a message. */
export function bare(word: string): string {
  return word.replace(/^[*_~([]+|(?:[*_~),;!?]|(?<!\w\[\d+)\])+$|(?<=[^.])\.$/g, "");
}

function takeList(words: string[], tasksOf: Vocabulary["tasksOf"]): string[] {
  const names = words.shift()?.split(",") ?? [];
  if (names.length === 0) throw new Refusal("invalid", 'Name the pipelines to leave out after "except".');
  while (words[0] && (words[0].toLowerCase() === "and" || tasksOf?.(words[0].toLowerCase())))
    names.push(words.shift()!);
  return names.filter((name) => name && name.toLowerCase() !== "and");
}
