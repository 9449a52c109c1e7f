import { formatDate } from "./dates.js";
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

export const withEmoji = (text) =>
  text.replace(/:([\w+-]+):/g, (code, name) => (Object.hasOwn(EMOJI, name) ? EMOJI[name] : code));

/** A user, group or channel by its id, or a broadcast such as `here`. */
export function mention(id) {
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
