// The package's entry point. api.d.ts describes it.

import { asOutput, hostData } from "./arrays.js";
import { fromJson, makeCall } from "./call.js";
import { Source } from "./compiler.js";
import { Cpu } from "./cpu.js";
import { DeviceArray, Memory, wholePart } from "./device-array.js";
import { badArgument, fail, wrap } from "./errors.js";
import { Gpu } from "./gpu.js";
import { loadCompiler } from "./load.js";
import { deliver } from "./messages.js";
import { sharedDevice } from "./shared-device.js";

export { TintypeError } from "./errors.js";

/** @import * as api from "./api.js" */
/** @import { HostData } from "./arrays.js" */
/** @import { Call, Operand } from "./call.js" */

/**
 * What runs one pipeline's calls.
 * @typedef {object} Backend
 * @property {GPUDevice | null} device
 * @property {() => Promise<void>} connect Brings `device` up to date.
 * @property {(label: string, data: HostData) => Promise<Memory>} upload
 * @property {(call: Call, handlers: api.Handlers) => Promise<Operand[]>} run Gives the outputs, in order.
 * @property {() => void} dispose
 */

/** @type {typeof api.compile} */
export async function compile(text, options = {}) {
  try {
    await loadCompiler();
    if (typeof text !== "string") throw badArgument("`compile` takes the text of a pipeline");
    const { memoryBudget = 1 } = options;
    if (!Number.isSafeInteger(memoryBudget) || memoryBudget < 1) {
      throw badArgument(`\`memoryBudget\` is a whole number of bytes above 0, not ${memoryBudget}`);
    }
    const imports = options.imports ?? {};
    if (Object.values(imports).some((file) => typeof file !== "string")) {
      throw badArgument("`imports` is an object with the text of each file under its path");
    }
    const source = new Source(options.name ?? "pipeline.tin", text, Object.keys(imports), Object.values(imports));
    const device = await chooseDevice(options);
    const mayFallBack = device && !options.device && options.backend !== "webgpu";
    const warnings = mayFallBack ? JSON.parse(source.needsCpu()) : [];
    deliver({ warnings }, options);
    return new Pipeline(source, warnings.length > 0 ? undefined : device, { ...options });
  } catch (error) {
    throw fail(error, options);
  }
}

/**
 * Gives nothing for the CPU.
 * @param {api.CompileOptions} options
 */
async function chooseDevice({ backend = "auto", device }) {
  if (!["auto", "webgpu", "cpu", "reference"].includes(backend)) {
    throw badArgument(`\`backend\` is auto, webgpu, cpu or reference, not \`${backend}\``);
  }
  const chosen = backend === "cpu" || backend === "reference" ? undefined : (device ?? (await sharedDevice()));
  if (chosen || backend !== "webgpu") return chosen;
  throw wrap("unavailable", "WebGPU is not available; a page needs HTTPS or localhost to use it");
}

/** @implements {api.Pipeline} */
class Pipeline {
  #source;
  /** @type {Backend} */
  #backend;
  #options;
  /** @type {Promise<unknown>} The end of the queue. Runs share one plan, and so go one at a time. */
  #queue = Promise.resolve();

  /**
   * @param {Source} source
   * @param {GPUDevice | undefined} device
   * @param {api.CompileOptions} options
   */
  constructor(source, device, options) {
    const { inputs, outputs, params, warnings } = JSON.parse(source.interface(), fromJson);
    const isReference = options.backend === "reference";
    this.#source = source;
    this.#backend = device ? new Gpu(source, device, options) : new Cpu(source, outputs, isReference);
    this.#options = options;
    /** @type {api.Pipeline["backend"]} */
    this.backend = device ? "webgpu" : isReference ? "reference" : "cpu";
    /** @type {api.Port[]} */
    this.inputs = inputs;
    /** @type {api.Port[]} */
    this.outputs = outputs;
    /** @type {api.Param[]} */
    this.params = params;
    deliver({ warnings }, options);
  }

  get device() {
    return this.#backend.device;
  }

  /**
   * @param {api.RunOptions<string>} options
   * @returns {Promise<any>}
   */
  run({ inputs = {}, outputs = {}, params = {}, ...given } = {}) {
    const defined = Object.entries(given).filter(([, handler]) => handler);
    const handlers = { ...this.#options, ...Object.fromEntries(defined) };
    const options = { inputs: { ...inputs }, outputs: { ...outputs }, params: { ...params } };
    return this.#enqueue(handlers, async () => {
      await this.#backend.connect();
      const results = await this.#backend.run(makeCall(this.#source, this, options, this.#options.schedule), handlers);
      const entries = this.outputs.map(({ name }, index) => {
        const target = options.outputs[name];
        return [name, target instanceof DeviceArray ? target : this.#present(name, results[index])];
      });
      return Object.fromEntries(entries);
    });
  }

  /**
   * @param {string} name
   * @param {api.HostInput} data
   */
  upload(name, data) {
    return this.#enqueue(this.#options, async () => {
      const port = this.inputs[this.#source.inputIndex(String(name))];
      await this.#backend.connect();
      return this.#deviceArray(name, await this.#backend.upload(name, hostData(this.#source, port, data)));
    });
  }

  /**
   * @param {api.Type} type
   * @param {readonly number[]} extents
   */
  layout(type, extents) {
    const { strides, byteLength } = wholePart({ type, extents });
    return { strides, byteLength };
  }

  dispose() {
    return this.#enqueue(this.#options, async () => this.#backend.dispose());
  }

  /**
   * @template T
   * @param {api.Handlers} handlers
   * @param {() => Promise<T>} work
   */
  #enqueue(handlers, work) {
    const result = this.#queue.then(work).catch((error) => Promise.reject(fail(error, handlers)));
    this.#queue = result.catch(() => {});
    return result;
  }

  /**
   * @param {string} name
   * @param {Operand} result
   */
  #present(name, result) {
    if (result instanceof Memory) return this.#deviceArray(name, result);
    return asOutput(this.#source, name, result, this.#options);
  }

  /**
   * @param {string} name
   * @param {Memory} memory
   */
  #deviceArray(name, memory) {
    return new DeviceArray(memory, (data) => asOutput(this.#source, name, data, this.#options), this.#options);
  }
}
