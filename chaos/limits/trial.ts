export const HEAP_CAP_MIB = 512;
export const RESIDENT_CAP_MIB = 1024;
export const TIME_CAP = 20_000;

export interface Trial {
  name: string;
  /** What the answer must say. */
  expected: RegExp;
  attempt: () => Promise<string>;
}
