// A tab's method, its criteria, and how many hits it wants.

import { $, h, refill } from "./dom.js";
import { search } from "./querying.js";
import { methodNamed, status } from "./status.js";
import { active } from "./tabs.js";

const form = $("#options");
const { method, top, byLabel, criteria } = form.elements;
// Any other is a preset, and is listed only where the index has its features.
const LOOKS_AT = {
  auto: "a fusion",
  deep: "with DINOv2",
  keypoints: "texture",
  mns: "colour pairs",
  arg: "regions",
  plastique: "shape",
  embedding: "DINOv2",
  histogram: "colour",
};

/** The method whose criteria the tab may set. To set them is to choose it. */
function withCriteria(tab) {
  const own = methodNamed(tab.method);
  return own.criteria ? own : tab.kind === "sketch" && methodNamed(own.sketch_method);
}

export function drawOptions(tab) {
  const names = [...new Set([...Object.keys(LOOKS_AT), ...status.methods.map((one) => one.name)])];
  const ready = names.filter((name) => !methodNamed(name).missing);
  const lacking = names.filter((name) => !ready.includes(name) && (LOOKS_AT[name] || name === tab.method));
  refill(method, [String(ready), String(lacking)], () => [group("Ready", ready), group("Needs its features", lacking)]);
  [method.value, top.value, byLabel.checked] = [tab.method, tab.top, tab.byLabel];
  const chosen = tab.criteria ?? withCriteria(tab)?.criteria;
  criteria.hidden = !chosen;
  for (const box of criteria.elements) box.checked = chosen?.includes(Number(box.value));
}

const group = (label, names) =>
  names.length &&
  h("optgroup", { label }, names.map((name) => h("option", { value: name }, LOOKS_AT[name] ? `${name}: ${LOOKS_AT[name]}` : name)));

$("#settings").open = matchMedia("(min-width: 700px)").matches; // on a phone, they would push the results out of sight
form.onsubmit = (event) => event.preventDefault();
method.onchange = () => search(active, { method: method.value, criteria: null });
top.onchange = () => search(active, { top: top.value });
byLabel.onchange = () => search(active, { byLabel: byLabel.checked });
criteria.onchange = () => {
  const chosen = [...criteria.elements].filter((box) => box.checked).map((box) => Number(box.value));
  search(active, { method: withCriteria(active).name, criteria: chosen });
};
