// The playground in the system's own Firefox, on Mesa's software Vulkan. Puppeteer drives it by WebDriver BiDi;
// Playwright sends commands that Firefox ESR doesn't have.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import puppeteer from "puppeteer-core";
import { SITE, file, setting, test } from "./harness.js";
import * as ui from "./page.js";
import { contains, eventually } from "./screen.js";

/** Firefox on Linux has WebGPU only behind these, and refuses a software driver otherwise. */
const WEBGPU = {
  "dom.webgpu.enabled": true,
  "gfx.webgpu.ignore-blocklist": true,
};

/** Puppeteer turns most services off. The rest can't reach the network, since loopback is all that is allowed. */
const NO_NETWORK = {
  "network.dns.disabled": true,
  "network.trr.mode": 5,
  "network.captive-portal-service.enabled": false,
  "browser.region.network.url": "",
  "browser.region.update.enabled": false,
  "dom.push.connection.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "network.proxy.type": 0,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
};

test("Firefox sharpens the photograph on WebGPU, and follows a link", async (t) => {
  const browser = await puppeteer.launch({
    browser: "firefox",
    executablePath: setting("FIREFOX"),
    extraPrefsFirefox: { ...WEBGPU, ...NO_NETWORK },
    env: { ...process.env, MOZ_DISABLE_NONLOCAL_CONNECTIONS: "1", MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" },
    defaultViewport: ui.VIEWPORT,
    timeout: 90_000,
  });
  t.after(() => browser.close());
  const page = await browser.newPage();
  /** @type {string[]} */
  const errors = [];
  page.on("pageerror", (error) => void errors.push(String(error)));
  const screen = { screenshot: async () => Buffer.from(await page.screenshot()) };
  /** @type {(what: string, picture: import("pngjs").PNG) => Promise<unknown>} */
  const shows = (what, picture) => eventually(screen, what, (seen) => contains(seen, picture));

  await page.goto(SITE, { timeout: 90_000 });
  const source = readFileSync(file("examples/unsharp.tin"), "utf8");
  await shows("the photograph in Firefox", ui.expectedPicture(source, "--in", file("examples/photos/coffee.png")));
  assert.ok(await page.evaluate(() => Boolean(document.querySelector("canvas")?.getContext("webgpu"))));

  await page.evaluate((hash) => void (location.hash = hash), ui.fragment(ui.ramp(5)));
  await shows("a ramp in Firefox", ui.expectedPicture(ui.ramp(5)));
  assert.deepEqual(errors, []);
});
