// Starts the page, draws the view that the address names, and takes in dropped and pasted files.

import { drawCanvas } from "./canvas.js";
import { addToCollection, drawCollection } from "./collection.js";
import { $, icon, toast } from "./dom.js";
import { drawFeatures, lackedBy } from "./features.js";
import { drawOptions } from "./options.js";
import { drawPad } from "./pad.js";
import { askWithFile, search } from "./querying.js";
import { drawResults } from "./results.js";
import { methodNamed, onStatus, refresh } from "./status.js";
import { active, activeButton, interrupted, openTab, restoreTabs } from "./tabs.js";
import { drawWhy } from "./why.js";

const MOST_TABS = 12; // from one drop

const isBrowsing = () => location.hash === "#collection";

function draw() {
  $("#collection-view").hidden = !isBrowsing();
  $("#search-view").hidden = isBrowsing();
  for (const link of $(".top nav").children) link.ariaCurrent = (link.hash === "#collection") === isBrowsing() ? "page" : null;
  isBrowsing() ? drawCollection() : drawTab(active);
}

function drawTab(tab) {
  if (interrupted.delete(tab)) return search(tab);
  const isSketch = tab.kind === "sketch";
  $("#sketch").hidden = !isSketch;
  $("#asked").hidden = !tab.preview;
  $("#drop").hidden = isSketch || Boolean(tab.preview);
  if (isSketch) drawPad(tab);
  if (tab.preview) drawCanvas(tab);
  for (const drawPart of [drawOptions, drawFeatures, drawResults, drawWhy]) drawPart(tab);
}

/** When the control that has the focus goes or is disabled, move to what is most likely wanted next. */
function keepFocus() {
  let last;
  document.addEventListener("focusin", (event) => (last = event.target));
  new MutationObserver(() => {
    const isLost = last && (!last.checkVisibility() || last.disabled) && [last, document.body].includes(document.activeElement);
    if (!isLost || $("dialog[open]")) return;
    const next = isBrowsing() ? ($("#images button") ?? $("#add")) : last.closest("#sketch") && active.kind === "sketch" ? $("#pad") : activeButton();
    next.focus({ preventScroll: true });
  }).observe($("main"), { subtree: true, childList: true, attributeFilter: ["hidden", "disabled"] });
}

function take(files) {
  if (!files.length || $("dialog[open]")) return;
  if (isBrowsing()) return addToCollection(files);
  if (files.length > MOST_TABS) toast(`Opened the first ${MOST_TABS}. For many queries, use objrec query.`);
  for (const file of files.slice(0, MOST_TABS)) askWithFile(file);
}

function takeFiles() {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files") && event.target.type !== "file";
  const highlight = (on) => document.body.classList.toggle("dropping", on);
  document.ondragover = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    highlight(true);
  };
  document.ondragleave = () => highlight(false);
  document.ondrop = (event) => {
    highlight(false);
    if (!hasFiles(event)) return;
    event.preventDefault();
    take([...event.dataTransfer.files]);
  };
  document.addEventListener("paste", (event) => take([...event.clipboardData.files]));
  $("#drop").onclick = $("#replace").onclick = () => $("#file").click();
  $("#file").onchange = ({ target }) => {
    if (target.files.length) askWithFile(target.files[0], active);
    target.value = "";
  };
}

for (const element of document.querySelectorAll("[data-icon]")) element.prepend(icon(element.dataset.icon));
await new Promise((resolve) => {
  onStatus(resolve);
  refresh();
});
await restoreTabs(draw);
onStatus(() => {
  const isAnswerable = methodNamed(lackedBy(active))?.missing === 0 || active.problem?.kind === "offline";
  isAnswerable && !active.pending ? search(active) : draw();
});
addEventListener("hashchange", draw);
$("#new-picture").onclick = () => openTab("picture");
$("#new-sketch").onclick = () => openTab("sketch");
takeFiles();
keepFocus();
