// The time from a key to the finished picture, and the frames that are late meanwhile. `cargo xtask typing` runs it.
// Its arguments may name other pipelines of tests/conformance/apps that have an `edge = repeat_edge(img)`.

import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { activity, until, untilIdle, watchActivity } from "./activity.js";
import { IS_REAL_GPU, SITE, file, launch } from "./harness.js";
import { VIEWPORT, focusEditor, fragment, openTab } from "./page.js";

const NAMES = process.argv.length > 2 ? process.argv.slice(2) : ["unsharp", "local_laplacian", "nl_means"];
const DIGITS = "12345";
/** The lines that go before each pipeline. The last two are integers, so a digit there changes a kernel's code. */
const EDITS = {
  "A digit in a float": "let edit = 1.0",
  "The last stage's formula": "let skipped = 7",
  "The first stage's formula": "let margin = 7",
};
/** Between the keys of a burst. */
const TYPING_MS = 150;

/** @param {string} name */
function source(name) {
  const text = readFileSync(file(`tests/conformance/apps/${name}.tin`), "utf8");
  const type = /^input \w+: (\w+)/m.exec(text)?.[1];
  const last = `edited(x, y, c) = ${type}($1(x, y, c) * select(x == skipped % 512, 0, edit))\noutput edited`;
  const first = "padded = repeat_edge(img)\nedge(x, y, c) = padded(max(x, margin % 8), y, c)";
  const edited = text.replace(/^output (\w+)/m, last).replace("edge = repeat_edge(img)", first);
  return [...Object.values(EDITS), edited].join("\n");
}

/**
 * Types a digit at a time, each once the page is idle, and gives the times to the first run after each.
 * @param {import("playwright-core").Page} page
 * @param {number} line From 0.
 */
async function time(page, line) {
  for (const key of ["ControlOrMeta+Home", ...Array(line).fill("ArrowDown"), "End"]) await page.keyboard.press(key);
  const times = [];
  for (const digit of DIGITS) {
    await untilIdle(page);
    const count = (await activity(page)).runs.length;
    await page.keyboard.press(digit);
    await until(page, `runs[${count}]?.finished`);
    const { runs, keys } = await activity(page);
    times.push(Math.round(Number(runs[count].finished) - keys[keys.length - 1]));
  }
  return `${times.toSorted((a, b) => a - b)[times.length >> 1]} ms (${times.join(", ")})`;
}

/**
 * Types a further term of the float without waiting for the page, through texts that have errors.
 * @param {import("playwright-core").Page} page
 */
async function burst(page) {
  for (const key of ["ControlOrMeta+Home", "End"]) await page.keyboard.press(key);
  const press = (/** @type {string} */ key, /** @type {number} */ at) => setTimeout(TYPING_MS * at).then(() => page.keyboard.press(key));
  await Promise.all([..." + 1 / 9000.0123"].map(press));
  await untilIdle(page);
}

const browser = await launch({ webgpu: true });
const profile = await browser.newContext({ viewport: VIEWPORT });
// An emulated GPU is slow to compile.
profile.setDefaultTimeout(300_000);
// A real GPU's process may restart once, and a page that asks meanwhile gets no adapter.
const probe = await profile.newPage();
await probe.goto(`${SITE}manual/`);
await probe.waitForFunction("navigator.gpu.requestAdapter().then((it) => (globalThis.found = it)), globalThis.found", null, { polling: 200 });
await probe.close();
await profile.addInitScript(watchActivity);
console.log(`Chromium ${browser.version()} on ${IS_REAL_GPU ? "the machine's GPU" : "SwiftShader"}: medians, and each key`);
for (const name of NAMES) {
  const page = await openTab(profile, SITE + fragment(source(name)));
  page.on("pageerror", (error) => console.error(error));
  await until(page, "runs[0]?.finished");
  console.log(`${name}\n  The first picture, from loading: ${Math.round(Number((await activity(page)).runs[0].finished))} ms`);
  await untilIdle(page);
  await focusEditor(page);
  for (const [line, what] of Object.keys(EDITS).entries()) console.log(`  ${what}: ${await time(page, line)}`);
  await burst(page);
  const { longFrames, keys } = await activity(page);
  const lengths = longFrames.filter(([start]) => start > keys[0]).map(([, length]) => Math.round(length));
  console.log(`  Frames of over 50 ms while typing: ${lengths.length}${lengths.length ? `, of up to ${Math.max(...lengths)} ms` : ""}`);
  await page.close();
}
await browser.close();
