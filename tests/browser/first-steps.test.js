// A newcomer's way through the playground: links, files, drafts, hints and lessons. It is all one page, in a Chromium
// that has been given the gaps of Safari on an iPhone.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after } from "node:test";
import { SITE, file, launch, test } from "./harness.js";
import * as ui from "./page.js";

const browser = await launch({ webgpu: true });
after(() => browser.close());

/** Runs in the page, before its own scripts. */
function imitateSafari() {
  const page = /** @type {any} */ (globalThis);
  if (!isSecureContext) return;
  delete page.GPUDevice.prototype.adapterInfo;
  page.persistRequests = 0;
  navigator.storage.persist = async () => Boolean(++page.persistRequests);
}

/** @param {string} title */
function text(title, level = "0.5") {
  return `# ${title}\nf(x, y) = ${level}\noutput f[4, 4]`;
}

test("first steps", async (t) => {
  const profile = await ui.freshProfile(t, browser);
  await profile.addInitScript(imitateSafari);
  const page = await ui.openTab(profile, SITE + ui.fragment(text("Start")));
  const follow = (/** @type {string} */ hash) => page.evaluate((hash) => (location.hash = hash), hash);
  const holds = (/** @type {string} */ expected) => ui.addressHolds(page, ({ source }) => source === expected);

  await t.test("start on WebGPU with no `adapterInfo`, and ask for nothing", async () => {
    await page.waitForFunction("calls.dispatchWorkgroups > 0");
    assert.equal(await page.evaluate("persistRequests"), 0);
  });

  await t.test("open a link with a space in it or a mark after it, or call it cut off", async () => {
    await follow(`${ui.fragment(text("Cut")).slice(0, -9)}…`);
    await ui.says(page, "the link is cut off");
    for (const [index, ending] of [">", '"', "…", " and more"].entries()) {
      const link = ui.fragment(text(`Link ${index}`));
      await follow(`${link.slice(0, 20)} ${link.slice(20)}${ending}`);
      // The playground writes the link back once it has opened it.
      await page.waitForFunction(() => !location.hash.includes("%"));
      await holds(text(`Link ${index}`));
    }
  });

  await t.test("open a UTF-16 file from an iPhone's picker, and save it under its name", async () => {
    // Playwright takes a moment to start intercepting, and the key is handled at once.
    const opened = page.waitForEvent("filechooser");
    await page.evaluate(() => Object.defineProperty(navigator, "userAgent", { value: "Mozilla/5.0 (iPhone)" }));
    await ui.focusEditor(page);
    await page.keyboard.press("ControlOrMeta+o");
    const chooser = await opened;
    const input = await chooser.element().evaluate((input) => [input.isConnected, /** @type {HTMLInputElement} */ (input).accept]);
    assert.deepEqual(input, [true, ""]);
    await chooser.setFiles({ name: "my blur.tin", mimeType: "text/plain", buffer: Buffer.from(`\ufeff${text("Café")}`, "utf16le") });
    await holds(text("Café"));
    const [download] = await Promise.all([page.waitForEvent("download"), page.keyboard.press("ControlOrMeta+s")]);
    assert.deepEqual([download.suggestedFilename(), readFileSync(await download.path(), "utf8")], ["my blur.tin", text("Café")]);
  });

  await t.test("tell two drafts of one title apart, which the browser is asked to keep", async () => {
    for (const level of ["0.25", "0.75"]) {
      await follow(ui.fragment(text("Twin")));
      await holds(text("Twin"));
      await ui.paste(page, text("Twin", level));
      await holds(text("Twin", level));
    }
    await ui.press(page, "Drafts");
    await ui.press(page, "Open Twin: f(x, y) = 0.25");
    await holds(text("Twin", "0.25"));
    assert.equal(await page.evaluate("persistRequests"), 1);
  });

  await t.test("get a hint for a ratio of integers, and for a param with no type", async () => {
    await follow(ui.fragment("param k = 0.5"));
    await ui.says(page, /write .?k: f32 = /);
    await follow(ui.fragment("input a: f32[W, H]\nf(x, y) = a(x, y) * (x / W)\noutput f[4, 4]"));
    await ui.says(page, /as in .?f32\(x\) \/ W/);
  });

  await t.test("keep a flat area's brightness when the first page's `sigma` is raised", async () => {
    // The viewer enlarges the picture.
    const flat = "f(x, y, c) = u8(mux(c, 40, 90, 140))\noutput f[64, 64, 3]";
    const source = readFileSync(file("examples/unsharp.tin"), "utf8")
      .replace("sigma = 1.5", "sigma = 9.0")
      .replace("input img: f32[W, H, 3]", "let (W, H) = (12, 8)\nimg(x, y, c) = mux(c, 40, 90, 140) / 255.0")
      .replace("repeat_edge(img)", "img");
    await follow(ui.fragment(source));
    await ui.shows(page, "a flat colour", ui.expectedPicture(flat));
  });

  await t.test("keep their edits to a lesson through Next and Back, where each opens its tab", async () => {
    const [edited, next] = [
      readFileSync(file("examples/lessons/5_sums.tin"), "utf8").replace("let r = 6", "let r = 1"),
      readFileSync(file("examples/lessons/6_two_passes.tin"), "utf8"),
    ];
    await ui.paste(page, edited);
    await ui.press(page, "Next");
    await holds(next);
    await page.getByRole("tab", { name: "Loops", selected: true }).waitFor();
    await ui.press(page, "Back");
    await holds(edited);
  });

  await t.test("find the manual", async () => {
    const [manual] = await Promise.all([profile.waitForEvent("page"), ui.press(page, "Manual")]);
    await manual.waitForURL(`${SITE}manual/`);
  });
});
