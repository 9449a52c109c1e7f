import { z } from "zod";
import type { JobType } from "../../definitions/job-type.ts";
import { renderSettings, type TemplateScope } from "../../definitions/templates/templates.ts";
import { messageOf, PermanentError } from "../../model/errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../../model/json.ts";

/** A setting that cannot take a long number as a number gets its digits as text. */
function parseSettings({ schema }: JobType, settings: Json): unknown {
  const asGiven = schema.safeParse(settings);
  if (asGiven.success) return asGiven.data;
  let fitting = JSON.parse(JSON.stringify(settings)) as JsonObject;
  for (const [key, value] of isJsonObject(settings) ? Object.entries(settings) : []) {
    if (schema.safeParse({ ...fitting, [key]: value }).success) fitting = { ...fitting, [key]: value };
  }
  return schema.parse(fitting);
}

/** What cannot be filled in is a permanent fault. */
export function filledIn<Value>(typeName: string, fill: () => Value): Value {
  try {
    return fill();
  } catch (error) {
    const cause =
      error instanceof z.ZodError ? z.prettifyError(error).replaceAll("\n", " ") : messageOf(error);
    throw new PermanentError(`The settings of this ${typeName} task will not do: ${cause}`);
  }
}

export function fillSettings(type: JobType, written: Json, scope: TemplateScope): unknown {
  return filledIn(type.name, () => parseSettings(type, renderSettings(type, written, scope)));
}
