import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Refusal } from "../../model/errors.ts";
import { type ApiClient, apiClient } from "./client.ts";

export const URL_OPTION = ["--url <url>", "the server (default: SIGNALBOX_URL)"] as const;

/** A local server's token goes only to that server. */
export async function connect(typedUrl: string | undefined, timeout?: number): Promise<ApiClient> {
  const { env } = process;
  const file = fileIn(env.SIGNALBOX_DIR ?? ".");
  const local = existsSync(file) ? (JSON.parse(await readFile(file, "utf8")) as ServerAddress) : undefined;
  // The token is sent to this address, so it is guessed only where a server's own settings are present.
  const beside = env.DATABASE_URL && env.SIGNALBOX_API_TOKEN && `http://127.0.0.1:${env.PORT || 3000}`;
  const url = typedUrl || env.SIGNALBOX_URL || beside || local?.url;
  const token = local && url === local.url ? local.token : env.SIGNALBOX_API_TOKEN?.trim();
  if (!url || !token) {
    throw new Refusal(
      "invalid",
      'Set SIGNALBOX_URL and SIGNALBOX_API_TOKEN to reach a server, or run "signalbox dev" in this folder first.',
    );
  }
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) return apiClient(url, token, timeout);
  throw new Refusal(
    "invalid",
    `"${url}" is not a server's address. Write it like https://signalbox.example.com.`,
  );
}

interface ServerAddress {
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
