import type { Catalog } from "../catalog.ts";
import { Refusal } from "../errors.ts";
import { type Partition, defaultSet } from "../partition.ts";
import type { Pipeline } from "../pipeline.ts";
import { didYouMean } from "../text/suggest.ts";
import { matchesPattern } from "../text/pattern.ts";

/** Letter case, accents and the choice of separator do not matter. */
function plain(name: string): string {
  return name
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase()
    .replace(/[\s_-]+/g, "-");
}

/** The name that was meant, among those known. `what` completes "There is no …". */
export function findName(typed: string, known: Iterable<string>, what: string): string {
  const names = [...known];
  const wanted = plain(typed);
  const found = names.includes(typed) ? typed : names.find((name) => plain(name) === wanted);
  if (found !== undefined) return found;
  throw new Refusal("not_found", `There is no ${what} "${typed}".${didYouMean(typed, names)}`);
}

/** Every known name that a pattern matches, or else the one that was meant. */
export function findMatching(typed: string, known: Iterable<string>, what: string): Set<string> {
  if (!typed.includes("*")) return new Set([findName(typed, known, what)]);
  const found = [...known].filter((name) => matchesPattern(typed, name));
  if (found.length === 0) throw new Refusal("not_found", `No ${what} matches "${typed}".`);
  return new Set(found);
}

export function findPipeline(catalog: Catalog, typed: string): Pipeline {
  const { pipelines } = catalog;
  return pipelines.get(typed) ?? pipelines.get(findName(typed, pipelines.keys(), "pipeline"))!;
}

/** By its key, or by its `name` value where only one has it: people say "Louisville", not "acme-louisville". */
export function findPartition(catalog: Catalog, set: string, typed: string): Partition {
  const exact = catalog.partition(set, typed);
  if (exact) return exact;
  const partitions = catalog.partitionsOf(set);
  const wanted = plain(typed);
  const byKey = partitions.find(({ key }) => plain(key) === wanted);
  const named = partitions.filter(
    ({ values }) => typeof values.name === "string" && plain(values.name) === wanted,
  );
  if (!byKey && named.length > 1) {
    throw new Refusal(
      "invalid",
      `"${typed}" could be ${named.map(({ key }) => key).join(" or ")}. Which one?`,
    );
  }
  return (
    byKey ??
    named[0] ??
    catalog.partition(
      set,
      findName(
        typed,
        partitions.map(({ key }) => key),
        set,
      ),
    )!
  );
}

/** The sets to look in when none is named: the default one, or else all that are in use. */
export function setsMeant({ pipelines }: Catalog): string[] {
  const named = defaultSet();
  return named
    ? [named]
    : [...new Set([...pipelines.values()].flatMap(({ partitions }) => partitions ?? []))];
}

export function findKey(catalog: Catalog, typed: string): string {
  const sets = setsMeant(catalog);
  const set = sets.find((one) => catalog.partition(one, typed)) ?? sets[0] ?? "partition";
  return findPartition(catalog, set, typed).key;
}

export function findPartitionOf(catalog: Catalog, pipeline: Pipeline, typed: string): string {
  if (pipeline.partitions !== undefined) return findPartition(catalog, pipeline.partitions, typed).key;
  throw new Refusal("invalid", `${pipeline.name} is not partitioned, so "${typed}" means nothing to it.`);
}

export function findActivePartitionOf(catalog: Catalog, pipeline: Pipeline, typed: string): string {
  const key = findPartitionOf(catalog, pipeline, typed);
  if (!catalog.partition(pipeline.partitions!, key)!.retiredAt) return key;
  throw new Refusal("conflict", `${key} is retired.`);
}
