// How much of the page's thread a keystroke takes. `cargo xtask typing` runs it.
// Times are that thread's CPU time, from Chromium's trace, since an emulated GPU competes with it for the cores.

import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { SITE, file, launch } from "./harness.js";
import { VIEWPORT, focusEditor, fragment, openTab } from "./page.js";

const KEYS = 15;
/** The trace's names for time in the page's code, with what that calls in the browser. */
const SCRIPT = ["EventDispatch", "FireAnimationFrame", "FireIdleCallback", "TimerFire", "FunctionCall", "RunMicrotasks"];

/** @typedef {{name: string, tid: number, ts: number, tts: number, tdur?: number, args?: any}} TraceEvent */

/** Runs in the page. It marks each key and each shader's text in the trace, and notes the last frame. */
function instrument() {
  const page = /** @type {any} */ (globalThis);
  Object.assign(page, { shaders: 0, drawn: 0 });
  addEventListener("keydown", () => console.timeStamp("key"), { capture: true });
  const { createShaderModule } = page.GPUDevice.prototype;
  page.GPUDevice.prototype.createShaderModule = function (/** @type {unknown} */ descriptor) {
    console.timeStamp("shader");
    page.shaders += 1;
    return createShaderModule.call(this, descriptor);
  };
  const { getCurrentTexture } = page.GPUCanvasContext.prototype;
  page.GPUCanvasContext.prototype.getCurrentTexture = function () {
    page.drawn = performance.now();
    return getCurrentTexture.call(this);
  };
}

/** @param {import("playwright-core").Page} page */
function untilIdle(page) {
  return page.waitForFunction("performance.now() - drawn > 1500", null, { polling: 1000 });
}

/**
 * The events of the page's thread while `act` goes on, in order.
 * @param {import("playwright-core").Page} page
 * @param {() => Promise<void>} act
 */
async function traced(page, act) {
  await browser.startTracing(page, { categories: ["devtools.timeline"] });
  await act();
  /** @type {TraceEvent[]} */
  const events = JSON.parse((await browser.stopTracing()).toString()).traceEvents;
  const thread = events.find((event) => mark(event) === "key")?.tid;
  return events.filter((event) => event.tid === thread).sort((a, b) => a.ts - b.ts);
}

/** @param {TraceEvent} event */
function mark(event) {
  return event.name === "TimeStamp" ? event.args.data.message : undefined;
}

/**
 * The microseconds in the page's code between two times of the thread's clock. Events lie within each other.
 * @param {TraceEvent[]} events
 * @param {number} from
 * @param {number} to
 */
function inScript(events, from, to) {
  let [total, counted] = [0, from];
  for (const { tts, tdur = 0 } of events.filter((event) => SCRIPT.includes(event.name) && event.tdur)) {
    const [start, end] = [Math.max(tts, counted), Math.min(tts + tdur, to)];
    if (end > start) [total, counted] = [total + end - start, end];
  }
  return total;
}

/**
 * @param {string} what
 * @param {number[]} times
 */
function report(what, times) {
  if (times.length === 0) return console.log(`${what}: none was traced`);
  const sorted = times.toSorted((a, b) => a - b);
  const [best, median, worst] = [0, sorted.length >> 1, sorted.length - 1].map((at) => sorted[at].toFixed(1));
  console.log(`${what}: best ${best} ms, median ${median} ms, worst ${worst} ms, of ${times.length}`);
}

const browser = await launch({ webgpu: true });
const profile = await browser.newContext({ viewport: VIEWPORT });
// An emulated GPU is slow to compile.
profile.setDefaultTimeout(120_000);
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
  await page.waitForFunction("shaders > 2", null, { polling: 500 });
  await focusEditor(page);
  for (const key of ["Home", "ArrowLeft", "ArrowLeft", "ArrowLeft"]) await page.keyboard.press(key);
  await untilIdle(page);
  return page;
}

const unsharp = await openExample("unsharp");
const typed = await traced(unsharp, async () => {
  for (let key = 0; key < KEYS; key++) {
    const before = await unsharp.evaluate("shaders");
    await unsharp.keyboard.press("7");
    await unsharp.waitForFunction(`shaders > ${before}`, null, { polling: 1000 });
    await untilIdle(unsharp);
  }
});
/** @type {{key: number, shader: number}[]} */
const strokes = [];
for (const event of typed) {
  if (mark(event) === "key") strokes.push({ key: event.tts, shader: NaN });
  if (mark(event) === "shader") strokes[strokes.length - 1].shader = event.tts;
}
report("unsharp, from a key to the last shader's text", strokes.map(({ key, shader }) => (shader - key) / 1000));
report("  of that, in the page's code", strokes.map(({ key, shader }) => inScript(typed, key, shader) / 1000));
await unsharp.close();

const laplacian = await openExample("local_laplacian");
const burst = await traced(laplacian, async () => {
  // A typist doesn't wait for the page.
  const press = (/** @type {number} */ at) => setTimeout(150 * at).then(() => laplacian.keyboard.press("7"));
  await Promise.all(Array.from({ length: KEYS }, (_, at) => press(at)));
  await untilIdle(laplacian);
});
const end = burst.findLast((event) => mark(event) === "key")?.ts ?? NaN;
// The page is called at each refresh of the display, and mostly has nothing to draw.
const frames = burst.filter((event) => event.name === "FireAnimationFrame" && (event.tdur ?? 0) > 700);
const times = (/** @type {TraceEvent[]} */ events) => events.map((event) => (event.tdur ?? NaN) / 1000);
report("local_laplacian, a frame while typing", times(frames.filter((frame) => frame.ts < end)));
console.log(`local_laplacian, compiling after the last key: ${Math.max(...times(frames)).toFixed(1)} ms`);
await browser.close();
