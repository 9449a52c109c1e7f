import { SYSTEM } from "../src/model/permissions.ts";
import { durationText, wellFormed } from "../src/model/text/words.ts";
import { day } from "../src/model/calendar/labels.ts";
import { dateIn, timeIn } from "../src/model/calendar/zones.ts";
import { SECOND } from "../src/model/clock.ts";

/** Text that is already safe mrkdwn. Anything else is escaped on its way into a message. */
export class Mrkdwn {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

export type Text = string | number | Mrkdwn;
export type Absent = false | null | undefined;

export function escapeText(text: string): string {
  return wellFormed(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function unescapeText(text: string): string {
  return text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}

export function sourceOf(text: Text | Absent): string {
  if (text instanceof Mrkdwn) return text.source;
  return text || text === 0 ? escapeText(String(text)) : "";
}

/** The literal parts are mrkdwn; the values are escaped. */
export function md(literals: TemplateStringsArray, ...values: (Text | Absent)[]): Mrkdwn {
  return new Mrkdwn(literals.map((literal, index) => literal + sourceOf(values[index])).join(""));
}

export function join(parts: (Text | Absent)[], separator = " · "): Mrkdwn {
  return new Mrkdwn(parts.map(sourceOf).filter(Boolean).join(separator));
}

export function lines(parts: (Text | Absent)[]): Mrkdwn {
  return join(parts, "\n");
}

// Slack has no escape for its marks, so inside one, the same mark is swapped for a look-alike.

export function bold(text: Text): Mrkdwn {
  return new Mrkdwn(`*${sourceOf(text).trim().replaceAll("*", "∗")}*`);
}

export function code(text: string): Mrkdwn {
  return md`\`${text.replaceAll("`", "ˋ").replaceAll("\n", " ")}\``;
}

/** Long text loses its middle. `max` counts the fences and the escapes. */
export function codeBlock(text: string, max = 2900): Mrkdwn {
  const body = clipMiddle(escapeText(text.replaceAll("```", "ˋˋˋ")), max - 8);
  return new Mrkdwn(`\`\`\`\n${body}\n\`\`\``);
}

export function isWebUrl(url: string): boolean {
  return /^https?:\/\/\S+$/i.test(url) && url.length <= 2000;
}

/** Anything but a web address is shown as its label alone: `<!channel|x>` would be a ping. */
export function link(url: string, label: string): Mrkdwn {
  return isWebUrl(url) ? md`<${url.replaceAll("|", "%7C")}|${label}>` : md`${label}`;
}

/** The start of escaped text, without half an entity, reference or character at its end. */
function headOf(source: string, length: number): string {
  return source.slice(0, Math.max(0, length)).replace(/(<[^<>]*|&\w{0,3}|[\ud800-\udbff])$/, "");
}

function tailOf(source: string, length: number): string {
  if (length <= 0) return "";
  return source.slice(-length).replace(/^([^<>]*>|\w{0,3};|[\udc00-\udfff])/, "");
}

/** For escaped text. A trace names its cause at one end or the other, so both are kept. */
export function clipMiddle(source: string, max: number): string {
  if (source.length <= max) return source;
  const gap = "\n…\n";
  const half = Math.floor((max - gap.length) / 2);
  return headOf(source, half) + gap + tailOf(source, half);
}

/** Mrkdwn as it reads without formatting: for notifications, fallbacks and plain-text fields. */
export function plainOf(text: Text): string {
  return unescapeText(
    sourceOf(text)
      .replace(/<[^<>|]*\|([^<>]*)>/g, "$1")
      .replace(/<(?:!subteam\^|@)(\w+)>/g, "@$1")
      .replace(/<([^<>]*)>/g, "$1")
      .replace(/```\n?|`|(?<![^\s(])\*|\*(?![^\s).,:;])/g, ""),
  );
}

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

/** Who did something, from their stored `actorKey`. */
export function actorMention(key: string | null): Mrkdwn {
  const [kind, ...rest] = (key ?? "system").split(":");
  const id = rest.join(":");
  if (kind === "slack") return mention(id);
  if (kind === "system" && id && id !== SYSTEM.id) return md`${id}`;
  return kind === "token" ? md`the API (${id})` : md`Signalbox`;
}

export function relative(instant: Date, now: Date): string {
  const ahead = instant.getTime() - now.getTime();
  if (Math.abs(ahead) < SECOND) return "just now";
  return ahead > 0 ? `in ${durationText(ahead)}` : `${durationText(ahead)} ago`;
}

function inReadersZone(instant: Date, tokens: string, fallback: string): Mrkdwn {
  return md`<!date^${Math.floor(instant.getTime() / SECOND)}^${tokens}|${fallback}>`;
}

/** Shown in the reader's own zone; `zone` is for clients that cannot do that. */
export function time(instant: Date, zone = "UTC"): Mrkdwn {
  return inReadersZone(instant, "{time}", `${timeIn(instant, zone)} ${zone}`);
}

export function dateTime(instant: Date, zone = "UTC"): Mrkdwn {
  const fallback = `${day(dateIn(instant, zone))} ${timeIn(instant, zone)} ${zone}`;
  return inReadersZone(instant, "{date_short_pretty} {time}", fallback);
}
