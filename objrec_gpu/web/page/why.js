// Why the selected hit scored as it did, and how the method sees the query.

import { storedUrl } from "./api.js";
import { photo, polygon } from "./canvas.js";
import { removeImages } from "./changes.js";
import { $, button, h, percent, refill, sentence, svg } from "./dom.js";
import { NO_PICTURE, askWithStored, search } from "./querying.js";

const [PANE, GAP] = [200, 12]; // units of the drawing of a pair
const [MARGIN, SWATCHES] = [0.12, 10];

export function drawWhy(tab) {
  const { result, selected, preview } = tab;
  const hit = result?.hits[selected];
  $("#why").hidden = !hit && !result?.stages?.length;
  refill($("#why"), [tab, result, selected, preview], () => result && [hit ? evidence(tab, hit) : h("h2", {}, "The query"), stages(result, hit)]);
}

function evidence(tab, hit) {
  const { summary, correspondences } = hit.evidence;
  const remove = async () => (await removeImages([hit.id])) && search(tab, hit.id === tab.stored?.id ? { ...NO_PICTURE, title: "New query" } : {});
  return [
    h("h2", {}, "Why ", h("span", {}, hit.label), hit.match ? " matches" : " is no match"),
    h("p", { class: "faint" }, `Confidence ${percent(hit.confidence)} · score ${hit.score?.toFixed(3)}`),
    hit.preview && pair(tab, hit),
    Object.keys(hit.cues).length ? cues(hit.cues) : h("p", {}, sentence(summary)),
    correspondences.length && swatches(correspondences.slice(0, SWATCHES)),
    h("p", { class: "path faint" }, hit.path),
    h("div", { class: "row" }, button("Search with it", () => askWithStored({ ...hit, ...hit.preview })), button("Remove", remove, "danger")),
  ];
}

/** The query beside the stored image, with a line for each pair of matched features. */
function pair(tab, hit) {
  const links = hit.evidence.correspondences.toReversed();
  const asked = tab.preview ?? tab.result.preview;
  const regions = [regionOf(hit, "query", asked), regionOf(hit, "image", hit.preview)];
  const height = Math.min(1.15 * PANE, Math.max(...regions.map(([x0, y0, x1, y1]) => (PANE * (y1 - y0)) / (x1 - x0))));
  const stored = photo(hit.preview);
  storedUrl(hit.id, "picture").then((url) => stored.setAttribute("href", url), () => {});
  const sides = [["query", photo(asked)], ["image", stored]].map(([side, image], i) => ({
    side,
    ...pane(regions[i], i * (PANE + GAP), height, image,
      hit.instances.map((found) => polygon(found[`in_${side}`], hit.match ? "match chosen" : "guess chosen")),
      links.map((link) => link[`${side}_outline`] && polygon(link[`${side}_outline`], "region"))),
  }));
  const ends = (link) => sides.map(({ side, place }) => place(link[`in_${side}`]));
  const dots = (link, [cx, cy], i) => link[`${sides[i].side}_colours`].map((fill, ring) => svg("circle", { cx, cy, r: 3.5 / (ring + 1), fill, class: ring ? null : "rim" }));
  return svg("svg", { class: "pair", viewBox: `0 0 ${2 * PANE + GAP} ${height}`, role: "img", "aria-label": "The query beside the stored image" },
    sides.map((one) => one.node),
    links.map((link) => svg("g", { class: "link" }, svg("polyline", { points: ends(link).join(" ") }), ends(link).map((end, i) => dots(link, end, i)))));
}

/** Around the first instance and the matched features, so that an object that is small in its picture can be seen. */
function regionOf(hit, side, { width, height }) {
  if (!hit.instances.length) return [0, 0, width, height];
  const points = [...hit.instances[0][`in_${side}`], ...hit.evidence.correspondences.map((link) => link[`in_${side}`])];
  const [x0, y0, x1, y1] = [Math.min, Math.max].flatMap((end) => [0, 1].map((axis) => end(...points.map((point) => point[axis]))));
  const margin = Math.max(MARGIN * Math.max(x1 - x0, y1 - y0), 2);
  return [Math.max(0, x0 - margin), Math.max(0, y0 - margin), Math.min(width, x1 + margin), Math.min(height, y1 + margin)];
}

/** A region of a picture, fitted into its half of the drawing; and where a point of the picture then lies. */
function pane([x0, y0, x1, y1], left, room, ...content) {
  const scale = Math.min(PANE / (x1 - x0), room / (y1 - y0));
  const [width, height] = [scale * (x1 - x0), scale * (y1 - y0)];
  const [x, y] = [left + (PANE - width) / 2, (room - height) / 2];
  return {
    node: svg("svg", { x, y, width, height, viewBox: [x0, y0, x1 - x0, y1 - y0].join(" ") }, content),
    place: ([across, down]) => [x + scale * (across - x0), y + scale * (down - y0)],
  };
}

function cues(odds) {
  const most = Math.max(1, ...Object.values(odds).map(Math.abs));
  const bar = (value) =>
    svg("svg", { viewBox: "-1 0 2 1", preserveAspectRatio: "none", "aria-hidden": true },
      svg("rect", { x: Math.min(0, value / most), width: Math.abs(value / most), height: 1, class: value < 0 ? "against" : "for" }));
  return [
    h("h3", {}, "What each cue adds to the log odds"),
    h("dl", { class: "cues" }, Object.entries(odds).map(([name, value]) => [
      h("dt", {}, name.replaceAll("_", " ")),
      h("dd", {}, bar(value), `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(1)}`),
    ])),
  ];
}

function swatches(links) {
  const row = (colours, y) => colours.map((fill, i) => svg("rect", { x: i / colours.length, y, width: 1 / colours.length, height: 0.5, fill }));
  return [
    h("h3", {}, "Strongest matches: the query’s colours over the stored ones"),
    h("ul", { class: "swatches" }, links.map((link) =>
      h("li", {}, svg("svg", { viewBox: "0 0 1 1", "aria-hidden": true }, row(link.query_colours, 0), row(link.image_colours, 0.5)), `${(100 * link.share).toFixed(1)}%`))),
  ];
}

function stages(result, hit) {
  const figure = (name, pictures) =>
    h("figure", {}, h("figcaption", {}, name), pictures.map((one, i) => one && h("img", { src: one.url, alt: `${name} of the ${i ? "stored image" : "query"}` })));
  const figures = [
    hit?.evidence.aligned.length && figure("aligned", hit.evidence.aligned),
    result.stages?.map(({ name, picture }) => figure(name, [picture, hit?.stages.find((stage) => stage.name === name)?.picture])),
  ];
  return h("div", { class: "stages" }, hit && h("h3", {}, "Stages: the query on the left, the stored image on the right"), figures);
}
