import { blocks, fileAddress, picture } from "./blocks.js";
import { formatDate, mrkdwn } from "./mrkdwn.js";
import { h } from "./dom.js";
import { surfaceOf } from "./surface.js";
import { addressOf, seen, userName } from "./workspace.js";

function sharedFile(id) {
  const { name, title, size } = seen.files.find((file) => file.id === id);
  if (/\.(png|jpe?g|gif)$/i.test(name))
    return h("div", { class: "block block-image" }, h("small", {}, title), picture(fileAddress(id), title));
  const detail = h("small", {}, `${name} · ${Math.ceil(size / 1000)} kB`);
  return h("a", { class: "block card file", href: fileAddress(id) }, h("b", {}, `📄 ${title}`), detail);
}

function draw(message, replies) {
  const { user, ts, text, ephemeralTo, files = [] } = message;
  const isApp = seen.users.some(({ id, bot }) => id === user && bot);
  const avatar = isApp
    ? h("img", { class: "avatar", src: "icon.svg", alt: "" })
    : h("span", { class: "avatar" }, userName(user)[0]);
  const body = message.blocks.length > 0 ? blocks(message.blocks, surfaceOf(message)) : mrkdwn(text);
  return h(
    "article",
    { class: ephemeralTo ? "message ephemeral" : "message" },
    ephemeralTo && h("small", { class: "only-you" }, "Only visible to you"),
    avatar,
    h(
      "div",
      { class: "body" },
      h(
        "div",
        { class: "byline" },
        h("b", {}, userName(user)),
        isApp && h("span", { class: "app" }, "APP"),
        h("small", {}, formatDate(Number(ts), "{time}")),
      ),
      body,
      files.map(sharedFile),
      replies > 0 &&
        h(
          "a",
          { class: "replies", href: addressOf({ thread: ts }) },
          replies === 1 ? "1 reply" : `${replies} replies`,
        ),
    ),
  );
}

const keyed = (message, replies) => [
  `${seen.user} ${message.ts} ${message.revision} ${replies}`,
  () => draw(message, replies),
];

const repliesTo = (parent) => seen.messages.filter(({ thread_ts }) => thread_ts === parent.ts);

/** A channel's messages with a divider for each day, as `showKeyed` takes them. */
export function channelItems(channel) {
  const messages = seen.messages.filter(
    (each) => each.channel === channel && (!each.thread_ts || each.reply_broadcast),
  );
  const dayOf = (message) => message && formatDate(Number(message.ts), "{date_long_pretty}");
  return messages.flatMap((message, index) => {
    const day = dayOf(message);
    const divider =
      day === dayOf(messages[index - 1]) ? [] : [[day, () => h("div", { class: "day" }, h("span", {}, day))]];
    return [...divider, keyed(message, repliesTo(message).length)];
  });
}

export function threadItems(ts) {
  const parent = seen.messages.find((message) => message.ts === ts);
  return parent ? [parent, ...repliesTo(parent)].map((message) => keyed(message, 0)) : [];
}
