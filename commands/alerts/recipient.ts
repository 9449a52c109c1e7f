import { isChannelId } from "../../src/model/subscription.ts";
import type { Context } from "../toolkit/feature.ts";

/** `here`, typed in a direct message, means the person. */
export function recipientOf({ userId, channelId }: Context, audience: string | undefined): string {
  if (audience === "here") return isChannelId(channelId) ? channelId : userId;
  return audience === undefined || audience === "me" ? userId : audience;
}

/** Lets a pipeline called `digest` or `here` be told from the keyword. */
export async function pipelineNames({ readCatalog }: Context): Promise<(word: string) => boolean> {
  const { pipelines } = await readCatalog();
  return (word) => pipelines.has(word.toLowerCase());
}
