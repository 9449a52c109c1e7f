import { h } from "./dom.js";
import { textObject } from "./mrkdwn.js";
import { perform } from "./workspace.js";

function confirmed({ title, text, confirm, deny, style }) {
  return new Promise((resolve) => {
    const dialog = h("dialog", { class: "confirm", role: "alertdialog" });
    const answer = (value, look, label) =>
      h("button", { class: `button ${look}`, onclick: () => dialog.close(value) }, label);
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
    dialog.append(
      h("header", {}, h("h2", {}, title?.text ?? "Are you sure?")),
      h("div", { class: "scroller" }, textObject(text)),
      h(
        "footer",
        {},
        answer("no", "", deny?.text ?? "Cancel"),
        answer("yes", style ?? "primary", confirm?.text ?? "Okay"),
      ),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}

/**
 * A message or view with controls on it. `entries` holds their values by block id and action id;
 * `earlier` is the same view before an update, whose typed values are kept as Slack keeps them.
 */
export function surfaceOf({ id, ts, entries }, earlier) {
  const surface = {
    id: id ?? ts,
    entries: structuredClone(entries),
    typed: [],
    uploads: [],
    field(block, element) {
      const address = { surface: surface.id, blockId: block.block_id, actionId: element.action_id };
      return {
        label: (block.label ?? element.placeholder)?.text,
        key: `${address.blockId}/${address.actionId}`,
        dispatches: block.type !== "input" || block.dispatch_action === true,
        uploads: surface.uploads,
        get: () => surface.entries[address.blockId]?.[address.actionId] ?? null,
        set: (entry) => keep({ ...address, entry }),
        search: async (text) =>
          (await perform("search", { ...address, text, entries: surface.entries })).result ?? [],
        async send(entry) {
          if (!this.dispatches) return;
          if (element.confirm && !(await confirmed(element.confirm))) return;
          await perform("act", { ...address, entry, entries: surface.entries });
        },
      };
    },
  };
  function keep(change) {
    const values = surface.entries[change.blockId];
    if (!values || !(change.actionId in values)) return;
    values[change.actionId] = change.entry;
    surface.typed.push(change);
  }
  for (const change of earlier?.typed ?? []) keep(change);
  return surface;
}
