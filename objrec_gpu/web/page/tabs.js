// The open queries, and the strip that shows them. A tab is plain data, and all else on the page is drawn from it.

import { $, STEPS, fill, h, icon } from "./dom.js";
import { forget, save, savedTabs } from "./saved.js";
import { methodNamed, status } from "./status.js";

export let active;
export let interrupted; // the tabs whose query a reload has cut short
let tabs = [];
let redraw;

export async function restoreTabs(onChange) {
  redraw = onChange;
  tabs = await savedTabs(status.path, follow);
  interrupted = new Set(tabs.filter((tab) => tab.pending));
  for (const tab of tabs) if (!methodNamed(tab.method)) tab.method = status.method;
  const last = tabs.find((tab) => tab.id === Number(sessionStorage.getItem("tab"))) ?? tabs.at(-1);
  last ? activate(last) : openTab("picture");
}

/** The kind is "picture" or "sketch". */
export function openTab(kind, fields = {}) {
  const usual = methodNamed(status.method);
  const knowsShapes = usual.sketch_method || usual.criteria;
  const tab = {
    id: Math.max(Date.now(), ...tabs.map((other) => other.id + 1)),
    kind,
    title: kind === "sketch" ? "Sketch" : "New query",
    method: kind === "sketch" && !knowsShapes ? "plastique" : usual.name,
    criteria: null,
    top: "12",
    byLabel: false,
    ...(kind === "sketch" && { strokes: [], undone: [], tool: "line" }),
    ...fields,
  };
  tabs.push(tab);
  save(tab);
  activate(tab);
  return tab;
}

export function update(tab, fields) {
  Object.assign(tab, fields);
  if (!tabs.includes(tab)) return;
  save(tab);
  drawStrip();
  if (tab === active) redraw();
}

/** Take over a change from another window, so that neither overwrites the other's. */
function follow(changed) {
  const own = tabs.find((tab) => tab.id === changed.id);
  interrupted.delete(own);
  if (changed.isClosed) return own && drop(own);
  own ? Object.assign(own, changed) : tabs.push(changed);
  drawStrip();
  if (own === active) redraw();
}

function activate(tab) {
  active = tab;
  sessionStorage.setItem("tab", tab.id);
  drawStrip();
  activeButton().parentElement.scrollIntoView({ block: "nearest", inline: "nearest" });
  redraw();
}

function close(tab) {
  forget(tab);
  drop(tab);
}

function drop(tab) {
  const place = tabs.indexOf(tab);
  tabs.splice(place, 1);
  const next = tab === active ? (tabs[place] ?? tabs.at(-1)) : active;
  next ? activate(next) : openTab("picture");
}

export const activeButton = () => $(`#tab-${active.id}`);

function onKey(event) {
  const step = STEPS[event.key]?.[0];
  if (event.key === "Delete") close(active);
  if (!step) return;
  activate(tabs.at((tabs.indexOf(active) + step) % tabs.length));
  activeButton().focus();
}

function drawStrip() {
  $("#workspace").setAttribute("aria-labelledby", `tab-${active.id}`);
  fill($("#tabs"), tabs.map((tab) =>
    h("div", { class: "tab", role: "presentation" },
      h("button", {
        id: `tab-${tab.id}`,
        role: "tab",
        title: tab.title,
        tabindex: tab === active ? 0 : -1,
        "aria-selected": tab === active,
        "aria-keyshortcuts": "Delete",
        "data-key": tab.id,
        onclick: () => activate(tab),
        onkeydown: onKey,
      }, icon(tab.kind === "sketch" ? "pen" : "picture"), h("span", {}, tab.title)),
      h("button", { class: "close", tabindex: -1, "aria-label": `Close ${tab.title}`, onclick: () => close(tab) }, icon("close")),
    )));
}
