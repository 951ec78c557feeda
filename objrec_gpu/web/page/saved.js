// Tabs in the browser's database, which can hold their files. Each index has its own.

import { toast } from "./dom.js";

let database;

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

export async function savedTabs(index) {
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

function change(action) {
  if (!database) return;
  const transaction = database.transaction("tabs", "readwrite");
  transaction.onabort = () => warn(transaction.error);
  action(transaction.objectStore("tabs"));
  transaction.commit();
}

export const save = (tab) => change((store) => store.put(tab));

export const forget = (tab) => change((store) => store.delete(tab.id));
