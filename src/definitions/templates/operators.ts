// What counts as true, and how values compare. Databases and environment variables give numbers and flags as text,
// which Liquid's own operators take for true and for unequal to any number.
import type * as Liquidjs from "liquidjs";
import { ExactNumber, isJsonObject } from "../../model/json.ts";

export function isTrue(value: unknown): boolean {
  if (typeof value === "string") return !/^(false|0+(\.0+)?|)$/i.test(value.trim());
  return Array.isArray(value) || isJsonObject(value) ? Object.keys(value).length > 0 : Boolean(value);
}

function asNumber(value: unknown): bigint | number | undefined {
  if (typeof value === "number") return value;
  const text = typeof value === "string" || value instanceof ExactNumber ? String(value).trim() : "";
  if (/^-?\d+$/.test(text)) return BigInt(text);
  return /^-?\d*\.\d+$/.test(text) ? Number(text) : undefined;
}

/** The operands as one kind of value, where they spell one. Two texts are equal only letter for letter, as ids are. */
function alike(left: unknown, right: unknown, isEquality: boolean): [unknown, unknown] {
  if (isEquality && typeof left === "string" && typeof right === "string") return [left, right];
  const [a, b] = [asNumber(left), asNumber(right)];
  if (a !== undefined && b !== undefined) return [Number(a > b), Number(b > a)];
  if (typeof left !== "boolean" && typeof right !== "boolean") return [left, right];
  const flag = (value: unknown): unknown =>
    typeof value === "string" && /^(true|false)$/i.test(value.trim()) ? isTrue(value) : value;
  return [flag(left), flag(right)];
}

export function operatorsOf({ defaultOperators, toValue }: typeof Liquidjs): Liquidjs.Operators {
  const holds = (value: unknown): boolean => isTrue(toValue(value));
  const operators: Liquidjs.Operators = {
    ...defaultOperators,
    not: (value: unknown) => !holds(value),
    and: (left: unknown, right: unknown) => holds(left) && holds(right),
    or: (left: unknown, right: unknown) => holds(left) || holds(right),
  };
  for (const name of ["==", "!=", "<", "<=", ">", ">="]) {
    const usual = defaultOperators[name] as (...operands: unknown[]) => boolean;
    operators[name] = (left: unknown, right: unknown, context: unknown) =>
      usual(...alike(left, right, name === "==" || name === "!="), context);
  }
  return operators;
}

/** A sentence to follow the error of an expression that was written as in another language, or nothing. */
export function operatorHint(expression: string): string {
  const bare = expression.replace(/"[^"]*"|'[^']*'/g, "");
  if (/&&|\|\||!(?!=)|[^=!<>]=(?!=)|===|\(/.test(bare))
    return ' The operators are ==, !=, <, <=, >, >=, "contains", "and", "or" and "not", with no brackets.';
  return /\|.*[<>=]/.test(bare)
    ? ' A comparison cannot follow a filter. Write "list.size > 0", or let an earlier task give the value.'
    : "";
}
