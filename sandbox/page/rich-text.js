import { formatDate } from "./dates.js";
import { h, link } from "./dom.js";
import { mention, withEmoji } from "./mrkdwn.js";

const STYLE_TAGS = { code: "code", bold: "b", italic: "i", strike: "s", underline: "u" };
const PART_TAGS = { rich_text_section: "div", rich_text_quote: "blockquote", rich_text_preformatted: "pre" };

function unstyled(element) {
  if (element.type === "text") return element.text;
  if (element.type === "link") return link(element.url, element.text ?? element.url);
  if (element.type === "emoji") return withEmoji(`:${element.name}:`);
  if (element.type === "date") return formatDate(element.timestamp, element.format);
  return mention(element.user_id ?? element.usergroup_id ?? element.channel_id ?? element.range);
}

function inline(element) {
  const styles = Object.keys(STYLE_TAGS).filter((style) => element.style?.[style]);
  return styles.reduce((inner, style) => h(STYLE_TAGS[style], {}, inner), unstyled(element));
}

function part({ type, elements, style, indent = 0, offset = 0 }) {
  if (type !== "rich_text_list") return h(PART_TAGS[type], {}, elements.map(inline));
  const items = elements.map((item) => h("li", {}, part(item)));
  const list = h(style === "ordered" ? "ol" : "ul", { start: offset + 1 }, items);
  list.style.marginLeft = `${indent * 24}px`;
  return list;
}

export const richText = (block) => block && h("div", { class: "text" }, block.elements.map(part));
