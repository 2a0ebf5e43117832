// Fingers and the on-screen keyboard.

import { isField } from "./fields.js";
import { send } from "./input.js";

/** How far a finger may move in a tap, in CSS pixels. */
const TAP_SLOP = 10;
/** The browser's own bars take less than this as they slide in. */
const MIN_KEYBOARD_HEIGHT = 100;

/** @type {{element: HTMLElement, x: number, y: number} | undefined} */
let touched;

/**
 * @param {HTMLElement} root
 * @param {(field: HTMLElement) => void} refocus
 */
export function listenToFingers(root, refocus) {
  root.addEventListener("pointerdown", (event) => {
    if (event.pointerType !== "touch") return;
    // eframe would take this for a mouse's press. It gets the finger's from `touchstart`, which follows.
    event.stopPropagation();
    if (!event.isPrimary) return;
    if (touched?.element.hidden) touched.element.remove();
    touched = { element: /** @type {HTMLElement} */ (event.target), x: event.screenX, y: event.screenY };
    send("finger");
  });
  root.addEventListener("pointercancel", () => send("pointerGone"));
  root.addEventListener("touchend", ({ changedTouches: [{ screenX, screenY }] }) => {
    const isTap = touched && Math.hypot(screenX - touched.x, screenY - touched.y) < TAP_SLOP;
    // iOS shows its keyboard only for a field that gets the focus in this very event.
    if (isTap && isField(document.activeElement) && !hasKeyboard()) refocus(document.activeElement);
  });
  visualViewport?.addEventListener("resize", fitAboveKeyboard);
  visualViewport?.addEventListener("scroll", fitAboveKeyboard);
}

/**
 * A touch goes on reporting to the element that it began on, and eframe hears it only while that is in the page.
 * @param {HTMLElement} root
 */
export function keepTouchedElement(root) {
  if (!touched || touched.element.isConnected) return;
  touched.element.hidden = true;
  touched.element.removeAttribute("id");
  root.append(touched.element);
}

function hasKeyboard() {
  if (!visualViewport) return false;
  return visualViewport.height * visualViewport.scale < document.documentElement.clientHeight - MIN_KEYBOARD_HEIGHT;
}

/** A phone's keyboard covers the page without resizing it. */
function fitAboveKeyboard() {
  const viewport = hasKeyboard() ? visualViewport : null;
  document.body.style.height = viewport ? `${Math.round(viewport.height * viewport.scale)}px` : "";
  document.body.style.top = viewport?.scale === 1 ? `${Math.round(viewport.pageTop)}px` : "";
}
