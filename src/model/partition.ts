import type { JsonObject } from "./json.ts";

export interface Partition {
  set: string;
  key: string;
  timezone: string | null;
  /** In the catalog, their secrets are masked. */
  values: JsonObject;
  /** Those that hold a secret, encrypted. */
  sealedValues?: string | null;
  createdAt: Date;
  retiredAt: Date | null;
}

/** What is left out stays as it is; `values` are merged key by key. */
export interface PartitionEdit {
  timezone?: string;
  values?: JsonObject;
  active?: boolean;
}
