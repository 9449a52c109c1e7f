import { byId } from "./dom.js";

/** What the person being acted as can see, as the sandbox last sent it. */
export const seen = {};

/** The address holds who is acting and what they look at, so reloading and the back button work. */
export function place() {
  const { as, show = "C0GENERAL", thread } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const user = as ?? seen.user ?? "U0ADMIN";
  const direct = user.replace(/^[UW]/, "D");
  return { as: user, show: show === "dm" ? direct : show, thread, direct };
}

export function addressOf({ as = place().as, show = place().show, thread }) {
  return `#${new URLSearchParams({ as, show, ...(thread && { thread }) })}`;
}

export const userName = (id) => seen.users.find((user) => user.id === id)?.name ?? id;

let stream;

export function watch(user, onChange) {
  stream?.close();
  stream = new EventSource(`page/${encodeURIComponent(user)}/stream`);
  stream.onmessage = ({ data }) => {
    Object.assign(seen, { user, home: undefined }, JSON.parse(data));
    onChange();
  };
  stream.onerror = () => notify("The sandbox is not answering. Is it still running?");
}

let noticeTimer;

function notify(text) {
  const notice = byId("notice");
  notice.textContent = text;
  notice.togglePopover(false);
  notice.togglePopover(true);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.togglePopover(false), 8000);
}

/** Does something as the current person. Resolves with `{ result }`, or shows why not and resolves with `{ error }`. */
export async function perform(kind, deed) {
  const isFile = deed instanceof File;
  const answer = await fetch(`page/${encodeURIComponent(place().as)}/${kind}`, {
    method: "POST",
    headers: { "content-type": isFile ? "application/octet-stream" : "application/json" },
    body: isFile ? deed : JSON.stringify(deed),
  })
    .then((response) => (response.status === 413 ? { error: "That is too large to send." } : response.json()))
    .catch(() => ({ error: "The sandbox did not answer." }));
  if (answer.error) notify(answer.error);
  return answer;
}
