import { parseMoment } from "../calendar/typed-dates.ts";
import { Refusal } from "../errors.ts";
import { ALERT_KINDS, type AlertKind } from "../subscription.ts";
import { nearest } from "../text/suggest.ts";
import { joinTarget } from "./targets.ts";
import { topicPrefixes } from "./topics.ts";
import { dropWindowKeyword } from "./windows.ts";

const KIND_SPELLINGS: Record<AlertKind, string[]> = {
  failure: ["failure", "failures", "failed", "fail", "fails", "error", "errors"],
  sla: ["sla", "slas", "deadline", "deadlines", "late"],
  success: ["success", "successes", "succeeded"],
  digest: ["digest", "digests"],
};
const FILLERS = new Set(["to", "from", "and", "on", "in", "for", "only", "alerts", "please", "&", "+"]);
const AUDIENCES = new Map([
  ["here", "here"],
  ["channel", "here"],
  ["me", "me"],
  ["dm", "me"],
  ["everyone", "everyone"],
] as const);

export interface TypedRequest {
  topics: string[];
  kinds: AlertKind[];
  /** `here`, `me`, `everyone` or a channel's id. */
  audience: string | undefined;
}

/** Splits at commas, and joins `team: ml` and `team ml` into one word. */
function tidied(typed: string[], isName: (word: string) => boolean): string[] {
  const words = typed
    .flatMap((word) => word.split(/[,;]/))
    .map((word) => word.trim().replace(/^--/, ""))
    .filter(Boolean);
  const joined: string[] = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const target = words[0] && !isName(word) && joinTarget(word, words[0], [...topicPrefixes(), "incident"]);
    if (target) words.shift();
    joined.push(target || word);
  }
  return joined;
}

function audienceIn(word: string): string | undefined {
  const key = word.toLowerCase().replace(/^(?:<!|@)(\w+).*/, "$1");
  return /^<#(\w+)/.exec(word)?.[1] ?? (AUDIENCES as Map<string, string>).get(key);
}

/** Sorts the words of a subscribe or unsubscribe command, in any order. A pipeline's name wins as the first topic. */
export function readSubscription(typed: string[], isName: (word: string) => boolean): TypedRequest {
  const request: TypedRequest = { topics: [], kinds: [], audience: undefined };
  for (const word of tidied(typed, isName)) {
    const lower = word.toLowerCase();
    const hasTopic = request.topics.length > 0;
    // Taking a misspelt kind for a pipeline would quietly subscribe to the wrong thing.
    const misspelt =
      hasTopic && !isName(word) && /^[a-z]{5,8}$/.test(lower) ? nearest(lower, ALERT_KINDS) : undefined;
    const kind =
      ALERT_KINDS.find((one) => KIND_SPELLINGS[one].includes(lower)) ?? (misspelt as AlertKind | undefined);
    if (isName(word) && !hasTopic) request.topics.push(word);
    else if (kind) request.kinds.push(kind);
    else if (hasTopic && (lower === "all" || lower === "everything")) request.kinds.push(...ALERT_KINDS);
    else if (audienceIn(word)) request.audience = audienceIn(word);
    else if (!FILLERS.has(lower)) request.topics.push(word);
  }
  return request;
}

/** Reads `ingest-* 2h`, `team:ml until tomorrow 9am everyone` or `2h ingest`. */
export function readMute(
  typed: string[],
  isName: (word: string) => boolean,
  now: Date,
  zone: string,
): { topic: string | undefined; until: Date | undefined; audience: string | undefined } {
  const all = tidied(typed, isName);
  const audience = all
    .filter((word) => !isName(word))
    .map(audienceIn)
    .find(Boolean);
  const words = all.flatMap((word) =>
    isName(word) ? word : audienceIn(word) ? [] : dropWindowKeyword(word),
  );
  const momentOf = (phrase: string[]): Date | undefined => parseMoment(phrase.join(" "), now, zone);
  const alone = words.length > 0 && !isName(words[0]!) ? momentOf(words) : undefined;
  if (alone || words.length < 2) return { topic: alone ? undefined : words[0], until: alone, audience };
  const after = momentOf(words.slice(1));
  if (after) return { topic: words[0], until: after, audience };
  const before = momentOf(words.slice(0, -1));
  if (before) return { topic: words.at(-1), until: before, audience };
  throw new Refusal(
    "invalid",
    `"${words.slice(1).join(" ")}" is not a length or a time. Try 2h, 3 days or until 9am.`,
  );
}
