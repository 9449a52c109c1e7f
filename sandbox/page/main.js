import { blocks } from "./blocks.js";
import { composer } from "./composer.js";
import { byId, h, showKeyed } from "./dom.js";
import { channelItems, threadItems } from "./messages.js";
import { showModal } from "./modal.js";
import { showSidebar, suggestionButton } from "./sidebar.js";
import { surfaceOf } from "./surface.js";
import { addressOf, perform, place, seen, watch } from "./workspace.js";

const messageBox = composer({ label: "Message", inThread: false });
const replyBox = composer({ label: "Reply", inThread: true });
const content = byId("content");
let following = true;

function tryCommand(command) {
  if (place().show === "home") location.hash = addressOf({ show: "C0GENERAL" });
  document.body.classList.remove("menu-open");
  byId("composer").hidden = false;
  messageBox.fill(command);
}

function homeItems() {
  const { home } = seen;
  if (!home) return [["no home", () => h("p", { class: "empty" }, "Nothing has been published here yet.")]];
  return [[home.hash, () => h("div", { class: "home" }, blocks(home.blocks, surfaceOf(home)))]];
}

function welcome(title) {
  const cards = seen.suggestions.slice(0, 4).map((each) => suggestionButton(each, tryCommand));
  const words = h(
    "p",
    {},
    cards.length > 0
      ? "Type / to see the commands, or start with one of these."
      : "Nothing has been said here yet.",
  );
  return h("div", { class: "empty" }, h("h3", {}, title), words, h("div", { class: "cards" }, cards));
}

function showTabs(isApp) {
  const { show, direct } = place();
  const tabs = isApp ? Object.entries({ home: "Home", [direct]: "Messages" }) : [];
  const tab = ([id, name]) =>
    h("a", { role: "tab", href: addressOf({ show: id }), "aria-selected": String(id === show) }, name);
  showKeyed(
    byId("tabs"),
    tabs.map((each) => [`${seen.user} ${show} ${each[0]}`, () => tab(each)]),
  );
}

function follow() {
  if (following && place().show !== "home") content.scrollTop = content.scrollHeight;
}

function draw() {
  const { show, thread, direct } = place();
  const isApp = show === "home" || show === direct;
  const title = isApp
    ? "Signalbox"
    : `# ${seen.channels.find(({ id }) => id === show)?.name ?? "unknown channel"}`;
  byId("title").textContent = title;
  messageBox.input.placeholder = `Message ${title.replace(" ", "")}, or type /`;
  byId("composer").hidden = show === "home";
  showTabs(isApp);
  const items = show === "home" ? homeItems() : channelItems(show);
  showKeyed(content, items.length > 0 ? items : [[title, () => welcome(title)]]);
  byId("thread").hidden = !thread;
  showKeyed(byId("replies"), threadItems(thread));
  showSidebar(tryCommand);
  showModal();
  follow();
  document.body.dataset.revision = seen.revision;
}

let lastShown;

function arrive() {
  const { as, show, direct } = place();
  document.body.classList.remove("menu-open");
  if (lastShown !== `${as} ${show}`) {
    lastShown = `${as} ${show}`;
    following = true;
    content.scrollTop = 0;
    // A screenshot shows the Home as it was published, without asking the app for a new one.
    const quiet = new URLSearchParams(location.search).has("still");
    if (!quiet && [direct, "home"].includes(show))
      void perform("open-app", { tab: show === "home" ? "home" : "messages" });
  }
  if (as === seen.user) draw();
  else watch(as, draw);
}

byId("composer").append(messageBox.element);
byId("reply-composer").append(replyBox.element);
replyBox.input.placeholder = "Reply…";
messageBox.element.addEventListener("submit", () => (following = true));
byId("menu").onclick = () => document.body.classList.toggle("menu-open");
content.onclick = () => document.body.classList.remove("menu-open");
byId("close-thread").onclick = () => (location.hash = addressOf({}));
byId("user").onchange = ({ target }) => {
  const { show, direct } = place();
  location.hash = addressOf({ as: target.value, show: show === direct ? "dm" : show });
};
content.onscroll = () => (following = content.scrollHeight - content.scrollTop - content.clientHeight < 60);
content.addEventListener("load", follow, true);
addEventListener("hashchange", arrive);
arrive();
