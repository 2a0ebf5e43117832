// Driving the playground's page. Its controls are found by role and name, as a screen reader finds them.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { deflateSync, inflateSync } from "node:zlib";
import { PNG } from "pngjs";
import { TINTYPE, execute, file } from "./harness.js";
import { contains, eventually } from "./screen.js";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").BrowserContext} Profile */

/** Just large enough to show the photograph pixel for pixel, since the GPU is emulated. */
export const VIEWPORT = { width: 1280, height: 820 };
export const BANNER = { x: 0, y: 50, width: 40, height: 30 };
export const SHARE = { x: 1236, y: 24 };
// From the light palette in ui/src/theme.rs.
export const ERROR = [0xc4, 0x3d, 0x36];
export const WARNING = [0x9c, 0x70, 0x00];
export const SCRATCH = file("target/browser-tests");
mkdirSync(SCRATCH, { recursive: true });

/**
 * The command line's picture.
 * @param {string} source
 * @param {string[]} options
 */
export function expectedPicture(source, ...options) {
  writeFileSync(`${SCRATCH}/expected.tin`, source);
  const command = ["run", "expected.tin", "--backend", "reference", "--out", "expected.png", ...options];
  execute(TINTYPE, command, { cwd: SCRATCH });
  return PNG.sync.read(readFileSync(`${SCRATCH}/expected.png`));
}

/** @param {number} level It tells this pipeline's picture, which is as large as the photograph, from others. */
export function ramp(level) {
  return `f(x, y, c) = u8(mux(c, x, y, ${level}))\noutput f[600, 400, 3]`;
}

/**
 * @param {string} source
 * @param {object} [view]
 */
export function fragment(source, view) {
  return `#v1.${deflateSync(JSON.stringify({ source, view })).toString("base64url")}`;
}

/**
 * Waits for the address to hold a link that satisfies `accept`.
 * @param {Page} page
 * @param {(link: {source: string, params?: Record<string, number>}) => boolean} accept
 */
export async function addressHolds(page, accept) {
  for (;;) {
    const hash = await page.evaluate(() => location.hash);
    if (hash && accept(JSON.parse(inflateSync(Buffer.from(hash.slice(4), "base64url")).toString()))) return;
    await page.waitForFunction((old) => location.hash !== old, hash, { polling: 100 });
  }
}

/** Runs in the page, before its own scripts. */
function watchGpu() {
  const page = /** @type {any} */ (globalThis);
  page.calls = { dispatchWorkgroups: 0, getCurrentTexture: 0, configure: 0, createShaderModule: 0 };
  for (const [type, method] of [
    ["GPUComputePassEncoder", "dispatchWorkgroups"],
    ["GPUCanvasContext", "getCurrentTexture"],
    ["GPUCanvasContext", "configure"],
    ["GPUDevice", "createShaderModule"],
  ]) {
    const original = page[type]?.prototype[method];
    if (!original) continue;
    page[type].prototype[method] = function (/** @type {any[]} */ ...args) {
      page.calls[method] += 1;
      if (method === "configure") page.device = args[0].device;
      if (method === "createShaderModule") page.hasUsedSubgroups ||= args[0].code.includes("enable subgroups;");
      return original.apply(this, args);
    };
  }
}

/**
 * A profile with nothing stored. An uncaught error or a validation error from WebGPU in any of its pages fails the test.
 * @param {import("node:test").TestContext} t
 * @param {import("playwright-core").Browser} browser
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export async function freshProfile(t, browser, options) {
  const permissions = ["clipboard-read", "clipboard-write"];
  const profile = await browser.newContext({ viewport: VIEWPORT, colorScheme: "light", permissions, ...options });
  profile.setDefaultTimeout(Number(process.env.TINTYPE_TIMEOUT_MS ?? 90_000));
  /** @type {string[]} */
  const errors = [];
  profile.on("weberror", (error) => errors.push(String(error.error().stack)));
  profile.on("console", (message) => /While (calling|encoding)|WGSL/.test(message.text()) && errors.push(message.text()));
  t.after(async () => {
    await profile.close();
    assert.deepEqual(errors, []);
  });
  await profile.addInitScript(watchGpu);
  return profile;
}

/**
 * @param {Profile} profile
 * @param {string} url
 */
export async function openTab(profile, url) {
  const page = await profile.newPage();
  await page.goto(url);
  await page.locator("#cover").waitFor({ state: "hidden" });
  return page;
}

/**
 * @param {Page} page
 * @param {string} what
 * @param {PNG} picture
 */
export function shows(page, what, picture) {
  return eventually(page, what, (screen) => contains(screen, picture));
}

/**
 * egui learns what is under the pointer a frame before it takes a click there.
 * @param {Page} page
 * @param {{x: number, y: number}} point
 */
export async function click(page, { x, y }) {
  await page.mouse.move(x, y);
  await page.evaluate(() => new Promise(requestAnimationFrame));
  await page.mouse.click(x, y);
}

/**
 * Works a control as a screen reader does, even one that is scrolled out of view. A locator's own `click` and `tap` go
 * through the canvas, `fill` sets a field or a slider, and `getByText` finds any label.
 * @param {Page} page
 * @param {string | RegExp} name
 * @param {Parameters<Page["getByRole"]>[0]} role A menu's items are buttons.
 */
export async function press(page, name, role = "button") {
  await page.getByRole(role, { name, exact: true, disabled: false }).dispatchEvent("click");
}

/**
 * The editor's `<textarea>`, whose value is the whole text.
 * @param {Page} page
 */
export function editor(page) {
  return page.getByRole("textbox", { name: "Pipeline" });
}

/**
 * Waits for a banner, a toast or a label that has `text` in it.
 * @param {Page} page
 * @param {string | RegExp} text
 */
export function says(page, text) {
  return page.locator("#mirror div").getByText(text).first().waitFor();
}

/**
 * Puts the cursor at the end of the text.
 * @param {Page} page
 */
export async function focusEditor(page) {
  await editor(page).click();
  await page.keyboard.press("ControlOrMeta+End");
}

/**
 * @param {Page} page
 * @param {string} text
 */
export async function paste(page, text) {
  await focusEditor(page);
  await page.evaluate((text) => navigator.clipboard.writeText(text), text);
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.press("ControlOrMeta+v");
}
