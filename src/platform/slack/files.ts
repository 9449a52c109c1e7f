import type { WebClient } from "@slack/web-api";
import { Refusal } from "../../model/errors.ts";
import type { Services } from "../../services.ts";
import { slackApiUrl } from "./client.ts";
import { requestBytes } from "../http-client.ts";

export interface Upload {
  name: string;
  title?: string | undefined;
  bytes: Buffer;
  /** Without one, the file stays private until a block shows it. */
  share?: { channel: string; threadTs?: string | undefined; comment?: string | undefined };
}

export async function upload(client: WebClient, { name, title, bytes, share }: Upload): Promise<string> {
  const target = await client.files.getUploadURLExternal({ filename: name, length: bytes.length });
  const response = await requestBytes(target.upload_url!, { method: "POST", body: bytes, timeout: 20_000 });
  if (!response.ok) throw new Error(`the upload got HTTP ${response.status}`);
  const where = share && {
    channel_id: share.channel,
    thread_ts: share.threadTs,
    initial_comment: share.comment,
  };
  await client.files.completeUploadExternal({
    files: [{ id: target.file_id!, title: title ?? name }],
    ...where,
  } as never);
  return target.file_id!;
}

export interface UploadedFile {
  id: string;
  name: string;
  size: number;
  url_private: string;
}

/** Fetches a file attached to a modal. The bot token goes to Slack's own hosts only. */
export async function download(services: Services, file: UploadedFile, maxBytes: number): Promise<Buffer> {
  const tooLarge = new Refusal(
    "too_large",
    `${file.name} is larger than ${Math.floor(maxBytes / 1024)} KiB.`,
  );
  if (file.size > maxBytes) throw tooLarge;
  const url = new URL(file.url_private);
  const api = new URL(slackApiUrl(services));
  if (
    url.origin !== api.origin &&
    !(url.protocol === "https:" && url.hostname.endsWith(`.${api.hostname}`))
  ) {
    throw new Refusal("invalid", `${file.name} is not stored in Slack. Upload the file itself.`);
  }
  const headers = { authorization: `Bearer ${services.env.SLACK_BOT_TOKEN?.trim()}` };
  const response = await requestBytes(url, { headers, timeout: 30_000 }, maxBytes);
  // Without the files:read scope, this is a redirect to Slack's sign-in page.
  if (!response.ok) {
    throw new Refusal("unavailable", `Slack would not hand over ${file.name} (HTTP ${response.status}).`);
  }
  if (response.body.length > maxBytes) throw tooLarge;
  return response.body;
}
