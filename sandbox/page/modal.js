import { blocks } from "./blocks.js";
import { button, byId, h } from "./dom.js";
import { surfaceOf } from "./surface.js";
import { perform, seen } from "./workspace.js";

const dialog = byId("modal");
const surfaces = new Map();
let shown;

function showErrors(form, errors) {
  const slots = [...form.querySelectorAll(".error[data-block]")];
  for (const slot of slots) slot.textContent = errors[slot.dataset.block] ?? "";
  slots.find((slot) => slot.textContent)?.parentElement.scrollIntoView({ block: "nearest" });
}

/** The sandbox's own addition to a modal: a button that fills its empty fields from a suggestion's `values`. */
function sampleButton(view, surface) {
  const inputFor = (label) => view.blocks.find((block) => block.label?.text === label);
  const { values } =
    seen.suggestions.find((each) => each.values && Object.keys(each.values).every(inputFor)) ?? {};
  if (!values) return null;

  async function onclick() {
    for (const [label, text] of Object.entries(values)) {
      const block = inputFor(label);
      const field = surface.field(block, block.element);
      if (field.get()) continue;
      field.set(block.element.type === "external_select" ? ((await field.search(text))[0] ?? null) : text);
    }
    // Forgetting the hash makes the same view be drawn again.
    shown = { id: shown?.id };
    showModal();
  }
  return button({ class: "samples", onclick }, "Fill in sample values");
}

function draw(view, surface) {
  const close = (wholeStack) => perform("close", { surface: view.id, wholeStack });
  const submit = view.submit && h("button", { class: "button primary" }, view.submit.text);
  const back = button({ class: "button", onclick: () => close(false) }, view.close?.text ?? "Close");
  const form = h(
    "form",
    { novalidate: true },
    h(
      "header",
      {},
      h("img", { src: "icon.svg", alt: "" }),
      h("h2", { id: "modal-title" }, view.title.text),
      button({ class: "icon", "aria-label": "Dismiss", onclick: () => close(true) }, "✕"),
    ),
    h("div", { class: "scroller", tabindex: -1 }, blocks(view.blocks, surface)),
    h("footer", {}, sampleButton(view, surface), back, submit),
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (!submit) return;
    submit.disabled = true;
    await Promise.all(surface.uploads);
    const { result } = await perform("submit", { surface: view.id, entries: surface.entries });
    submit.disabled = false;
    showErrors(form, result?.errors ?? {});
  };
  dialog.oncancel = (event) => {
    if (event.target !== dialog) return;
    event.preventDefault();
    void close(true);
  };
  return form;
}

/** Shows the top of the person's stack, keeping what they typed, their focus and their place across updates. */
export function showModal() {
  const view = seen.modals.at(-1);
  if (view?.hash === shown?.hash) return;
  const sameView = view?.id === shown?.id;
  shown = view;
  if (!view) {
    surfaces.clear();
    dialog.close();
    return dialog.replaceChildren();
  }
  const focused = sameView && document.activeElement.dataset.key;
  const scrolled = sameView ? dialog.querySelector(".scroller").scrollTop : 0;
  surfaces.set(view.id, surfaceOf(view, surfaces.get(view.id)));
  dialog.replaceChildren(draw(view, surfaces.get(view.id)));
  if (!dialog.open) dialog.showModal();
  const body = dialog.querySelector(".scroller");
  const target = body.querySelector(focused ? `[data-key="${CSS.escape(focused)}"]` : "[autofocus]");
  (target ?? body).focus();
  body.scrollTop = scrolled;
}
