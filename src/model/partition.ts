import type { Rows } from "./rows.ts";
import type { JsonObject } from "./json.ts";

export interface Partition extends Omit<Rows["partitions"], "sealedValues"> {
  /** In the catalog, their secrets are masked. */
  values: JsonObject;
  /** Those that hold a secret, encrypted. */
  sealedValues?: string | null;
}

/** What is left out stays as it is; `values` are merged key by key. */
export interface PartitionEdit {
  timezone?: string;
  values?: JsonObject;
  active?: boolean;
  /** Keeps a key that is being prepared from all but these pipelines; null opens it. A key that is open stays open. */
  onlyFor?: string[] | null;
}

/** The key is still being prepared, and to this pipeline it does not exist yet. */
export function isClosedTo(partition: Pick<Partition, "onlyFor"> | undefined, pipeline: string): boolean {
  return !!partition?.onlyFor && !partition.onlyFor.includes(pipeline);
}

export function runsFor(partition: Partition | undefined, pipeline: string): boolean {
  return !!partition && !partition.retiredAt && !isClosedTo(partition, pipeline);
}

export function onlyForAfter(
  old: Partition | undefined,
  { onlyFor, active }: PartitionEdit,
): string[] | null {
  if (!old || (old.retiredAt && active)) return onlyFor ?? null;
  return old.onlyFor && onlyFor !== undefined ? onlyFor : old.onlyFor;
}

/** A set that an extension keeps. */
export interface PartitionSet {
  /** It is also what messages and commands call a partition. */
  name: string;
  /** What else people may call one of its keys. */
  synonyms: string[];
  /** The token scope that changes it. */
  scope: string;
  /** Running these changes the set, so it takes the same right, whoever owns them. */
  pipelines: string[];
}

let spoken: PartitionSet | undefined;

/** Like a locale, this is set once for the process, at its start. It decides wording, never rights. */
export function callPartitionsAfter(set: PartitionSet | undefined): void {
  spoken = set;
}

/** The set that people mean when they name none. */
export const defaultSet = (): string | undefined => spoken?.name;

/** What messages call a partition. */
export const partitionWord = (): string => defaultSet() ?? "partition";

/** What people may type for one. */
export const partitionWords = (): string[] => [
  ...(spoken ? [spoken.name, ...spoken.synonyms] : []),
  "partition",
];

/** Fills in `{partition}` and `{others}`, in help that is written before the word is known. */
export function withPartitionWord(help: string): string {
  return help
    .replaceAll("{partition}", partitionWord())
    .replace("{others}", spoken ? ", or other partition" : "");
}
