// The workers that parse, compile and run on the CPU. Each takes one question at a time, so that it can be stopped.

/** A cancelled question may go on this long, since most end sooner than a new worker starts. */
const GRACE_MS = 100;
const START_LIMIT_MS = 30_000;
const MAX_IDLE = 3;
/** WebAssembly's memory never shrinks, so a worker that has grown past this is replaced. */
const MAX_IDLE_BYTES = 256 << 20;
/** A worker that keeps a run's inputs is stopped when it has had nothing to do for this long. */
const KEEP_MS = 60_000;
const MAX_CPU_WORKERS = 8;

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
   * @param {(report: Uint8Array) => void} [onReport]
   * @returns {Promise<Reply>}
   */
  send(message, transfer, onReport) {
    const worker = /** @type {Worker} */ (this.#worker);
    return new Promise((resolve, reject) => {
      worker.onmessage = ({ data }) => {
        if ("report" in data) onReport?.(data.report);
        else if ("failure" in data) reject(new Error(data.failure));
        else resolve(data);
      };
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

/**
 * Those that keep the plans and the inputs of runs on the CPU, while they are idle.
 * @type {Map<number, {compiler: Compiler, expiry: ReturnType<typeof setTimeout>}>}
 */
const slots = new Map();

/**
 * @param {WebAssembly.Module} module
 * @param {number | undefined} slot
 */
function take(module, slot) {
  const kept = slot === undefined ? undefined : slots.get(slot);
  if (kept) {
    slots.delete(/** @type {number} */ (slot));
    clearTimeout(kept.expiry);
    return kept.compiler;
  }
  const compiler = idle.pop() ?? new Compiler(module);
  if (idle.length === 0) {
    const spare = new Compiler(module);
    idle.push(spare);
    spare.started.catch(() => idle.includes(spare) && idle.splice(idle.indexOf(spare), 1));
  }
  return compiler;
}

/**
 * @param {Compiler} compiler
 * @param {number | undefined} slot
 */
function release(compiler, slot, memoryBytes = 0) {
  if (slot !== undefined && !slots.has(slot)) {
    const expiry = setTimeout(() => slots.delete(slot) && compiler.stop(), KEEP_MS);
    return void slots.set(slot, { compiler, expiry });
  }
  if (memoryBytes > MAX_IDLE_BYTES) return compiler.stop();
  idle.push(compiler);
  if (idle.length > MAX_IDLE) idle.shift()?.stop();
}

export function cpuWorkers() {
  return Math.min(navigator.hardwareConcurrency || 1, MAX_CPU_WORKERS);
}

export function milliseconds() {
  return performance.now();
}

/** The page reports to no one. worker.js has a worker's own. */
export function postReport() {}

/**
 * The answer is rejected with a sentence for the user.
 * @param {WebAssembly.Module} module
 * @param {Uint8Array} view Into the page's own wasm memory.
 * @param {number | undefined} slot Questions with the same one go to the same worker, if that is free.
 * @param {((report: Uint8Array) => void) | undefined} onReport It isn't called after `cancel`.
 */
export function askWorker(module, view, slot, onReport) {
  const [compiler, question] = [take(module, slot), view.slice()];
  let state = /** @type {"starting" | "working" | "over"} */ ("starting");
  const answer = (async () => {
    await compiler.started;
    if (state === "over") return release(compiler, slot);
    state = "working";
    const reply = await compiler.send(question, [question.buffer], (report) => onReport?.(report)).catch((cause) => {
      compiler.stop();
      throw new Error(`the compiler has stopped: ${cause.message}`, { cause });
    });
    // The reply may have been on its way when the worker was stopped.
    if (state === "working") release(compiler, slot, reply.memoryBytes);
    else compiler.stop();
    state = "over";
    return reply.bytes;
  })();
  const stop = () => {
    if (state === "working") compiler.stop();
    state = "over";
  };
  const cancel = () => {
    onReport = undefined;
    if (state === "working") setTimeout(stop, GRACE_MS);
    else stop();
  };
  return { answer, cancel };
}
