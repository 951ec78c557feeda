// The offer to add the features that a tab needs, and the progress of that.

import { call, post } from "./api.js";
import { $, button, counted, h, notice, refill, toast } from "./dom.js";
import { methodNamed, refresh, status } from "./status.js";

/** The method whose absent features kept the server from answering the tab in full. */
export const lackedBy = (tab) => tab.problem?.lacks ?? tab.result?.lacks;

function neededBy(tab) {
  const own = methodNamed(tab.method);
  const names = [own.name, tab.kind === "sketch" && own.sketch_method, lackedBy(tab)];
  return names.map(methodNamed).find((method) => method?.missing);
}

const featuresOf = (name) => (methodNamed(name).criteria ? "shape features" : `${name} features`);

const change = (request) => request.catch((problem) => toast(problem.error, "bad")).then(refresh);

export function drawFeatures(tab) {
  const { job } = status;
  const [isRunning, needed] = [job?.state === "running", neededBy(tab)];
  refill($("#features"), [isRunning ? job.method : JSON.stringify([job, needed])], () => (isRunning ? running(job) : needed && offer(needed, job)));
  if (isRunning) showProgress(job);
}

const running = ({ method }) =>
  notice("plain", `Adding ${featuresOf(method)}`, "…",
    button("Stop", () => change(call("features", { method: "DELETE" }))),
    h("progress", { "aria-label": "Progress" }));

function showProgress({ step, done, total }) {
  $("#features p").textContent = done
    ? `${step}: ${done.toLocaleString("en")} of ${counted(total, "image")}.`
    : "Starting. A method’s first run compiles its kernels, which takes up to a minute.";
  if (done) $("#features progress").value = done / total;
}

function offer({ name, missing }, job) {
  const add = button(`Add ${featuresOf(name)}`, () => change(post("features", { method: name })), "primary");
  if (job?.method === name && job.error) return notice("bad", `Adding ${featuresOf(name)} failed`, job.error, add);
  const text = `This search needs them for ${counted(missing, "image")}. They are read from the original files, once.`;
  return notice("plain", `The index lacks ${featuresOf(name)}`, text, add);
}
