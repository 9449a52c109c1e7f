import { hash } from "node:crypto";
import type { Pipeline } from "../../model/pipeline.ts";
import { projectOf } from "../../model/release.ts";
import { withParentsRenamed } from "../../model/renames.ts";
import type { ReportProblem } from "../source.ts";

interface Named {
  pipeline: Pipeline | undefined;
  report: ReportProblem;
}

/** Each name that `after` may use although no pipeline will have it, with the name that it stands for. */
function formerNames(
  own: ReadonlyMap<string, Named>,
  others: ReadonlyMap<string, Pipeline>,
  replaced: Pipeline[],
): Map<string, string> {
  const names = new Map<string, string>();
  for (const [name, { pipeline, report }] of own) {
    for (const former of new Set(pipeline?.formerly)) {
      const other = others.get(former);
      if (own.has(former)) report(["formerly"], `"${former}" is still the name of a pipeline here.`);
      else if (names.has(former)) report(["formerly"], `${names.get(former)} lists "${former}" too.`);
      else if (!other) names.set(former, name);
      else
        report(
          ["formerly"],
          `It has no effect: "${former}" belongs to the project ${projectOf(other)}.`,
          "warning",
        );
    }
  }
  const add = (former: string, name: string | undefined): void => {
    if (name && !own.has(former) && !others.has(former) && !names.has(former)) names.set(former, name);
  };
  // An old name that comes back undoes its rename.
  for (const { name, formerly } of replaced)
    add(
      name,
      formerly?.find((former) => own.has(former)),
    );
  for (const { name, formerly = [] } of others.values()) for (const former of formerly) add(former, name);
  return names;
}

/** What the same source compiles to, once its parents have these names. */
export function versionWithParentsRenamed(
  pipeline: Pipeline,
  names: ReadonlyMap<string, string | null>,
): Pipeline {
  const resolved = withParentsRenamed(pipeline, names);
  if (resolved === pipeline) return pipeline;
  return {
    ...resolved,
    version: hash("sha256", resolved.version + JSON.stringify(resolved.after)).slice(0, 16),
  };
}

/** Has every `after` in `own` call its parents by their present names, and gives the other projects' pipelines likewise. */
export function resolveFormerNames(
  own: ReadonlyMap<string, Named>,
  others: ReadonlyMap<string, Pipeline>,
  replaced: Pipeline[],
): Map<string, Pipeline> {
  const names = formerNames(own, others, replaced);
  for (const candidate of own.values())
    candidate.pipeline &&= versionWithParentsRenamed(candidate.pipeline, names);
  const theirs = [...others.values()].map((other) => withParentsRenamed(other, names));
  for (const other of theirs) {
    for (const { pipeline, writtenAs = "" } of other.after) {
      const user = `${other.name}, of the project ${projectOf(other)},`;
      own
        .get(writtenAs)
        ?.report(["name"], `${user} still uses "${writtenAs}" to mean ${pipeline}. Choose another name.`);
    }
  }
  return new Map(theirs.map((other) => [other.name, other]));
}
