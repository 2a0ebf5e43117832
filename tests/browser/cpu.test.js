// The playground in a browser without WebGPU, where workers run the CPU back end.

import assert from "node:assert/strict";
import { after } from "node:test";
import { SITE, file, launch, test } from "./harness.js";
import * as ui from "./page.js";

const COFFEE = ["--in", file("examples/photos/coffee.png")];
/** Slow enough for bands, and in integers, so that every back end gives the same picture. */
const BLUR = `input a: u8[W, H, 3]
param bias: i32 = 0 in 0..=100
edge = repeat_edge(a)
f(x, y, c) = u8(sum(i32(edge(x + i, y + j, c)) * (i * j + 25) for i in -5..6, j in -5..6) / 6050 + bias)
output f[W, H, 3]`;
const ENDLESS = `f(x, y, c) = u8(sum((x * i) ^ (y + i * i) for i in 0..2000000) + c)
output f[600, 400, 3]`;

const browser = await launch({ webgpu: false });
after(() => browser.close());

/** Runs in the page, before its own scripts. */
function watchWorkers() {
  const page = /** @type {any} */ (globalThis);
  const { postMessage } = Worker.prototype;
  Object.defineProperty(Navigator.prototype, "hardwareConcurrency", { value: 3 });
  [page.sentBytes, page.runners] = [0, new Set()];
  page.Worker.prototype.postMessage = function (/** @type {any} */ message, /** @type {any} */ transfer) {
    if (message instanceof Uint8Array && new TextDecoder().decode(message.subarray(1, 9)) === "Evaluate") {
      page.sentBytes += message.length;
      page.runners.add(this);
    }
    return postMessage.call(this, message, transfer);
  };
}

test("without WebGPU", async (t) => {
  const profile = await ui.freshProfile(t, browser, { viewport: { ...ui.VIEWPORT, height: 900 } });
  await profile.addInitScript(watchWorkers);
  const page = await ui.openTab(profile, SITE + ui.fragment(BLUR));
  const sentBytes = () => page.evaluate("sentBytes");

  await t.test("workers share the picture at full size, and a note says why", async () => {
    await ui.shows(page, "the CPU's picture", ui.expectedPicture(BLUR, ...COFFEE));
    await ui.says(page, "offers no WebGPU");
    assert.deepEqual(await page.evaluate("[runners.size, crossOriginIsolated]"), [3, false]);
  });

  await t.test("a slider doesn't send the photograph again", async () => {
    const before = await sentBytes();
    await page.getByRole("slider", { name: "bias" }).fill("60");
    await ui.shows(page, "the brighter picture", ui.expectedPicture(BLUR, ...COFFEE, "--param", "bias=60"));
    assert.ok((await sentBytes()) - before < 10_000);
  });

  await t.test("the page stays live during a run of hours, and an edit stops it", async () => {
    await ui.paste(page, ENDLESS);
    const before = await sentBytes();
    await ui.press(page, "Run anyway");
    await page.waitForFunction(`sentBytes > ${before}`);
    await ui.paste(page, ui.ramp(77));
    await ui.shows(page, "the next text's picture", ui.expectedPicture(ui.ramp(77)));
  });

  await t.test("a worker times the profile, and reports as it tunes", async () => {
    await ui.press(page, "Profile", "tab");
    await ui.says(page, /One run: [\d.]+ [µm]s/);
    await ui.press(page, "Tune");
    await ui.says(page, /[1-9]\d* tried/);
    await ui.press(page, "Cancel");
  });
});
