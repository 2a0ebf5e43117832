// The camera, video files, keys and recording, in one visit. ui/tests/playground has the finer cases.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { webm, y4m } from "./clips.js";
import { SITE, launch, test } from "./harness.js";
import * as ui from "./page.js";
import { countColour, eventually } from "./screen.js";

const VIEWPORT = { width: 780, height: 480 };
/** Red is the frame's, and green the red of the frame before. Blue is the frame's, until a key or the wheel sets it. */
const SOURCE = `input img: u8[W, H, 3]
input before: u8[1] from kept
param n: i32 = 0 from frame
param up: bool = false from key.up
param turns: i32 = 0 in 0..=2 from wheel
kept(k) = img(3, 3, 0)
blue() = select(up, u8(255), turns > 0, u8(60 * turns), img(3, 3, 2))
f(x, y, c) = mux(c, kept(0), select(n == 0, u8(255), before(0)), blue())
output f[67, 41, 3]
output kept[1]`;
/** Orange, as Y, Cb and Cr, and then its red and blue. */
const CAMERA = { colour: [130, 75, 175], red: 210, blue: 25 };

/** Runs in the page, before its own scripts. */
function watchMedia() {
  // A new tab is blank at first, and has no camera.
  if (!isSecureContext) return;
  const page = /** @type {any} */ (globalThis);
  const [{ getUserMedia }, { copyExternalImageToTexture }] = [MediaDevices.prototype, page.GPUQueue.prototype];
  Object.assign(page, { tracks: [], copies: 0 });
  MediaDevices.prototype.getUserMedia = async function (constraints) {
    if (page.refusal) throw new DOMException("", page.refusal);
    const stream = await getUserMedia.call(this, constraints);
    page.tracks.push(...stream.getTracks());
    return stream;
  };
  page.GPUQueue.prototype.copyExternalImageToTexture = function (/** @type {any[]} */ ...args) {
    if (page.takesOnlyCanvases && args[0].source instanceof HTMLVideoElement) throw new TypeError("no canvas");
    page.copies += 1;
    return copyExternalImageToTexture.apply(this, args);
  };
}

test("moving pictures", async (t) => {
  writeFileSync(`${ui.SCRATCH}/camera.y4m`, y4m([64, 48], CAMERA.colour));
  const camera = ["--use-fake-device-for-media-stream", `--use-file-for-fake-video-capture=${ui.SCRATCH}/camera.y4m`];
  const browser = await launch({ webgpu: true, args: [...camera, "--use-fake-ui-for-media-stream"] });
  const profile = await ui.freshProfile(t, browser);
  t.after(() => browser.close());
  await profile.addInitScript(watchMedia);
  const page = await profile.newPage();
  await page.setViewportSize(VIEWPORT);
  await page.goto(SITE + ui.fragment(SOURCE));

  const button = (/** @type {string} */ name) => page.getByRole("button", { name, exact: true });
  const press = (/** @type {string} */ name) => ui.press(page, name);
  const says = (/** @type {string | RegExp} */ text) => ui.says(page, text);
  const tracks = () => page.evaluate("tracks.map((track) => track.readyState)");
  const picture = page.getByRole("img", { name: "Picture" });
  const middle = async () => {
    const box = await picture.boundingBox();
    assert.ok(box);
    return { x: Math.round(box.x + box.width / 2), y: Math.round(box.y + box.height / 3) };
  };
  const shows = async (/** @type {number[]} */ colour) => {
    const area = { ...(await middle()), width: 4, height: 4 };
    await eventually(page, `the colour ${colour}`, (screen) => countColour(screen, area, colour) === 16);
  };
  const drop = (/** @type {string} */ name, /** @type {number[]} */ bytes) =>
    page.evaluate(
      ({ name, bytes }) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        document.querySelector("canvas")?.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
      },
      { name, bytes },
    );

  await t.test("a refusal and a missing camera are explained", async () => {
    for (const [refusal, explanation] of [["NotAllowedError", "The camera was refused"], ["NotFoundError", "No camera was found"]]) {
      await page.evaluate(`refusal = "${refusal}"`);
      await press("Use your camera");
      await says(explanation);
    }
    await page.evaluate("refusal = undefined");
  });

  await t.test("the camera starts on a click, shows its rate, and compiles nothing from frame to frame", async () => {
    assert.deepEqual(await tracks(), []);
    await press("Use your camera");
    await shows([CAMERA.red, CAMERA.red, CAMERA.blue]);
    // A new size gets its exact kernels within these frames.
    await page.waitForFunction("copies > 12");
    const compiled = await page.evaluate("calls.createShaderModule");
    await page.waitForFunction(`copies > ${await page.evaluate("copies")} + 3`);
    await says(/\d fps/);
    assert.equal(await page.evaluate("calls.createShaderModule"), compiled);
    assert.deepEqual(await tracks(), ["live"]);
  });

  await t.test("a recording is a video of the picture's own size", async () => {
    await press("Record a video of up to 60 s");
    await page.waitForFunction(`copies > ${await page.evaluate("copies")} + 6`);
    const [download] = await Promise.all([page.waitForEvent("download"), press("Stop recording and save")]);
    assert.equal(download.suggestedFilename(), "f.webm");
    const played = await page.evaluate(
      async (bytes) => {
        const src = URL.createObjectURL(new Blob([new Uint8Array(bytes)]));
        const video = Object.assign(document.createElement("video"), { src, muted: true });
        await video.play();
        const context = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(9, 9).getContext("2d"));
        context.drawImage(video, 0, 0);
        return { size: [video.videoWidth, video.videoHeight], colour: [...context.getImageData(4, 4, 1, 1).data] };
      },
      [...readFileSync(await download.path())],
    );
    assert.deepEqual(played.size, [67, 41]);
    const expected = [CAMERA.red, CAMERA.red, CAMERA.blue];
    assert.ok(expected.every((level, channel) => Math.abs(played.colour[channel] - level) < 24), `${played.colour}`);
  });

  await t.test("a file that can't be played is refused by name", async () => {
    await drop("broken.mp4", [1, 2, 3]);
    await says("broken.mp4 can't be played");
    assert.deepEqual(await tracks(), ["live"]);
  });

  await t.test("a dropped file turns the camera off, and plays, restarts, steps and loops", async () => {
    await drop("steps.webm", await page.evaluate(webm, { levels: [0, 80, 160, 240], frameMs: 100 }));
    await page.waitForFunction("tracks[0].readyState === 'ended'");
    await page.waitForFunction(`copies > ${await page.evaluate("copies")} + 5`);
    await press("Pause");
    await press("Restart");
    await shows([0, 255, 0]);
    await press("Step");
    await shows([80, 0, 80]);
    // As Firefox may be.
    await page.evaluate("takesOnlyCanvases = true");
    await press("Step");
    await press("Step");
    await shows([240, 160, 240]);
    await press("Step");
    await shows([0, 240, 0]);
  });

  await t.test("the wheel and a held key reach the pipeline, and Tab leaves", async () => {
    await ui.click(page, await middle());
    await page.mouse.wheel(0, -200);
    await page.mouse.move(0, 0);
    await shows([0, 240, 120]);
    await page.keyboard.down("ArrowUp");
    await shows([0, 240, 255]);
    await page.keyboard.press("Tab");
    await shows([0, 240, 120]);
    await page.keyboard.up("ArrowUp");
  });

  await t.test("a link turns the camera off, and doesn't turn it on", async () => {
    await press("Data for img");
    await press("Your camera");
    await button("Stop the camera").waitFor({ state: "attached" });
    await page.evaluate((hash) => (location.hash = hash), ui.fragment(`${SOURCE}\n# another`));
    await button("Use your camera").waitFor({ state: "attached" });
    assert.deepEqual(await tracks(), ["ended", "ended"]);
  });
});
