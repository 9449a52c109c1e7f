import { h } from "./dom.js";
import { seen } from "./workspace.js";

/** The sandbox's own addition to a modal: a button that fills its empty fields from a suggestion's `values`. */
export function sampleButton(view, surface, redraw) {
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
    redraw();
  }
  return h("button", { type: "button", class: "samples", onclick }, "Fill in sample values");
}
