// Unseen elements over the canvas, one for each of egui's widgets. They are what a screen reader reads, and they hold the
// page's focus. web/src/mirror is the other side.

import { isField, listenToFields, movedSelection, reportSelection, setUpField, showText, write } from "./fields.js";
import { connect, keyOf, passAgain, send } from "./input.js";
import { listenToKeys } from "./keys.js";
import { keepTouchedElement, listenToFingers } from "./touch.js";

/**
 * @typedef {object} Description
 * @property {number} key
 * @property {string} tag
 * @property {[name: string, value: string][]} attributes
 * @property {string} text
 * @property {number[]} children
 * @property {[left: number, top: number, width: number, height: number, z: number] | null} place
 * @property {string | null} value
 * @property {import("./fields.js").Selection | null} selection
 */

/** @type {Map<number, {element: HTMLElement, shown?: Description}>} */
const entries = new Map();
/** @type {HTMLElement} */
let root;
/** @type {number | null} The key of the widget that has egui's focus. */
let focusKey = null;
/** Whether the focus is being moved for egui, which then needn't be told. */
let isFollowing = false;
/** Whether a press is going to eframe, which makes a click of it by itself. */
let isPressed = false;

/** Keeps everything in the page from taking the focus, until the running task ends. */
export function holdFocus() {
  document.body.inert = true;
  queueMicrotask(() => (document.body.inert = false));
}

/**
 * Starts an empty mirror over a canvas that eframe has just been given.
 * @param {HTMLCanvasElement} canvas
 * @param {boolean} isEmbedded
 */
export function attach(canvas, isEmbedded) {
  root ??= createRoot(isEmbedded);
  const [contents, announcements] = [document.createElement("div"), document.createElement("div")];
  announcements.setAttribute("role", "status");
  announcements.setAttribute("aria-atomic", "false");
  root.replaceChildren(contents, announcements);
  entries.clear();
  entries.set(0, { element: contents }).set(1, { element: announcements });
  focusKey = null;

  // eframe's overlay for embedded views passes on the pointer's events, and counts the focus in it as the app's.
  const overlay = /** @type {HTMLElement} */ (document.querySelector("[data-egui-embedded-view-container] > div"));
  overlay.style.display = "block";
  overlay.append(root);
  // eframe would move the focus to the canvas, or to the `<input>` that it keeps after it.
  canvas.removeAttribute("tabindex");
  canvas.setAttribute("aria-hidden", "true");
  canvas.nextElementSibling?.setAttribute("hidden", "");
  connect(canvas);
  if (!isEmbedded) queueMicrotask(() => follow(() => root.focus()));
}

/** @param {string} json */
export function update(json) {
  /** @type {{changed: Description[], removed: number[], focus: number | null, caret: [number, number] | null}} */
  const { changed, removed, focus, caret } = JSON.parse(json);
  const focused = document.hasFocus() && root.contains(document.activeElement) ? document.activeElement : null;
  follow(() => {
    for (const key of removed) {
      entries.get(key)?.element.remove();
      entries.delete(key);
    }
    const replaced = changed.filter(ensureElement);
    changed.forEach(show);
    // An element with a new tag has to be put where the old one was.
    const parents = replaced.length > 0 ? [...entries.values()].flatMap(({ shown }) => shown ?? []) : changed;
    parents.forEach(arrangeChildren);
    keepTouchedElement(root);

    const hasMoved = focus !== focusKey;
    focusKey = focus;
    if (hasMoved) passAgain();
    if (focused ? hasMoved || document.activeElement !== focused : hasMoved && focus !== null) takeFocus();
    if (caret && isField(document.activeElement)) {
      document.activeElement.style.setProperty("--caret-x", `${caret[0]}px`);
      document.activeElement.style.setProperty("--caret-y", `${caret[1]}px`);
    }
  });
}

/**
 * Returns whether it has replaced an element of another kind.
 * @param {Description} description
 */
function ensureElement({ key, tag, attributes }) {
  const old = entries.get(key)?.element;
  const isText = tag !== "div" && !attributes.some(([name]) => name === "type");
  if (old?.localName === tag && isField(old) === isText) return false;
  old?.remove();
  const element = document.createElement(tag);
  element.id = `node-${key}`;
  if (isText) setUpField(/** @type {import("./fields.js").Field} */ (element));
  entries.set(key, { element });
  return old !== undefined;
}

/** @param {Description} description */
function show(description) {
  const { key, attributes, text, place, value, selection } = description;
  const entry = /** @type {{element: HTMLElement, shown?: Description}} */ (entries.get(key));
  const { element, shown } = entry;
  entry.shown = description;
  for (const [old] of shown?.attributes ?? []) {
    if (!attributes.some(([name]) => name === old)) element.removeAttribute(old);
  }
  for (const [name, value] of attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
  if (text !== (shown?.text ?? "")) element.textContent = text;
  if (String(place) !== String(shown?.place ?? null)) {
    const [left, top, width, height] = place?.map((length) => `${length}px`) ?? ["", "", "", ""];
    Object.assign(element.style, { left, top, width, height, zIndex: place?.[4] ?? "" });
    element.classList.toggle("placed", place !== null);
  }
  if (value === null) return;
  if (isField(element)) showText(element, value, selection);
  else /** @type {HTMLInputElement} */ (element).value = value;
}

/**
 * Moves only what is out of place, since a screen reader loses its position in what is moved.
 * @param {Description} description
 */
function arrangeChildren({ key, children }) {
  const parent = entries.get(key)?.element;
  let next = parent?.firstElementChild ?? null;
  for (const child of children) {
    const element = entries.get(child)?.element;
    if (element === next) next = next.nextElementSibling;
    else if (element) parent?.insertBefore(element, next);
  }
}

/** Gives the page's focus to the widget that has egui's, or else to the mirror as a whole. */
function takeFocus() {
  const element = entries.get(focusKey ?? -1)?.element ?? root;
  element.focus({ preventScroll: true });
  if (isField(element)) write(element);
}

/** @param {() => void} change */
function follow(change) {
  const wasFollowing = isFollowing;
  isFollowing = true;
  change();
  isFollowing = wasFollowing;
}

/** @param {boolean} isEmbedded */
function createRoot(isEmbedded) {
  const root = Object.assign(document.createElement("main"), { id: "mirror", tabIndex: -1 });
  root.classList.toggle("embedded", isEmbedded);
  listenToFocus(root, isEmbedded);
  listenToPointer(root, isEmbedded);
  listenToFields(root);
  listenToKeys(root, isEmbedded);
  listenToFingers(root, (field) =>
    follow(() => {
      field.blur();
      takeFocus();
    }),
  );
  return root;
}

/**
 * @param {HTMLElement} root
 * @param {boolean} isEmbedded
 */
function listenToFocus(root, isEmbedded) {
  root.addEventListener("focusin", (event) => {
    const element = /** @type {HTMLElement} */ (event.target);
    if (isFollowing || element === root || keyOf(element) === focusKey) return;
    if (!isField(element)) return send({ focus: keyOf(element) });
    const [{ value }, selection] = [element, movedSelection(element)];
    send({ focus: keyOf(element) });
    // A number is written out in full as it gets the focus.
    if (element.value === value) reportSelection(element, selection);
  });
  root.addEventListener("focusout", ({ target, relatedTarget }) => {
    // In a window that has only gone to the back, the focus stays where it is.
    const stays = root.contains(/** @type {Node} */ (relatedTarget)) || (document.activeElement === target && !isEmbedded);
    if (!isFollowing && !stays && focusKey !== null) send({ blur: focusKey });
  });
}

/**
 * A real pointer's events go on to eframe. A screen reader's become actions.
 * @param {HTMLElement} root
 * @param {boolean} isEmbedded
 */
function listenToPointer(root, isEmbedded) {
  root.addEventListener("pointerdown", (event) => {
    const isTouch = event.pointerType === "touch";
    // A screen reader makes up a press, whose position is wrong for what is scrolled out of view.
    isPressed = isTouch || document.elementFromPoint(event.clientX, event.clientY) === event.target;
    if (!isPressed) return event.stopPropagation();
    // A finger on an embed may only be scrolling past.
    const hasFocus = document.hasFocus() && root.contains(document.activeElement);
    if (!hasFocus && !(isTouch && isEmbedded)) follow(takeFocus);
  });
  for (const name of ["pointerup", "pointercancel"]) {
    // The browser's `click` comes before the timer.
    window.addEventListener(name, () => setTimeout(() => (isPressed = false)), { capture: true });
  }
  root.addEventListener("click", (event) => {
    const element = /** @type {HTMLElement} */ (event.target);
    const isOwn = isPressed && event.isTrusted;
    if (isOwn || element === root) return;
    if (isField(element)) element.focus();
    else send({ click: keyOf(element) });
  });
  root.addEventListener("input", ({ target }) => {
    if (!(target instanceof HTMLInputElement) || target.type !== "range") return;
    if (!isPressed) send({ setNumber: [keyOf(target), target.valueAsNumber] });
    target.value = entries.get(keyOf(target))?.shown?.value ?? "";
  });
}
