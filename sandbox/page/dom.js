function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== undefined && value !== null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Makes an element. Strings become text nodes: the page never parses HTML, so text stays text. */
export const h = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

/** A button that submits no form. */
export const button = (attributes, ...children) => h("button", { type: "button", ...attributes }, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const byId = (id) => document.getElementById(id);

export const isSafeUrl = (url) => /^(https?|mailto):/i.test(url);

export function link(url, ...children) {
  if (!isSafeUrl(url)) return h("span", {}, children);
  const staysHere = url.startsWith(`${location.origin}/#`);
  return h("a", { href: url, target: !staysHere && "_blank", rel: "noreferrer" }, children);
}

const drawn = new WeakMap();

/** Shows `[key, draw]` pairs, leaving alone those whose key is unchanged so that focus and open menus survive. */
export function showKeyed(parent, items) {
  const before = drawn.get(parent) ?? new Map();
  const after = new Map(items.map(([key, draw]) => [key, before.get(key) ?? draw()]));
  for (const [key, element] of before) if (!after.has(key)) element.remove();
  for (const [index, element] of [...after.values()].entries()) {
    if (parent.children[index] !== element) parent.insertBefore(element, parent.children[index] ?? null);
  }
  drawn.set(parent, after);
}

/** Opens a popover below its anchor, or above when there is more room there. */
export function showBeside(popover, anchor) {
  const { left, top, bottom, width } = anchor.getBoundingClientRect();
  popover.style.minWidth = `${Math.max(width, 180)}px`;
  popover.togglePopover(true);
  const fitsBelow = bottom + popover.offsetHeight + 8 < innerHeight || top < innerHeight / 2;
  popover.style.top = `${fitsBelow ? bottom + 4 : top - popover.offsetHeight - 4}px`;
  popover.style.left = `${Math.max(8, Math.min(left, innerWidth - popover.offsetWidth - 8))}px`;
}
