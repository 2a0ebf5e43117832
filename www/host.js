// What the module asks of the browser. web/src/browser.rs is the other side.

export function milliseconds() {
  return performance.now();
}

/** This page's address, without `?embed` or a link. */
export function page() {
  return location.origin + location.pathname;
}

/** @param {string} fragment With its `#`, or empty. */
export function showFragment(fragment) {
  try {
    history.replaceState(null, "", location.pathname + location.search + fragment);
  } catch {
    // A sandboxed iframe may not, and has no address bar either.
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

/**
 * @param {string} accept
 * @returns {Promise<{name: string, bytes: Uint8Array} | undefined>}
 */
export async function pickFile(accept) {
  const input = Object.assign(document.createElement("input"), { type: "file", accept });
  await new Promise((resolve) => {
    input.onchange = input.oncancel = resolve;
    input.click();
  });
  const file = input.files?.[0];
  return file && { name: file.name, bytes: new Uint8Array(await file.arrayBuffer()) };
}

/** @param {boolean} isShared */
export function storage(isShared) {
  return isShared ? localStorage : sessionStorage;
}
