import type { Message } from "../src/model/message.ts";
import { durationText } from "../src/model/text/words.ts";
import { context, message, section } from "./layout.ts";
import { code, link, md, type Mrkdwn } from "./text.ts";

let publicUrl: string | undefined;

/** Called once at the start, with SIGNALBOX_PUBLIC_URL. Without one, no message links to the console. */
export function linkConsoleAt(url: string | undefined): void {
  publicUrl = url?.trim().replace(/\/+$/, "") || undefined;
}

/** `page` is what follows `/console`, such as `/runs/7`. */
export function consoleLink(
  page: string,
  query: Record<string, string | undefined> = {},
  text = "Open in the console",
): Mrkdwn | undefined {
  const given = Object.entries(query).filter((pair): pair is [string, string] => Boolean(pair[1]));
  const search = given.length > 0 ? `?${new URLSearchParams(given).toString()}` : "";
  return publicUrl ? link(`${publicUrl}/console${page}${search}`, text) : undefined;
}

export function signInMessage(path: string, lasts: number, port: string): Message {
  return message("Your link to the console", [
    section(md`🔑 ${link(`${publicUrl ?? `http://127.0.0.1:${port}`}${path}`, "Sign in to the console")}`),
    context(
      `The link works once, for ${durationText(lasts)}. Whoever opens it is signed in as you.`,
      !publicUrl &&
        md`It opens only on the server's own machine, until an admin sets ${code("SIGNALBOX_PUBLIC_URL")}.`,
    ),
  ]);
}
