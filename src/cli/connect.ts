import { Refusal } from "../model/errors.ts";
import { type ApiClient, apiClient } from "./client.ts";
import { announcedIn } from "./local-server.ts";

export const URL_OPTION = ["--url <url>", "the server (default: SIGNALBOX_URL)"] as const;

/** A local server's token goes only to that server. */
export async function connect(typedUrl: string | undefined): Promise<ApiClient> {
  const { env } = process;
  const local = await announcedIn(env.SIGNALBOX_DIR ?? ".");
  const named = typedUrl || env.SIGNALBOX_URL;
  if (local && (named ? named === local.url : !env.SIGNALBOX_API_TOKEN || !env.DATABASE_URL)) {
    return apiClient(local.url, local.token);
  }
  const url = named || `http://127.0.0.1:${env.PORT || 3000}`;
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    throw new Refusal(
      "invalid",
      `"${url}" is not a server's address. Write it like https://signalbox.example.com.`,
    );
  }
  const token = env.SIGNALBOX_API_TOKEN?.trim();
  if (!token) {
    throw new Refusal(
      "invalid",
      'Set SIGNALBOX_URL and SIGNALBOX_API_TOKEN to reach a server, or run "signalbox dev" in this folder first.',
    );
  }
  return apiClient(url, token);
}
