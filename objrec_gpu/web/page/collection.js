// Browsing the stored images, a page at a time.

import { call } from "./api.js";
import { addPictures, removeImages } from "./changes.js";
import { $, button, counted, fill, h, icon, notice, refill, walkable } from "./dom.js";
import { storedTile } from "./results.js";
import { status } from "./status.js";

const PAGE = 60;
const picked = new Set(); // on this page
let [page, pages] = [1, 1];
let wanted; // what the last request was for
let thumbnails = new AbortController();
let typing;

export async function drawCollection() {
  const text = $("#filter").value.trim();
  const search = new URLSearchParams({ start: (page - 1) * PAGE, count: PAGE, text, order: $("#order").value });
  const key = `${search} ${status.revision}`;
  if (key === wanted) return;
  wanted = key;
  $("#images").setAttribute("aria-busy", true);
  const answer = await call(`images?${search}`).catch((problem) => problem);
  if (key !== wanted) return;
  $("#images").setAttribute("aria-busy", false);
  if (answer.error) {
    wanted = null;
    return fill($("#collection-note"), notice("bad", "The collection cannot be shown", answer.error, button("Try again", drawCollection)));
  }
  pages = Math.max(1, Math.ceil(answer.total / PAGE));
  page > pages ? turnTo(pages) : drawPage(answer, text);
}

function drawPage({ total, images }, text) {
  for (const id of picked) if (!images.some((image) => image.id === id)) picked.delete(id);
  refill($("#images"), [JSON.stringify(images)], () => {
    thumbnails.abort();
    thumbnails = new AbortController();
    return images.map((image) => h("li", {}, storedTile(image, thumbnails.signal), picker(image)));
  });
  fill($("#collection-note"), !total && (text
    ? notice("plain", "Nothing found", `No label or name has “${text}” in it.`)
    : notice("plain", "The index is empty", "Drop pictures here, or add a folder with objrec index.")));
  $("#shown").textContent = total ? `${counted(total, "image")}. Click one to search with it.` : "";
  $("#pager").hidden = pages === 1;
  $("#pages").textContent = `of ${pages.toLocaleString("en")}`;
  $("#page").max = pages;
  if (document.activeElement !== $("#page")) $("#page").value = page;
  [$("#previous").disabled, $("#next").disabled] = [page === 1, page === pages];
  drawPicked();
}

function picker({ id, label }) {
  const onchange = (event) => {
    event.target.checked ? picked.add(id) : picked.delete(id);
    drawPicked();
  };
  return h("label", { class: "pick" }, h("input", { type: "checkbox", value: id, "aria-label": `Select ${label}`, "data-key": `pick ${id}`, onchange }));
}

function drawPicked() {
  for (const box of $("#images").querySelectorAll("input")) box.checked = picked.has(box.value);
  $("#remove").hidden = $("#unpick").hidden = !picked.size;
  $("#shown").hidden = picked.size > 0;
  fill($("#remove"), icon("bin"), `Remove ${counted(picked.size, "image")}`);
}

function turnTo(number) {
  $("#page").value = page = Math.min(pages, Math.max(1, Math.round(number) || 1));
  drawCollection();
}

export async function addToCollection(files) {
  if (!(await addPictures(files))) return;
  [$("#filter").value, $("#order").value] = ["", "newest"];
  turnTo(1);
}

walkable($("#images"));
$("#filter").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => turnTo(1), 200);
};
$("#order").onchange = () => turnTo(1);
$("#previous").onclick = () => turnTo(page - 1);
$("#next").onclick = () => turnTo(page + 1);
$("#page").onchange = () => turnTo($("#page").valueAsNumber);
$("#add").onclick = () => addToCollection([]);
$("#remove").onclick = () => removeImages([...picked]);
$("#unpick").onclick = () => {
  picked.clear();
  drawPicked();
};
