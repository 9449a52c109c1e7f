import { join, relative } from "node:path";
import {
  type CallExpression,
  isCallExpression,
  isIdentifier,
  isPropertyAccessExpression,
  type Node,
} from "typescript/ast";
import { API, type Checker, SymbolFlags, type Type, TypeFlags } from "typescript/sync";

/** What a value is in JavaScript: "string", "number", "boolean", "Date", "object", "any", or one of them with "[]". */
export type Kind = string;

export interface Statement {
  file: string;
  line: number;
  /** Undefined if it is only known at run time. */
  text: string | undefined;
  /** The fields that the caller expects. Undefined if it names no row type. */
  row: Map<string, { kinds: Set<Kind>; optional: boolean }> | undefined;
}

const ROOT = join(import.meta.dirname, "../..");
/** Each takes a statement first, and resolves to its rows. */
const SENDERS = new Set(["query", "search", "filter"]);
const DECLARED_IN = /\/(storage\/database|storage\/pipelining|engine\/batch)\.ts$/;

function kindsOf(checker: Checker, type: Type): Kind[] {
  if (type.isUnionType() || type.isIntersectionType())
    return type.getTypes().flatMap((part) => kindsOf(checker, part));
  if (type.flags & (TypeFlags.Null | TypeFlags.Undefined)) return [];
  if (type.flags & (TypeFlags.Any | TypeFlags.Unknown)) return ["any"];
  if (type.flags & TypeFlags.StringLike) return ["string"];
  if (type.flags & TypeFlags.NumberLike) return ["number"];
  if (type.flags & TypeFlags.BooleanLike) return ["boolean"];
  if (type.getSymbol()?.name === "Date") return ["Date"];
  if (!type.isTypeReference() || !checker.isArrayLikeType(type)) return ["object"];
  const item = checker.getTypeArguments(type)[0]!;
  return item.getAliasSymbol()?.name === "Json"
    ? ["any[]"]
    : kindsOf(checker, item).map((kind) => `${kind}[]`);
}

function rowOf(checker: Checker, call: CallExpression): Statement["row"] {
  const inside = (type: Type) => (type.isTypeReference() ? checker.getTypeArguments(type)[0]! : type);
  const fields = checker.getPropertiesOfType(inside(inside(checker.getTypeAtLocation(call)!)));
  if (fields.length === 0) return undefined;
  return new Map(
    fields.map((field) => [
      field.name,
      {
        kinds: new Set(kindsOf(checker, checker.getTypeOfSymbol(field)!)),
        optional: !!(field.flags & SymbolFlags.Optional),
      },
    ]),
  );
}

/** The compiler folds constant text. A statement that its module computes once must be exported, and is read from there. */
async function textsOf(checker: Checker, text: Node, file: string): Promise<(string | undefined)[]> {
  const type = checker.getTypeAtLocation(text)!;
  const choices = type.isUnionType() ? type.getTypes() : [type];
  if (choices.every((choice) => choice.isStringLiteralType())) return choices.map(({ value }) => value);
  if (!isIdentifier(text) || text.text !== text.text.toUpperCase()) return [undefined];
  return [(await import(file))[text.text]];
}

/** Every statement that the source sends to Signalbox's own database, found by the compiler. */
export async function findStatements(): Promise<Statement[]> {
  const api = new API({ cwd: ROOT });
  const config = join(ROOT, "tsconfig.json");
  try {
    const { program, checker } = api.createSnapshot({ openProjects: [config] }).getConfiguredProject(config)!;
    const statements: Statement[] = [];
    for (const file of program.getSourceFileNames().filter((name) => !name.includes("/node_modules/"))) {
      const source = program.getSourceFile(file)!;
      const calls: CallExpression[] = [];
      const visit = (node: Node): void => {
        if (
          isCallExpression(node) &&
          isPropertyAccessExpression(node.expression) &&
          SENDERS.has(node.expression.name.text)
        )
          calls.push(node);
        node.forEachChild(visit);
      };
      visit(source);
      for (const call of calls) {
        if (!DECLARED_IN.test(checker.getResolvedSignature(call)?.declaration?.path ?? "")) continue;
        const line = source.text.slice(0, call.getStart()).split("\n").length;
        for (const text of await textsOf(checker, call.arguments[0]!, file)) {
          // Those files hand on their callers' statements.
          if (text !== undefined || !DECLARED_IN.test(file))
            statements.push({ file: relative(ROOT, file), line, text, row: rowOf(checker, call) });
        }
      }
    }
    return statements;
  } finally {
    api.close();
  }
}
