import { Refusal } from "../../../model/errors.ts";
import { projectNamedBy } from "../../../model/release.ts";
import { some } from "../../../model/text/words.ts";
import type { ReleaseJson } from "../../http/routes/projects.ts";
import { path, type Wire } from "../client.ts";
import { lines, listing } from "../print.ts";
import { PAGE_OPTIONS, textOption, WHY_OPTION } from "../run-arguments.ts";
import { localTime } from "../run-text.ts";
import type { CliVerb, VerbCall } from "../verb.ts";
import { writtenSettings } from "../written-settings.ts";

type Listed = Wire<ReleaseJson> & { current: boolean };

function changesText({ changes, restores }: Wire<ReleaseJson>): string {
  const { added, changed, removed } = changes;
  const renamed = (changes.renamed ?? []).map(({ from, to }) => `${from} to ${to}`);
  const kinds = Object.entries({ added, changed, renamed, removed }).filter(([, names]) => names.length > 0);
  const parts = kinds.map(([kind, names]) => `${kind} ${some(names, 3)}`);
  return (
    [...(restores === null ? [] : [`back to ${restores}`]), ...parts].join("; ") || "no definition changed"
  );
}

/** That of this folder, or else the token's own. Never a guess among several. */
async function projectMeant({ api }: VerbCall): Promise<string> {
  const written = await writtenSettings(process.env.SIGNALBOX_DIR ?? ".");
  if (written) return projectNamedBy(written.project);
  const { project } = await api.get<{ project?: string }>("/v1/server");
  if (project) return project;
  const names = (await api.get<{ projects: Listed[] }>("/v1/projects")).projects.map((one) => one.project);
  if (names.length === 1) return names[0]!;
  throw new Refusal("invalid", `Name the project: ${some(names, 20)}.`);
}

export const projectVerbs: CliVerb[] = [
  {
    name: "releases",
    arguments: "[project]",
    summary: "List releases, newest first",
    options: PAGE_OPTIONS,
    examples: ["releases", "releases analytics"],
    async run({ api, words: [project], options: { limit, cursor } }) {
      const data = await api.get<{ releases: Listed[]; next: string | null }>("/v1/releases", {
        project,
        limit,
        cursor,
      });
      const rows = data.releases.map((one) => {
        return [
          `${one.id}${one.current ? " (current)" : ""}`,
          one.project,
          localTime(one.at),
          one.by,
          changesText(one),
          one.why,
        ];
      });
      const text = listing(
        ["RELEASE", "PROJECT", "WHEN", "WHO", "CHANGES", "WHY"],
        rows,
        "There are no releases.",
      );
      return { data, text: lines(text, data.next && `For more, add --cursor ${data.next}`) };
    },
  },
  {
    name: "rollback",
    arguments: "[project]",
    summary: "Go back to a project's release before this one",
    options: { "--to <release>": "an earlier one, by its number", ...WHY_OPTION },
    examples: ["rollback", "rollback analytics --to 41"],
    async run(call) {
      const project = call.words[0] ?? (await projectMeant(call));
      const to = textOption(call, "to");
      if (to !== undefined && !/^\d{1,15}$/.test(to))
        throw new Refusal("invalid", '--to takes the number of a release, as "signalbox releases" lists it.');
      const body = { to: to === undefined ? undefined : Number(to), why: call.options.why };
      const data = await call.api.post<Wire<ReleaseJson>>(path`/v1/projects/${project}/rollback`, body);
      const text = lines(
        `Rolled back ${data.project}, as release ${data.id}: ${changesText(data)}.`,
        data.files === null &&
          "Its files are those of the folder that each worker was started with. Put the old ones back there too.",
      );
      return { data, text };
    },
  },
];
