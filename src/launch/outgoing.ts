// What `diff` and `deploy` share: the folder as it would be sent, and the words for what it would change.
import { resolve } from "node:path";
import { builtInOptions } from "../built-in.ts";
import { readProjectFiles } from "../definitions/files/project-files.ts";
import { type Submission, submissionOf } from "../definitions/files/submission.ts";
import { listProblems, refuseErrors } from "../definitions/project.ts";
import { mappingOf } from "../definitions/shared/merge.ts";
import { jsonProblem } from "../definitions/source.ts";
import type { ApiClient, Wire } from "../interfaces/cli/client.ts";
import { table } from "../interfaces/cli/print.ts";
import type { ReleaseJson } from "../interfaces/http/routes/projects.ts";
import { stringifyJson } from "../model/json.ts";
import { MAIN, projectNamedBy } from "../model/release.ts";
import { durationText, plural, some } from "../model/text/words.ts";
import type { DefinitionEdit, Stakeholder } from "../operations/pipelines/diff.ts";
import type { Plan } from "../operations/projects/proposal.ts";
import { pack } from "../platform/archive/archive.ts";
import { listFiles } from "../platform/archive/list-files.ts";
import { likelyRenameText } from "../model/renames.ts";

const MARKS = { added: "+", changed: "~", removed: "-" };
const DURATIONS = /(^|\.)(retryDelay|maxRetryDelay|timeout|within|before|per|every)$/;
const LONGEST_VALUE = 120;

export const TAKE_OVER_OPTION = [
  "--take-over",
  "move pipelines of the same names here from other projects",
] as const;

export interface Outgoing {
  dir: string;
  project: string;
  definitions: Submission;
  /** As it was before the folder was read. */
  current: Wire<ReleaseJson> | undefined;
}

export async function readOutgoing(folder: string, api: ApiClient): Promise<Outgoing> {
  const dir = resolve(folder);
  const { environment, projects } = await api.get<{ environment: string; projects: Wire<ReleaseJson>[] }>(
    "/v1/projects",
  );
  const files = await readProjectFiles(dir, () => import("../index.ts"));
  // A pipeline that does not load would pass for one that is removed.
  refuseErrors(files.problems);
  // The server checks everything but the schemas of the project's own job types, and values that JSON would lose.
  if (files.jobTypes.length > 0 || files.sources.some(({ source }) => jsonProblem(source.spec))) {
    const { compileProject } = await import("../definitions/files/load.ts");
    const options = { ...(await builtInOptions()), environment, offline: true };
    refuseErrors((await compileProject(dir, files, options)).problems);
  }
  const project = projectNamedBy(mappingOf(files.settings?.value).project);
  const current = projects.find((release) => release.project === project);
  return { dir, project, definitions: await submissionOf(dir, files), current };
}

/** A definition file goes along even if git ignores it, as it may one that is generated. */
export async function archiveOf({ dir, definitions }: Outgoing): Promise<Buffer> {
  return pack(dir, await listFiles(dir, Object.keys(definitions.texts)));
}

export function planText({ changes, pools, touched, owners, pastSlots, likelyRenames }: Plan): string {
  const changed = changes.flatMap((change) => [
    `${MARKS[change.kind]} ${change.pipeline}${change.team ? ` (${change.team})` : ""}`,
    ...(change.kind === "changed" && change.edits.length === 0 ? ["    its code changed"] : []),
    ...change.edits.map((edit) => `    ${editText(edit)}`),
    ...(Object.hasOwn(pastSlots, change.pipeline)
      ? [`    starts ${plural(pastSlots[change.pipeline]!, "past slot")}`]
      : []),
  ]);
  const inProjects = [...changes, ...touched].some(({ project }) => project);
  const rows = [
    ["PIPELINE", "TEAM", "DEADLINE", "THROUGH", "PROJECT"],
    ...touched.map((each) => [
      each.pipeline,
      each.team,
      deadline(each),
      each.through.join(", "),
      each.project ?? MAIN,
    ]),
  ].map((row) => (inProjects ? row : row.slice(0, -1)));
  const parts = [
    [...changed, ...pools.map((edit) => `~ pool ${editText(edit)}`)].join("\n"),
    likelyRenames.map(likelyRenameText).join("\n"),
    touched.length > 0 && `This also touches:\n${table(rows)}`,
    owners.length > 0 && `Owners to tell: ${owners.join(", ")}`,
  ];
  return parts.filter(Boolean).join("\n\n");
}

export function printWarnings({ warnings }: Plan): void {
  if (warnings.length > 0) console.error(listProblems(warnings));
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
