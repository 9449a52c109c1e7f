import { chart } from "./chart.js";
import { control } from "./controls.js";
import { button, h } from "./dom.js";
import { markdown, richText, textObject } from "./mrkdwn.js";

const TASK_MARKS = { pending: "", in_progress: "", complete: "✓", error: "✕" };

export const fileAddress = (id) => `page/files/${encodeURIComponent(id)}`;

export function picture(src, alt) {
  return h("img", { src, alt, onclick: ({ target }) => target.classList.toggle("enlarged") });
}

function image({ slack_file: file, image_url, alt_text }) {
  return picture(file ? fileAddress(file.id ?? file.url.split("/").at(-2)) : image_url, alt_text);
}

/** Slack may fold a section that does not ask to be expanded. People report about five lines. */
function folded(text) {
  const lines = text.text.split("\n");
  if (lines.length <= 5) return textObject(text);
  const unfold = ({ target }) => target.parentNode.replaceChildren(textObject(text));
  const start = textObject({ ...text, text: lines.slice(0, 5).join("\n") });
  return h("div", {}, start, button({ onclick: unfold }, "See more"));
}

function section(block, surface) {
  const { text, fields, accessory } = block;
  const words = h(
    "div",
    {},
    text && !block.expand ? folded(text) : textObject(text),
    fields && h("div", { class: "fields" }, fields.map(textObject)),
  );
  return [
    words,
    accessory && (accessory.type === "image" ? image(accessory) : control(accessory, block, surface)),
  ];
}

function input(block, surface) {
  return [
    h("div", { class: "label" }, textObject(block.label), block.optional && h("small", {}, " (optional)")),
    control(block.element, block, surface),
    h("div", { class: "error", "data-block": block.block_id, "aria-live": "polite" }),
    block.hint && h("small", {}, textObject(block.hint)),
  ];
}

function table({ rows, column_settings: columns = [] }) {
  const cell = (content, index, tag) => {
    const { align = "left", is_wrapped } = columns[index] ?? {};
    return h(
      tag,
      { class: `${align} ${is_wrapped ? "wrapped" : ""}` },
      content.type === "rich_text" ? richText(content) : content.text,
    );
  };
  const row = (cells, number) => cells.map((each, index) => cell(each, index, number ? "td" : "th"));
  return h("table", {}, ...rows.map((cells, number) => h("tr", {}, row(cells, number))));
}

function task({ title, status, details, output }) {
  return h(
    "div",
    { class: "task" },
    h(
      "span",
      { class: `mark ${status}`, role: "img", "aria-label": status.replace("_", " ") },
      TASK_MARKS[status],
    ),
    h("div", {}, title, h("small", {}, richText(details), richText(output))),
  );
}

const DRAW = {
  section,
  input,
  table,
  header: ({ text }) => h("h3", {}, textObject(text)),
  divider: () => h("hr"),
  context: ({ elements }) => elements.map((each) => (each.type === "image" ? image(each) : textObject(each))),
  actions: (block, surface) => block.elements.map((element) => control(element, block, surface)),
  image: (block) => [block.title && h("small", {}, textObject(block.title)), image(block)],
  rich_text: richText,
  markdown: ({ text }) => markdown(text),
  data_visualization: chart,
  plan: ({ title, tasks = [] }) =>
    h("details", { class: "card", open: true }, h("summary", {}, title), tasks.map(task)),
  task_card: (block) => h("div", { class: "card" }, task(block)),
  alert: ({ text, level = "default" }) => h("div", { class: `card level-${level}` }, textObject(text)),
};

export function blocks(list, surface) {
  return list.map((block) =>
    h("div", { class: `block block-${block.type}` }, DRAW[block.type](block, surface)),
  );
}
