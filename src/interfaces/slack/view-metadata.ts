import { tryParseJson } from "../../model/json.ts";

/** Where a person was. Slack does not say so for a modal, so the view carries it beside the handler's own data. */
export interface Whereabouts {
  channelId?: string | undefined;
  threadTs?: string | undefined;
  responseUrl?: string | undefined;
  /** The response URL belongs to a message that only they can see. */
  isPrivate?: boolean | undefined;
}

export function packMetadata({ channelId, threadTs, responseUrl, isPrivate }: Whereabouts, own = ""): string {
  const place = threadTs ? `${channelId}/${threadTs}` : (channelId ?? "");
  return `${place} ${responseUrl ?? ""} ${isPrivate ? "private" : ""} ${own}`;
}

export function unpackMetadata(packed = ""): Whereabouts & { own: string; metadata: unknown } {
  const [, place = "", responseUrl, kind, own = ""] = /^(\S*) (\S*) (\S*) (.*)$/s.exec(packed) ?? [];
  const [channelId, threadTs] = place.split("/");
  return {
    channelId: channelId || undefined,
    threadTs,
    responseUrl: responseUrl || undefined,
    isPrivate: kind === "private",
    own,
    metadata: tryParseJson(own),
  };
}
