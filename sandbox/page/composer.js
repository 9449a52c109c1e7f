import { button, h } from "./dom.js";
import { perform, place, seen } from "./workspace.js";

function completions(typed, inThread) {
  const people = seen.users.map(({ name, bot }) => ({ command: `@${name} `, description: bot && "App" }));
  if (typed.startsWith("@"))
    return people.filter(
      ({ command }) => command.toLowerCase().startsWith(typed.toLowerCase()) && command !== typed,
    );
  if (inThread || !typed.startsWith("/")) return [];
  const declared = seen.commands.map(({ command, description, usage_hint }) => ({
    command: `${command} `,
    description,
    usage_hint,
  }));
  return [...declared, ...seen.suggestions]
    .filter(({ command }) => command.startsWith(typed) && command !== typed)
    .slice(0, 8);
}

/** The box that messages and commands are typed in. Tab completes a command or a name; the up arrow recalls the last one. */
export function composer({ label, inThread }) {
  const input = h("input", {
    "aria-label": label,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
  const hints = h("div", { class: "hints", onmousedown: (event) => event.preventDefault() });
  const sent = [];
  let recalled = 0;

  function fill(text) {
    input.value = text;
    input.focus();
    showHints();
  }

  function showHints() {
    const hint = ({ command, description, usage_hint }) =>
      button(
        { tabindex: -1, onclick: () => fill(command) },
        h("b", {}, command),
        usage_hint,
        h("small", {}, description),
      );
    hints.replaceChildren(...completions(input.value, inThread).map(hint));
  }

  async function onsubmit(event) {
    event.preventDefault();
    const text = input.value.trim();
    if (!text) return;
    recalled = sent.push(text);
    fill("");
    const { show, thread } = place();
    const { error } = await perform("send", { channel: show, thread: inThread ? thread : undefined, text });
    if (error && input.value === "") input.value = text;
  }

  input.oninput = showHints;
  input.onblur = () => hints.replaceChildren();
  input.onkeydown = (event) => {
    const [first] = completions(input.value, inThread);
    if (event.key === "Tab" && first) fill(first.command);
    else if (event.key === "ArrowUp" && recalled > 0) fill(sent[--recalled]);
    else return;
    event.preventDefault();
  };
  const send = h("button", { class: "button primary", "aria-label": "Send" }, "➤");
  return { element: h("form", { class: "composer", onsubmit }, hints, input, send), input, fill };
}
