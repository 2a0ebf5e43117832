// The mirror's text fields. Each holds all of its widget's text and its selection, so that screen readers, input methods
// and phones' keyboards work on it as on any other. The browser makes an edit, and egui is sent the difference.

import { enqueue, keyOf, send } from "./input.js";

/** @typedef {HTMLInputElement | HTMLTextAreaElement} Field */
/** @typedef {[anchor: number, head: number]} Selection */

/**
 * What egui has, and `known`, the field's own selection when the two last agreed.
 * @type {WeakMap<EventTarget, {value: string, selection: Selection | null, known: Selection}>}
 */
const states = new WeakMap();
/** Whether egui is being sent a step of a composition, which moving the caret would end. */
let isComposing = false;

/**
 * @param {EventTarget | null} target
 * @returns {target is Field}
 */
export function isField(target) {
  return target !== null && states.has(target);
}

/** @param {Field} field */
export function setUpField(field) {
  for (const name of ["autocomplete", "autocorrect", "autocapitalize", "wrap"]) field.setAttribute(name, "off");
  field.spellcheck = false;
  states.set(field, { value: "", selection: null, known: [0, 0] });
}

/**
 * @param {Field} field
 * @param {string} value
 * @param {Selection | null} selection
 */
export function showText(field, value, selection) {
  const state = stateOf(field);
  if (state.value === value && isSame(state.selection, selection)) return;
  Object.assign(state, { value, selection });
  write(field);
}

/**
 * Makes the field agree with egui, by the least change.
 * @param {Field} field
 */
export function write(field) {
  const state = stateOf(field);
  const isEdited = field.value !== state.value;
  if (isEdited) {
    const { start, end, text } = difference(field.value, state.value, Infinity, Infinity);
    field.setRangeText(text, start, end);
  }
  // Safari gives the focus to a field whose selection is set.
  const maySelect = document.activeElement === field && (isEdited || !isComposing);
  if (state.selection && maySelect && !isSame(state.selection, selectionOf(field))) {
    const [anchor, head] = state.selection;
    field.setSelectionRange(Math.min(anchor, head), Math.max(anchor, head), head < anchor ? "backward" : "forward");
  }
  state.known = selectionOf(field);
}

/**
 * The field's selection, if a screen reader or a phone's keyboard has moved it.
 * @param {Field} field
 */
export function movedSelection(field) {
  const selection = selectionOf(field);
  return isSame(selection, stateOf(field).known) ? undefined : selection;
}

/**
 * @param {Field} field
 * @param {Selection | undefined} selection
 */
export function reportSelection(field, selection = movedSelection(field)) {
  if (!selection) return;
  stateOf(field).known = selection;
  send({ select: [keyOf(field), ...selection] });
}

/** @param {HTMLElement} root */
export function listenToFields(root) {
  const follow = () => {
    const field = document.activeElement;
    if (isField(field) && !field.classList.contains("composing")) reportSelection(field);
  };
  document.addEventListener("selectionchange", follow, { capture: true });
  root.addEventListener("beforeinput", (event) => {
    follow();
    const key = KEYS.get(event.inputType);
    if (!key || !isField(event.target)) return;
    event.preventDefault();
    const modifiers = [false, key !== "Enter", false, false];
    send({ key: [key, "", true, modifiers] }, { key: [key, "", false, modifiers] });
  });
  root.addEventListener("input", (event) => isField(event.target) && reportEdit(event.target, event));
  root.addEventListener("compositionstart", ({ target }) => isField(target) && target.classList.add("composing"));
  root.addEventListener("compositionend", ({ target }) => {
    if (!isField(target)) return;
    target.classList.remove("composing");
    write(target);
  });
}

/** Edits that are egui's to make, and the keys for them. A phone's keyboard asks for them without pressing any. */
const KEYS = new Map([
  ["insertLineBreak", "Enter"],
  ["insertParagraph", "Enter"],
  ["historyUndo", "z"],
  ["historyRedo", "y"],
]);

/**
 * @param {Field} field
 * @param {Partial<InputEvent>} event
 */
function reportEdit(field, event) {
  const { value } = field;
  const afterCaret = value.length - (field.selectionEnd ?? 0);
  // Voice control can set a field's text without focusing it.
  if (document.activeElement !== field) field.focus();
  const state = stateOf(field);
  const selected = (state.selection ?? [0, 0]).toSorted((a, b) => a - b);
  const { start, end, text } = difference(state.value, value, selected[0], afterCaret);
  if (start !== selected[0] || end !== selected[1]) enqueue({ select: [keyOf(field), start, end] });
  const isTyped = event.inputType === "insertText" && !event.isComposing && /^[^\n]+$/.test(text);
  isComposing = Boolean(event.isComposing);
  send(isTyped ? { text } : { replaceSelected: [keyOf(field), text] });
  write(field);
  isComposing = false;
}

/**
 * The one replacement that turns `before` into `after`. Where that is ambiguous, the limits put it at the caret.
 * @param {string} before
 * @param {string} after
 * @param {number} maxPrefix
 * @param {number} maxSuffix
 */
function difference(before, after, maxPrefix, maxSuffix) {
  const shorter = Math.min(before.length, after.length);
  const splitsPair = (/** @type {number} */ at) => (before.codePointAt(at - 1) ?? 0) > 0xffff;
  let [prefix, suffix] = [0, 0];
  while (suffix < Math.min(shorter, maxSuffix) && before.at(-1 - suffix) === after.at(-1 - suffix)) suffix++;
  if (suffix > 0 && splitsPair(before.length - suffix)) suffix--;
  while (prefix < Math.min(shorter - suffix, maxPrefix) && before[prefix] === after[prefix]) prefix++;
  if (splitsPair(prefix)) prefix--;
  return { start: prefix, end: before.length - suffix, text: after.slice(prefix, after.length - suffix) };
}

/** @param {Field} field */
function stateOf(field) {
  const state = states.get(field);
  if (!state) throw new Error("not a field of the mirror");
  return state;
}

/**
 * @param {Field} field
 * @returns {Selection}
 */
function selectionOf(field) {
  const [start, end] = [field.selectionStart ?? 0, field.selectionEnd ?? 0];
  return field.selectionDirection === "backward" ? [end, start] : [start, end];
}

/**
 * @param {Selection | null} a
 * @param {Selection | null} b
 */
function isSame(a, b) {
  return a?.[0] === b?.[0] && a?.[1] === b?.[1];
}
