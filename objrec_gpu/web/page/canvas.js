// The query's picture, with the places of its hits and the box around the object.

import { $, STEPS, fill, icon, isTouch, refill, svg } from "./dom.js";
import { search } from "./querying.js";
import { distance } from "./strokes.js";
import { active } from "./tabs.js";

const canvas = $("#canvas");
const [picture, marks, frame] = [svg("g"), svg("g"), svg("g")];
const LEAST_DRAG = 6; // pixels on the screen
// Without a box, and with one. Until there is one, a finger scrolls the page.
const HINTS = isTouch
  ? ["Tap Box to search for one object alone.", "Drag around the object."]
  : ["Drag a box around the object to search for it alone.", "Drag another box, or move this one with the arrow keys. Shift resizes, and Enter searches."];
let drag = null;
let draft = null; // a box that is being drawn or moved

export const polygon = (points, kind) => svg("polygon", { points: points.join(" "), class: kind });

export const photo = ({ url, width, height }) => svg("image", { href: url, width, height, preserveAspectRatio: "none" });

/** Where a pointer is, in the units of an SVG element, kept inside its view box. */
export function pointerIn(element, event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(element.getScreenCTM().inverse());
  const { width, height } = element.viewBox.baseVal;
  return [clamp(Math.round(x), 0, width), clamp(Math.round(y), 0, height)];
}

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export function drawCanvas(tab) {
  const { preview, result, selected } = tab;
  refill(picture, [tab, preview], () => {
    drag = draft = null;
    return photo(preview);
  });
  canvas.setAttribute("viewBox", `0 0 ${preview.width} ${preview.height}`);
  canvas.classList.toggle("boxed", Boolean(tab.box));
  refill(marks, [result, selected, preview], () => result && places(result.hits, selected, preview));
  refill($("#box"), [Boolean(tab.box)], () => [icon(tab.box ? "close" : "box"), tab.box ? "Clear the box" : "Box"]);
  $("#box-hint").textContent = HINTS[Number(Boolean(tab.box))];
  drawBox();
}

/** Those of all matches and of the selected hit. Where matches lie apart, each place has its hit's rank. */
function places(hits, selected, { width, height }) {
  const side = Math.max(width, height);
  const shown = hits.flatMap((hit, rank) =>
    hit.match || rank === selected ? hit.instances.map(({ in_query }) => ({ hit, rank, points: in_query, middle: middleOf(in_query) })) : []);
  const apart = shown.filter((one, i) => shown.slice(0, i).every((other) => distance(one.middle, other.middle) > side / 16));
  return [
    shown.map(({ hit, rank, points }) =>
      fill(polygon(points, `${hit.match ? "match" : "guess"} ${rank === selected ? "chosen" : ""}`), svg("title", {}, hit.label))),
    apart.length > 1 && apart.map(({ rank, middle: [x, y] }) => svg("text", { x, y, "font-size": side / 22 }, String(rank + 1))),
  ];
}

const middleOf = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);

function drawBox() {
  const box = draft ?? active.box;
  if (!box) return fill(frame);
  const [left, top, right, bottom] = box;
  const inside = `M${left},${top}H${right}V${bottom}H${left}Z`;
  const { width, height } = active.preview;
  fill(frame, svg("path", { class: "shade", d: `M0,0H${width}V${height}H0Z${inside}` }), svg("path", { class: "box", d: inside }));
}

function settle(box) {
  drag = draft = null;
  box && box[0] < box[2] && box[1] < box[3] ? search(active, { box }) : drawBox();
}

function middleBox() {
  const { width, height } = active.preview;
  return [Math.floor(width / 4), Math.floor(height / 4), Math.ceil((3 * width) / 4), Math.ceil((3 * height) / 4)];
}

function nudged([left, top, right, bottom], [across, down], resizes) {
  const { width, height } = active.preview;
  const step = Math.ceil(Math.max(width, height) / 50);
  if (resizes) return [left, top, clamp(right + across * step, left + 1, width), clamp(bottom + down * step, top + 1, height)];
  const [x, y] = [clamp(across * step, -left, width - right), clamp(down * step, -top, height - bottom)];
  return [left + x, top + y, right + x, bottom + y];
}

canvas.append(picture, marks, frame);
canvas.onpointerdown = (event) => {
  if (event.button) return;
  canvas.setPointerCapture(event.pointerId);
  drag = { from: pointerIn(canvas, event), event };
};
canvas.onpointermove = (event) => {
  if (!drag) return;
  const [[x0, y0], [x1, y1]] = [drag.from, pointerIn(canvas, event)];
  const isBox = Math.min(Math.abs(event.x - drag.event.x), Math.abs(event.y - drag.event.y)) >= LEAST_DRAG;
  draft = isBox ? [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)] : null;
  drawBox();
};
canvas.onpointerup = () => drag && settle(draft);
canvas.onpointercancel = () => settle(null);
canvas.addEventListener("focusout", () => drag || !draft || settle(draft));
canvas.onkeydown = (event) => {
  if (STEPS[event.key]) {
    event.preventDefault();
    draft = nudged(draft ?? active.box ?? middleBox(), STEPS[event.key], event.shiftKey);
    drawBox();
  } else if (event.key === "Enter") {
    settle(draft);
  } else if (event.key === "Escape") {
    draft || !active.box ? settle(null) : search(active, { box: null });
  }
};
$("#box").onclick = () => {
  search(active, { box: active.box ? null : middleBox() });
  if (active.box) canvas.focus();
};
