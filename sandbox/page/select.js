import { button, h, showBeside } from "./dom.js";
import { textObject } from "./mrkdwn.js";
import { seen } from "./workspace.js";

const labelOf = (entry) =>
  entry.text?.text ?? [...seen.users, ...seen.channels].find(({ id }) => id === entry)?.name ?? entry;
const same = (one, other) => (one.value ?? one) === (other.value ?? other);

function conversations({ type, filter }) {
  const kinds = type.includes("channels") ? ["public"] : (filter?.include ?? ["public", "private", "im"]);
  return seen.channels.filter((each) =>
    kinds.includes(each.user ? "im" : each.private ? "private" : "public"),
  );
}

async function offered(element, field, query) {
  if (element.type.includes("external")) return field.search(query);
  const listed = element.options ?? element.option_groups?.flatMap((group) => group.options);
  const all =
    listed ?? (element.type.includes("users") ? seen.users : conversations(element)).map(({ id }) => id);
  return all.filter((entry) => labelOf(entry).toLowerCase().includes(query.toLowerCase()));
}

/** Every kind of select: type to narrow the list, arrows and Enter or a click to pick. */
export function select(element, field) {
  const many = element.type.startsWith("multi_");
  const chips = h("span", { class: "chips" });
  const list = h("div", {
    class: "menu",
    role: "listbox",
    popover: "manual",
    onmousedown: (event) => event.preventDefault(),
  });
  const input = h("input", {
    role: "combobox",
    autocomplete: "off",
    "aria-label": field.label,
    "data-key": field.key,
    placeholder: element.placeholder?.text ?? "Select an item",
  });
  const box = h("div", { class: "field select" }, chips, input, list);
  let entries = [];
  let active = 0;
  let asked = 0;

  function rest() {
    asked += 1;
    list.togglePopover(false);
    showChosen();
  }

  function showChosen() {
    const chosen = field.get();
    input.value = many || !chosen ? "" : labelOf(chosen);
    const chip = (entry) => {
      const onclick = () => choose(chosen.filter((other) => other !== entry));
      return h(
        "span",
        { class: "chip" },
        labelOf(entry),
        button({ "aria-label": `Remove ${labelOf(entry)}`, onclick }, "✕"),
      );
    };
    chips.replaceChildren(...(many ? chosen.map(chip) : []));
  }

  function choose(value) {
    field.set(value);
    rest();
    void field.send(value);
  }

  const pick = (entry) =>
    choose(many ? [...field.get().filter((other) => !same(other, entry)), entry] : entry);

  function draw(whenEmpty) {
    const row = (entry, index) =>
      h(
        "div",
        { role: "option", "aria-selected": String(index === active), onclick: () => pick(entry) },
        labelOf(entry),
        entry.description && h("small", {}, textObject(entry.description)),
      );
    list.replaceChildren(...(entries.length > 0 ? entries.map(row) : [h("small", {}, whenEmpty)]));
    showBeside(list, box);
    list.children[active]?.scrollIntoView({ block: "nearest" });
  }

  async function offer(query) {
    const turn = ++asked;
    const found = await offered(element, field, query);
    if (turn !== asked || !box.isConnected) return;
    [entries, active] = [found, 0];
    const least = element.type.includes("external") ? (element.min_query_length ?? 3) : 0;
    draw(query.length < least ? `Type at least ${least} characters` : "No matches");
  }

  input.onclick = () => {
    input.select();
    void offer("");
  };
  input.oninput = () => offer(input.value);
  input.onblur = () => {
    if (!many && input.value === "") field.set(null);
    rest();
  };
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!list.matches(":popover-open")) {
      if (step) void offer("");
      return;
    }
    if (step) {
      active = Math.max(0, Math.min(active + step, entries.length - 1));
      draw("No matches");
    } else if (event.key === "Enter" && entries[active]) pick(entries[active]);
    else if (event.key === "Escape") rest();
    if (step || ["Enter", "Escape"].includes(event.key)) event.preventDefault();
  };
  showChosen();
  return box;
}
