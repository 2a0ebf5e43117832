// The workers that parse and compile. Each takes one question at a time, so that it can be stopped.

/** A cancelled question may go on this long, since most end sooner than a new worker starts. */
const GRACE_MS = 100;
const START_LIMIT_MS = 30_000;
const MAX_IDLE = 3;
/** WebAssembly's memory never shrinks, so a worker that has grown past this is replaced. */
const MAX_IDLE_BYTES = 256 << 20;

/** @typedef {{bytes: Uint8Array, memoryBytes: number}} Reply */

class Compiler {
  /** @type {Worker | undefined} */
  #worker;

  /** @param {WebAssembly.Module} module */
  constructor(module) {
    this.started = this.#start(module);
    // Whoever asks it is told.
    this.started.catch(() => this.stop());
  }

  /** @param {WebAssembly.Module} module */
  async #start(module) {
    let timer;
    try {
      this.#worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
      const timeout = new Promise((_, reject) => (timer = setTimeout(reject, START_LIMIT_MS, new Error("it timed out"))));
      await Promise.race([this.send(module, []), timeout]);
    } catch (cause) {
      throw new Error(`the compiler could not start: ${/** @type {Error} */ (cause).message}`, { cause });
    } finally {
      clearTimeout(timer);
    }
  }

  /**
   * @param {unknown} message
   * @param {Transferable[]} transfer
   * @returns {Promise<Reply>}
   */
  send(message, transfer) {
    const worker = /** @type {Worker} */ (this.#worker);
    return new Promise((resolve, reject) => {
      worker.onmessage = ({ data }) => ("failure" in data ? reject(new Error(data.failure)) : resolve(data));
      worker.onerror = (event) => {
        event.preventDefault();
        reject(new Error(event.message || "its script didn't load"));
      };
      worker.postMessage(message, transfer);
    });
  }

  stop() {
    this.#worker?.terminate();
  }
}

/**
 * The one that was used last is at the end. It may still have the parse and the plan that the next question is about.
 * @type {Compiler[]}
 */
const idle = [];

/** @param {WebAssembly.Module} module */
function take(module) {
  const compiler = idle.pop() ?? new Compiler(module);
  if (idle.length === 0) {
    const spare = new Compiler(module);
    idle.push(spare);
    spare.started.catch(() => idle.includes(spare) && idle.splice(idle.indexOf(spare), 1));
  }
  return compiler;
}

/** @param {Compiler} compiler */
function release(compiler) {
  idle.push(compiler);
  if (idle.length > MAX_IDLE) idle.shift()?.stop();
}

/**
 * The answer is rejected with a sentence for the user.
 * @param {WebAssembly.Module} module
 * @param {Uint8Array} view Into the page's own wasm memory.
 */
export function askWorker(module, view) {
  const [compiler, question] = [take(module), view.slice()];
  let state = /** @type {"starting" | "working" | "over"} */ ("starting");
  const answer = (async () => {
    await compiler.started;
    if (state === "over") return release(compiler);
    state = "working";
    const reply = await compiler.send(question, [question.buffer]).catch((cause) => {
      compiler.stop();
      throw new Error(`the compiler has stopped: ${cause.message}`, { cause });
    });
    // The reply may have been on its way when the worker was stopped.
    if (state === "working" && reply.memoryBytes <= MAX_IDLE_BYTES) release(compiler);
    else compiler.stop();
    state = "over";
    return reply.bytes;
  })();
  const stop = () => {
    if (state === "working") compiler.stop();
    state = "over";
  };
  return { answer, cancel: () => (state === "working" ? void setTimeout(stop, GRACE_MS) : stop()) };
}
