import { byId, h, showKeyed } from "./dom.js";
import { addressOf, perform, place, seen } from "./workspace.js";

/** For each person and channel, the timestamp of the newest message that they have had on screen. */
const read = new Map();

function unread(channel) {
  const messages = seen.messages.filter((each) => each.channel === channel && !each.thread_ts);
  const key = `${seen.user} ${channel}`;
  if (channel === place().show) read.set(key, messages.at(-1)?.ts);
  return messages.filter(({ ts, user }) => user !== seen.user && Number(ts) > Number(read.get(key) ?? 0))
    .length;
}

function entry(show, name) {
  const count = unread(show);
  const current = show === place().show;
  const attributes = {
    href: addressOf({ show }),
    class: count > 0 && "unread",
    "aria-current": current && "page",
  };
  return [
    `${seen.user} ${show} ${count} ${current}`,
    () => h("a", attributes, name, count > 0 && h("span", { class: "badge" }, String(count))),
  ];
}

const heading = (text) => [text, () => h("h2", {}, text)];

function shortcutEntry({ name }) {
  const onclick = (event) => {
    event.preventDefault();
    document.body.classList.remove("menu-open");
    void perform("shortcut", { text: name });
  };
  return [`shortcut ${name}`, () => h("a", { href: "#", role: "button", onclick }, `⚡ ${name}`)];
}

export function suggestionButton({ command, description }, onTry) {
  return h(
    "button",
    { class: "suggestion", onclick: () => onTry(command) },
    h("b", {}, description),
    h("small", {}, command),
  );
}

export function showSidebar(onTry) {
  const people = seen.users.filter(({ bot, deleted }) => !bot && !deleted);
  showKeyed(
    byId("user"),
    people.map(({ id, name }) => [id, () => h("option", { value: id }, name)]),
  );
  byId("user").value = seen.user;
  showKeyed(byId("conversations"), [
    heading("Channels"),
    ...seen.channels
      .filter(({ user }) => !user)
      .map((each) => entry(each.id, `${each.private ? "🔒" : "#"} ${each.name}`)),
    heading("Signalbox"),
    entry("home", "App Home"),
    entry(place().direct, "Direct messages"),
    ...(seen.shortcuts.length > 0 ? [heading("Shortcuts"), ...seen.shortcuts.map(shortcutEntry)] : []),
  ]);
  const suggestions = seen.suggestions.map((each) => [each.command, () => suggestionButton(each, onTry)]);
  showKeyed(byId("suggestions"), suggestions.length > 0 ? [heading("Try"), ...suggestions] : []);
}
