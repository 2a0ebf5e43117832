// Shows a banner once the module has stopped for good. The last frame stays on screen, so the text can still be read.

/**
 * A trap leaves the module unusable, and so does an exception that unwinds through it. Any other error, as from an
 * extension or a `ResizeObserver`, leaves it running.
 * @param {unknown} error
 */
function report(error) {
  const isFatal = error instanceof WebAssembly.RuntimeError || (error instanceof Error && /wasm-function/.test(error.stack ?? ""));
  if (isFatal) document.getElementById("crash")?.removeAttribute("hidden");
}

window.addEventListener("error", (event) => report(event.error));
