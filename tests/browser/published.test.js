// The site as it is published: through a deploy, behind a server that fails, and with its manual.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { after } from "node:test";
import { inflateSync } from "node:zlib";
import { SITE, file, launch, test } from "./harness.js";
import * as ui from "./page.js";

/** @type {{version: string, code: string, files: Record<string, number>}} */
const manifest = await (await fetch(`${SITE}manifest.json`)).json();
const CODE = Object.keys(manifest.files).filter((path) => /^[^/]*\.(js|css|wasm)$/.test(path) && path !== "offline.js");
const TINY = ui.fragment("f(x, y) = 0.5\noutput f[4, 4]");

const browser = await launch({ webgpu: true });
after(() => browser.close());

/**
 * A host like GitHub Pages, in front of the site: it lets browsers cache files, and a deploy removes the last build's.
 * @param {import("node:test").TestContext} t
 */
async function startHost(t) {
  /** @type {{url: string, build: number, fault?: "503" | "hang"}} */
  const host = { url: "", build: 0 };
  const ofBuild = (/** @type {string} */ hash) => (host.build ? hash.slice(1) + host.build : hash);
  const server = createServer(async (request, response) => {
    if (host.fault === "hang" && request.url?.endsWith("halide.html")) response.writeHead(200).write("<!doctype html>");
    if (host.fault === "hang") return;
    if (host.fault === "503") return response.writeHead(503).end("Try again later");
    const path = String(request.url).replace("/tintype/", "");
    if (host.build && path.includes(manifest.code)) return response.writeHead(404).end();
    const found = await fetch(SITE + path.replace(ofBuild(manifest.code), manifest.code));
    const type = found.headers.get("Content-Type") ?? "";
    response.writeHead(found.status, { "Content-Type": type, "Cache-Control": path.includes(manifest.code) ? "no-store" : "max-age=600" });
    if (!/html|javascript|json/.test(type)) return response.end(Buffer.from(await found.arrayBuffer()));
    const text = (await found.text()).replaceAll(manifest.code, ofBuild(manifest.code));
    response.end(text.replaceAll(manifest.version, ofBuild(manifest.version)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  host.url = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}/tintype/`;
  return host;
}

test("the site behind a host that changes and fails", async (t) => {
  const host = await startHost(t);
  const profile = await ui.freshProfile(t, browser);
  const old = await ui.openTab(profile, host.url + TINY);
  await old.waitForFunction(() => navigator.serviceWorker.controller);
  const other = await profile.newPage();
  await other.goto(`${host.url}manual/`);

  /** Gives the number of versions that are kept once the new one has taken over. */
  const deploy = () => {
    host.build += 1;
    return other.evaluate(async () => {
      const hasChanged = new Promise((resolve) => (navigator.serviceWorker.oncontrollerchange = resolve));
      await (await navigator.serviceWorker.ready).update();
      await hasChanged;
      const worker = /** @type {ServiceWorker} */ (navigator.serviceWorker.controller);
      if (worker.state !== "activated") await new Promise((resolve) => (worker.onstatechange = resolve));
      return (await caches.keys()).length;
    });
  };

  await t.test("has a hash in the name of all its code", () => {
    assert.ok(CODE.some((path) => path.endsWith(".wasm")));
    assert.deepEqual(CODE.filter((path) => !path.includes(`.${manifest.code}.`)), []);
  });

  await t.test("keeps the code of a tab that is open through a deploy, and only for so long", async () => {
    assert.equal(await deploy(), 2);
    assert.equal((await fetch(host.url + CODE[0])).status, 404);
    const sizes = (/** @type {string[]} */ paths) => Promise.all(paths.map(async (path) => (await (await fetch(path)).blob()).size));
    assert.deepEqual(await old.evaluate(sizes, CODE), CODE.map((path) => manifest.files[path]));
    await old.close();
    assert.equal(await deploy(), 1);
  });

  await t.test("shows a deploy at once, though the browser has cached the page", async () => {
    host.build += 1;
    await other.goto(host.url + TINY, { waitUntil: "commit" });
    assert.equal(await other.locator("script[src]").first().getAttribute("src"), `./main.${manifest.code.slice(1)}${host.build}.js`);
  });

  await t.test("starts from the offline copy if the host answers 503", async () => {
    host.fault = "503";
    await other.goto(`${host.url}?embed${TINY}`);
    assert.equal(await other.title(), "Tintype");
    await other.locator("#cover").waitFor({ state: "hidden" });
    await other.close();
  });

  await t.test("gives the copy too if the host hangs, before or within an answer", async () => {
    host.fault = "hang";
    const titles = ["", "manual/halide.html"].map(async (path) => {
      const page = await profile.newPage();
      await page.goto(host.url + path + (path ? "" : TINY));
      await page.locator("#cover").waitFor({ state: "hidden" });
      return page.title();
    });
    assert.deepEqual(await Promise.all(titles), ["Tintype", "Coming from Halide · Tintype manual"]);
  });
});

/**
 * Runs in a page of the manual. Follows every link within it, and gives what it met.
 * @param {string} start
 */
async function crawl(start) {
  /** @type {Map<string, Document | undefined>} */
  const pages = new Map();
  const [queue, broken, examples] = [[start], /** @type {string[]} */ ([]), /** @type {string[][]} */ ([])];
  for (const link of queue) {
    const [url, anchor] = link.split("#");
    if (!pages.has(url)) {
      const response = await fetch(url);
      if (!response.ok) broken.push(url);
      const isPage = url.startsWith(start) && response.headers.get("Content-Type")?.includes("html");
      const page = isPage ? new DOMParser().parseFromString(await response.text(), "text/html") : undefined;
      pages.set(url, page);
      for (const element of page?.querySelectorAll("[href], [src]") ?? []) {
        const target = new URL(element.getAttribute("href") ?? element.getAttribute("src") ?? "", url);
        if (element.matches(".run")) examples.push([target.href, element.previousElementSibling?.textContent ?? ""]);
        else if (target.origin === location.origin) queue.push(target.href);
      }
    }
    if (anchor && !pages.get(url)?.getElementById(decodeURIComponent(anchor))) broken.push(link);
  }
  return { urls: [...pages.keys()], broken, examples };
}

test("the manual", async (t) => {
  const profile = await ui.freshProfile(t, browser);
  const page = await profile.newPage();
  await page.goto(`${SITE}manual/`);
  const { urls, broken, examples } = await page.evaluate(crawl, `${SITE}manual/`);
  const docs = readdirSync(file("docs")).filter((name) => name.endsWith(".md"));

  await t.test("has every page, and its links, anchors and images lead somewhere in the site", () => {
    assert.deepEqual(broken, []);
    assert.deepEqual(urls.filter((url) => !url.startsWith(SITE)), []);
    assert.deepEqual(docs.filter((name) => !urls.includes(`${SITE}manual/${name.replace(".md", ".html")}`)), []);
  });

  await t.test("links each example to the playground, as a whole pipeline", () => {
    const text = ["README.md", ...docs.map((name) => `docs/${name}`)].map((path) => readFileSync(file(path), "utf8"));
    assert.equal(examples.length, text.join("").match(/^ *```tin\b/gm)?.length);
    for (const [url, block] of examples) {
      const { source } = JSON.parse(inflateSync(Buffer.from(url.replace(`${SITE}#v1.`, ""), "base64url")).toString());
      assert.ok(source.replace(/^# Browsers have no tensor cores.*\n# /m, "").includes(block) && /\boutput /.test(source), source);
      assert.ok(source.split(/^schedule /m).length <= 2, source);
    }
  });

  await t.test("fits a phone, where a button opens the list of pages", async () => {
    await page.setViewportSize({ width: 360, height: 700 });
    await page.getByRole("button", { name: "Contents" }).click();
    await page.getByRole("navigation", { name: "Pages" }).getByRole("link", { name: "Scheduling" }).click();
    await page.getByRole("heading", { name: "Scheduling", exact: true }).waitFor();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  });

  await t.test("shares its theme with the playground, where a schedule opens under its pipeline", async () => {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.equal(await background(), "rgb(253, 252, 250)");
    await page.getByRole("button", { name: "Dark theme" }).click();
    await page.reload();
    assert.equal(await background(), "rgb(28, 27, 26)");

    await page.setViewportSize(ui.VIEWPORT);
    await page.locator(".listing", { hasText: ".split(x, xo, xi, 24)" }).getByRole("link").click();
    await page.getByText("for xi in 0..24").or(page.getByLabel("for xi in 0..24")).first().waitFor();
    assert.match(await ui.editor(page).inputValue(), /^f\(x, y\) = x \+ y\n.*split/s);
    await page.getByRole("button", { name: "Light theme" }).waitFor();
  });
});
