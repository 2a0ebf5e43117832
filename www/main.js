// Starts the playground on the page's canvas. A cover hides it until then, and says why if it can't start.

import "./crash.js";
import { supplyAdapterInfo } from "./adapter-info.js";
import { keepOffline } from "./keep-offline.js";
import { compileAsynchronously, pollInFirefox } from "./webgpu.js";

const MODULE = "./tintype_bg.wasm";
/** Gives a driver that has just been reset the time to come back. */
const RECOVERY_MS = 500;

/** @param {string} id */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** What the playground left with the current entry of the history, if anything. */
function historyState() {
  return typeof history.state === "string" ? history.state : "";
}

/**
 * Has the browser ask first if the text couldn't be stored.
 * @param {typeof import("./tintype.js")} tintype
 * @param {BeforeUnloadEvent} event
 */
function guardLeaving(tintype, event) {
  try {
    if (tintype.mayLeave()) return;
  } catch {
    // After a trap there is no telling.
  }
  event.preventDefault();
}

/** The module's bytes, which move the progress bar as they pass. */
async function fetchModule() {
  const response = await fetch(MODULE);
  if (!response.ok || !response.body) throw new Error(`the server answered ${response.status} for ${MODULE}`);
  const bar = /** @type {HTMLProgressElement} */ (element("progress"));
  const counter = new TransformStream({
    transform(chunk, output) {
      bar.value += chunk.length;
      output.enqueue(chunk);
    },
  });
  return new Response(response.body.pipeThrough(counter), { headers: { "Content-Type": "application/wasm" } });
}

/** Has this page's devices opened with subgroups where there are any. wgpu has no way to ask a browser for them. */
function askForSubgroups() {
  if (!navigator.gpu) return;
  const { requestDevice } = GPUAdapter.prototype;
  GPUAdapter.prototype.requestDevice = function (descriptor) {
    const requiredFeatures = [...(descriptor?.requiredFeatures ?? [])];
    if (this.features.has("subgroups")) requiredFeatures.push("subgroups");
    return requestDevice.call(this, { ...descriptor, requiredFeatures });
  };
}

/**
 * Runs the playground, on a new canvas and device each time that one is lost.
 * @param {typeof import("./tintype.js")} tintype
 * @param {() => void} onStart
 */
async function run(tintype, onStart) {
  const isEmbedded = new URLSearchParams(location.search).has("embed");
  for (;;) {
    const canvas = /** @type {HTMLCanvasElement} */ (element("playground"));
    const device = await tintype.startPlayground(canvas, location.hash, historyState(), isEmbedded);
    element("cover").hidden = true;
    onStart();
    await (device?.lost ?? new Promise((resolve) => canvas.addEventListener("webglcontextlost", resolve)));
    element("status").textContent = "The GPU was reset. Starting again…";
    element("cover").hidden = false;
    await new Promise((resolve) => setTimeout(resolve, RECOVERY_MS));
    canvas.replaceWith(canvas.cloneNode());
  }
}

try {
  // Imported here, so that a failed download is reported like any other failure.
  const [tintype, module] = await Promise.all([import("./tintype.js"), fetchModule()]);
  await tintype.default({ module_or_path: module });
  // Unlike `hashchange`, it comes before a frame can write to the new entry.
  window.addEventListener("popstate", () => tintype.followLink(location.hash, historyState()));
  window.addEventListener("beforeunload", (event) => guardLeaving(tintype, event));
  window.addEventListener("pagehide", () => tintype.leavePlayground());
  supplyAdapterInfo();
  askForSubgroups();
  compileAsynchronously();
  pollInFirefox();
  await run(tintype, () => keepOffline().catch(console.warn));
} catch (error) {
  element("status").textContent = `The playground could not start: ${error instanceof Error ? error.message : error}`;
  element("progress").hidden = true;
}
