// The page's side of the service worker in offline.js.

/** Holds a lock while the page is open, which tells the service worker to keep this version's files through a deploy. */
function holdVersion() {
  // A page that held a lock couldn't enter the back/forward cache.
  const hidden = new Promise((resolve) => window.addEventListener("pagehide", resolve, { once: true }));
  hidden.then(() => window.addEventListener("pageshow", holdVersion, { once: true }));
  navigator.locks.request(import.meta.url, { mode: "shared" }, () => hidden).catch(console.warn);
}

let isKept = false;

/** Where storage is blocked or the page is insecure, it rejects, and the site works online only. */
export async function keepOffline() {
  if (isKept) return;
  isKept = true;
  holdVersion();
  await navigator.serviceWorker.register("./offline.js");
}
