// A worker that answers the playground's questions. web/src/worker.rs has what it calls.

/**
 * @typedef {object} Exports
 * @property {WebAssembly.Memory} memory
 * @property {(length: number) => void} reserveMessage
 * @property {() => number} messageAddress
 * @property {() => number} messageLength
 * @property {() => void} answerMessage
 */

/** @type {Promise<Exports> | undefined} */
let started;

/**
 * Questions need only a clock and a way to report, so whatever else the module imports is left out.
 * @param {WebAssembly.Module} module
 */
async function instantiate(module) {
  /** @type {Record<string, Function>} */
  const offered = {
    milliseconds: () => performance.now(),
    postReport: (/** @type {number} */ address, /** @type {number} */ length) =>
      postMessage({ report: new Uint8Array(wasm.memory.buffer, address >>> 0, length).slice() }),
  };
  /** @type {Record<string, WebAssembly.ModuleImports>} */
  const imports = {};
  for (const { module: from, name } of WebAssembly.Module.imports(module)) {
    const refuse = () => {
      throw new Error(`a worker can't call ${name}`);
    };
    // wasm-bindgen imports a function by its name, or through a shim called `__wbg_NAME_HASH`.
    (imports[from] ??= {})[name] = Object.entries(offered).find(([own]) => `_${name}_`.includes(`_${own}_`))?.[1] ?? refuse;
  }
  const wasm = /** @type {Exports} */ ((await WebAssembly.instantiate(module, imports)).exports);
  return wasm;
}

/** @param {Exports} wasm */
function message(wasm) {
  return new Uint8Array(wasm.memory.buffer, wasm.messageAddress() >>> 0, wasm.messageLength() >>> 0);
}

/**
 * @param {Exports} wasm
 * @param {Uint8Array} question
 */
function answer(wasm, question) {
  try {
    wasm.reserveMessage(question.length);
    message(wasm).set(question);
    wasm.answerMessage();
  } catch (cause) {
    // A panic leaves its message. Running out of memory or of stack leaves none.
    const panic = new TextDecoder().decode(message(wasm).slice(0, 500));
    throw panic.startsWith("panicked") ? new Error(panic, { cause }) : cause;
  }
  return message(wasm).slice();
}

// The first message is the module, and the others are questions. Each gets one reply, which reports may come before.
addEventListener("message", async (/** @type {MessageEvent<WebAssembly.Module | Uint8Array>} */ { data }) => {
  try {
    const wasm = await (started ??= instantiate(/** @type {WebAssembly.Module} */ (data)));
    const bytes = data instanceof Uint8Array ? answer(wasm, data) : new Uint8Array();
    postMessage({ bytes, memoryBytes: wasm.memory.buffer.byteLength }, { transfer: [bytes.buffer] });
  } catch (error) {
    postMessage({ failure: error instanceof Error ? error.message : String(error) });
  }
});
