// How much of the page's thread a keystroke takes. `cargo xtask typing` runs it.

import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { SITE, file, launch } from "./harness.js";
import { VIEWPORT, focusEditor, fragment, openTab } from "./page.js";

const KEYS = 21;

/**
 * Runs in the page. It notes the length of every callback, together with the promises that it sets going, and when
 * within them each shader's text is handed over.
 */
function instrument() {
  const page = /** @type {any} */ (globalThis);
  let started = 0;
  page.work = { busy: [], untilShader: 0 };
  const timed = (/** @type {Function} */ callback) =>
    /** @this {unknown} */
    function (/** @type {unknown[]} */ ...args) {
      started = performance.now();
      const result = callback.apply(this, args);
      page.work.busy.push(performance.now() - started);
      started = 0;
      return result;
    };
  const { requestAnimationFrame, queueMicrotask } = page;
  page.requestAnimationFrame = (/** @type {Function} */ callback) => requestAnimationFrame(timed(callback));
  page.queueMicrotask = (/** @type {Function} */ callback) => queueMicrotask(timed(callback));
  const { addEventListener } = EventTarget.prototype;
  EventTarget.prototype.addEventListener = function (type, listener, options) {
    const isKey = /^(key|input|beforeinput)/.test(type) && typeof listener === "function";
    addEventListener.call(this, type, isKey ? timed(listener) : listener, options);
  };
  const { createShaderModule } = page.GPUDevice.prototype;
  page.GPUDevice.prototype.createShaderModule = function (/** @type {unknown} */ descriptor) {
    if (!started) throw new Error("a shader was made outside the callbacks that are timed");
    const earlier = page.work.busy.reduce((/** @type {number} */ sum, /** @type {number} */ each) => sum + each, 0);
    page.work.untilShader = earlier + performance.now() - started;
    return createShaderModule.call(this, descriptor);
  };
}

/** @param {import("playwright-core").Page} page Waits for a second with no callback, and gives the work so far. */
async function workAtRest(page) {
  for (let count = -1; count !== (count = await page.evaluate("work.busy.length")); ) await setTimeout(1000);
  return takeWork(page);
}

/**
 * @param {import("playwright-core").Page} page
 * @returns {Promise<{busy: number[], untilShader: number}>}
 */
function takeWork(page) {
  return page.evaluate("[work, work = { busy: [], untilShader: 0 }][0]");
}

/**
 * @param {string} what
 * @param {number[]} times
 */
function report(what, times) {
  const sorted = times.toSorted((a, b) => a - b);
  console.log(`${what}: median ${sorted[sorted.length >> 1].toFixed(1)} ms, worst ${sorted.at(-1)?.toFixed(1)} ms`);
}

const browser = await launch({ webgpu: true });
const profile = await browser.newContext({ viewport: VIEWPORT });
await profile.addInitScript(instrument);

/**
 * Opens an example with a number at its end that all of its output depends on, so that each digit changes a kernel.
 * @param {string} name
 */
async function openExample(name) {
  const text = readFileSync(file(`examples/${name}.tin`), "utf8");
  const output = /^output (\w+)(.*)$/m;
  const [, func, extents] = output.exec(text) ?? [];
  const scaled = `${text.replace(output, "")}\nscaled(x, y, c) = f32(${func}(x, y, c)) * 1.0`;
  const page = await openTab(profile, SITE + fragment(`${scaled}\noutput scaled${extents}`));
  page.on("pageerror", (error) => console.error(error));
  await page.waitForFunction("work.untilShader > 0", null, { polling: 500, timeout: 120_000 });
  await focusEditor(page);
  for (const key of ["Home", "ArrowLeft"]) await page.keyboard.press(key);
  await workAtRest(page);
  return page;
}

const unsharp = await openExample("unsharp");
const untilShader = [];
for (let key = 0; key < KEYS; key++) {
  // Every third digit starts a new number, before an `f32` runs out of them.
  if (key % 3 === 0 && key > 0) {
    for (let digit = 0; digit < 3; digit++) await unsharp.keyboard.press("Backspace");
    await workAtRest(unsharp);
  }
  await unsharp.keyboard.press(String(1 + Math.floor(key / 3)));
  await unsharp.waitForFunction("work.untilShader > 0", null, { polling: 500 });
  untilShader.push((await workAtRest(unsharp)).untilShader);
}
report("unsharp, our work from a key to the last shader's text", untilShader);
await unsharp.close();

const laplacian = await openExample("local_laplacian");
const longest = [];
for (let key = 0; key < KEYS; key++) {
  await laplacian.keyboard.press(key % 2 ? "Backspace" : "7");
  await setTimeout(120);
  longest.push(Math.max(0, ...(await takeWork(laplacian)).busy));
}
report("local_laplacian, the longest callback after each key, 120 ms apart", longest);
report("local_laplacian, the longest callback once the typing stops", [Math.max(...(await workAtRest(laplacian)).busy)]);
await browser.close();
