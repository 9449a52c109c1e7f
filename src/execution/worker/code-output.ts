import { types } from "node:util";
import { PermanentError } from "../../model/errors.ts";

/** What a task's function returned, as its output. Throws for a failure that JSON would turn into a harmless `{}`. */
export async function outputOf(returned: unknown): Promise<unknown> {
  const result = await returned;
  if (typeof result !== "object" || result === null) return result;
  if (result instanceof Error) throw result;
  if (types.isGeneratorObject(result)) {
    throw new PermanentError(
      "The function is a generator, so none of it ran. Make it a plain or async function.",
    );
  }
  if (Symbol.toStringTag in result && result[Symbol.toStringTag] === "Response") {
    const { ok, status } = result as unknown as Response;
    if (!ok) throw new Error(`The function returned a reply with HTTP ${status}.`);
  }
  // `cities.map(load)` without `Promise.all`: the work is still going on.
  if (ArrayBuffer.isView(result) || !Object.values(result).some(types.isPromise)) return result;
  const members = await Promise.allSettled(Object.values(result));
  const values = members.map((member) => {
    if (member.status === "rejected") throw member.reason;
    return member.value as unknown;
  });
  return Array.isArray(result)
    ? values
    : Object.fromEntries(Object.keys(result).map((key, index) => [key, values[index]]));
}
