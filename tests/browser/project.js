// The project that has installed the npm package from its tarball. It is served beside the site.

import assert from "node:assert/strict";
import { inspect } from "node:util";
import { IS_REAL_GPU, SITE, launch, setting } from "./harness.js";

/** @typedef {typeof import("../../web/package/js/api.js")} Tintype */

export const TARBALL = setting("TINTYPE_TARBALL");
export const PROJECT = setting("TINTYPE_PROJECT");
export const PROJECT_URL = new URL("/project/", SITE).href;
export const PACKAGE = `${PROJECT_URL}node_modules/tintype/index.js`;

/** An empty page in that project. */
export async function openPage({ webgpu = true } = {}) {
  const browser = await launch({ webgpu });
  const page = await browser.newPage();
  page.on("console", (message) => message.type() === "error" && console.error(message.text()));
  await page.route(PROJECT_URL, (route) => route.fulfill({ contentType: "text/html", body: "<!doctype html>" }));
  await page.goto(PROJECT_URL);
  if (webgpu && IS_REAL_GPU) assert.equal(await page.evaluate(isSoftwareAdapter), false, "no real GPU was found");
  return { browser, page };
}

/** Runs in the page. Headless Chromium may have no adapter yet at the first request. */
async function isSoftwareAdapter() {
  const adapter = (await navigator.gpu.requestAdapter()) ?? (await navigator.gpu.requestAdapter());
  return adapter?.info.isFallbackAdapter;
}

/**
 * Gives a function that runs `body` in the page on each back end, all of which must give `expected`.
 * @param {import("playwright-core").Page} page
 */
export function expectOnBackends(page, backends = ["webgpu", "cpu", "reference"]) {
  /**
   * @param {(tintype: Tintype, backend: "webgpu" | "cpu" | "reference") => Promise<unknown>} body
   * @param {unknown} expected
   */
  return async (body, expected) => {
    for (const backend of backends) {
      const found = await page.evaluate(`import("${PACKAGE}").then((tintype) => (${body})(tintype, "${backend}"))`);
      assert.deepEqual(found, expected, `on ${backend}: ${inspect(found)}`);
    }
  };
}
