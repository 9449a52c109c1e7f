import { isMapping, type Path } from "../source.ts";

export type Written = Readonly<Record<string, unknown>>;

/** Half of one of these and half of another would mean nothing: a reference, or connections of two types. */
function isWhole(under: Written, over: Written): boolean {
  const isReference = (value: Written): boolean =>
    (typeof value.env === "string" || typeof value.file === "string") &&
    Object.keys(value).every((key) => ["env", "file", "default"].includes(key));
  const retyped = under.type !== undefined && over.type !== undefined && under.type !== over.type;
  return retyped || (isReference(under) && isReference(over));
}

/** Mappings merge key by key, `null` takes a key away, and anything else replaces what was there. */
export function mergeOver(under: Written, over: Written, wholeKeys: readonly string[] = []): Written {
  const merged = new Map(Object.entries(under));
  for (const [key, value] of Object.entries(over)) {
    const old = merged.get(key);
    if (value === undefined) continue;
    if (value === null && old !== undefined) merged.delete(key);
    else if (isMapping(old) && isMapping(value) && !wholeKeys.includes(key) && !isWhole(old, value))
      merged.set(key, mergeOver(old, value));
    else merged.set(key, value);
  }
  return Object.fromEntries(merged);
}

export function valueAt(value: unknown, path: Path): unknown {
  return path.reduce((parent, key) => (parent as Record<PropertyKey, unknown> | undefined)?.[key], value);
}

export function mappingOf(value: unknown): Written {
  return isMapping(value) ? value : {};
}
