import { Command } from "commander";
import { errorsIn, listProblems } from "../definitions/project.ts";
import { durationText, some } from "../model/text/words.ts";
import { Refusal } from "../model/errors.ts";
import { copyJson, stringifyJson } from "../model/json.ts";
import {
  type DefinitionEdit,
  type Definitions,
  diff,
  type Diff,
  shownDefinition,
  type Stakeholder,
} from "../operations/pipelines/diff.ts";
import { readProject } from "../built-in.ts";
import { connect, URL_OPTION } from "../interfaces/cli/connect.ts";
import { print, table } from "../interfaces/cli/print.ts";
import { projectFolder } from "./project-folder.ts";

const MARKS = { added: "+", changed: "~", removed: "-" };
const DURATIONS = /(^|\.)(retryDelay|timeout|within|before|per|every)$/;
const LONGEST_VALUE = 120;

export function command(): Command {
  return new Command("diff")
    .description("Show what this folder would change on the running server, and whose pipelines that touches")
    .option("--exit-code", "exit with 2 if anything changes")
    .option("--json", "print JSON")
    .option(...URL_OPTION)
    .action(async (options: { exitCode?: boolean; json?: boolean; url?: string }) => {
      const { pipelines, settings, problems } = await readProject(projectFolder());
      // A pipeline that does not load would pass for one that is removed.
      if (errorsIn(problems).length > 0) throw new Refusal("invalid", listProblems(errorsIn(problems)));
      const running = await (await connect(options.url)).get<Definitions>("/v1/pipelines");
      // Through JSON like the server's, so that a key set to undefined is no difference.
      const written: Definitions = copyJson({
        pipelines: pipelines.map(shownDefinition),
        pools: settings.pools,
      });
      const result = diff(running, written);
      const changes = result.changes.length + result.pools.length > 0;
      print(options.json, result, changes ? diffText(result) : "No changes.");
      if (changes && options.exitCode) process.exitCode = 2;
    });
}

function diffText({ changes, pools, touched, owners }: Diff): string {
  const changed = changes.flatMap((change) => [
    `${MARKS[change.kind]} ${change.pipeline}${change.team ? ` (${change.team})` : ""}`,
    ...(change.kind === "changed" && change.edits.length === 0 ? ["    its code changed"] : []),
    ...change.edits.map((edit) => `    ${editText(edit)}`),
  ]);
  const rows = touched.map((each) => [each.pipeline, each.team, deadline(each), each.through.join(", ")]);
  const parts = [
    [...changed, ...pools.map((edit) => `~ pool ${editText(edit)}`)].join("\n"),
    rows.length > 0 && `This also touches:\n${table([["PIPELINE", "TEAM", "DEADLINE", "THROUGH"], ...rows])}`,
    owners.length > 0 && `Owners to tell: ${owners.join(", ")}`,
  ];
  return parts.filter(Boolean).join("\n\n");
}

function editText({ path, before, after }: DefinitionEdit): string {
  if (/^tasks\.[^.]+$/.test(path)) return `${path}: ${after === undefined ? "removed" : "added"}`;
  if (/^calendar\.(opens|closes)$/.test(path)) return `${path}: ${some(after as string[], 12)}`;
  const shown = (value: unknown): string => {
    if (typeof value === "number" && DURATIONS.test(path)) return durationText(value);
    const text = stringifyJson(value) ?? "none";
    return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text;
  };
  return `${path}: ${shown(before)} → ${shown(after)}`;
}

function deadline({ sla }: Stakeholder): string | undefined {
  return sla && ("at" in sla ? sla.at : `within ${durationText(sla.within)}`);
}
