import { PermanentError } from "../../../model/errors.ts";
import type { Json } from "../../../model/json.ts";

/** SQL as it goes to the server, with exactly the values that it asks for. */
export interface Statement {
  text: string;
  values: Json[];
}

interface Token {
  text: string;
  /** In lower case; empty for white space and comments. */
  word: string;
}

const WORD = String.raw`[\w\u0080-\uffff][\w$\u0080-\uffff]*`;
const quoted = (mark: string): string => `${mark}[^${mark}]*${mark}`;
const escaped = (mark: string): string =>
  String.raw`${mark}[^${mark}\\]*(?:(?:\\.|${mark}${mark})[^${mark}\\]*)*${mark}`;

// Only what can hide a placeholder or a semicolon matters. Anything else is a word, or one character.
const POSTGRES = [
  String.raw`(?<blank>\s+|--[^\r\n]*|/\*)`,
  `[eE]${escaped("'")}`,
  quoted("'"),
  quoted('"'),
  String.raw`\$\d+`,
  String.raw`(?<tag>\$[\w\u0080-\uffff]*\$).*?\k<tag>`,
];
const MYSQL = [
  // `/*!` opens code, not a comment.
  String.raw`(?<blank>\s+|(?:#|--(?=\s))[^\n]*|/\*(?!M?!).*?\*/)`,
  escaped("'"),
  escaped('"'),
  quoted("`"),
];

/** Postgres lets comments nest. */
function endOfComment(text: string, from: number): number {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = from;
  for (let depth = 1; depth > 0;) {
    const mark = marks.exec(text);
    if (!mark) return text.length;
    depth += mark[0] === "/*" ? 1 : -1;
  }
  return marks.lastIndex;
}

function tokensOf(text: string, dialect: string[]): Token[] {
  const pattern = new RegExp([...dialect, WORD, "."].join("|"), "sy");
  const tokens: Token[] = [];
  for (let match; (match = pattern.exec(text));) {
    if (match[0] === "/*") pattern.lastIndex = endOfComment(text, pattern.lastIndex);
    const word = match.groups!.blank ? "" : match[0].toLowerCase();
    tokens.push({ text: text.slice(match.index, pattern.lastIndex), word });
  }
  return tokens;
}

const codeOf = (tokens: Token[]): Token[] => tokens.filter((token) => token.word);
const textOf = (tokens: Token[]): string => tokens.map((token) => token.text).join("");

/** At each semicolon that is outside brackets and outside a function's `begin atomic … end`. */
function split(tokens: Token[]): Token[][] {
  const statements: Token[][] = [[]];
  let [brackets, blocks, previous] = [0, 0, ""];
  for (const token of tokens) {
    const { word } = token;
    if (word === "(" || word === ")") brackets += word === "(" ? 1 : -1;
    if (word === "atomic" && previous === "begin") blocks += 1;
    if (blocks > 0 && previous !== "." && (word === "case" || word === "end"))
      blocks += word === "case" ? 1 : -1;
    if (word === ";" && brackets <= 0 && blocks === 0) statements.push([]);
    else statements.at(-1)!.push(token);
    previous = word || previous;
  }
  return statements.filter((statement) => statement.some((token) => token.word));
}

function valueAt(values: Json[], position: number): Json {
  const value = values[position - 1];
  if (value !== undefined) return value;
  throw new PermanentError(`The query asks for value ${position}, but values has ${values.length}.`);
}

/** Whether this token is alone in `in (…)`. A list bound there as one value would quietly match nothing. */
function isInList(code: Token[], index: number): boolean {
  return code[index - 2]?.word === "in" && code[index - 1]!.word === "(" && code[index + 1]?.word === ")";
}

/** Numbers the placeholders afresh, since the server refuses a statement that skips one. */
function bindPostgres(tokens: Token[], values: Json[]): Statement {
  const code = codeOf(tokens);
  const used: number[] = [];
  for (const [index, token] of code.entries()) {
    if (!/^\$\d+$/.test(token.word)) continue;
    const position = Number(token.word.slice(1));
    if (!used.includes(position)) used.push(position);
    token.text = `$${used.indexOf(position) + 1}`;
    if (!Array.isArray(valueAt(values, position)) || !isInList(code, index)) continue;
    const negated = code[index - 3]?.word === "not";
    if (negated) code[index - 3]!.text = "";
    code[index - 2]!.text = negated ? " <> all" : " = any";
  }
  return { text: textOf(tokens), values: used.map((position) => valueAt(values, position)) };
}

/** `apart` sends each statement alone: sent together, the server would run them in one transaction. */
export function postgresStatements(text: string, values: Json[], apart: boolean): Statement[] {
  if (values.length === 0 && !apart) return [{ text, values }];
  return split(tokensOf(text, POSTGRES)).map((tokens) => {
    // In a routine or a prepared statement, $1 is its own argument.
    const opening = codeOf(tokens)
      .slice(0, 4)
      .map((token) => token.word)
      .join(" ");
    const defines = /^(prepare|create (or replace )?(function|procedure))\b/.test(opening);
    return defines ? { text: textOf(tokens), values: [] } : bindPostgres(tokens, values);
  });
}

function marksFor(value: Json): string {
  return Array.isArray(value) ? `(${value.map(marksFor).join(", ")})` : "?";
}

export function mysqlStatements(text: string, values: Json[]): Statement[] {
  if (values.length === 0) return [{ text, values }];
  const tokens = tokensOf(text, MYSQL);
  const code = codeOf(tokens);
  const bound: Json[][] = [];
  for (const [index, token] of code.entries()) {
    if (token.word !== "?") continue;
    const value = valueAt(values, bound.length + 1);
    const isList = Array.isArray(value) && isInList(code, index);
    if (isList) token.text = value.map(marksFor).join(", ") || "select null from dual where false";
    bound.push(isList ? value.flat() : [value]);
  }
  // MariaDB takes `begin not atomic … end` as one statement.
  if (bound.length > 0 && code[1]?.word !== "not" && split(tokens).length > 1) {
    throw new PermanentError("MySQL binds values to one statement at a time. Make query a list of them.");
  }
  return [{ text: textOf(tokens), values: bound.flat() }];
}
