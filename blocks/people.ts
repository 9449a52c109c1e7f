import { join, md, type Mrkdwn } from "./text.ts";

/** A user, user group or channel by its id. Anything else stays text. */
export function mention(id: string): Mrkdwn {
  if (/^[UW][A-Z0-9]+$/.test(id)) return md`<@${id}>`;
  if (/^S[A-Z0-9]+$/.test(id)) return md`<!subteam^${id}>`;
  if (/^[CG][A-Z0-9]+$/.test(id)) return md`<#${id}>`;
  return md`${id}`;
}

export function mentions(ids: string[]): Mrkdwn {
  return join([...new Set(ids)].map(mention), ", ");
}

/** Takes an `actorKey`. */
export function actorMention(key: string | null): Mrkdwn {
  const [kind, ...rest] = (key ?? "system").split(":");
  const id = rest.join(":");
  if (kind === "slack") return mention(id);
  return kind === "token" ? md`the API (${id})` : md`Signalbox`;
}
