// The state of the index, kept up to date.

import { call } from "./api.js";
import { $, counted, fileName } from "./dom.js";

export const status = {};
const listeners = [];
let timer;
let asked = 0;

export const onStatus = (listener) => listeners.push(listener);

export const methodNamed = (name) => status.methods.find((method) => method.name === name);

export async function refresh() {
  clearTimeout(timer);
  const number = ++asked;
  const fresh = await call("index").catch((problem) => problem);
  if (number !== asked) return;
  Object.assign($("#offline"), { hidden: !fresh.error, textContent: fresh.error });
  if (!fresh.error) {
    Object.assign(status, fresh);
    $("#about").textContent = `${fileName(status.path)} · ${counted(status.images, "image")}`;
    document.title = `${fileName(status.path)} · objrec`;
    for (const listener of listeners) listener();
  }
  timer = setTimeout(refresh, status.job?.state === "running" ? 400 : 3000);
}

/** Said here, since the browser may show a refused upload as a lost connection. */
export function requireSmall(file) {
  if (file.size > uploadLimit()) {
    throw { error: `${file.name} is larger than the server’s limit of ${status.upload_mb} MiB.`, kind: "too_large" };
  }
}

export const uploadLimit = () => status.upload_mb * 2 ** 20 - 2 ** 15; // with room for the form around the files
