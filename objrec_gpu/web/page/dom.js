// Making elements. Strings become text nodes and never markup, so names and labels stay text.

export const $ = (selector) => document.querySelector(selector);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

export const h = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replace the children, leaving out what is falsy. The focus moves to the new element with the same data-key. */
export function fill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  return element;
}

const sources = new WeakMap();

/** Fill an element only if one of the values is another than last time, which spares its focus and its scroll. */
export function refill(element, values, children) {
  if (sources.get(element)?.every((value, i) => value === values[i])) return;
  sources.set(element, values);
  fill(element, children());
}

export const icon = (name) => svg("svg", { class: "icon", "aria-hidden": true }, svg("use", { href: `page/icons.svg#${name}` }));

export const button = (text, onclick, kind) => h("button", { class: kind, onclick, "data-key": text }, text);

/** A card that says how things stand. The tone is good, bad or plain. */
export const notice = (tone, title, text, ...actions) =>
  h("div", { class: `notice ${tone}` }, h("div", {}, h("h2", {}, title), text && h("p", {}, text)), actions);

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");

export const percent = (share) => `${Math.min(99, Math.floor(100 * share))}%`;

export const fileName = (path) => path.split(/[\\/]/).at(-1);

let toastTimer;

export function toast(text, tone = "") {
  Object.assign($("#toast"), { textContent: text, className: tone });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill($("#toast")), tone ? 12_000 : 5000);
}

/** Show a dialog, and resolve to the value of the button that closes it. */
export function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

export const isTouch = matchMedia("(pointer: coarse)").matches;

export const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Let the arrow keys move among the tiles of a grid. */
export function walkable(grid) {
  grid.addEventListener("keydown", (event) => {
    if (!STEPS[event.key] || event.altKey) return;
    event.preventDefault();
    const [across, down] = STEPS[event.key];
    const tiles = [...grid.children];
    const columns = tiles.filter((tile) => tile.offsetTop === tiles[0].offsetTop).length;
    tiles[tiles.indexOf(event.target.closest("li")) + across + down * columns]?.querySelector("button").focus();
  });
}
