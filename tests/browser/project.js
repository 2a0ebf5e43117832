// The project that has installed the npm package from its tarball. It is served beside the site.

import { SITE, launch, setting } from "./harness.js";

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
  return { browser, page };
}
