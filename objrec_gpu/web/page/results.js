// The verdict on a query, and its ranked hits.

import { call, thumbnail } from "./api.js";
import { addPictures } from "./changes.js";
import { $, button, counted, fileName, fill, h, notice, percent, refill, sentence, svg, walkable } from "./dom.js";
import { askWithStored, fileOf, hasQuery, search } from "./querying.js";
import { status } from "./status.js";
import { update } from "./tabs.js";

const [NAMED, SUGGESTED] = [4, 12]; // labels in the verdict; stored images in an empty tab

export function drawResults(tab) {
  const { result, problem, pending, view } = tab;
  const isStale = result && tab.revision !== status.revision;
  $("#results").setAttribute("aria-busy", Boolean(pending));
  refill($("#verdict"), [tab, result, problem, pending, isStale, !status.images], () => [
    verdict(tab),
    !result?.lacks && result?.warnings.map((warning) => h("p", { class: "warning" }, sentence(warning))),
    isStale && !pending && h("p", { class: "warning" }, "The collection has changed since this search. ", again(tab, "link")),
  ]);
  const hits = result?.hits ?? [];
  refill($("#hit-views"), [tab, result, view], () => hits.length && views(tab));
  refill($("#hits"), [tab, result, view, pending && !result], () =>
    pending && !result ? Array.from({ length: 6 }, () => h("li", { class: "skeleton" })) : hits.map((hit, rank) => tile(tab, hit, rank)));
  $("#hits").querySelectorAll("button").forEach((one, rank) => one.setAttribute("aria-pressed", rank === tab.selected));
  const isEmpty = tab.kind === "picture" && !hasQuery(tab);
  refill($("#suggestions"), [isEmpty, isEmpty && Math.min(status.images, SUGGESTED)], () => isEmpty && status.images && suggestions());
}

const again = (tab, kind) => button("Search again", () => search(tab), kind);

function verdict(tab) {
  const { result, problem } = tab;
  if (problem?.lacks) return null; // the offer to add them stands above
  if (problem?.kind === "bad_image") return notice("bad", "This file cannot be used", problem.error);
  if (problem?.kind === "not_found") return notice("plain", "This picture has left the index", "Replace it with another, or close the tab.");
  if (problem) return notice("bad", "The search failed", problem.error, again(tab));
  if (!result && tab.pending) return notice("plain", "Searching…", "The first search with a method takes longer than the rest.");
  if (!result) return invitation(tab);
  if (result.error) return notice("plain", tab.kind === "sketch" ? "Keep drawing" : "Nothing to search by", sentence(result.error));
  if (!result.match) {
    const add = !tab.stored && button(`Add this ${partOf(tab) ? "part" : tab.kind}`, () => addQuery(tab), "primary");
    const nearest = result.hits.length ? " These come nearest." : "";
    return notice("none", "No match", `No stored image is likely to show this object.${nearest}`, add);
  }
  const matches = result.hits.filter((hit) => hit.match);
  const labels = [...new Set(matches.map((hit) => hit.label))];
  const isCut = matches.length === Number(tab.top); // more may match than were asked for
  const more = labels.length > NAMED ? ` and ${isCut ? "" : `${labels.length - NAMED} `}more` : "";
  const found = `${isCut ? "At least " : ""}${counted(matches.length, `matching ${tab.byLabel ? "label" : "image"}`)}`;
  const all = isCut && button("Show all matches", () => search(tab, { top: "matches" }));
  return notice("good", labels.slice(0, NAMED).join(", ") + more, `${found}, in ${tab.seconds.toFixed(2)} s`, all);
}

function invitation(tab) {
  if (!status.images) {
    return notice("plain", "The index is empty", "Add pictures of the objects that you want to find.", button("Add pictures", () => addPictures(), "primary"));
  }
  return tab.kind === "sketch"
    ? notice("plain", "Draw an object", "Objects of a like shape appear here as you draw.")
    : notice("plain", "Find an object", "Give it a picture, or click a stored one.");
}

const partOf = (tab) => (tab.preview?.is_sketch ? null : tab.box);

async function addQuery(tab) {
  if (await addPictures([fileOf(tab)], partOf(tab))) search(tab);
}

const breakable = (label) => label.split(/(?<=[_.])/).map((word) => [word, h("wbr")]);

const mainStage = (hit) => hit.stages.find((stage) => stage.is_main);

/** A method that has a main stage, such as PLASTIQUE's parts, can show that instead of the photos. */
function views(tab) {
  const stage = tab.result.hits.map(mainStage).find(Boolean);
  const choice = (text, view) =>
    h("button", { "aria-pressed": Boolean(tab.view) === view, "data-key": text, onclick: () => update(tab, { view }) }, text);
  return stage && h("div", { class: "segments", role: "group", "aria-label": "Show hits as" }, choice("photos", false), choice(stage.name, true));
}

function tile(tab, hit, rank) {
  const picture = (tab.view && mainStage(hit)?.picture) || hit.preview;
  const copies = hit.match && hit.instances.length > 1 ? ` ×${hit.instances.length}` : "";
  const onclick = (event) => {
    update(tab, { selected: rank });
    const isBelow = $("#why").offsetTop > $("#results").offsetTop;
    if (isBelow && event.detail) $("#why").scrollIntoView({ behavior: "smooth" });
  };
  return h("li", { class: hit.match ? "match" : null },
    h("button", { class: "tile", title: hit.path, "data-key": hit.id, onclick },
      h("span", { class: "rank" }, String(rank + 1)),
      h("img", { src: picture?.url, alt: "", draggable: false }),
      h("b", {}, breakable(hit.label)),
      h("span", { class: "figures" }, h("span", { title: "Confidence" }, percent(hit.confidence)), hit.match && h("span", {}, `match${copies}`)),
      svg("svg", { class: "bar", "aria-hidden": true }, svg("rect", { width: `${100 * hit.confidence}%`, height: "100%" }))));
}

/** A stored image, which is a query when it is clicked. */
export const storedTile = (image, signal) =>
  h("button", { class: "tile", title: image.path, "data-key": image.id, onclick: () => askWithStored(image) },
    thumbnail(image.id, signal),
    h("b", {}, breakable(image.label)),
    h("span", { class: "faint" }, image.is_upload ? "uploaded" : fileName(image.path)));

function suggestions() {
  const list = h("ul", { class: "tiles", "aria-label": "Some stored images" });
  walkable(list);
  call(`images?count=${SUGGESTED}`).then(({ images }) => fill(list, images.map((image) => h("li", {}, storedTile(image)))), () => {});
  return list;
}

walkable($("#hits"));
