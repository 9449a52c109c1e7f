import type { Catalog } from "./catalog.ts";
import type { Pipeline } from "./pipeline.ts";
import { projectOf } from "./release.ts";
import type { Rows } from "./rows.ts";
import { plural } from "./text/words.ts";

export interface Rename {
  from: string;
  to: string;
}

/** A pipeline that looks like one which its release removes, and the past slots that it would start. */
export interface LikelyRename extends Rename {
  pastSlots: number;
}

/** Put to the owners of a likely rename. `withdrawn`: the pipeline went away before anyone answered. */
export interface RenameQuestion extends Omit<Rows["rename_questions"], "answer"> {
  answer: "renamed" | "new" | "withdrawn" | null;
}

export function newNames(renames: Rename[]): Map<string, string> {
  return new Map(renames.map(({ from, to }) => [from, to]));
}

/** Has `after` call each parent by the name that it has now. Gives the same object if it does already. */
export function withParentsRenamed(
  pipeline: Pipeline,
  namesNow: ReadonlyMap<string, string | null>,
): Pipeline {
  if (!pipeline.after.some((parent) => namesNow.get(parent.pipeline))) return pipeline;
  const after = pipeline.after.map(({ writtenAs, ...parent }) => {
    const written = writtenAs ?? parent.pipeline;
    const name = namesNow.get(parent.pipeline) ?? parent.pipeline;
    return { ...parent, pipeline: name, ...(written !== name && { writtenAs: written }) };
  });
  return { ...pipeline, after };
}

/** The renames that these definitions of a project ask for. An old name that comes back, as in a rollback, undoes one. */
export function renamesOf(catalog: Catalog, project: string, pipelines: Pipeline[]): Rename[] {
  const kept = new Set(pipelines.map(({ name }) => name));
  const isLeaving = (name: string): boolean => {
    const known = catalog.pipelines.get(name);
    return known !== undefined && projectOf(known) === project && !kept.has(name);
  };
  const renames = new Map<string, string>();
  for (const { name, formerly = [] } of pipelines) {
    const listed = catalog.pipelines.get(name)?.formerly ?? [];
    for (const former of formerly) {
      // `formerly` may come a release or more after the removal.
      const wasRemoved = catalog.pastNames.get(former) === null && !kept.has(former);
      if (isLeaving(former) || (wasRemoved && !listed.includes(former))) renames.set(former, name);
    }
  }
  for (const { name } of pipelines) {
    const successor = catalog.pastNames.get(name);
    if (successor && isLeaving(successor) && !renames.has(successor)) renames.set(successor, name);
  }
  return [...renames].map(([from, to]) => ({ from, to }));
}

/** How many of four signs say that the two are one pipeline. */
function likeness(a: Pipeline, b: Pipeline): number {
  const names = new Set(a.tasks.map(({ name }) => name));
  const jobs = new Set(a.tasks.map(({ job }) => JSON.stringify(job)));
  const half = Math.max(a.tasks.length, b.tasks.length) / 2;
  return [
    b.tasks.filter(({ name }) => names.has(name)).length >= half,
    b.tasks.filter(({ job }) => jobs.has(JSON.stringify(job))).length >= half,
    JSON.stringify([a.schedule, a.period]) === JSON.stringify([b.schedule, b.period]),
    a.start === b.start,
  ].filter(Boolean).length;
}

/** Pairs each added pipeline with the removed one that it is most like, if it shows at least two signs. */
export function lookalikes(added: Pipeline[], removed: Pipeline[]): Rename[] {
  // Names such as `orders` and `orders-daily` decide between pipelines that were made from one mould.
  const sharedWords = (a: Pipeline, b: Pipeline): number =>
    a.name.split(/[-_.]/).filter((word) => b.name.split(/[-_.]/).includes(word)).length;
  return added.flatMap((pipeline) => {
    const [best] = removed
      .map((old) => ({ from: old.name, signs: likeness(old, pipeline), words: sharedWords(old, pipeline) }))
      .sort((a, b) => b.signs - a.signs || b.words - a.words);
    return best && best.signs >= 2 ? { from: best.from, to: pipeline.name } : [];
  });
}

export function likelyRenameText({ from, to, pastSlots }: LikelyRename): string {
  return (
    `${to} looks like ${from} under a new name, so it does not start its ${plural(pastSlots, "past slot")} until an owner answers in Slack. ` +
    `To keep the history, write "formerly: [${from}]".`
  );
}
