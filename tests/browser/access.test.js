// The playground by keyboard, by screen reader, on a phone, and inside another page.

import assert from "node:assert/strict";
import { after } from "node:test";
import { SITE, launch, test } from "./harness.js";
import * as ui from "./page.js";
import { countColour, eventually } from "./screen.js";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").Locator} Locator */

const DIMMER = "param k: f32 = 0.5 in 0.0..=2.0\nf(x, y) = k * x / 30.0\noutput f[30, 20]\n";
const MANY = Array.from({ length: 12 }, (_, at) => `param p${at}: f32 = 0.5 in 0.0..=1.0\n`).join("") + DIMMER;
const PHONE = { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true };
// From the light palette in ui/src/theme.rs.
const ACCENT = [0xb3, 0x60, 0x1f];

const browser = await launch({ webgpu: true });
after(() => browser.close());

/**
 * The name of what has the focus, if that is a control of the playground.
 * @param {Pick<Page, "evaluate">} page
 */
function focused(page) {
  return page.evaluate(() => {
    const control = document.hasFocus() ? document.querySelector("#mirror :focus") : null;
    return control && (control.ariaLabel ?? control.textContent);
  });
}

/**
 * @param {Page} page
 * @param {string} name
 */
function hasFocus(page, name) {
  return page.waitForFunction((name) => [document.activeElement?.ariaLabel, document.activeElement?.textContent].includes(name), name);
}

/** @param {Locator} locator */
async function box(locator) {
  const box = await locator.boundingBox();
  assert.ok(box);
  return box;
}

/**
 * @param {Page} page
 * @param {Locator} start
 * @param {number} right
 * @param {number} down
 */
async function swipe(page, start, right, down) {
  const [{ x, y, width, height }, session] = [await box(start), await page.context().newCDPSession(page)];
  for (const part of [0, 0.25, 0.6, 1, undefined]) {
    const touchPoints = part === undefined ? [] : [{ x: x + width / 2 + part * right, y: y + height / 2 + part * down }];
    const type = part === 0 ? "touchStart" : part ? "touchMove" : "touchEnd";
    await session.send("Input.dispatchTouchEvent", { type, touchPoints });
    await page.evaluate(() => new Promise(requestAnimationFrame));
  }
}

test("with a keyboard and a screen reader", async (t) => {
  const page = await ui.openTab(await ui.freshProfile(t, browser), SITE + ui.fragment(DIMMER));
  const [editor, slider] = [ui.editor(page), page.getByRole("slider", { name: "k" })];
  const { keyboard } = page;
  await page.setViewportSize({ width: 900, height: 600 });
  await page.getByRole("img", { name: "Picture" }).waitFor();

  await t.test("Tab goes through the page in reading order, and out of it", async () => {
    const names = [];
    do {
      await keyboard.press("Tab");
      names.push(await focused(page));
    } while (names.at(-1) !== null && names.length < 60);
    const expected = ["Gallery", "Share", "Pipeline", "Picture", "Inputs", "Enlarge", "k", "Value of k", null];
    assert.deepEqual([...new Set(names.filter((name) => expected.includes(name)))], expected);
    assert.ok(!names.includes(""));
    assert.equal(await editor.inputValue(), DIMMER);
  });

  await t.test("the focus has a ring, and comes back from a menu", async () => {
    const zoom = page.getByRole("button", { name: "Zoom" });
    await zoom.focus();
    const { x, y, width } = await box(zoom);
    await eventually(page, "a ring", (screen) => countColour(screen, { x, y: y - 1, width, height: 2 }, ACCENT) > 20);
    await keyboard.press("Enter");
    await page.getByRole("group", { name: "Zoom" }).waitFor();
    await keyboard.press("Tab");
    assert.equal(await focused(page), "Fit");
    await keyboard.press("Escape");
    await hasFocus(page, "Zoom");
  });

  await t.test("controls take actions", async () => {
    await slider.fill("1.5");
    await keyboard.press("ArrowRight");
    await ui.addressHolds(page, ({ params }) => params?.k === 1.51);
    await ui.press(page, "Reset k");
    await page.getByRole("tab", { name: "Console" }).click();
    await ui.says(page, "Nothing was printed");
    await ui.press(page, "Inputs", "tab");
    assert.equal(await slider.inputValue(), "0.5");
  });

  await t.test("the editor's field follows the cursor, and moves it", async () => {
    const selection = () => editor.evaluate((/** @type {HTMLTextAreaElement} */ it) => [it.selectionStart, it.selectionEnd]);
    await ui.focusEditor(page);
    await keyboard.type("# 😀 <b>é</b>");
    await keyboard.press("Shift+ArrowLeft");
    assert.deepEqual(await selection(), [DIMMER.length + 12, DIMMER.length + 13]);
    await editor.evaluate((/** @type {HTMLTextAreaElement} */ it, at) => it.setSelectionRange(at, at + 8), DIMMER.length + 5);
    const session = await page.context().newCDPSession(page);
    for (const text of ["に", "にほ"]) {
      await session.send("Input.imeSetComposition", { text, selectionStart: text.length, selectionEnd: text.length });
    }
    await keyboard.insertText("日本");
    await ui.addressHolds(page, ({ source }) => source === `${DIMMER}# 😀 日本`);
  });

  await t.test("suggestions and problems are announced, and users' text stays text", async () => {
    await editor.fill(DIMMER);
    await keyboard.type("g(x) = sqr");
    const chosen = await page.getByRole("option", { name: "sqrt", selected: true }).getAttribute("id");
    assert.equal(await editor.getAttribute("aria-activedescendant"), chosen);
    await keyboard.press("Escape");
    await page.getByRole("status").getByText("Error on line 4").waitFor();
    await keyboard.press("F8");
    await page.getByRole("status").getByText("sqr").first().waitFor();

    await editor.fill(`${DIMMER}g() = print(1, "<img src=x>")\noutput g[]`);
    await ui.press(page, "Console", "tab");
    await ui.says(page, "<img src=x>");
    assert.equal(await page.locator("#mirror img").count(), 0);
    await ui.press(page, "Inputs", "tab");
  });

  await t.test("Escape and then Tab leave the editor", async () => {
    await editor.fill(DIMMER);
    await keyboard.press("Tab");
    assert.match(await editor.inputValue(), /\n +$/);
    await keyboard.press("Escape");
    await keyboard.press("Tab");
    assert.equal(await focused(page), "Resize panel");
  });

  await t.test("Ctrl+Z and Ctrl+F work after a slider has been touched", async () => {
    await slider.click();
    await keyboard.press("ControlOrMeta+z");
    assert.equal(await editor.inputValue(), DIMMER);
    await slider.click();
    await keyboard.press("ControlOrMeta+f");
    await keyboard.type("30");
    await page.getByRole("status").getByText("1 of 2").waitFor();
    await keyboard.press("Escape");
    assert.equal(await focused(page), "Pipeline");
  });

  await t.test("a frame that changes nothing leaves the elements alone", async () => {
    await page.getByRole("status").getByText("No problems").waitFor();
    const watcher = await page.locator("#mirror").evaluateHandle((mirror) => {
      const seen = { changes: 0 };
      const options = { subtree: true, attributes: true, childList: true, characterData: true };
      new MutationObserver((records) => (seen.changes += records.length)).observe(mirror, options);
      return seen;
    });
    await keyboard.press("Shift");
    assert.equal(await watcher.evaluate((seen) => seen.changes), 0);
  });

  await t.test("only a trap shows the crash banner", async () => {
    const report = (/** @type {string} */ error) => page.evaluate(`dispatchEvent(new ErrorEvent("error", { error: ${error} }))`);
    await report("new Error('from an extension')");
    await report("null");
    assert.ok(await page.locator("#crash").isHidden());
    await report("new WebAssembly.RuntimeError('unreachable')");
    assert.ok(await page.locator("#crash").isVisible());
  });
});

test("on a phone", async (t) => {
  const profile = await ui.freshProfile(t, browser, PHONE);
  const page = await ui.openTab(profile, SITE + ui.fragment(MANY));
  const slider = (/** @type {string} */ name) => page.getByRole("slider", { name, exact: true });
  const tap = (/** @type {string} */ name, /** @type {"button" | "tab"} */ role = "button") =>
    page.getByRole(role, { name, exact: true }).tap();

  await t.test("a number field has a keypad, takes a comma, and says what it can't take", async () => {
    const field = page.getByRole("spinbutton", { name: "Value of p0" });
    assert.equal(await field.getAttribute("inputmode"), "decimal");
    for (const text of ["0,75", "?"]) {
      await field.tap();
      await hasFocus(page, "Value of p0");
      await page.keyboard.insertText(text);
      await page.keyboard.press("Enter");
    }
    await page.getByRole("alert").getByText("is not a number, so it stays 0.75").waitFor();
  });

  await t.test("a finger slides along a param, and scrolls over it", async () => {
    await swipe(page, slider("p1"), 140, 8);
    const { y, height } = await box(slider("p6"));
    assert.ok(height >= 36);
    await swipe(page, slider("p6"), 10, -90);
    assert.ok((await box(slider("p6"))).y < y - 40);
    await tap("Share");
    await ui.says(page, "Link copied");
    const link = await page.evaluate(() => navigator.clipboard.readText());
    await ui.addressHolds(page, ({ params }) => JSON.stringify(params) === JSON.stringify({ p0: 0.75, p1: 1 }));
    assert.equal(link, page.url());
    await tap("Share");
  });

  await t.test("the Edit menu copies and pastes", async () => {
    for (const item of ["Select all", "Copy"]) await tap("Edit").then(() => tap(item));
    await eventually(page, "the copy", async () => (await page.evaluate(() => navigator.clipboard.readText())) === MANY);
    await page.evaluate((text) => navigator.clipboard.writeText(text), `${MANY}# pasted`);
    await tap("Edit").then(() => tap("Paste"));
    await ui.addressHolds(page, ({ source }) => source === `${MANY}# pasted`);
  });

  await t.test("the cursor stays above the keyboard", async () => {
    const cover = (/** @type {number} */ height) =>
      page.evaluate((value) => {
        Object.defineProperty(visualViewport, "height", { value, configurable: true });
        visualViewport?.dispatchEvent(new Event("resize"));
      }, height);
    await cover(400);
    await page.waitForFunction(() => {
      const editor = /** @type {HTMLElement} */ (document.activeElement);
      const [{ top, bottom }, caret] = [editor.getBoundingClientRect(), parseFloat(editor.style.getPropertyValue("--caret-y"))];
      return bottom <= 400 && top <= caret && caret + 20 <= bottom;
    });
    await cover(PHONE.viewport.height);
  });

  await t.test("on its side, the picture is beside the tabs", async () => {
    await page.setViewportSize({ width: 844, height: 390 });
    await page.waitForFunction(() => {
      const { left, width, height } = document.querySelector("[aria-label=Picture]")?.getBoundingClientRect() ?? new DOMRect();
      return left > 300 && width > 400 && height > 250 && height < 390;
    });
  });
});

test("an embed", async (t) => {
  const profile = await ui.freshProfile(t, browser, { ...PHONE, serviceWorkers: "block" });
  const body = `<meta name="viewport" content="width=device-width"><input id="before" autofocus>
    <iframe src="./?embed${ui.fragment(DIMMER)}" width="340" height="400"></iframe><input id="after"><p style="height: 3000px">`;
  await profile.route(`${SITE}host.html`, (route) => route.fulfill({ contentType: "text/html", body }));
  const page = await profile.newPage();
  await page.goto(`${SITE}host.html`);
  const embed = page.frameLocator("iframe");
  const [picture, slider] = [embed.getByRole("img", { name: "Picture" }), embed.getByRole("slider")];
  const hostFocus = () => page.evaluate(() => document.activeElement?.id);
  await picture.waitFor();

  await t.test("leaves the focus alone, and lets Tab in and out", async () => {
    assert.equal(await hostFocus(), "before");
    for (const name of ["Picture", "k", "Value of k", "Open in Tintype", null]) {
      await page.keyboard.press("Tab");
      assert.equal(await focused(page.frames()[1]), name);
    }
    assert.equal(await hostFocus(), "after");
  });

  await t.test("lets a finger scroll its host, and slide", async () => {
    await swipe(page, slider, 120, 4);
    await swipe(page, slider, 0, -100);
    await page.waitForFunction(() => scrollY > 30);
    assert.equal(await slider.inputValue(), "2");
    assert.equal(await hostFocus(), "after");
  });
});
