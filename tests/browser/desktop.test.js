// The desktop app, on an X server with no screen. It is here for the sake of the screenshot tools.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { PNG } from "pngjs";
import { TINTYPE, test } from "./harness.js";
import { SCRATCH, expectedPicture, fragment, ramp } from "./page.js";
import { contains, eventually } from "./screen.js";

/** @param {Buffer} xwd The server's frame buffer: a header, a colour map, and then BGRX pixels. */
function asPng(xwd) {
  const [header, width, height, colours] = [0, 16, 20, 76].map((offset) => xwd.readUInt32BE(offset));
  const pixels = xwd.subarray(header + 12 * colours);
  const png = new PNG({ width, height });
  for (let at = 0; at < png.data.length; at += 4) png.data.set([pixels[at + 2], pixels[at + 1], pixels[at], 255], at);
  return PNG.sync.write(png);
}

/** @param {import("node:child_process").ChildProcess} child */
async function stop(child) {
  if (child.kill()) await once(child, "exit");
}

const skip = process.platform !== "linux" && "Xvfb is for Linux";

test("the desktop app", { skip }, async (t) => {
  const folder = mkdtempSync(`${SCRATCH}/desktop-`);
  const options = ["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1360x860x24", "-fbdir", folder];
  const server = spawn("Xvfb", options, { stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => stop(server).then(() => rmSync(folder, { recursive: true })));
  const DISPLAY = `:${String(await once(server.stdout, "data")).trim()}`;
  const env = { ...process.env, DISPLAY, WAYLAND_DISPLAY: undefined, XDG_DATA_HOME: folder };
  const screen = { screenshot: () => setTimeout(200).then(() => asPng(readFileSync(`${folder}/Xvfb_screen0`))) };

  /**
   * @param {import("node:test").TestContext} t
   * @param {string[]} args
   */
  function open(t, ...args) {
    const app = spawn(TINTYPE, args, { env, stdio: "inherit" });
    t.after(() => stop(app));
    return (/** @type {string} */ what, /** @type {string} */ source) => {
      const picture = expectedPicture(source);
      return eventually(screen, what, (seen) => (assert.equal(app.exitCode, null), contains(seen, picture)));
    };
  }

  await t.test("opens a link", async (t) => {
    await open(t, fragment(ramp(10)))("the link", ramp(10));
  });

  await t.test("opens a file, and follows it", async (t) => {
    writeFileSync(`${folder}/ramp.tin`, ramp(100));
    const shows = open(t, `${folder}/ramp.tin`);
    await shows("the file", ramp(100));
    writeFileSync(`${folder}/ramp.tin`, ramp(200));
    await shows("the edited file", ramp(200));
  });

  await t.test("comes back to its draft", async (t) => {
    await open(t)("the draft", ramp(200));
  });
});
