import { createRequire } from "node:module";
import type * as Liquidjs from "liquidjs";
import type { TaskContext } from "../task-context.ts";
import type { JobType } from "../job-type.ts";
import { messageOf, PermanentError } from "../../model/errors.ts";
import {
  copyJson,
  isJsonObject,
  type Json,
  parseJson,
  stringifyJson,
  ExactNumber,
  numberFrom,
} from "../../model/json.ts";
import type { Redactor } from "../../platform/secrets/redactor.ts";
import { mapValues } from "../../model/group-by.ts";
import { addToDate, readShift } from "./date-filter.ts";
import { operatorHint, operatorsOf } from "./operators.ts";

export type TemplateScope = Pick<TaskContext, "date" | "params"> &
  Partial<
    Pick<
      TaskContext,
      | "slot"
      | "zone"
      | "period"
      | "previous"
      | "previousRun"
      | "isLatest"
      | "partition"
      | "parent"
      | "item"
      | "index"
      | "vars"
      | "run"
      | "cursor"
      | "followed"
    >
  > & {
    tasks?: Record<string, { output: Json }>;
    /** Also told of values that a filter derives from a secret, so that it masks those too. */
    redactor?: Redactor;
  };

export interface Expression {
  text: string;
  value: Liquidjs.Value;
  /** The variables it reads, each as a path: `["tasks", "pick", "output"]`. */
  reads: string[][];
}

// Only `{{ }}` is special. Liquid's tags are not, so `{%` in SQL or JSON stays as it is.
const EXPRESSION = /\{\{((?:"[^"]*"|'[^']*'|[^{}"'])*)\}\}/;

const ON_INTEGERS: Record<string, ((a: bigint, b: bigint) => bigint) | undefined> = {
  plus: (a, b) => a + b,
  minus: (a, b) => a - b,
  times: (a, b) => a * b,
  modulo: (a, b) => ((a % b) + b) % b,
};
const ARITHMETIC = [
  ...Object.keys(ON_INTEGERS),
  ..."divided_by abs ceil floor at_least at_most sum".split(" "),
];

const isInteger = (value: unknown): boolean => /^-?(0|[1-9]\d*)$/.test(String(value));
/** An SQL task gives a long integer as text, so that counts too. */
const isLong = (value: unknown): boolean =>
  isInteger(value) && numberFrom(String(value)) instanceof ExactNumber;

/** Liquid computes in floating point. These filters are exact on long integers, or refuse them. */
function keepDigitsInFilters(engine: Liquidjs.Liquid): void {
  for (const name of ARITHMETIC) {
    const usual = engine.filters[name] as (...operands: unknown[]) => unknown;
    engine.registerFilter(name, function (...operands: unknown[]) {
      const exact = operands.length === 2 && operands.every(isInteger) && ON_INTEGERS[name];
      const long = operands.flat().find(isLong);
      if (exact && (long !== undefined || name !== "modulo"))
        return numberFrom(String(exact(BigInt(String(operands[0])), BigInt(String(operands[1])))));
      if (long !== undefined) throw new Error(`${name} would round ${stringifyJson(long)}`);
      return usual.apply(this, operands);
    });
  }
  for (const name of ["json", "jsonify"]) engine.registerFilter(name, stringifyJson);
}

let loaded: { library: typeof Liquidjs; engine: Liquidjs.Liquid } | undefined;

function liquid(): NonNullable<typeof loaded> {
  if (!loaded) {
    const library = createRequire(import.meta.url)("liquidjs") as typeof Liquidjs;
    const strict = { strictVariables: true, strictFilters: true, lenientIf: true };
    const engine = new library.Liquid({
      ...strict,
      operators: operatorsOf(library),
      timezoneOffset: 0,
      memoryLimit: 20_000_000,
    });
    keepDigitsInFilters(engine);
    engine.registerFilter("add", function (value: unknown, amount: unknown) {
      return addToDate(value, amount, this.context.getSync(["zone"]) as string);
    });
    loaded = { library, engine };
  }
  return loaded;
}

function parseExpression(written: string): Expression {
  const { library, engine } = liquid();
  const text = written.trim();
  try {
    const tokenizer = new library.Tokenizer(text, engine.options.operators);
    const value = new library.Value(tokenizer.readFilteredValue(), engine);
    if (
      !tokenizer.end() ||
      !value.initial.valid() ||
      (/^(?!not\s)[\w.-]+\s+[^\s|]/.test(text) && value.initial.postfix.length === 2)
    ) {
      throw new Error("it must be one value, then any filters");
    }
    for (const { name, args } of value.filters) {
      // An amount that is written out is checked now, so that `validate` finds a mistake in it.
      const [amount] = args;
      if (name === "add" && !library.TypeGuards.isPropertyAccessToken(amount))
        readShift(Object(amount).content);
    }
    const variables = engine.globalVariableSegmentsSync(`{{ ${text} }}`);
    const reads = variables.map((path) => path.map((key) => (Array.isArray(key) ? "*" : String(key))));
    return { text, value, reads };
  } catch (error) {
    throw new PermanentError(`{{ ${text} }} cannot be read: ${causeOf(error)}.${operatorHint(text)}`);
  }
}

function causeOf(error: unknown): string {
  return messageOf(error).replace(/, line:\d+, col:\d+.*/s, "");
}

const templates = new Map<string, (string | Expression)[]>();

/** The text between expressions, and the expressions. Throws if one is malformed. */
export function parseTemplate(template: string): (string | Expression)[] {
  let parts = templates.get(template);
  if (parts) return parts;
  parts = template.split(EXPRESSION).map((part, index) => (index % 2 ? parseExpression(part) : part));
  if (parts.some((part) => typeof part === "string" && part.includes("{{"))) {
    throw new PermanentError('A "{{" is never closed. For the braces themselves, write {{ "{{" }}.');
  }
  parts = parts.filter((part) => part !== "");
  if (templates.size >= 50_000) templates.clear();
  templates.set(template, parts);
  return parts;
}

type Escape = (text: string) => string;

/**
 * Fills in every `{{ }}`, once: what comes from the scope is never read as a template. `escape` applies to a value that
 * goes into a longer text, unless its last filter is `raw`. Throws a `PermanentError`.
 */
export function render(value: Json, scope: TemplateScope, escape?: Escape): Json {
  if (typeof value === "string") return value.includes("{{") ? renderText(value, scope, escape) : value;
  if (Array.isArray(value)) return value.map((item) => render(item, scope, escape));
  return isJsonObject(value) ? mapValues(value, (member) => render(member, scope, escape)) : value;
}

/** A job's settings, filled in as its type asks: some keys are left alone, and others escape what is put in. */
export function renderSettings(
  { literal = [], escape, wraps }: Pick<JobType, "literal" | "escape" | "wraps">,
  settings: Json,
  scope: TemplateScope,
): Json {
  if (literal === true) return settings;
  if (!isJsonObject(settings)) return render(settings, scope, escape?.[""]);
  return mapValues(settings, (value, key) => {
    const wrapped = wraps?.find(({ name }) => name === key);
    if (wrapped) return renderSettings(wrapped, value, scope);
    return literal.includes(key) ? value : render(value, scope, escape?.[key]);
  });
}

function renderText(template: string, scope: TemplateScope, escape: Escape | undefined): Json {
  const parts = parseTemplate(template);
  if (parts.length === 1 && typeof parts[0] === "object") return evaluate(parts[0], scope);
  const texts = parts.map((part) => {
    if (typeof part === "string") return part;
    const value = evaluate(part, scope);
    const text = typeof value === "object" && value !== null ? stringifyJson(value) : String(value ?? "");
    return escape && part.value.filters.at(-1)?.name !== "raw" ? escape(text) : text;
  });
  return texts.join("");
}

function valueOf(value: Liquidjs.Value, visible: object): Json {
  const { library, engine } = liquid();
  const context = new library.Context(visible, engine.options, { sync: true });
  const result: unknown = library.toValue(library.toValueSync(value.value(context, false)));
  return typeof result === "object" ? copyJson(result) : ((result ?? null) as Json);
}

function textsIn(value: Json): string[] {
  if (typeof value === "string") return [value];
  return Array.isArray(value) || isJsonObject(value) ? Object.values(value).flatMap(textsIn) : [];
}

/** A filter can change a secret past recognition. So a result that differs once secrets are masked is treated as a secret. */
function hideDerived(value: Liquidjs.Value, visible: object, result: Json, redactor: Redactor): void {
  const json = stringifyJson(visible);
  const masked = redactor.json(json);
  if (masked === json) return;
  let harmless: string[] = [];
  try {
    harmless = textsIn(valueOf(value, parseJson<object>(masked)));
  } catch {
    // It cannot be worked out without the secret.
  }
  const known = new Set(harmless);
  for (const text of textsIn(result)) if (!known.has(redactor.text(text))) redactor.hide(text);
}

function evaluate({ text, value, reads }: Expression, scope: TemplateScope): Json {
  const visible: Record<string, unknown> = { zone: scope.zone ?? "UTC" };
  for (const [root = "", key = ""] of reads) {
    // Liquid reads anything under null as empty; left undefined, it is an error.
    visible[root] ??= scope[root as keyof TemplateScope] ?? undefined;
    // There is none before the first run, which is no mistake.
    if (root === "cursor") visible.cursor ??= null;
    // Validation has seen that the parameter is declared, so this is an optional one that was left out.
    if (root === "params" && key) visible.params = { [key]: null, ...(visible.params as object) };
  }
  try {
    const result = valueOf(value, visible);
    if (value.filters.length > 0 && scope.redactor) hideDerived(value, visible, result, scope.redactor);
    return result;
  } catch (error) {
    const slotless =
      !scope.slot &&
      reads.some(([root = ""]) => ["slot", "period", "previous", "previousRun"].includes(root));
    throw new PermanentError(
      `{{ ${text} }} has no value: ${slotless ? "this run has no slot" : causeOf(error)}.`,
    );
  }
}
