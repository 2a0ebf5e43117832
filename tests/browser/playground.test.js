// The playground as a person meets it. The page is one canvas, so these tests judge it by screenshots.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { PNG } from "pngjs";
import { SITE, TINTYPE, file, launch } from "./harness.js";
import { contains, countColour, eventually } from "./screen.js";

/** @typedef {import("playwright-core").Page} Page */

/** Wide enough to show the photograph pixel for pixel. */
const VIEWPORT = { width: 1440, height: 900 };
const EDITOR = { x: 0, y: 50, width: 700, height: 600 };
const PROBLEM_LIST = { x: 0, y: 700, width: 700, height: 200 };
const STATUS = { x: 900, y: 0, width: 540, height: 48 };
// From the light palette in ui/src/theme.rs.
const ERROR = [0xc4, 0x3d, 0x36];
const WARNING = [0x9c, 0x70, 0x00];

const UNSHARP = readFileSync(file("examples/unsharp.tin"), "utf8");

/**
 * The command line's picture of the photograph that the playground opens with.
 * @param {string} source
 * @param {string[]} options
 */
function expectedPicture(source, ...options) {
  const cwd = file("target/browser-tests");
  mkdirSync(cwd, { recursive: true });
  writeFileSync(`${cwd}/expected.tin`, source);
  const files = ["--in", file("examples/photos/coffee.png"), "--out", "expected.png"];
  execFileSync(TINTYPE, ["run", "expected.tin", "--backend", "reference", ...files, ...options], { cwd });
  return PNG.sync.read(readFileSync(`${cwd}/expected.png`));
}

/** Runs in the page, before its own scripts. */
function countGpuCalls() {
  const page = /** @type {any} */ (globalThis);
  page.calls = { dispatchWorkgroups: 0, getCurrentTexture: 0 };
  for (const [type, method] of [
    ["GPUComputePassEncoder", "dispatchWorkgroups"],
    ["GPUCanvasContext", "getCurrentTexture"],
  ]) {
    const original = page[type].prototype[method];
    page[type].prototype[method] = function (/** @type {unknown[]} */ ...args) {
      page.calls[method] += 1;
      return original.apply(this, args);
    };
  }
}

/**
 * @param {Page} page
 * @returns {Promise<{dispatchWorkgroups: number, getCurrentTexture: number}>}
 */
function gpuCalls(page) {
  return page.evaluate("calls");
}

/**
 * @param {import("node:test").TestContext} t
 * @param {{webgpu: boolean}} options
 */
async function openPlayground(t, { webgpu }) {
  const browser = await launch({ webgpu });
  const page = await browser.newPage({ viewport: VIEWPORT, colorScheme: "light" });
  /** @type {Error[]} */
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  t.after(async () => {
    await browser.close();
    assert.deepEqual(errors, []);
  });
  if (webgpu) await page.addInitScript(countGpuCalls);
  await page.goto(SITE);
  await page.locator("#cover").waitFor({ state: "hidden" });
  return page;
}

/**
 * Clicks in the editor, selects everything and types `text` key by key.
 * @param {Page} page
 * @param {string} text
 */
async function retype(page, text) {
  await page.mouse.click(400, 600);
  await page.waitForFunction(() => document.activeElement?.matches("input, textarea"));
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.type(text);
}

test("the playground on WebGPU", async (t) => {
  const page = await openPlayground(t, { webgpu: true });
  const photo = PNG.sync.read(readFileSync(file("examples/photos/coffee.png")));
  const sharpened = expectedPicture(UNSHARP);
  const dimmer = "input a: f32[W, H, 3]\nparam k: f32 = 0.5 in 0.0..=2.0\nf(x, y, c) = k * a(x, y, c)\noutput f[W, H, 3]";
  const dimmed = expectedPicture(dimmer);

  await t.test("opens on the photograph, sharpened on the GPU", async () => {
    assert.ok(!contains(photo, sharpened), "the comparison must be able to tell the two apart");
    const screen = await eventually(page, "the sharpened photograph", (screen) => contains(screen, sharpened));
    assert.ok((await gpuCalls(page)).dispatchWorkgroups > 0);
    assert.equal(countColour(screen, EDITOR, ERROR) + countColour(screen, STATUS, WARNING), 0);
  });

  await t.test("follows typing", async () => {
    await retype(page, dimmer);
    await eventually(page, "the dimmed photograph", (screen) => contains(screen, dimmed));
  });

  await t.test("underlines and lists an error, and recovers when it is mended", async () => {
    await page.keyboard.type(" oops");
    const broken = await eventually(page, "an underline and a listed error", (screen) =>
      [EDITOR, PROBLEM_LIST].every((area) => countColour(screen, area, ERROR) > 0),
    );
    assert.ok(!contains(broken, dimmed), "the stale picture is faded");

    for (let key = 0; key < " oops".length; key++) await page.keyboard.press("Backspace");
    const mended = await eventually(page, "the picture again", (screen) => contains(screen, dimmed));
    assert.equal(countColour(mended, EDITOR, ERROR) + countColour(mended, PROBLEM_LIST, ERROR), 0);
  });

  await t.test("draws no frames while idle, even with the cursor in the editor", async () => {
    await eventually(page, "a second's worth of display refreshes with no frame drawn", async () => {
      const before = (await gpuCalls(page)).getCurrentTexture;
      assert.ok(before > 0);
      await page.evaluate(async () => {
        for (let refresh = 0; refresh < 60; refresh++) await new Promise(requestAnimationFrame);
      });
      return (await gpuCalls(page)).getCurrentTexture === before;
    });
  });

  await t.test("follows a slider", async () => {
    const brightened = expectedPicture(dimmer, "--param", "k=2");
    const rail = VIEWPORT.height - 24;
    await page.mouse.move(900, rail);
    await page.mouse.down();
    await page.mouse.move(VIEWPORT.width - 10, rail, { steps: 5 });
    await eventually(page, "the brightened photograph", (screen) => contains(screen, brightened));
    await page.mouse.up();
  });
});

test("without WebGPU, the playground runs on the CPU and says so", async (t) => {
  const page = await openPlayground(t, { webgpu: false });
  const sharpened = expectedPicture(UNSHARP);
  const screen = await eventually(page, "the sharpened photograph", (screen) => contains(screen, sharpened));
  assert.ok(countColour(screen, STATUS, WARNING) > 0);
});
