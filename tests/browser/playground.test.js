// The playground as a person meets it, judged by screenshots.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { after } from "node:test";
import { gzipSync } from "node:zlib";
import { PNG } from "pngjs";
import { SITE, TINTYPE, execute, file, launch, test } from "./harness.js";
import * as ui from "./page.js";
import { BANNER, ERROR, SHARE, WARNING, ramp } from "./page.js";
import { contains, countColour, eventually } from "./screen.js";

const EDITOR = { x: 0, y: 50, width: 640, height: 770 };
const WITH_BANNER = { ...ui.VIEWPORT, height: 900 };
const SLIDER = { x: 900, y: 628 };
const OPEN_DATA = { x: 790, y: 690 };

const COFFEE = ["--in", file("examples/photos/coffee.png")];
const DIMMER = `input a: f32[W, H, 3]
param k: f32 = 0.5 in 0.0..=2.0
f(x, y, c) = k * a(x, y, c)
output f[W, H, 3]`;

const browser = await launch({ webgpu: true });
after(() => browser.close());

test("a first visit", { timeout: 10 * 60_000 }, async (t) => {
  const profile = await ui.freshProfile(t, browser);
  const page = await ui.openTab(profile, SITE);
  const dimmed = ui.expectedPicture(DIMMER, ...COFFEE);
  const brightened = ui.expectedPicture(DIMMER, ...COFFEE, "--param", "k=2");

  await t.test("opens on the photograph, sharpened on the GPU", async () => {
    const sharpened = ui.expectedPicture(readFileSync(file("examples/unsharp.tin"), "utf8"), ...COFFEE);
    assert.ok(!contains(PNG.sync.read(readFileSync(COFFEE[1])), sharpened), "the two must be told apart");
    await ui.shows(page, "the sharpened photograph", sharpened);
    assert.ok(await page.evaluate("calls.dispatchWorkgroups > 0"));
    assert.ok(await page.evaluate("progress.value > 1e6 && progress.value === progress.max"));
  });

  await t.test("reduces with subgroups", async () => {
    const scaled = DIMMER.replace("f(x, y, c) = k *", `top() = maximum(i32(9 * a(i, j, 0)) for i in 0..W, j in 0..H)\nf(x, y, c) = top() / 32.0 *`);
    await ui.paste(page, scaled);
    await ui.shows(page, "the scaled photograph", ui.expectedPicture(scaled, ...COFFEE));
    assert.ok(await page.evaluate("hasUsedSubgroups"));
  });

  await t.test("follows typing, and keeps a faded picture while the text is broken", async () => {
    await ui.paste(page, DIMMER);
    await ui.shows(page, "the dimmed photograph", dimmed);
    await page.keyboard.type("$");
    const broken = await eventually(page, "an error", (screen) => countColour(screen, EDITOR, ERROR) > 0);
    assert.ok(!contains(broken, dimmed));
    await page.keyboard.press("Backspace");
    assert.equal(countColour(await ui.shows(page, "the picture again", dimmed), EDITOR, ERROR), 0);
  });

  await t.test("draws no frames while idle, even with the cursor in the editor", async () => {
    await eventually(page, "sixty display refreshes with no frame drawn", () =>
      page.evaluate(async () => {
        const { calls } = /** @type {any} */ (globalThis);
        const before = calls.getCurrentTexture;
        for (let refresh = 0; refresh < 60; refresh++) await new Promise(requestAnimationFrame);
        return before > 0 && calls.getCurrentTexture === before;
      }),
    );
  });

  await t.test("follows a slider", async () => {
    await ui.click(page, SLIDER);
    await page.mouse.down();
    await page.mouse.move(ui.VIEWPORT.width - 10, SLIDER.y, { steps: 3 });
    await ui.shows(page, "the brightened photograph", brightened);
    await page.mouse.up();
  });

  await t.test("shares a link that a fresh profile opens, whole or embedded", async (t) => {
    await ui.click(page, SHARE);
    const copied = () => page.evaluate(() => navigator.clipboard.readText());
    await eventually(page, "a link on the clipboard", async () => (await copied()).startsWith(SITE));
    const link = await copied();
    await page.keyboard.press("Escape");
    writeFileSync(`${ui.SCRATCH}/dimmer.tin`, DIMMER);
    const share = ["share", `${ui.SCRATCH}/dimmer.tin`, "--base", SITE, "--param", "k=2", "--sample", "coffee"];
    assert.equal(execute(TINTYPE, share).trim(), link);
    const elsewhere = await ui.freshProfile(t, browser);
    const other = await ui.openTab(elsewhere, link);
    await ui.shows(other, "the shared picture", brightened);

    await other.setViewportSize({ width: 600, height: 520 });
    await other.goto(link.replace("#", "?embed#"));
    await ui.shows(other, "the embedded picture", brightened);
  });

  await t.test("loads an image from a dialog, and one that is dropped", async () => {
    const picture = (/** @type {number} */ level) => PNG.sync.write(ui.expectedPicture(ramp(level)));
    const doubled = (/** @type {Buffer} */ png) => {
      writeFileSync(`${ui.SCRATCH}/own.png`, png);
      return ui.expectedPicture(DIMMER, "--in", "own.png", "--param", "k=2");
    };
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), ui.click(page, OPEN_DATA)]);
    await chooser.setFiles({ name: "own.png", mimeType: "image/png", buffer: picture(10) });
    await ui.shows(page, "the chosen image", doubled(picture(10)));

    await page.evaluate((base64) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], "dropped.png"));
      document.querySelector("canvas")?.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }, picture(90).toString("base64"));
    await ui.shows(page, "the dropped image", doubled(picture(90)));
  });

  await t.test("recovers from a lost device by itself, with the user's own image", async () => {
    const own = ui.expectedPicture(DIMMER, "--in", "own.png", "--param", "k=2");
    await page.evaluate("window.lost = device; device.destroy()");
    await page.waitForFunction("device !== lost && document.getElementById('cover').hidden");
    await ui.shows(page, "the picture on the new device", own);
  });

  await t.test("works offline afterwards", async () => {
    await page.evaluate(() => navigator.serviceWorker.ready);
    await profile.setOffline(true);
    await profile.route("**", (route) => route.abort());
    await page.setViewportSize(WITH_BANNER);
    await page.reload();
    const screen = await ui.shows(page, "the sample photograph, offline", brightened);
    assert.ok(countColour(screen, BANNER, WARNING) > 0, "a banner says that the own image is gone");
  });
});

test("two tabs keep their own drafts through a reload", async (t) => {
  const profile = await ui.freshProfile(t, browser);
  const tabs = [];
  for (const digit of ["1", "2"]) {
    const page = await ui.openTab(profile, SITE + ui.fragment(`${ramp(9)}\n# `));
    await ui.focusEditor(page);
    await page.keyboard.type(digit);
    await ui.addressHolds(page, ({ source }) => source.endsWith(`# ${digit}`));
    tabs.push({ page, digit });
  }
  for (const { page, digit } of tabs) {
    // So that only the draft can bring the text back.
    await page.evaluate(() => history.replaceState(null, "", location.pathname));
    await page.bringToFront();
    await page.reload();
    await ui.addressHolds(page, ({ source }) => source.endsWith(`# ${digit}`));
  }
  const drafts = await tabs[0].page.evaluate(() => Object.entries(localStorage).filter(([key]) => /draft/.test(key)));
  assert.deepEqual(drafts.map(([, draft]) => JSON.parse(draft).link.source.at(-1)).sort(), ["1", "2"]);
});

test("links put into the address bar", async (t) => {
  const page = await ui.openTab(await ui.freshProfile(t, browser), SITE + ui.fragment(ramp(1)));
  const follow = (/** @type {string} */ hash) => page.evaluate((hash) => (location.hash = hash), hash);

  await t.test("may nest as deeply as the language allows", async () => {
    const nested = `${"max(0, ".repeat(95)}x${")".repeat(95)}`;
    const chain = Array.from({ length: 300 }, (_, at) => `g${at + 1}(x) = g${at}(x) ^ 1`).join("\n");
    const sum = `x${" + y - y".repeat(490)}`;
    const source = `g0(x) = ${nested}\n${chain}\nf(x, y, c) = u8(mux(c, g300(x), ${sum}, y))\noutput f[600, 400, 3]`;
    await follow(ui.fragment(source));
    await ui.shows(page, "the picture of deep source", ui.expectedPicture(source));
    await follow(ui.fragment(`f(x) = ${"(".repeat(20_000)}`));
    await eventually(page, "an error for deeper source", (screen) => countColour(screen, EDITOR, ERROR) > 0);
  });

  await t.test("are refused with a message when cut off", async () => {
    await follow(ui.fragment(DIMMER).slice(0, -20));
    await eventually(page, "a red banner", (screen) => countColour(screen, BANNER, ERROR) > 0);
  });
});

test("the first load, with its code and fonts, is at most 4.5 MB gzipped", async () => {
  const { files } = await (await fetch(`${SITE}manifest.json`)).json();
  let bytes = 0;
  for (const path of Object.keys(files).filter((path) => !/^manual\/|\.(png|jpg)$/.test(path))) {
    bytes += gzipSync(await (await fetch(SITE + path)).arrayBuffer()).length;
  }
  assert.ok(bytes > 1e6 && bytes <= 4.5e6, `it is ${bytes} bytes`);
});
