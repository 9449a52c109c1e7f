import { didYouMean } from "../../model/text/suggest.ts";
import { isMapping, type Path, type ReportProblem } from "../source.ts";
import { mappingOf, mergeOver, valueAt, type Written } from "./merge.ts";
import { groupedBy } from "../../model/group-by.ts";
import type { Problem, Project } from "../project.ts";

/** A document as one environment sees it. */
export interface Overlaid {
  value: Written;
  /** Where a path of `value` is written in the document. */
  origin: (path: Path) => Path;
}

/** These say which project or pipeline it is, and that is the same everywhere. */
const FIXED_KEYS = ["name", "project", "environments"];

/**
 * The values of SIGNALBOX_ENV that a project can run under. What is written outside `environments` is production's,
 * here "", unless production is listed too.
 */
export function environmentsOf(settings: Written): string[] {
  const listed = Object.keys(mappingOf(settings.environments));
  return listed.some((name) => /^prod/i.test(name)) ? listed : ["", ...listed];
}

/** Refuses a name that is not listed, since it would run with production's settings. */
export function checkEnvironment(known: string[], picked: string, report: ReportProblem): void {
  const listed = known.filter(Boolean);
  if (!picked || listed.length === 0 || listed.includes(picked)) return;
  if (picked === "production" && known.includes("")) return;
  const hint = didYouMean(picked, listed) || ` If nothing differs there, add "${picked}: {}".`;
  report(
    ["environments"],
    `SIGNALBOX_ENV is "${picked}", but only these are listed: ${listed.join(", ")}.${hint}`,
  );
}

/** Merges the picked environment over the rest of `signalbox.yml` or of a pipeline. */
export function overlay(document: Written, picked: string, report: ReportProblem): Overlaid {
  const { environments = {}, ...rest } = document;
  if (!isMapping(environments))
    report(["environments"], "It must be a mapping of names to what differs there.");
  const all = mappingOf(environments);
  for (const [name, differences] of Object.entries(all)) {
    if (differences !== null && !isMapping(differences))
      report(["environments", name], "It must be a mapping of keys to values.");
    for (const key of FIXED_KEYS.filter((fixed) => Object.hasOwn(mappingOf(differences), fixed)))
      report(["environments", name, key], "It cannot differ by environment.");
  }
  const written = Object.entries(mappingOf(Object.hasOwn(all, picked) ? all[picked] : undefined));
  const over = Object.fromEntries(
    written.filter(
      ([key, value]) => !FIXED_KEYS.includes(key) && (value !== null || rest[key] !== undefined),
    ),
  );
  return {
    value: mergeOver(rest, over, ["schedule"]),
    origin: (path) =>
      path.length > 0 &&
      (valueAt(over, path) !== undefined || (valueAt(rest, path) === undefined && path[0]! in over))
        ? ["environments", picked, ...path]
        : path,
  };
}

/** Each problem once. One that only some environments have says which. */
export function problemsOfAll(projects: ReadonlyMap<string, Pick<Project, "problems">>): Problem[] {
  const all = [...projects].flatMap(([name, { problems }]) => problems.map((problem) => ({ name, problem })));
  return [...groupedBy(all, ({ problem }) => JSON.stringify(problem)).values()]
    .map((alike) => {
      const { problem } = alike[0]!;
      const names = new Set(alike.map(({ name }) => name || "production"));
      const everywhere = new Set(alike.map(({ name }) => name)).size === projects.size;
      return everywhere
        ? problem
        : { ...problem, message: `${problem.message} (In ${[...names].join(", ")}.)` };
    })
    .sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line);
}
