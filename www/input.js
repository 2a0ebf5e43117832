// Input on its way from the mirror's elements to egui. web/src/mirror/input.rs is the other side.

/**
 * A number is an element's key.
 * @typedef {{key: [key: string, code: string, isDown: boolean, modifiers: boolean[]]}
 *   | {text: string} | {paste: string} | "copy" | "cut" | "finger" | "pointerGone"
 *   | {click: number} | {focus: number} | {blur: number} | {setNumber: [number, number]}
 *   | {select: [number, anchor: number, head: number]} | {replaceSelected: [number, string]}} Input
 */

const MAX_PASSES = 3;

/** @type {Input[]} */
const queue = [];
/** @type {HTMLCanvasElement | undefined} */
let canvas;
let wantsPass = false;

/** @param {HTMLCanvasElement} eframeCanvas */
export function connect(eframeCanvas) {
  canvas = eframeCanvas;
  queue.length = 0;
}

/**
 * Leaves input for the next pass.
 * @param {Input[]} inputs
 */
export function enqueue(...inputs) {
  queue.push(...inputs);
}

/** @param {Input[]} inputs */
export function send(...inputs) {
  enqueue(...inputs);
  runPass();
}

/**
 * Has egui take the input now, so that the elements are up to date when the browser or a screen reader looks next.
 * eframe does that only for a press, so this is one of a button that the app ignores. It carries the modifiers too.
 * @param {EventModifierInit} modifiers
 */
export function runPass({ altKey, ctrlKey, shiftKey, metaKey } = {}) {
  wantsPass = true;
  for (let passes = 0; wantsPass && passes < MAX_PASSES; passes++) {
    wantsPass = false;
    canvas?.dispatchEvent(new PointerEvent("pointerdown", { button: 4, altKey, ctrlKey, shiftKey, metaKey }));
  }
}

/** Follows the pass that `runPass` is running with another. A widget claims its keys a pass after it gets the focus. */
export function passAgain() {
  wantsPass = true;
}

export function takeInput() {
  // Rust's strings can't hold half of a surrogate pair.
  const wellFormed = (/** @type {string} */ _, /** @type {unknown} */ value) =>
    typeof value === "string" ? value.replace(/\p{Surrogate}/gu, "\ufffd") : value;
  return queue.length > 0 ? JSON.stringify(queue.splice(0), wellFormed) : undefined;
}

export async function pasteFromClipboard() {
  send({ paste: await navigator.clipboard.readText() });
}

export function hasCoarsePointer() {
  return matchMedia("(pointer: coarse)").matches;
}

/** @param {HTMLElement} element Of the mirror. */
export function keyOf(element) {
  return Number(element.id.slice("node-".length));
}
