// A `processes.Timer` for the npm package's CPU back end: node wasm_timer.js REQUEST.json
// Before it is ready, it saves the outputs of one run. A run's time includes the copies to and from wasm's memory.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { readNpy, writeNpy } from "../browser/npy.js";

const WARM_UP_MS = 500;
const RUNS = 7;

/** @type {{entry: string, source: string, params: object, inputs: Record<string, string>, outputs: Record<string, string>}} */
const request = JSON.parse(process.argv[2]);
const { compile } = await import(pathToFileURL(request.entry).href);
const pipeline = await compile(readFileSync(request.source, "utf8"), { backend: "cpu" });

/** @param {string} path */
function load(path) {
  const { className, extents, base64 } = readNpy(path);
  const TypedArray = Reflect.get(globalThis, className);
  return { data: new TypedArray(new Uint8Array(Buffer.from(base64, "base64")).buffer), extents };
}

const inputs = Object.fromEntries(Object.entries(request.inputs).map(([name, path]) => [name, load(path)]));
const run = () => pipeline.run({ inputs, params: request.params });
const outputs = await run();
for (const [name, path] of Object.entries(request.outputs)) {
  const { type, extents, data } = outputs[name];
  writeNpy(path, { type, extents, base64: Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString("base64") });
}
console.log("ready");
await once(process.stdin, "data");

// The engine optimises a function only once it has run for a while.
for (const start = performance.now(); performance.now() - start < WARM_UP_MS; ) await run();
const times = [];
while (times.length < RUNS) {
  const start = performance.now();
  await run();
  times.push(performance.now() - start);
}
console.log(JSON.stringify({ median_ms: times.sort((a, b) => a - b)[RUNS >> 1] }));
process.stdin.destroy();
