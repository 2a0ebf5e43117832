// The viewer and the inspector answer for what is on the screen, as the command line would.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { PNG } from "pngjs";
import { SITE, TINTYPE, execute, file, launch, test } from "./harness.js";
import * as ui from "./page.js";

const COFFEE = file("examples/photos/coffee.png");
const STRIPS = `img(x, y) = f32(x * y)
across(x, y) = img(x, y) + img(x + 2, y)
blur(x, y) = across(x, y) + across(x, y + 2)
output blur[32, 16]
schedule {
  blur.split(y, strip, y, 4).gpu_blocks(y).gpu_threads(x)
  across.compute_at(blur, strip).gpu_blocks(y).gpu_threads(x)
}`;

/** Runs in the page. A photograph of 600 by 400 then needs tiles, as one of 24 megapixels does with the usual 128 MiB. */
function bindLittle() {
  if (!navigator.gpu) return;
  const { requestDevice } = GPUAdapter.prototype;
  GPUAdapter.prototype.requestDevice = async function (descriptor) {
    const device = await requestDevice.call(this, descriptor);
    // A device can't be asked for less than the default.
    const limits = device.limits;
    const get = (/** @type {unknown} */ _, /** @type {string} */ name) =>
      name === "maxStorageBufferBindingSize" ? 1_500_000 : Reflect.get(limits, name);
    return Object.defineProperty(device, "limits", { value: new Proxy({}, { get }) });
  };
}

test("the viewer and the inspector", async (t) => {
  const browser = await launch({ webgpu: true });
  const profile = await ui.freshProfile(t, browser);
  t.after(() => browser.close());
  await profile.addInitScript(bindLittle);
  const page = await ui.openTab(profile, SITE + ui.fragment(STRIPS, { tab: "footprint", pick: [5, 5] }));
  const follow = (/** @type {string} */ hash) => page.evaluate((hash) => (location.hash = hash), hash);
  const says = (/** @type {string | RegExp} */ text) => ui.says(page, text);
  const save = async (/** @type {string[]} */ ...buttons) => {
    const download = page.waitForEvent("download");
    for (const name of buttons) await ui.press(page, name);
    return readFileSync(await (await download).path());
  };

  await t.test("have the footprint of the marked pixel, which keys move", async () => {
    for (const cell of ["32×1", "32×3", "34×3", "Run", "34×18"]) await page.getByText(cell, { exact: true }).waitFor();
    await page.getByRole("img", { name: "Picture", exact: true }).focus();
    await page.keyboard.press("Shift+ArrowRight");
    await says("Picked (6, 5): 168.0");
    await ui.editor(page).fill(STRIPS.replaceAll("blur", "soft"));
    await says("soft(6, 5) is in a workgroup");
    await follow(ui.fragment("f(x, y, c, k) = x + k\noutput f[64, 48, 3, 4]", { tab: "footprint", pick: [5, 5], slice: [2] }));
    await says("f(5, 5, 0..=2, 2)");
  });

  await t.test("save signed integers as the command line does", async () => {
    const source = "signed(x, y) = i16(100 * x - 200)\noutput signed[5, 5]";
    await follow(ui.fragment(source));
    await says("i16 5 × 5");
    const saved = await save("Save and export", "Save as PNG");
    ui.expectedPicture(source);
    assert.deepEqual(saved, readFileSync(`${ui.SCRATCH}/expected.png`));
  });

  await t.test("show, read and save a photograph in tiles, and export what the shown command writes", async () => {
    const source = `input img: f32[W, H, 3]
edge = repeat_edge(img)
f(x, y, c) = max(edge(x - 1, y - 1, c), edge(x + 1, y + 1, c))
output f[W, H, 3]`;
    const expected = ui.expectedPicture(source, "--in", COFFEE);
    await follow(ui.fragment(source, { tab: "code", target: "msl" }));
    await ui.shows(page, "the photograph in tiles", expected);
    assert.ok(PNG.sync.read(await save("Save and export", "Save as PNG")).data.equals(expected.data));

    const command = await page.getByText(/^tintype emit .*W=600/).textContent();
    writeFileSync(`${ui.SCRATCH}/pipeline.tin`, source);
    execute(TINTYPE, String(command).split(" ").slice(1), { cwd: ui.SCRATCH });
    assert.deepEqual(await save("Save the MSL"), readFileSync(`${ui.SCRATCH}/f.metal`));
  });

  await t.test("lay the input under a crop", async () => {
    const crop = (/** @type {string} */ change) =>
      `input img: u8[W, H, 3]\nf(x, y, c) = ${change}img(x + 300, y + 200, c)\noutput f[W / 2, H / 2, 3]`;
    await follow(ui.fragment(crop("255 - "), { wipe: 1, zoom: 1 }));
    const corner = ui.expectedPicture(crop("").replace("W / 2, H / 2", "200, 100"), "--in", COFFEE);
    await ui.shows(page, "the input's own pixels", corner);
  });

  await t.test("give the spread of a timing", async () => {
    await follow(ui.fragment("f(x, y) = f32(x + y)\noutput f[512, 512]", { tab: "compare" }));
    await says("f32 512 × 512");
    await ui.press(page, "Pin this version");
    await says(/^From .*s to .*s$/);
  });

  await t.test("name the adapter and its features as the browser does", async () => {
    await ui.press(page, "Device", "tab");
    const { name, features } = await page.evaluate(async () => {
      const { info, features } = /** @type {GPUAdapter} */ (await navigator.gpu.requestAdapter());
      return { name: info.description || `${info.vendor} ${info.architecture}`, features: [...features].sort().join(", ") };
    });
    assert.match(features, /subgroups/);
    await Promise.all([name, features].map(says));
  });
});

test("the same without WebGPU", async (t) => {
  const browser = await launch({ webgpu: false });
  const profile = await ui.freshProfile(t, browser);
  t.after(() => browser.close());
  const source = "input img: u8[W, H]\nf(x, y) = u8(x * 100 / W) + img(x, y) / 255 * 0\noutput f[W, H]";
  const page = await ui.openTab(profile, SITE + ui.fragment(source, { zoom: 8, centre: [451, 101] }));
  const says = (/** @type {string} */ text) => ui.says(page, text);

  await t.test("land a zoomed link on the same place", async () => {
    await page.getByRole("img", { name: "Picture", exact: true }).focus();
    await page.keyboard.press("Enter");
    await says("Picked (451, 101): 75");
  });

  // Here nothing is timed, which an emulated GPU would take long over.
  await t.test("pin the frame on screen, and tell new outputs and the same plan", async () => {
    const counter = "param n: i32 = 0 from frame\nf(x, y) = u8(x + n)\noutput f[9, 9]";
    await page.evaluate((hash) => (location.hash = hash), ui.fragment(counter, { tab: "compare", paused: true }));
    for (const frame of [1, 2]) {
      await ui.press(page, "Step");
      await says(`frame ${frame}`);
    }
    await ui.press(page, "Pin this version");
    await says("Pinned. Now change something.");
    await ui.editor(page).fill(`# A comment\n${counter}`);
    await Promise.all(["The same plan as the pinned one", "Largest difference: None"].map(says));
    await ui.editor(page).fill(counter.replace("output", "g(x, y) = u8(9)\noutput g[9, 9]\noutput"));
    await Promise.all(["g is new.", "Largest difference, in f: None"].map(says));
  });
});
