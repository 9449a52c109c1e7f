import { Refusal } from "../errors.ts";

/** Slack itself cuts a command off at about this length. */
const LONGEST_COMMAND = 4000;

const REFERENCE = /<([^<>]*)>/g;
/** Words formatted as code, a value after `=` whose backticks are its own, or stray ones. */
const BACKTICKS = /`+([^`]+)`+|(=(?:"[^"]*"|'[^']*'|“[^”]*”|[{[].*[}\]]|[^\s`]\S*))|`+/gs;
const CLOSING_QUOTES: Record<string, string> = {
  '"': '"“”',
  "“": '"“”',
  "”": '"“”',
  "„": '"“”',
  "«": "»",
  "'": "'‘’",
  "‘": "'‘’",
  "’": "'‘’",
};

/** Undoes what Slack does to command text. People, groups and channels stay references, without their labels. */
export function fromSlack(text: string): string {
  if (text.length > LONGEST_COMMAND) {
    throw new Refusal("too_large", `A command may be up to ${LONGEST_COMMAND} characters long.`);
  }
  return text
    .replace(REFERENCE, (_, reference: string) => {
      const [target = "", label] = reference.split("|", 2);
      if (/^([@#]|!subteam\^)/.test(target)) return `<${target}>`;
      if (target.startsWith("!")) return `@${target.slice(1)}`;
      return label || target.replace(/^(mailto|tel):/, "");
    })
    .replaceAll("&lt;", "<")
    .replaceAll("&gt;", ">")
    .replaceAll("&amp;", "&");
}

/**
 * Splits text into the words that were meant, whatever a keyboard or a paste did to it. Quotes and brackets keep
 * a phrase or a JSON value together, at the start of a word or after its `=` or `:`.
 */
export function splitWords(typed: string): string[] {
  const text = typed
    .replace(/[\u200b\u2060\ufeff\u00ad\u200e\u200f\0]/g, "")
    .replace(/[\u2010\u2011\u2212]/g, "-")
    .replace(BACKTICKS, (_, code?: string, value?: string) => code ?? value ?? "")
    .trim()
    .replace(/^\*(?=\S+\s)([^*]*[^*\s])\*$/, "$1");
  const words: string[] = [];
  let position = 0;
  while (position < text.length) {
    if (/\s/.test(text[position]!)) position++;
    else {
      const [word, end] = readWord(text, position);
      if (word) words.push(word);
      position = end;
    }
  }
  return words;
}

function readWord(text: string, start: number): [word: string, end: number] {
  const bare = /^\S+/.exec(text.slice(start))![0];
  const [, key = "", opening = ""] = /^([^\s=:"'“‘{[]*[=:])?(.?)/.exec(bare)!;
  const from = start + key.length;
  const close = CLOSING_QUOTES[opening] ? closingQuote(text, from) : closingBracket(text, from);
  if (close === undefined) return [tidy(bare), start + bare.length];
  const value = CLOSING_QUOTES[opening]
    ? text.slice(from + 1, close)
    : straighten(text.slice(from, close + 1));
  return [tidy(key) + value, close + 1];
}

function closingQuote(text: string, from: number): number | undefined {
  const closers = CLOSING_QUOTES[text[from]!]!;
  for (let index = from + 1; index < text.length; index++) {
    if (closers.includes(text[index]!) && /^[\s,]?$/.test(text[index + 1] ?? "")) return index;
  }
  return undefined;
}

function closingBracket(text: string, from: number): number | undefined {
  if (text[from] !== "{" && text[from] !== "[") return undefined;
  let depth = 0;
  let quoted = false;
  for (let index = from; index < text.length; index++) {
    const character = text[index]!;
    if (character === "\\") index++;
    else if ('"“”'.includes(character)) quoted = !quoted;
    else if (!quoted && "{[".includes(character)) depth++;
    else if (!quoted && "}]".includes(character) && --depth === 0) {
      return /^\s?$/.test(text[index + 1] ?? "") ? index : undefined;
    }
  }
  return undefined;
}

/** JSON that a keyboard curled has no straight quote left; curly ones inside straight ones are text. */
function straighten(json: string): string {
  return json.includes('"') ? json : json.replace(/[“”]/g, '"');
}

function tidy(word: string): string {
  return word.replace(/^[—–](?=\p{L})/u, "--").replace(/^,$/, "");
}
