import { h, link } from "./dom.js";
import { addressOf, seen, userName } from "./workspace.js";

// Signalbox writes emoji as Unicode. These are the names that people are likely to put in their own text.
const EMOJI = {
  white_check_mark: "✅",
  x: "❌",
  warning: "⚠️",
  red_circle: "🔴",
  rotating_light: "🚨",
  hourglass_flowing_sand: "⏳",
  arrows_counterclockwise: "🔄",
  tada: "🎉",
  eyes: "👀",
  "+1": "👍",
};
const TAGS = { "*": "b", _: "i", "~": "s" };
const INLINE =
  /<([^<>\n]+)>|`([^`\n]+)`|(?<![\p{L}\p{N}])([*_~])(?=\S)((?:<[^<>\n]+>|[^<\n])+?)\3(?![\p{L}\p{N}])/gu;

const decode = (text) => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

const withEmoji = (text) =>
  text.replace(/:([\w+-]+):/g, (code, name) => (Object.hasOwn(EMOJI, name) ? EMOJI[name] : code));

const DAY_MS = 86_400_000;
const DATE_STYLES = { date: "long", date_short: "medium", date_long: "full" };
const UNITS = [
  ["day", DAY_MS],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
];
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const midnight = (time) => new Date(time).setHours(0, 0, 0, 0);

function token(date, name) {
  if (name === "time") return date.toLocaleTimeString([], { timeStyle: "short" });
  if (name === "time_secs") return date.toLocaleTimeString([], { timeStyle: "medium" });
  if (name === "date_num") return date.toLocaleDateString("sv");
  if (name === "ago") {
    const [unit, ms] = UNITS.find(([, size]) => Math.abs(date - seen.now) >= size) ?? UNITS.at(-1);
    return relative.format(Math.trunc((date - seen.now) / ms), unit);
  }
  const days = Math.round((midnight(date) - midnight(seen.now)) / DAY_MS);
  if (name.endsWith("_pretty") && Math.abs(days) <= 1) return relative.format(days, "day");
  const dateStyle = DATE_STYLES[name.replace("_pretty", "")];
  return dateStyle ? date.toLocaleDateString([], { dateStyle }) : `{${name}}`;
}

/** Slack's date tokens, in the reader's zone. "Today" follows the sandbox's clock. */
export function formatDate(seconds, format) {
  return format.replace(/\{(\w+)\}/g, (_match, name) => token(new Date(seconds * 1000), name));
}

/** A user, group or channel by its id, or a broadcast such as `here`. */
function mention(id) {
  const channel = seen.channels.find((each) => each.id === id);
  if (channel) return h("a", { class: "mention", href: addressOf({ show: id }) }, `#${channel.name}`);
  const group = seen.groups.find((each) => each.id === id);
  const isMe = [seen.user, "here", "channel", "everyone"].includes(id) || group?.members.includes(seen.user);
  const sign = /^[CG]/.test(id) ? "#" : "@";
  return h("span", { class: isMe ? "mention me" : "mention" }, sign + (group?.handle ?? userName(id)));
}

function reference(inside) {
  const [target, label] = inside.split(/\|(.*)/s);
  if (target.startsWith("!date^")) {
    const [, seconds, format = "", url] = target.split("^");
    const text = formatDate(Number(seconds), decode(format));
    return url ? link(decode(url), text) : text;
  }
  if (/^[@#!]/.test(target)) return mention(target.replace(/^(!subteam\^|.)/, ""));
  return link(decode(target), decode(label ?? target));
}

/** References stay live inside code, as they do in Slack. */
const literal = (text) =>
  text.split(/<([^<>\n]+)>/).map((part, index) => (index % 2 ? reference(part) : decode(part)));

function inline(text) {
  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(INLINE)) {
    const [whole, referred, code, mark, marked] = match;
    nodes.push(withEmoji(decode(text.slice(end, match.index))));
    if (referred) nodes.push(reference(referred));
    else nodes.push(code ? h("code", {}, literal(code)) : h(TAGS[mark], {}, inline(marked)));
    end = match.index + whole.length;
  }
  return [...nodes, withEmoji(decode(text.slice(end)))];
}

function withQuotes(text) {
  return text.split(/((?:^(?:>|&gt;).*\n?)+)/m).map((part, index) => {
    if (index % 2 === 0) return inline(part);
    return h("blockquote", {}, inline(part.replace(/^(?:>|&gt;) ?/gm, "").trimEnd()));
  });
}

export function mrkdwn(text) {
  const parts = text.split(/\n?```\n?([^]+?)\n?```\n?/);
  return h(
    "span",
    { class: "text" },
    parts.map((part, index) => (index % 2 ? h("pre", {}, literal(part)) : withQuotes(part))),
  );
}

/** The part of standard Markdown that mrkdwn can also say. */
export function markdown(text) {
  return mrkdwn(
    text
      .replaceAll("<", "&lt;")
      .replace(/^[-*] /gm, "• ")
      .replace(/(?<!\*)\*([^*\n]+)\*(?!\*)/g, "_$1_")
      .replace(/\*\*(.+?)\*\*/g, "*$1*")
      .replace(/^#+ (.+)/gm, "*$1*")
      .replace(/\[([^\]\n]+)\]\(([^)\s]+)\)/g, "<$2|$1>"),
  );
}

export function textObject(object) {
  if (!object) return null;
  if (object.type === "mrkdwn") return mrkdwn(object.text);
  return h("span", { class: "text" }, object.emoji === false ? object.text : withEmoji(object.text));
}

const STYLE_TAGS = { code: "code", bold: "b", italic: "i", strike: "s", underline: "u" };
const PART_TAGS = { rich_text_section: "div", rich_text_quote: "blockquote", rich_text_preformatted: "pre" };

function unstyled(element) {
  if (element.type === "text") return element.text;
  if (element.type === "link") return link(element.url, element.text ?? element.url);
  if (element.type === "emoji") return withEmoji(`:${element.name}:`);
  if (element.type === "date") return formatDate(element.timestamp, element.format);
  return mention(element.user_id ?? element.usergroup_id ?? element.channel_id ?? element.range);
}

function styled(element) {
  const styles = Object.keys(STYLE_TAGS).filter((style) => element.style?.[style]);
  return styles.reduce((inner, style) => h(STYLE_TAGS[style], {}, inner), unstyled(element));
}

function richPart({ type, elements, style, indent = 0, offset = 0 }) {
  if (type !== "rich_text_list") return h(PART_TAGS[type], {}, elements.map(styled));
  const items = elements.map((item) => h("li", {}, richPart(item)));
  const list = h(style === "ordered" ? "ol" : "ul", { start: offset + 1 }, items);
  list.style.marginLeft = `${indent * 24}px`;
  return list;
}

export const richText = (block) => block && h("div", { class: "text" }, block.elements.map(richPart));
