import type { Liquid } from "liquidjs";
import { ExactNumber, numberFrom, stringifyJson } from "../../model/json.ts";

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
export function keepDigitsInFilters(engine: Liquid): void {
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
