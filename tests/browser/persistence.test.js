// Work is never lost: with storage full or blocked, through the history, and with a clipboard that refuses.

import assert from "node:assert/strict";
import { after } from "node:test";
import { SITE, launch, test } from "./harness.js";
import * as ui from "./page.js";
import { countColour, eventually } from "./screen.js";

/** @typedef {import("playwright-core").Page} Page */

const FILE_MENU = { x: 330, y: 24 };
const NEW = { x: 350, y: 62 };
/** Where the question has its red "Discard it". */
const QUESTION = { x: 460, y: 380, width: 360, height: 110 };
const ELSEWHERE = `${SITE}icon.svg`;

const browser = await launch({ webgpu: true });
after(() => browser.close());

/** @param {string} title */
function text(title) {
  return `f(x, y) = 0.5\noutput f[4, 4]\n# ${title}`;
}

/** @param {string} title */
function link(title) {
  return SITE + ui.fragment(text(title));
}

/**
 * @param {Page} page
 * @param {string} title
 */
function holds(page, title) {
  return ui.addressHolds(page, ({ source }) => source === text(title));
}

/**
 * Types a digit after the title.
 * @param {Page} page
 * @param {string} title
 */
async function edit(page, title) {
  await ui.focusEditor(page);
  await page.keyboard.type("1");
  await holds(page, `${title}1`);
}

/**
 * Agrees to leave whenever the browser asks, and counts how often it has.
 * @param {Page} page
 */
function watchWarnings(page) {
  const warnings = { count: 0 };
  page.on("dialog", (dialog) => {
    warnings.count += Number(dialog.type() === "beforeunload");
    return dialog.accept();
  });
  return warnings;
}

/** @param {Page} page */
function isAsked(page) {
  return eventually(page, "the question", (screen) => countColour(screen, QUESTION, ui.ERROR) > 0);
}

/** @param {Page} page */
function hasRedBanner(page) {
  return eventually(page, "a red banner", (screen) => countColour(screen, ui.BANNER, ui.ERROR) > 0);
}

function fillStorage() {
  for (let size = 1 << 22, key = 0; size > 0; key++) {
    try {
      localStorage.setItem(`${key}`, "x".repeat(size));
    } catch {
      size >>= 1;
    }
  }
}

function blockStorage() {
  for (const name of ["localStorage", "sessionStorage"]) {
    Object.defineProperty(globalThis, name, {
      get() {
        throw new DOMException("Access is denied for this document", "SecurityError");
      },
    });
  }
}

test("with storage full, leaving warns, and another link asks before it replaces the text", async (t) => {
  const page = await ui.openTab(await ui.freshProfile(t, browser), link("A"));
  const warnings = watchWarnings(page);
  await page.evaluate(fillStorage);
  await edit(page, "A");
  await hasRedBanner(page);
  await page.goto(ELSEWHERE);
  assert.equal(warnings.count, 1);

  await page.goto(link("B"));
  await isAsked(page);
  await ui.click(page, { x: 100, y: 700 });
  await holds(page, "A1");
});

test("with storage blocked, typed text is guarded through a reload", async (t) => {
  const profile = await ui.freshProfile(t, browser);
  await profile.addInitScript(blockStorage);
  const page = await ui.openTab(profile, link("A"));
  const warnings = watchWarnings(page);
  await edit(page, "A");
  await page.reload();
  assert.equal(warnings.count, 1);
  await hasRedBanner(page);

  for (const leave of [() => page.goto(link("B")), () => ui.click(page, FILE_MENU).then(() => ui.click(page, NEW))]) {
    await leave();
    await isAsked(page);
    await page.keyboard.press("Escape");
    await eventually(page, "the question to go", (screen) => countColour(screen, QUESTION, ui.ERROR) === 0);
    await holds(page, "A1");
  }
});

test("the address decides what Back and a reload show", async (t) => {
  const page = await ui.openTab(await ui.freshProfile(t, browser), link("B"));
  const warnings = watchWarnings(page);
  await edit(page, "B");
  await page.goto(ELSEWHERE);
  await page.goto(link("C"));
  await page.waitForFunction(() => history.state);
  await page.goBack();
  await page.goBack();
  await page.locator("#cover").waitFor({ state: "hidden" });
  await edit(page, "B1");

  await page.goto(`${SITE}#v2.abc`);
  await page.reload();
  await hasRedBanner(page);
  assert.equal(page.url(), `${SITE}#v2.abc`);
  assert.equal(warnings.count, 0);
});

test("a clipboard that refuses the page still gets the whole link and the editor's text", async (t) => {
  const page = await ui.openTab(await ui.freshProfile(t, browser), link("A"));
  await page.evaluate(() => {
    navigator.clipboard.writeText = () => Promise.reject(new DOMException("Write permission denied", "NotAllowedError"));
  });
  const copy = async () => {
    await page.keyboard.press("ControlOrMeta+c");
    return page.evaluate(() => navigator.clipboard.readText());
  };
  await page.waitForFunction(() => history.state);
  await ui.click(page, ui.SHARE);
  await page.getByRole("dialog", { name: "Nothing was copied" }).waitFor();
  assert.equal(await copy(), page.url());
  await page.getByRole("button", { name: "Close" }).click();

  await ui.focusEditor(page);
  await page.keyboard.press("ControlOrMeta+a");
  assert.equal(await copy(), text("A"));
});
