import type { WebClient } from "@slack/web-api";

export interface Upload {
  name: string;
  title?: string | undefined;
  bytes: Buffer;
  /** Without one, the file stays private until a block shows it. */
  share?: { channel: string; threadTs?: string | undefined; comment?: string | undefined };
}

export async function upload(client: WebClient, { name, title, bytes, share }: Upload): Promise<string> {
  const target = await client.files.getUploadURLExternal({ filename: name, length: bytes.length });
  const response = await fetch(target.upload_url!, {
    method: "POST",
    body: bytes,
    signal: AbortSignal.timeout(20_000),
  });
  await response.arrayBuffer();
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
