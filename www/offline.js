// The service worker. It keeps a whole version of the site, for when the server fails, and for tabs that outlive a deploy.

/**
 * @typedef {{waitUntil(work: Promise<unknown>): void}} Extendable
 * @typedef {{request: Request, respondWith(response: Promise<Response>): void}} Fetch
 * @typedef {object} Worker The part of its scope that is used here, since the page's types don't have it.
 * @property {{scope: string}} registration
 * @property {{claim(): Promise<void>}} clients
 * @property {() => Promise<void>} skipWaiting
 * @property {(name: string, listener: (event: Extendable & Fetch) => void) => void} addEventListener
 */
const worker = /** @type {Worker} */ (/** @type {unknown} */ (self));

/** The build fills it in. */
const VERSION = "{{version}}";
/** How long the server has to send a page, if there is a copy of it. */
const TIMEOUT_MS = 3000;

// One origin may have several copies of the site.
const PREFIX = `tintype ${worker.registration.scope} `;
const CACHE = PREFIX + VERSION;

/**
 * What a file is cached under. Some hosts redirect `index.html`, and a redirected answer can't serve a navigation.
 * @param {string} url
 */
function cacheKey(url) {
  return new URL(url, location.href).pathname.replace(/\/index\.html$/, "/");
}

/** If it fails, the last version stays, and the next visit tries again. */
async function install() {
  const { version, code, files } = await (await fetch("manifest.json", { cache: "no-cache" })).json();
  if (version !== VERSION) throw new Error("the site is being replaced");
  const cache = await caches.open(CACHE);
  await cache.addAll(Object.keys(files).map((path) => new Request(cacheKey(path), { cache: "no-cache" })));
  const page = await (await cache.match("./"))?.text();
  if (!page?.includes(code)) throw new Error("the site is being replaced");
  await worker.skipWaiting();
}

/** The names of the site's caches, in the order in which they were made. */
async function versions() {
  return (await caches.keys()).filter((name) => name.startsWith(PREFIX));
}

/** Deletes the older versions, but for those that open tabs run. Each tab holds a lock on its script's URL. */
async function activate() {
  const { held = [] } = await navigator.locks.query();
  const scripts = new Set(held.map(({ name = "" }) => name));
  // A later one is still being installed.
  const all = await versions();
  for (const cacheName of all.slice(0, all.indexOf(CACHE) + 1).reverse()) {
    const inUse = (await (await caches.open(cacheName)).keys()).filter(({ url }) => scripts.delete(url));
    if (cacheName !== CACHE && inUse.length === 0) await caches.delete(cacheName);
  }
  await worker.clients.claim();
}

/**
 * A page comes from the server, so that a deploy shows at once, unless that fails or hangs.
 * @param {Request} request
 */
async function page(request) {
  const copy = await caches.match(cacheKey(request.url), { cacheName: CACHE, ignoreVary: true });
  if (!copy) return fetch(request);
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), TIMEOUT_MS);
  try {
    // The HTTP cache may have a page whose files have gone.
    const response = await fetch(request, { cache: "no-cache", signal: timeout.signal });
    if (response.status >= 500) return copy;
    // A server can also hang halfway through.
    await response.clone().blob();
    return response;
  } catch {
    return copy;
  } finally {
    clearTimeout(timer);
  }
}

/**
 * What a page loads comes from a copy if there is one. Code has a hash in its name, so no copy of it is stale.
 * @param {Request} request
 */
async function resource(request) {
  for (const cacheName of new Set([CACHE, ...(await versions())])) {
    const copy = await caches.match(cacheKey(request.url), { cacheName, ignoreVary: true });
    if (copy) return copy;
  }
  return fetch(request);
}

worker.addEventListener("install", (event) => event.waitUntil(install()));
worker.addEventListener("activate", (event) => event.waitUntil(activate()));
worker.addEventListener("fetch", (event) => {
  const { request } = event;
  if (request.method !== "GET" || !request.url.startsWith(worker.registration.scope)) return;
  event.respondWith(request.mode === "navigate" ? page(request) : resource(request));
});
