import { createRequire } from "node:module";
import type * as Emr from "@aws-sdk/client-emr";
import type * as Smithy from "@smithy/core/schema";
import { didYouMean } from "../../../model/text/suggest.ts";

export interface ShapeProblem {
  path: (string | number)[];
  message: string;
}

function* problemsIn(
  value: unknown,
  shape: Smithy.NormalizedSchema,
  path: ShapeProblem["path"],
): Iterable<ShapeProblem> {
  // A template may stand for anything, and is checked again once it is filled in.
  if (value === null || (typeof value === "string" && value.includes("{{"))) return;
  const wanted = shape.isListSchema()
    ? "a list"
    : shape.isStructSchema() || shape.isMapSchema()
      ? "a map"
      : "one value";
  const given = Array.isArray(value) ? "a list" : typeof value === "object" ? "a map" : "one value";
  if (given !== wanted) return yield { path, message: `EMR takes ${wanted} here.` };
  if (given === "one value") return;
  const members = shape.isStructSchema() ? shape.getMemberSchemas() : undefined;
  for (const [key, member] of Object.entries(value as object)) {
    const below = [...path, given === "a list" ? Number(key) : key];
    if (!members || Object.hasOwn(members, key))
      yield* problemsIn(member, members?.[key] ?? shape.getValueSchema(), below);
    else
      yield {
        path: below,
        message: `EMR has no setting "${key}" here.${didYouMean(key, Object.keys(members))}`,
      };
  }
}

/** The SDK drops what does not fit a RunJobFlow request without a word, so its own description of one is asked first. */
export function clusterProblems(create: object): ShapeProblem[] {
  // Loaded here, so that only a project that creates clusters waits for the SDK.
  const load = createRequire(import.meta.url);
  const { RunJobFlowInput$ } = load("@aws-sdk/client-emr") as typeof Emr;
  const { NormalizedSchema } = load("@smithy/core/schema") as typeof Smithy;
  return [...problemsIn(create, NormalizedSchema.of(RunJobFlowInput$), [])];
}
