// The service worker. It keeps one whole version of the site, and answers from that when the network doesn't.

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

// One origin may have several copies of the site. The page puts the version in this script's address.
const PREFIX = `tintype ${worker.registration.scope} `;
const CACHE = PREFIX + location.search;

async function install() {
  const { files } = await (await fetch("manifest.json", { cache: "no-cache" })).json();
  const requests = ["./", "manifest.json", ...Object.keys(files)].map((path) => new Request(path, { cache: "no-cache" }));
  await (await caches.open(CACHE)).addAll(requests);
  await worker.skipWaiting();
}

async function activate() {
  const older = (await caches.keys()).filter((name) => name.startsWith(PREFIX) && name !== CACHE);
  await Promise.all(older.map((name) => caches.delete(name)));
  await worker.clients.claim();
}

/** @param {Request} request */
async function answer(request) {
  try {
    return await fetch(request);
  } catch {
    return (await caches.match(request, { cacheName: CACHE, ignoreSearch: true })) ?? Response.error();
  }
}

worker.addEventListener("install", (event) => event.waitUntil(install()));
worker.addEventListener("activate", (event) => event.waitUntil(activate()));
worker.addEventListener("fetch", (event) => event.respondWith(answer(event.request)));
