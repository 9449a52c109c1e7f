import { Refusal } from "../../model/errors.ts";
import { type ApiClient, apiClient } from "./client.ts";
import { announcedIn } from "./local-server.ts";

export const URL_OPTION = ["--url <url>", "the server (default: SIGNALBOX_URL)"] as const;

/** A local server's token goes only to that server. */
export async function connect(typedUrl: string | undefined): Promise<ApiClient> {
  const { env } = process;
  const local = await announcedIn(env.SIGNALBOX_DIR ?? ".");
  // Only beside a server's own settings is its address guessed, since the token is sent there.
  const beside = env.DATABASE_URL && env.SIGNALBOX_API_TOKEN && `http://127.0.0.1:${env.PORT || 3000}`;
  const url = typedUrl || env.SIGNALBOX_URL || beside || local?.url;
  const token = local && url === local.url ? local.token : env.SIGNALBOX_API_TOKEN?.trim();
  if (!url || !token) {
    throw new Refusal(
      "invalid",
      'Set SIGNALBOX_URL and SIGNALBOX_API_TOKEN to reach a server, or run "signalbox dev" in this folder first.',
    );
  }
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) return apiClient(url, token);
  throw new Refusal(
    "invalid",
    `"${url}" is not a server's address. Write it like https://signalbox.example.com.`,
  );
}
