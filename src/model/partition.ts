import type { JsonObject } from "./json.ts";

export interface Partition {
  set: string;
  key: string;
  timezone: string | null;
  values: JsonObject;
  createdAt: Date;
  retiredAt: Date | null;
}

/** What is left out stays as it is; `values` are merged key by key. */
export interface PartitionEdit {
  timezone?: string;
  values?: JsonObject;
  active?: boolean;
}
