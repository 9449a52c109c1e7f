// A task's `when` and `forEach`, filled in.
import { PermanentError } from "../../model/errors.ts";
import { isJsonObject, type Json } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import type { TaskDefinition } from "../../model/pipeline.ts";
import { count } from "../../model/text/words.ts";
import { isTrue } from "./operators.ts";
import { render, type TemplateScope } from "./templates.ts";

export function conditionHolds({ when }: TaskDefinition, scope: TemplateScope): boolean {
  return isTrue(render(when ?? true, scope));
}

function kindOf(value: Json): string {
  if (value === null) return "null";
  if (isJsonObject(value)) return "a mapping";
  return { string: "text", boolean: "a flag" }[typeof value as string] ?? "a number";
}

/** Throws a `PermanentError` for anything but a list within the limit. */
export function itemsOf({ forEach = [] }: TaskDefinition, scope: TemplateScope): Json[] {
  const items = render(forEach, scope);
  if (!Array.isArray(items)) throw new PermanentError(`"forEach" needs a list, and got ${kindOf(items)}.`);
  if (items.length <= LIMITS.itemsInMap) return items;
  throw new PermanentError(
    `"forEach" got ${count(items.length)} items, and the limit is ${count(LIMITS.itemsInMap)}. Group them into batches.`,
  );
}
