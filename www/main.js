// Starts the playground on the page's canvas. A cover hides it until then, and says why if it can't start.

/** @param {string} id */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

// A trap leaves the module unusable. The last frame stays on screen, so the text can still be read.
window.addEventListener("error", () => {
  element("crash").hidden = false;
});

try {
  // Imported here, so that a failed download is reported like any other failure.
  const tintype = await import("./tintype.js");
  await tintype.default();
  await tintype.startPlayground(/** @type {HTMLCanvasElement} */ (element("playground")));
  element("cover").hidden = true;
} catch (error) {
  element("status").textContent = `The playground could not start: ${error instanceof Error ? error.message : error}`;
  element("progress").hidden = true;
}
