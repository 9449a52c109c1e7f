/** Where a person was. Slack does not say so for a modal, so the view carries it beside the handler's own data. */
export interface Whereabouts {
  channelId?: string | undefined;
  responseUrl?: string | undefined;
  /** The response URL belongs to a message that only they can see. */
  isPrivate?: boolean | undefined;
}

export function packMetadata({ channelId, responseUrl, isPrivate }: Whereabouts, own = ""): string {
  return `${channelId ?? ""} ${responseUrl ?? ""} ${isPrivate ? "private" : ""} ${own}`;
}

export function unpackMetadata(packed = ""): Whereabouts & { own: string; metadata: unknown } {
  const [, channelId, responseUrl, kind, own = ""] = /^(\S*) (\S*) (\S*) (.*)$/s.exec(packed) ?? [];
  return {
    channelId: channelId || undefined,
    responseUrl: responseUrl || undefined,
    isPrivate: kind === "private",
    own,
    metadata: parseJson(own),
  };
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
