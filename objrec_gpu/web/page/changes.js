// The dialogs that add pictures to the index and remove them.

import { call, post } from "./api.js";
import { $, ask, counted, fill, h, toast } from "./dom.js";
import { refresh, requireSmall, uploadLimit } from "./status.js";

const AT_ONCE = 16; // files in a request

/** Ask for a label, and for the files if there are none. Resolves to whether any was stored. */
export async function addPictures(given = [], box = null) {
  const dialog = $("#adding");
  const form = dialog.querySelector("form");
  const { files, label, add, cancel } = form.elements;
  const [progress, errors] = [form.querySelector("progress"), form.querySelector("ul")];
  form.reset();
  fill(errors);
  $("#adding-files").hidden = given.length > 0;
  files.required = !given.length;
  $("#adding-what").textContent = given.length > 1 ? counted(given.length, "file") : (box ? "The box in " : "") + (given[0]?.name ?? "");
  cancel.textContent = "Cancel";
  cancel.onclick = () => dialog.close();
  const tally = { added: 0, unchanged: 0 };
  let sending;
  form.onsubmit = async (event) => {
    event.preventDefault();
    [add.disabled, progress.hidden] = [true, false];
    sending = send(given.length ? given : [...files.files], { label: label.value, box: box?.join() }, tally, dialog);
    const failures = await sending;
    [add.disabled, progress.hidden, cancel.textContent] = [false, true, "Close"];
    fill(errors, failures.map((failure) => h("li", {}, failure)));
    if (!failures.length) dialog.close();
    else dialog.open ? cancel.focus() : toast(failures[0], "bad");
  };
  await ask(dialog);
  await sending;
  const { added, unchanged } = tally;
  if (!added && !unchanged) return false;
  toast([added && `Added ${counted(added, "picture")}.`, unchanged && `The index had ${counted(unchanged, "picture")} already.`].filter(Boolean).join(" "));
  await refresh();
  return true;
}

/** Until the dialog is closed. Resolves to the causes of what failed. */
async function send(files, fields, tally, dialog) {
  const failures = [];
  const progress = dialog.querySelector("progress");
  progress.removeAttribute("value");
  let sent = 0;
  for (const image of portions(files)) {
    if (!dialog.open) break;
    try {
      image.forEach(requireSmall);
      const answer = await post("images", { image, ...fields });
      tally.added += answer.added;
      tally.unchanged += answer.unchanged;
      failures.push(...answer.images.map((one) => one.error).filter(Boolean));
    } catch (problem) {
      failures.push(...problem.error.split("\n"));
      if (!["bad_image", "too_large"].includes(problem.kind)) break;
    }
    progress.value = (sent += image.length) / files.length;
  }
  return failures;
}

function* portions(files) {
  let [portion, size] = [[], 0];
  for (const file of files) {
    if (portion.length === AT_ONCE || (portion.length && size + file.size > uploadLimit())) {
      yield portion;
      [portion, size] = [[], 0];
    }
    portion.push(file);
    size += file.size;
  }
  yield portion;
}

/** Ask first. Resolves to whether they were removed. */
export async function removeImages(ids) {
  const dialog = $("#confirming");
  dialog.querySelector("h2").textContent = `Remove ${counted(ids.length, "image")} from the index?`;
  dialog.querySelector("p").textContent = "Files in your own folders stay where they are. The copy of an uploaded picture is deleted.";
  if (!(await ask(dialog))) return false;
  try {
    const { removed } = await call(`images?${new URLSearchParams(ids.map((id) => ["id", id]))}`, { method: "DELETE" });
    toast(`Removed ${counted(removed, "image")}.`);
  } catch (problem) {
    toast(problem.error, "bad");
    return false;
  }
  await refresh();
  return true;
}
