// What the module asks of the browser. web/src/browser.rs is the other side.

/** This page's address, without `?embed` or a link. */
export function page() {
  return location.origin + location.pathname;
}

/**
 * @param {string} fragment With its `#`, or empty.
 * @param {string} state
 * @param {boolean} isNew Whether the history gets another entry, and the current one stays as it is.
 */
export function showAddress(fragment, state, isNew) {
  try {
    history[isNew ? "pushState" : "replaceState"](state, "", location.pathname + location.search + fragment);
  } catch {
    // A sandboxed iframe may not, and has no address bar either.
  }
}

/** @type {ClipboardEvent | undefined} */
let clipboardEvent;
for (const name of /** @type {const} */ (["copy", "cut"])) {
  window.addEventListener(name, (event) => (clipboardEvent = event), { capture: true });
}

/**
 * Resolves to whether the text is on the clipboard. If it isn't, a dialog offers it to the browser's own Copy.
 * @param {string} text
 * @param {boolean} isDark
 */
export async function copyText(text, isDark) {
  // While Ctrl+C or Ctrl+X is being handled, this way needs neither HTTPS nor a permission.
  if (clipboardEvent?.eventPhase && clipboardEvent.clipboardData) {
    clipboardEvent.clipboardData.setData("text/plain", text);
    return true;
  }
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const dialog = /** @type {HTMLDialogElement} */ (document.getElementById("uncopied"));
    const field = /** @type {HTMLTextAreaElement} */ (dialog.querySelector("textarea"));
    dialog.style.colorScheme = isDark ? "dark" : "light";
    field.value = text;
    dialog.showModal();
    field.setSelectionRange(0, text.length, "backward");
    field.scrollTop = 0;
    return false;
  }
}

/** @param {string} path Within the site. */
export async function fetchBytes(path) {
  const response = await fetch(new URL(path, import.meta.url));
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

/**
 * @param {string} name
 * @param {Uint8Array<ArrayBuffer>} bytes
 */
export function download(name, bytes) {
  const href = URL.createObjectURL(new Blob([bytes]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A phone's picker greys out the extensions that it doesn't know, such as `.tin`. An iPad calls itself a Mac. */
function filtersByExtension() {
  const { userAgent, maxTouchPoints } = navigator;
  return !/iPhone|iPad|Android/.test(userAgent) && !(/Macintosh/.test(userAgent) && maxTouchPoints > 1);
}

/**
 * @param {string} accept
 * @param {boolean} multiple
 * @returns {Promise<{name: string, bytes: Uint8Array}[]>}
 */
export async function pickFiles(accept, multiple) {
  const input = Object.assign(document.createElement("input"), { type: "file", hidden: true, multiple });
  if (filtersByExtension()) input.accept = accept;
  // iOS collects an input that isn't in the document before it fires.
  document.body.append(input);
  await new Promise((resolve) => {
    input.onchange = input.oncancel = resolve;
    input.click();
  });
  input.remove();
  const files = Array.from(input.files ?? []);
  return Promise.all(files.map(async (file) => ({ name: file.name, bytes: new Uint8Array(await file.arrayBuffer()) })));
}

/** @param {boolean} isShared */
export function storage(isShared) {
  return isShared ? localStorage : sessionStorage;
}

let hasAskedToPersist = false;

/** Asks the browser never to clear the drafts, as Safari does after 7 days without a visit. */
export function persistStorage() {
  // Firefox alone would prompt, and it clears nothing by age.
  if (hasAskedToPersist || /Firefox\//.test(navigator.userAgent)) return;
  hasAskedToPersist = true;
  navigator.storage?.persist().catch(console.warn);
}
