import { type Catalog, setsInUse } from "../catalog.ts";
import { Refusal } from "../errors.ts";
import { type Partition, defaultSet, runsFor } from "../partition.ts";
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
  const known = pipelines.get(catalog.pastNames.get(typed) ?? typed);
  return known ?? pipelines.get(findName(typed, pipelines.keys(), "pipeline"))!;
}

/**
 * The keys that people may mean: the key itself, or else those whose `name` value it is, or else those that end in it.
 * People say "Louisville", not "acme-louisville".
 */
function keysCalled(partitions: readonly Partition[], typed: string): string[] {
  const wanted = plain(typed);
  const byKey =
    partitions.find(({ key }) => key.toLowerCase() === typed.toLowerCase()) ??
    partitions.find(({ key }) => plain(key) === wanted);
  if (byKey) return [byKey.key];
  const named = partitions.filter(
    ({ values: { name } }) => typeof name === "string" && plain(name) === wanted,
  );
  const meant = named.length > 0 ? named : partitions.filter(({ key }) => plain(key).endsWith(`-${wanted}`));
  return [...new Set(meant.map(({ key }) => key))];
}

function whichOne(typed: string, keys: string[]): Refusal {
  return new Refusal("invalid", `"${typed}" could be ${keys.join(" or ")}. Which one?`);
}

export function findKeyIn(catalog: Catalog, set: string, typed: string): string {
  if (catalog.partition(set, typed)) return typed;
  const partitions = catalog.partitionsOf(set);
  const meant = keysCalled(partitions, typed);
  if (meant.length > 1) throw whichOne(typed, meant);
  const keys = partitions.map(({ key }) => key);
  return meant[0] ?? findName(typed, keys, set);
}

/** Where several keys will do, as in a subscription: "austin" is `*-austin` if two operators have that city. */
export function keyOrPattern(partitions: Partition[], typed: string): string | undefined {
  const meant = keysCalled(partitions, typed);
  if (meant.length < 2) return meant[0];
  const patterns = [`*-${plain(typed)}`, `*-${typed}`];
  const pattern = patterns.find((one) => meant.every((key) => matchesPattern(one, key)));
  if (!pattern) throw whichOne(typed, meant);
  return pattern;
}

/** The sets to look in when none is named: the default one, or else all that are in use. */
export function setsMeant(catalog: Catalog): string[] {
  const named = defaultSet();
  return named ? [named] : setsInUse(catalog);
}

export function findKey(catalog: Catalog, typed: string): string {
  const sets = setsMeant(catalog);
  const set = sets.find((one) => catalog.partition(one, typed)) ?? sets[0] ?? "partition";
  return findKeyIn(catalog, set, typed);
}

export function findPartitionOf(catalog: Catalog, pipeline: Pipeline, typed: string): string {
  if (pipeline.partitions !== undefined) return findKeyIn(catalog, pipeline.partitions, typed);
  throw new Refusal("invalid", `${pipeline.name} is not partitioned, so "${typed}" means nothing to it.`);
}

export function findActivePartitionOf(catalog: Catalog, pipeline: Pipeline, typed: string): string {
  const key = findPartitionOf(catalog, pipeline, typed);
  const partition = catalog.partition(pipeline.partitions!, key)!;
  if (runsFor(partition, pipeline.name)) return key;
  const why = partition.retiredAt
    ? "is retired"
    : `is not ready for ${pipeline.name}: it has not been set up in full`;
  throw new Refusal("conflict", `${key} ${why}.`);
}

export function findTask({ name, tasks }: Pipeline, typed: string): string {
  const names = tasks.map((task) => task.name);
  return findName(typed, names, `task in ${name} called`);
}
