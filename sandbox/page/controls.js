import { button, h, isSafeUrl, showBeside } from "./dom.js";
import { textObject } from "./mrkdwn.js";
import { select } from "./select.js";
import { perform } from "./workspace.js";

const INPUT_MODES = { number_input: "decimal", url_text_input: "url", email_text_input: "email" };

function visit(url) {
  if (url && isSafeUrl(url)) window.open(url, "_blank", "noreferrer");
}

function actionButton({ text, style = "", url }, field) {
  async function onclick({ currentTarget }) {
    visit(url);
    currentTarget.disabled = true;
    await field.send();
    currentTarget.disabled = false;
  }
  return button({ class: `button ${style}`, onclick }, textObject(text));
}

function overflow({ options }, field) {
  const menu = h("div", { class: "menu", role: "menu", popover: "auto" });
  for (const option of options) {
    const onclick = () => {
      menu.hidePopover();
      visit(option.url);
      void field.send(option);
    };
    menu.append(button({ role: "menuitem", onclick }, textObject(option.text)));
  }
  const onclick = ({ currentTarget }) => showBeside(menu, currentTarget);
  return h("span", {}, button({ class: "button", "aria-label": "More options", onclick }, "⋯"), menu);
}

function textInput(element, field) {
  const input = h(element.multiline ? "textarea" : "input", {
    class: "field",
    autocomplete: "off",
    inputmode: INPUT_MODES[element.type],
    placeholder: element.placeholder?.text,
    "aria-label": field.label,
    "data-key": field.key,
    autofocus: element.focus_on_load,
  });
  const triggers = element.dispatch_action_config?.trigger_actions_on ?? ["on_enter_pressed"];
  input.value = field.get() ?? "";
  input.oninput = () => {
    field.set(input.value);
    if (triggers.includes("on_character_entered")) void field.send(input.value);
  };
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || element.multiline || !field.dispatches) return;
    event.preventDefault();
    if (triggers.includes("on_enter_pressed")) void field.send(input.value);
  };
  return input;
}

function ticks({ type, options }, field) {
  const many = type === "checkboxes";
  const name = crypto.randomUUID();
  const chosen = [field.get() ?? []].flat().map(({ value }) => value);
  const boxes = options.map(({ value }) =>
    h("input", { type: many ? "checkbox" : "radio", name, checked: chosen.includes(value) }),
  );
  function onchange() {
    const ticked = options.filter((_option, index) => boxes[index].checked);
    field.set(many ? ticked : ticked[0]);
    void field.send(field.get());
  }
  const row = ({ text, description }, index) =>
    h(
      "label",
      {},
      boxes[index],
      h("span", {}, textObject(text), description && h("small", {}, textObject(description))),
    );
  return h("div", { class: "ticks", role: "group", "aria-label": field.label, onchange }, options.map(row));
}

function picker(type, field, toText = String, fromText = String) {
  const input = h("input", { type, class: "field", "aria-label": field.label, "data-key": field.key });
  input.value = field.get() === null ? "" : toText(field.get());
  input.onchange = () => {
    field.set(input.value ? fromText(input.value) : null);
    void field.send(field.get());
  };
  return input;
}

function dateTimePicker(_element, field) {
  const toText = (seconds) => new Date(seconds * 1000).toLocaleString("sv").replace(" ", "T").slice(0, 16);
  return picker("datetime-local", field, toText, (text) => new Date(text).getTime() / 1000);
}

function fileInput({ filetypes = [], max_files = 10 }, field) {
  const accept = filetypes.map((type) => `.${type}`).join(",");
  const input = h("input", {
    type: "file",
    class: "field",
    accept,
    multiple: max_files > 1,
    "aria-label": field.label,
  });
  async function upload() {
    const answers = await Promise.all(
      [...input.files].map((file) => perform(`upload/${encodeURIComponent(file.name)}`, file)),
    );
    field.set(answers.flatMap(({ result }) => result ?? []));
  }
  input.onchange = () => field.uploads.push(upload());
  return input;
}

const DRAW = {
  button: actionButton,
  overflow,
  checkboxes: ticks,
  radio_buttons: ticks,
  datepicker: (_element, field) => picker("date", field),
  timepicker: (_element, field) => picker("time", field),
  datetimepicker: dateTimePicker,
  file_input: fileInput,
};

export function control(element, block, surface) {
  const draw = DRAW[element.type] ?? (element.type.endsWith("_select") ? select : textInput);
  return draw(element, surface.field(block, element));
}
