// Loads the Rust half. Its file is a small module that decompresses the compiler, which it holds in a custom section.

import initializeCompiler from "./compiler.js";
import { wrap } from "./errors.js";
import initializeUnpacker, { decompress } from "./unpack.js";

/** @type {Promise<void> | undefined} */
let loading;

export async function loadCompiler() {
  loading ??= load();
  await loading.catch((error) => {
    loading = undefined;
    throw wrap("unavailable", error);
  });
}

async function load() {
  const unpacker = await WebAssembly.compile(await read(new URL("./compiler_bg.wasm", import.meta.url)));
  await initializeUnpacker({ module_or_path: unpacker });
  const [packed] = WebAssembly.Module.customSections(unpacker, "compiler");
  const compiler = decompress(new Uint8Array(packed));
  if (!compiler) throw new Error("compiler_bg.wasm is damaged");
  await initializeCompiler({ module_or_path: compiler });
}

/** @param {URL} url */
async function read(url) {
  // Node.js can't fetch a file, and an `import` of its module would trouble bundlers.
  const fs = url.protocol === "file:" ? globalThis.process?.getBuiltinModule("node:fs") : undefined;
  if (fs) return fs.readFileSync(url);
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} can't be fetched: status ${response.status}`);
  return response.arrayBuffer();
}
