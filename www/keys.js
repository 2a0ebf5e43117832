// Keys and the clipboard, while the mirror has the focus. Tab is left to the browser, so it can leave the page.

import { isField, reportSelection } from "./fields.js";
import { enqueue, runPass, send } from "./input.js";

const MOVES = /^(Arrow\w+|Home|End|PageUp|PageDown|Enter|Backspace|Escape|Tab)$/;

/**
 * @param {HTMLElement} root
 * @param {boolean} isEmbedded
 */
export function listenToKeys(root, isEmbedded) {
  // The page's own dialog keeps its keys.
  const isOurs = (/** @type {Event} */ { target }) => target === document.body || root.contains(/** @type {Node} */ (target));

  document.addEventListener("keydown", (event) => {
    if (!isOurs(event) || isComposing(event)) return;
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.key === "Tab" && (!target.hasAttribute("data-captures-tab") || isCommand(event) || event.altKey)) return;
    const isText = [...event.key].length === 1 && !isCommand(event);
    if (isField(target)) reportSelection(target);
    else if (isText) enqueue({ text: event.key });
    enqueue(asInput(event, true));
    // macOS doesn't report the release of a key while Cmd is down.
    if (event.metaKey) enqueue(asInput(event, false));
    if (isTaken(event, target, isEmbedded, target !== root && target !== document.body)) event.preventDefault();
    // The field's own event follows.
    if (isText && isField(target)) return;
    runPass(event);
    // These move the focus a pass later, and what is typed next must land there.
    if (/^(Escape|Tab)$/.test(event.key) || (isCommand(event) && /^[fh]$/.test(letterOf(event)))) runPass(event);
  });

  document.addEventListener("keyup", (event) => {
    if (!isOurs(event) || isComposing(event)) return;
    enqueue(asInput(event, false));
    if (!isField(event.target) || /^(Alt|Control|Meta|Shift)$/.test(event.key)) runPass(event);
  });

  for (const name of /** @type {const} */ (["copy", "cut", "paste"])) {
    document.addEventListener(name, (event) => {
      if (!isOurs(event)) return;
      event.preventDefault();
      if (isField(event.target)) reportSelection(event.target);
      send(name === "paste" ? { paste: event.clipboardData?.getData("text") ?? "" } : name);
    });
  }
}

/**
 * Whether the browser must leave the key to the app.
 * @param {KeyboardEvent} event
 * @param {HTMLElement} target
 * @param {boolean} isEmbedded
 * @param {boolean} isOnControl
 */
function isTaken(event, target, isEmbedded, isOnControl) {
  const { key, shiftKey, altKey, metaKey } = event;
  if (isCommand(event) && !MOVES.test(key) && key !== "Delete") {
    const keys = isEmbedded ? (isField(target) ? "ayz" : "") : shiftKey ? "fgz/" : "afghiosyz/. ";
    return [...keys].includes(letterOf(event));
  }
  if (!isEmbedded && /^F[38]$/.test(key)) return true;
  // Shift+Delete cuts.
  if (isField(target)) return MOVES.test(key) || key === "F12" || (key === "Delete" && !shiftKey);
  // With Alt or Cmd, the arrows go through the history.
  return isOnControl && !altKey && !metaKey && (MOVES.test(key) || key === " ");
}

/**
 * Android's keyboards say 229 for nearly every key.
 * @param {KeyboardEvent} event
 */
function isComposing(event) {
  return event.isComposing || event.keyCode === 229 || !event.key;
}

/**
 * Windows reports AltGr, which types characters, as Ctrl and Alt.
 * @param {KeyboardEvent} event
 */
function isCommand(event) {
  return event.metaKey || (event.ctrlKey && !event.altKey);
}

/**
 * By the key's place, if the layout has no Latin letter there.
 * @param {KeyboardEvent} event
 */
function letterOf({ key, code }) {
  return (/^[ -~]$/.test(key) ? key : code.replace(/^Key/, "")).toLowerCase();
}

/**
 * @param {KeyboardEvent} event
 * @param {boolean} isDown
 * @returns {import("./input.js").Input}
 */
function asInput({ key, code, altKey, ctrlKey, shiftKey, metaKey }, isDown) {
  return { key: [key, code, isDown, [altKey, ctrlKey, shiftKey, metaKey]] };
}
