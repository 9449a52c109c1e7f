import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

export interface ServerAddress {
  url: string;
  token: string;
}

function fileIn(dir: string): string {
  return join(dir, ".signalbox", "server.json");
}

/** Lets the command line, run in the same folder, find a `dev` or `demo` server with nothing set. */
export async function announceLocal(dir: string, server: ServerAddress): Promise<void> {
  await mkdir(dirname(fileIn(dir)), { recursive: true });
  await writeFile(fileIn(dir), JSON.stringify(server), { mode: 0o600 });
}

export async function announcedIn(dir: string): Promise<ServerAddress | undefined> {
  return existsSync(fileIn(dir)) ? JSON.parse(await readFile(fileIn(dir), "utf8")) : undefined;
}
