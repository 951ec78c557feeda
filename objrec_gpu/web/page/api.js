// Calls to the server. A failure is thrown as the API's problem: { error, kind, lacks }.

import { $, ask, h } from "./dom.js";

let signingIn;

async function signIn(wasWrong) {
  const dialog = $("#signing-in");
  dialog.querySelector("p").hidden = !wasWrong;
  await ask(dialog);
  const form = dialog.querySelector("form");
  if (form.checkValidity()) localStorage.setItem("token", form.elements.token.value.trim());
  form.reset();
  signingIn = null;
}

function formOf(fields) {
  const form = new FormData();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat()) if (value != null) form.append(name, value);
  }
  return form;
}

async function request(path, { method = "GET", form, signal } = {}) {
  for (;;) {
    const token = localStorage.getItem("token");
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    const response = await fetch(`api/${path}`, { method, headers, signal, body: form && formOf(form) });
    if (response.status !== 401) return response;
    if (token === localStorage.getItem("token")) await (signingIn ??= signIn(Boolean(token)));
  }
}

export async function call(path, options) {
  let response, body;
  try {
    response = await request(path, options);
    body = await (response.headers.get("content-type") === "image/jpeg" ? response.blob() : response.json());
  } catch {
    throw { error: "The server does not answer. Is objrec serve still running?", kind: "offline" };
  }
  if (!response.ok) throw body;
  return body;
}

export const post = (path, form, signal) => call(path, { method: "POST", form, signal });

/** A stored image as a data URL: its "thumbnail" or its "picture". A plain link could not carry the token. */
export async function storedUrl(id, size, signal) {
  const reader = new FileReader();
  reader.readAsDataURL(await call(`images/${id}/${size}`, { signal }));
  return new Promise((resolve) => (reader.onload = () => resolve(reader.result)));
}

export function thumbnail(id, signal) {
  const image = h("img", { alt: "", draggable: false });
  storedUrl(id, "thumbnail", signal).then((url) => (image.src = url), () => {});
  return image;
}
