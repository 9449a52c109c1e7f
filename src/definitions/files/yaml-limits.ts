import { Composer, type CST, type Document, Lexer, type LineCounter, Parser } from "yaml";
import { LIMITS } from "../../model/limits.ts";

/** The parser keeps an object for each, so size alone does not bound its memory. 20,000 plain tasks have some 400,000. */
const MOST_LEXEMES = 1_000_000;
/** The parser's stack also holds the document and the value in hand. */
const DEEPEST_STACK = LIMITS.nestingDepth + 8;

/** Parses a piece at a time, and gives up on the whole file as soon as it passes a limit. */
export function parseWithinLimits(
  text: string,
  lineCounter: LineCounter,
  complain: (line: number, message: string) => void,
): Document[] {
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
