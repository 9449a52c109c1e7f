import { z } from "zod";
import { MINUTE } from "../../model/clock.ts";
import { splitTarget } from "../../model/grammar/targets.ts";
import { HOLD_KINDS } from "../../model/hold.ts";
import type { Settings } from "../../model/settings.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import type { ReportProblem } from "../source.ts";
import * as field from "./fields.ts";

function readTarget(typed: string): string | undefined {
  const { prefix = "pipeline", name } = splitTarget(typed);
  return HOLD_KINDS.some((kind) => kind === prefix) && /^[\w.*-]+$/.test(name)
    ? `${prefix}:${name}`
    : undefined;
}

const target = z.preprocess(
  // YAML reads `[pool: warehouse]`, with a space, as a mapping.
  (written) =>
    written && typeof written === "object" && Object.keys(written).length === 1
      ? Object.entries(written)[0]!.join(":")
      : written,
  field.readAs(
    readTarget,
    (typed) =>
      `"${typed}" cannot be held. Write pool:name, connection:name, or a pipeline's name or pattern.`,
  ),
);

export const alertRuleSchema = z.strictObject({
  match: z
    .record(z.string(), z.union([field.text, z.boolean().transform(String)]))
    .describe("The labels that an alert must have. In a value, * stands for anything"),
  team: field.text.optional().describe('Whose it is; by default, its label "team"'),
  holds: field
    .listOf(target)
    .default([])
    .describe("Nothing new starts on these while it fires: pool:name, connection:name or a pipeline pattern"),
  silentAfter: field.duration
    .refine((length) => length >= 5 * MINUTE, "Give at least 5m.")
    .optional()
    .describe("How long a hold lasts with no word from the sender before someone is asked; 5h by default"),
});

/** A misspelt name would hold nothing, and nobody would know until the outage. */
export function checkAlertRules(
  { alertRules, pools, connections, teams }: Settings,
  report: ReportProblem,
): void {
  for (const [index, { team, holds }] of alertRules.entries()) {
    if (team && !Object.hasOwn(teams, team)) {
      const hint = didYouMean(team, Object.keys(teams));
      const problem = `"teams" has no "${team}", so these alerts go to the central channel.${hint}`;
      report(["alertRules", index, "team"], problem, "warning");
    }
    for (const [kind, name = ""] of holds.map((one) => one.split(":"))) {
      const known = kind === "pool" ? pools : kind === "connection" ? connections : undefined;
      if (!known || Object.hasOwn(known, name)) continue;
      const problem = `signalbox.yml has no ${kind} "${name}".${didYouMean(name, Object.keys(known))}`;
      // A deployed project may have connections of its own.
      report(["alertRules", index, "holds"], problem, kind === "pool" ? "error" : "warning");
    }
  }
}
