// Looking at screenshots.

import { writeFileSync } from "node:fs";
import { PNG } from "pngjs";
import { file } from "./harness.js";

/** Generous, since the GPU is emulated and the machine may be busy. */
const TIMEOUT_MS = 90_000;

/**
 * Takes screenshots until one satisfies `accept`, and gives that one.
 * @param {{screenshot: (options: {timeout: number}) => Promise<Buffer>}} page
 * @param {string} what
 * @param {(screen: PNG) => boolean | Promise<boolean>} accept
 */
export async function eventually(page, what, accept) {
  const deadline = Date.now() + TIMEOUT_MS;
  for (;;) {
    const bytes = await page.screenshot({ timeout: TIMEOUT_MS });
    const screen = PNG.sync.read(bytes);
    if (await accept(screen)) return screen;
    if (Date.now() > deadline) {
      const path = file(`target/browser-tests/${what.replaceAll(/\W+/g, "-")}.png`);
      writeFileSync(path, bytes);
      throw new Error(`timed out waiting for ${what}; the last screenshot is ${path}`);
    }
  }
}

/**
 * Whether all of `picture` appears somewhere in `screen`, give or take one level for rounding.
 * @param {PNG} screen
 * @param {PNG} picture
 */
export function contains(screen, picture) {
  const rowBytes = picture.width * 4;
  const matchesAt = (/** @type {number} */ left, /** @type {number} */ top) => {
    for (let y = 0; y < picture.height; y++) {
      const start = ((top + y) * screen.width + left) * 4;
      for (let byte = 0; byte < rowBytes; byte++) {
        if (Math.abs(screen.data[start + byte] - picture.data[y * rowBytes + byte]) > 1) return false;
      }
    }
    return true;
  };
  for (let top = 0; top + picture.height <= screen.height; top++) {
    for (let left = 0; left + picture.width <= screen.width; left++) {
      if (matchesAt(left, top)) return true;
    }
  }
  return false;
}

/**
 * How many pixels of `area` are close to `colour`. Thin lines never quite reach their own colour.
 * @param {PNG} screen
 * @param {{x: number, y: number, width: number, height: number}} area
 * @param {number[]} colour
 */
export function countColour(screen, area, colour) {
  let count = 0;
  for (let y = area.y; y < area.y + area.height; y++) {
    for (let x = area.x; x < area.x + area.width; x++) {
      const start = (y * screen.width + x) * 4;
      if (colour.every((level, channel) => Math.abs(screen.data[start + channel] - level) <= 24)) count++;
    }
  }
  return count;
}
