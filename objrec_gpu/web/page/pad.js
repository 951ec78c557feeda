// The sketch pad. A line takes two points and an arc three, by dragging, by clicking or by keyboard.

import { clamp, pointerIn } from "./canvas.js";
import { $, STEPS, fill, h, isTouch, refill, svg } from "./dom.js";
import { search } from "./querying.js";
import { SIDE, distance, pathOf, sketchFile, visible } from "./strokes.js";
import { active, update } from "./tabs.js";

const pad = $("#pad");
const [ink, live] = [svg("g", { class: "ink" }), svg("g", { class: "live" })];
const POINTS = { line: 2, arc: 3, free: Infinity };
const HINTS = {
  line: "Drag from one end to the other.",
  arc: "Drag from one end to the other, then click where the arc passes.",
  free: "Draw the object’s outline.",
};
const [SNAP, LEAST_STEP, KEY_STEP] = [12, 3, 16]; // units of the pad
let placed = []; // points of the stroke in hand
let cursor = [SIDE / 2, SIDE / 2];
let shown = {}; // the tab and the tool that `placed` belongs to

export function drawPad(tab) {
  if (shown.tab !== tab || shown.tool !== tab.tool) placed = [];
  shown = { tab, tool: tab.tool };
  refill(ink, [tab.strokes], () => visible(tab.strokes).map((stroke) => svg("path", { d: pathOf(stroke) })));
  for (const tool of $("#tools").children) tool.setAttribute("aria-pressed", tool.value === tab.tool);
  $("#undo").disabled = !tab.strokes.length;
  $("#redo").disabled = !tab.undone.length;
  $("#clear").disabled = $("#save").disabled = !visible(tab.strokes).length;
  $("#pad-hint").textContent = HINTS[tab.tool] + (isTouch ? "" : " By keyboard, the arrows move and Enter sets a point.");
  drawLive();
}

function drawLive() {
  const [x, y] = snapped(cursor);
  const stroke = { tool: active.tool, points: [...placed, [x, y]] };
  fill(live, placed.length && svg("path", { d: pathOf(stroke) }), svg("circle", { cx: x, cy: y, r: 6 }));
}

/** Onto the end of a stroke nearby, so that outlines close. */
function snapped(point) {
  if (active.tool === "arc" && placed.length === 2) return point;
  const ends = visible(active.strokes).flatMap(({ tool, points }) => [points[0], points.at(tool === "arc" ? 1 : -1)]);
  if (placed.length > 2) ends.push(placed[0]);
  const near = ends.filter((end) => distance(end, point) < SNAP);
  return near.sort((one, other) => distance(one, point) - distance(other, point))[0] ?? point;
}

function place(point) {
  const least = active.tool === "free" ? LEAST_STEP : SNAP / 2;
  if (!placed.length || distance(placed.at(-1), point) >= least) placed.push(point);
  if (placed.length === POINTS[active.tool]) finish();
}

function finish() {
  const points = placed;
  placed = [];
  if (points.length > 1) addStroke({ tool: active.tool, points });
}

const addStroke = (stroke) => search(active, { strokes: [...active.strokes, stroke], undone: [] });

function moveTo(point) {
  cursor = point;
  if (active.tool === "free" && placed.length) place(point);
  drawLive();
}

/** Set a point. In freehand, that puts the pen down or lifts it. */
function setPoint() {
  const lifts = active.tool === "free" && placed.length;
  if (lifts && placed.length > 1) placed.push(snapped(cursor));
  lifts ? finish() : place(snapped(cursor));
  drawLive();
}

function abandon() {
  placed = [];
  drawLive();
}

function undo() {
  if (placed.length) return abandon();
  const { strokes, undone } = active;
  if (strokes.length) search(active, { strokes: strokes.slice(0, -1), undone: [...undone, strokes.at(-1)] });
}

function redo() {
  const { strokes, undone } = active;
  if (undone.length) search(active, { strokes: [...strokes, undone.at(-1)], undone: undone.slice(0, -1) });
}

pad.append(ink, live);
pad.onpointerdown = (event) => {
  if (event.button || !event.isPrimary) return;
  pad.setPointerCapture(event.pointerId);
  moveTo(pointerIn(pad, event));
  if (!placed.length) setPoint();
};
pad.onpointermove = (event) => event.isPrimary && moveTo(pointerIn(pad, event));
pad.onpointerup = (event) => !event.button && event.isPrimary && placed.length && setPoint();
pad.onpointercancel = abandon;
pad.onkeydown = (event) => {
  const step = event.shiftKey ? KEY_STEP / 4 : KEY_STEP;
  if (STEPS[event.key]) moveTo(cursor.map((value, axis) => clamp(value + step * STEPS[event.key][axis], 0, SIDE)));
  else if (event.key === "Enter" || event.key === " ") setPoint();
  else if (event.key === "Escape") abandon();
  else return;
  event.preventDefault();
};
document.addEventListener("keydown", (event) => {
  const isOurs = pad.checkVisibility() && !document.querySelector("dialog[open]");
  if (!isOurs || !(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z") return;
  event.preventDefault();
  event.shiftKey ? redo() : undo();
});
for (const tool of $("#tools").children) tool.onclick = () => update(active, { tool: tool.value });
$("#undo").onclick = undo;
$("#redo").onclick = redo;
$("#clear").onclick = () => addStroke({ tool: "clear" });
$("#save").onclick = () => {
  const file = sketchFile(active.strokes);
  h("a", { href: URL.createObjectURL(file), download: file.name }).click();
};
