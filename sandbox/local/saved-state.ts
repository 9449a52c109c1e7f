import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import lockfile from "proper-lockfile";
import { Refusal } from "../../src/model/errors.ts";

/** What a local Signalbox must remember besides its database. */
export interface SavedState {
  secretKey: string;
  apiToken: string;
  /** The port in the URLs of the feeds that are read from the sample operator. */
  operatorPort?: number;
  /** The demo's history is complete up to this time, in epoch milliseconds. */
  livedUntil?: number;
}

const FILE = "state.json";

export function databaseIn(stateDir: string): string {
  return join(stateDir, "database");
}

export async function readState(stateDir: string): Promise<SavedState> {
  const file = join(stateDir, FILE);
  if (existsSync(file)) return JSON.parse(await readFile(file, "utf8")) as SavedState;
  return { secretKey: randomBytes(32).toString("base64"), apiToken: randomBytes(24).toString("hex") };
}

export async function saveState(stateDir: string, state: SavedState): Promise<void> {
  await mkdir(stateDir, { recursive: true });
  // It holds keys, and must stay out of any repository that the folder is in.
  await writeFile(join(stateDir, ".gitignore"), "*\n");
  const draft = join(stateDir, `${FILE}.${randomBytes(4).toString("hex")}`);
  await writeFile(draft, JSON.stringify(state), { mode: 0o600 });
  await rename(draft, join(stateDir, FILE));
}

export async function forgetState(stateDir: string): Promise<void> {
  if (await lockfile.check(databaseIn(stateDir), { realpath: false })) {
    throw new Refusal(
      "conflict",
      `Another Signalbox is using ${stateDir}, or was until a few seconds ago. Stop that one first.`,
    );
  }
  await rm(stateDir, { recursive: true, force: true });
}
