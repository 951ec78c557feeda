// Giving a tab its picture, and asking the server about it.

import { post, storedUrl } from "./api.js";
import { fileName } from "./dom.js";
import { requireSmall, status } from "./status.js";
import { sketchFile, visible } from "./strokes.js";
import { active, openTab, update } from "./tabs.js";

const running = new WeakMap(); // the AbortController of each tab's latest query

export const hasQuery = (tab) => Boolean(tab.kind === "sketch" ? visible(tab.strokes).length : (tab.file ?? tab.stored));

export const fileOf = (tab) => (tab.kind === "sketch" ? sketchFile(tab.strokes) : tab.file);

/** The active tab if it is empty, or else a new one. */
function tabForPicture() {
  location.hash = "search";
  if (active.kind === "sketch") return openTab("picture");
  const { method, criteria, top, byLabel } = active;
  return hasQuery(active) ? openTab("picture", { method, criteria, top, byLabel }) : active;
}

export const NO_PICTURE = { file: null, stored: null, preview: null, box: null, result: null };

export async function askWithFile(file, tab = tabForPicture()) {
  running.get(tab)?.abort();
  update(tab, { ...NO_PICTURE, title: file.name, pending: false, problem: null });
  try {
    requireSmall(file);
    tab.file = file;
    const copy = new File([await file.arrayBuffer()], file.name); // the one on disk may change before a reload
    if (tab.file === file) search(tab, { file: copy });
  } catch (problem) {
    update(tab, { file: null, problem: { error: problem.error ?? `${file.name} cannot be read. Is it a folder?`, kind: "bad_image" } });
  }
}

export const askWithStored = ({ id, path, width, height }) =>
  search(tabForPicture(), { ...NO_PICTURE, title: fileName(path), stored: { id, width, height } });

/** Change some fields of the tab, and query again. */
export async function search(tab, fields = {}) {
  running.get(tab)?.abort();
  const control = new AbortController();
  running.set(tab, control);
  Object.assign(tab, fields);
  if (!hasQuery(tab)) return update(tab, { pending: false, result: null, problem: null });
  const ticket = Math.random(); // another window may ask anew meanwhile
  update(tab, { pending: ticket, problem: null });
  if (tab.kind === "picture" && !tab.preview) showPicture(tab, control.signal);
  const [revision, started] = [status.revision, performance.now()];
  const outcome = await post("query", formOf(tab), control.signal).then(
    (result) => ({ result, revision, selected: 0, seconds: (performance.now() - started) / 1000 }),
    (problem) => ({ result: null, problem }),
  );
  if (tab.pending === ticket) update(tab, { ...outcome, pending: false });
}

const formOf = (tab) => ({
  image: fileOf(tab),
  id: tab.stored?.id,
  method: tab.method,
  criteria: tab.criteria && JSON.stringify(tab.criteria),
  top: tab.top,
  group: tab.byLabel ? "label" : "image",
  box: tab.box?.join(),
  explain: true,
});

/** As the server sees it: a browser cannot show every format, and must not be given an SVG to run. */
async function showPicture(tab, signal) {
  try {
    const preview = tab.stored
      ? { ...tab.stored, url: await storedUrl(tab.stored.id, "picture", signal) }
      : await post("preview", { image: tab.file }, signal);
    if (!signal.aborted) update(tab, { preview });
  } catch {
    // The query fails for the same cause, and shows it.
  }
}
