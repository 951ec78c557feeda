// Tabs in the browser's database, which can hold their files. Each index has its own, and all its windows share it.

import { toast } from "./dom.js";

let database, windows;

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** `onChange` hears of each tab that another window saves or forgets. */
export async function savedTabs(index, onChange) {
  windows = new BroadcastChannel(`objrec ${index}`);
  windows.onmessage = ({ data }) => onChange(data);
  try {
    const opening = indexedDB.open(`objrec ${index}`);
    opening.onupgradeneeded = () => opening.result.createObjectStore("tabs", { keyPath: "id" });
    database = await done(opening);
    return await done(database.transaction("tabs").objectStore("tabs").getAll());
  } catch (error) {
    warn(error);
    return [];
  }
}

const warn = (error) => toast(`This browser cannot keep tabs across a reload: ${error?.message}`, "bad");

function change(news, action) {
  windows.postMessage(news);
  if (!database) return;
  const transaction = database.transaction("tabs", "readwrite");
  transaction.onabort = () => warn(transaction.error);
  action(transaction.objectStore("tabs"));
  transaction.commit();
}

export const save = (tab) => change(tab, (store) => store.put(tab));

export const forget = (tab) => change({ id: tab.id, isClosed: true }, (store) => store.delete(tab.id));
