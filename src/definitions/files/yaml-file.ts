import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  visit,
  type YAMLError,
  Composer,
  type CST,
  Lexer,
  Parser,
  isPair,
} from "yaml";
import { isNumber } from "lossless-json";
import { messageOf } from "../../model/errors.ts";
import { jsonProblem, isMapping, type Path } from "../source.ts";
import { LIMITS } from "../../model/limits.ts";
import { ExactNumber, numberFrom } from "../../model/json.ts";

export interface YamlDocument {
  value: unknown;
  lineOf: (path: Path) => number;
  /** A problem in it has been reported already. */
  damaged: boolean;
}

type Complain = (line: number, message: string) => void;

/** The parser keeps an object for each token, so size alone does not bound its memory. 20,000 plain tasks have some 400,000. */
const MOST_LEXEMES = 1_000_000;
/** The parser's stack also holds the document and the value in hand. */
const DEEPEST_STACK = LIMITS.nestingDepth + 8;

/** Parses a piece at a time, and gives up on the whole file as soon as it passes a limit. */
function parseWithinLimits(text: string, lineCounter: LineCounter, complain: Complain): Document[] {
  const parser = new Parser(lineCounter.addNewLine);
  const tokens: CST.Token[] = [];
  let lexemes = 0;
  lineCounter.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    tokens.push(...parser.next(lexeme));
    const tooDeep = parser.stack.length > DEEPEST_STACK;
    if (!tooDeep && ++lexemes <= MOST_LEXEMES) continue;
    const problem = tooDeep
      ? `It is nested more than ${LIMITS.nestingDepth} levels deep.`
      : `The file has more than ${MOST_LEXEMES} words and signs. Split it.`;
    complain(lineCounter.lineStarts.length, problem);
    return [];
  }
  // The library's own check for repeated keys takes quadratic time.
  const composer = new Composer({ merge: true, uniqueKeys: false, logLevel: "error" });
  return [...composer.compose([...tokens, ...parser.end()])];
}

// Each matches the keys that lead to a number, joined by spaces; lists add none.
/** Values that reach a program, a query or an address as text. */
const TEXT =
  /(^| )(env \S+|vars \S+|tags|choices|default|name|steps args|http (query|form|headers) \S+|oozie properties \S+|kubernetes (command|args)|kubernetes spec .*((labels|annotations|nodeSelector) \S+|value|command|args))$/;
/** Values that travel as JSON. */
const JSON_VALUE =
  /(^| )(http json|lambda payload|airflow conf|python args|sql values|params \S+ default)( |$)/;

/** YAML reads 1.10 as 1.1, 007 as 7 and a long id as its neighbour. This keeps what was written, where it matters. */
function keepWrittenNumbers(document: Document): void {
  visit(document, {
    Scalar(place, node, parents) {
      const { source } = node;
      if (typeof node.value !== "number" || !source) return;
      const number = isNumber(source) ? numberFrom(source) : undefined;
      const long = number instanceof ExactNumber;
      if (!long && String(node.value) === source) return;
      const pairs = parents.filter(isPair);
      const keys = pairs.map(({ key }) => String(isScalar(key) ? key.value : key)).join(" ");
      const runsFile = pairs.some(({ value }) => isMap(value) && value.has("file") && value.has("args"));
      const isText =
        place === "key" ||
        TEXT.test(keys) ||
        (runsFile && / python args( \S+)?$/.test(keys)) ||
        (keys.endsWith(" sql values") && /\.\d*0$/.test(source));
      if (long && place !== "key" && JSON_VALUE.test(keys)) node.value = number;
      else if (isText || /^(0\d+|-?\d{16,})$/.test(source)) node.value = source;
    },
  });
}

/** The documents that could be parsed. Mistakes that YAML would swallow, or name obscurely, get their real cause. */
export function readYaml(written: string, complain: Complain): YamlDocument[] {
  // YAML counts a lone carriage return as a line break, but the library does not.
  const text = written.replace(/\r\n?/g, "\n");
  const lineCounter = new LineCounter();
  const lineAt = (offset = 0): number => Math.max(1, lineCounter.linePos(offset).line);
  const documents = parseWithinLimits(text, lineCounter, complain);
  const lines = text.split("\n");
  return documents.flatMap((document): YamlDocument[] => {
    const problems = new Map<number, string>();
    const note = (offset: number | undefined, message: string): void => {
      if (!problems.has(lineAt(offset))) problems.set(lineAt(offset), message);
    };
    // Errors after the first syntax error are mostly caused by it.
    const [error] = [
      ...document.errors,
      ...document.warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED"),
    ];
    if (error) problems.set(...explain(error, lines, lineAt(error.pos[0])));
    const value = error ? undefined : toValue(document, note);
    for (const [line, message] of problems) complain(line, message);
    if (value === undefined || value === null) return [];
    return [{ value, damaged: problems.size > 0, lineOf: (path) => lineAt(offsetOf(document, path)) }];
  });
}

function explain(error: YAMLError, lines: string[], number: number): [line: number, message: string] {
  // An unquoted # swallows its closing bracket, which the parser misses only on the next line.
  const swallowed = [number - 1, number].find((each) =>
    /[[{]([^"'#]*\s)?#\w[^#]*[\]}]\s*$/.test(lines[each - 1]?.slice(0, 500) ?? ""),
  );
  if (swallowed) return [swallowed, "Put quotes around a value that starts with #, or it is a comment."];
  return [number, causeOf(error, lines[number - 1]?.slice(0, 500) ?? "")];
}

function causeOf(error: YAMLError, line: string): string {
  if (error.code === "TAB_AS_INDENT" || /^ *\t/.test(line))
    return "This line is indented with a tab. YAML allows only spaces.";
  if (line.startsWith("```")) return "Remove the ``` lines, which came along from Markdown.";
  if (/:\u00a0/.test(line))
    return "A no-break space follows the colon, as happens in pasting. Use a plain space.";
  const [, start, hazard] = /(?:^\s*-|:)\s+(([*@`%!])|\{\{)/.exec(line) ?? /[[,]\s*([#@*])/.exec(line) ?? [];
  if (start)
    return `Put quotes around a value that starts with ${start}${hazard === "*" ? ', as in "*/5 * * * *"' : ""}.`;
  if (error.code === "BLOCK_AS_IMPLICIT_KEY" && /: .*: /.test(line))
    return 'Put quotes around a value that holds ": ".';
  const [, key] = /^\s*([\w-]+):[^\s/]/.exec(line) ?? [];
  if (key) return `Put a space after "${key}:".`;
  if (/^\s*[\w-]+:\s+("[^"]*"|'[^']*'|\[ [^\]]*\])\s*[^\s#,\]}]/.test(line))
    return "YAML ends this value at its closing quote or bracket. Write | after the colon, and the value on the next line, indented.";
  return `This is not valid YAML: ${error.message.replace(/\.?$/, ".")}`;
}

type Note = (offset: number | undefined, message: string) => void;

function toValue(document: Document, note: Note): unknown {
  try {
    if (!inspect(document, note)) return undefined;
    const value: unknown = document.toJS({ maxAliasCount: 10_000 });
    const problem = jsonProblem(value);
    if (problem) return note(offsetOf(document, problem.path), problem.message);
    // `x-` keys hold anchors, and a key with nothing after it is as good as absent.
    if (!isMapping(value)) return value;
    return Object.fromEntries(
      Object.entries(value).filter(
        ([key, member]) => !key.startsWith("x-") && (member !== null || key === "schedule"),
      ),
    );
  } catch (error) {
    return note(document.range?.[0], `This YAML cannot be read: ${messageOf(error)}.`);
  }
}

/** Returns whether the document is still worth checking. */
function inspect(document: Document, note: Note): boolean {
  const anchors = new Set<string>();
  let readable = true;
  const refuse = (node: Node, message: string): symbol => {
    readable = false;
    note(node.range?.[0], message);
    return visit.SKIP;
  };
  visit(document, {
    Node(_, node) {
      if (isAlias(node) && !anchors.has(node.source)) {
        return refuse(
          node,
          `There is no anchor &${node.source}. Put quotes around a value that starts with *.`,
        );
      }
      if (isScalar(node) && node.type === "PLAIN" && /^[“‘].*[”’]$/.test(node.source ?? "")) {
        return refuse(
          node,
          "These are curly quotes, which YAML takes for part of the value. Use straight ones.",
        );
      }
      if (node.anchor) anchors.add(node.anchor);
      if (!isMap(node)) return undefined;
      const keys = new Set<string>();
      for (const { key, value } of node.items) {
        if (!isScalar(key))
          return refuse(node, 'Put quotes around a value that starts with {{, as in "{{ date }}".');
        const name = String(key.value);
        if (/^\s/.test(name))
          return refuse(
            key,
            "This line is indented with no-break spaces, as happens in pasting. Use plain spaces.",
          );
        if (keys.has(name))
          note(
            key.range?.[0],
            `"${name}" appears twice.${name === "name" ? ' Put a line of "---" between pipelines.' : ""}`,
          );
        keys.add(name);
        const comment = isScalar(value) && value.value === null && !value.source ? value.comment : undefined;
        if (comment && /^\w/.test(comment)) {
          refuse(
            key,
            `An unquoted # starts a comment, so "${name}" is empty. Write "#${comment.split(/\s/)[0]}" in quotes.`,
          );
        }
      }
      return undefined;
    },
  });
  keepWrittenNumbers(document);
  return readable;
}

/** Where the path's last existing step is written. */
function offsetOf(document: Document, path: Path): number | undefined {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0];
  for (const step of path) {
    const pair = isMap(node)
      ? node.items.find(({ key }) => isScalar(key) && String(key.value) === String(step))
      : undefined;
    const marker = pair?.key ?? (isSeq(node) ? node.items[Number(step)] : undefined);
    if (!isNode(marker)) break;
    offset = marker.range?.[0];
    node = pair ? pair.value : marker;
  }
  return offset;
}
