// The package's entry point. api.d.ts describes it.

import { elements, shaped } from "./arrays.js";
import initialize, { Source } from "./compiler.js";
import { Gpu, sharedDevice } from "./gpu.js";
import { RequirementError, bytesOf } from "./host.js";

/** @import * as api from "./api.js" */
/** @import { AnyTensor } from "./arrays.js" */

export class TintypeError extends Error {
  /** @param {api.Diagnostic[]} diagnostics */
  constructor(diagnostics) {
    const errors = diagnostics.filter(({ severity }) => severity === "error");
    super(errors.map(({ rendered }) => rendered).join("\n\n"));
    this.name = "TintypeError";
    this.diagnostics = diagnostics;
  }
}

/** @type {Promise<unknown> | undefined} */
let loading;

async function loadCompiler() {
  const url = new URL("./compiler_bg.wasm", import.meta.url);
  // Node.js can't fetch a file, and an `import` of its module would trouble bundlers.
  const fs = url.protocol === "file:" ? globalThis.process?.getBuiltinModule("node:fs") : undefined;
  loading ??= initialize({ module_or_path: fs ? fs.readFileSync(url) : url });
  await loading.catch((error) => {
    loading = undefined;
    throw error;
  });
}

/** @type {typeof api.compile} */
export async function compile(text, options = {}) {
  await loadCompiler();
  /** @type {Source | undefined} */
  let source;
  try {
    if (typeof text !== "string") throw new TypeError("`compile` takes the text of a pipeline");
    source = new Source(options.name ?? "pipeline.tin", text);
    return new Pipeline(source, await chooseGpu(options), options);
  } catch (error) {
    throw fail(error, source, options);
  }
}

/** @param {api.CompileOptions} options */
async function chooseGpu({ backend = "auto", device }) {
  if (!["auto", "webgpu", "reference"].includes(backend)) {
    throw new TypeError(`\`backend\` is auto, webgpu or reference, not \`${backend}\``);
  }
  if (backend === "reference") return undefined;
  if (device || (await sharedDevice())) return new Gpu(device);
  if (backend === "webgpu") throw new Error("WebGPU is not available; a page needs HTTPS or localhost to use it");
  return undefined;
}

/** @implements {api.Pipeline} */
class Pipeline {
  #source;
  #gpu;
  #options;
  /** @type {Promise<unknown>} Runs take turns, since they share one plan. */
  #turn = Promise.resolve();

  /**
   * @param {Source} source
   * @param {Gpu | undefined} gpu
   * @param {api.CompileOptions} options
   */
  constructor(source, gpu, options) {
    this.#source = source;
    this.#gpu = gpu;
    this.#options = options;
    const { inputs, outputs, params, warnings } = JSON.parse(source.interface(), fromJson);
    /** @type {api.Pipeline["backend"]} */
    this.backend = gpu ? "webgpu" : "reference";
    /** @type {api.Port[]} */
    this.inputs = inputs;
    /** @type {api.Port[]} */
    this.outputs = outputs;
    /** @type {api.Param[]} */
    this.params = params;
    warn(warnings, options);
  }

  /** @param {api.RunOptions} options */
  run({ inputs = {}, params = {}, ...given } = {}) {
    const defined = Object.entries(given).filter(([, handler]) => handler);
    const handlers = { ...this.#options, ...Object.fromEntries(defined) };
    const call = { inputs: { ...inputs }, params: { ...params } };
    return this.#inTurn(() =>
      this.#run(call, handlers).catch((error) => Promise.reject(fail(error, this.#source, handlers))),
    );
  }

  dispose() {
    return this.#inTurn(async () => this.#gpu?.dispose());
  }

  /**
   * @template T
   * @param {() => Promise<T>} work
   */
  #inTurn(work) {
    const result = this.#turn.then(work);
    this.#turn = result.catch(() => {});
    return result;
  }

  /**
   * @param {Required<Pick<api.RunOptions, "inputs" | "params">>} call
   * @param {api.Handlers} handlers
   */
  async #run({ inputs, params }, handlers) {
    const unknown = Object.keys(inputs).find((name) => !this.inputs.some((port) => port.name === name));
    if (unknown !== undefined) throw new TypeError(`the pipeline has no input called \`${unknown}\``);
    const tensors = this.inputs.map((port, index) =>
      Object.hasOwn(inputs, port.name) ? shaped(this.#source, port, index, inputs[port.name]) : undefined,
    );
    const request = {
      shapes: tensors.map((tensor) => tensor?.extents),
      params: Object.entries(params).map(([name, value]) => [name, toJson(value)]),
      schedule: this.#options.schedule ?? "file",
    };
    const onPrint = handlers.onPrint ?? console.log;
    const onWarnings = (/** @type {api.Diagnostic[]} */ warnings) => warn(warnings, handlers);
    const values = { ...Object.fromEntries(this.params.map((param) => [param.name, param.default])), ...params };
    const results = this.#gpu
      ? await this.#gpu.run(this.#source, request, { tensors, params: values, onPrint, onWarnings })
      : this.#evaluate(request, tensors, onPrint, onWarnings);
    return Object.fromEntries(results.map((result, index) => [this.outputs[index].name, this.#output(index, result)]));
  }

  /**
   * @param {object} request
   * @param {(AnyTensor | undefined)[]} tensors
   * @param {(line: string) => void} onPrint
   * @param {(warnings: api.Diagnostic[]) => void} onWarnings
   */
  #evaluate(request, tensors, onPrint, onWarnings) {
    const given = tensors.flatMap((tensor) => (tensor ? [bytesOf(tensor.data)] : []));
    const data = new Uint8Array(given.reduce((size, bytes) => size + bytes.length, 0));
    given.reduce((offset, bytes) => (data.set(bytes, offset), offset + bytes.length), 0);
    /** @type {{extents: number[][], prints: string[], dropped: number, failure: api.Diagnostic[], warnings: api.Diagnostic[]}} */
    const outcome = JSON.parse(this.#source.evaluate(JSON.stringify(request), data));
    const results = outcome.extents.map((extents) => ({ extents, bytes: this.#source.take().buffer }));
    onWarnings(outcome.warnings);
    outcome.prints.forEach((line) => onPrint(line));
    if (outcome.dropped) console.warn(`${outcome.dropped} more printed lines were dropped`);
    if (outcome.failure.length) throw new TintypeError(outcome.failure);
    return results;
  }

  /**
   * @param {number} index
   * @param {{extents: number[], bytes: ArrayBuffer}} result
   * @returns {api.Output<any>}
   */
  #output(index, { extents, bytes }) {
    const [{ type }, source] = [this.outputs[index], this.#source];
    const toImageData = () => {
      try {
        const [width, height] = source.write_image(index, new Uint32Array(extents), new Uint8Array(bytes));
        const data = new Uint8ClampedArray(source.take().buffer);
        return globalThis.ImageData ? new ImageData(data, width, height) : /** @type {ImageData} */ ({ data, width, height });
      } catch (error) {
        throw fail(error, source, this.#options);
      }
    };
    return { type, extents, data: elements(type, bytes), toImageData };
  }
}

/**
 * A `bigint` crosses to and from the compiler as an object with its digits.
 * @param {unknown} value
 */
function toJson(value) {
  return typeof value === "bigint" ? { bigint: String(value) } : value;
}

/**
 * @param {string} _key
 * @param {any} value
 */
function fromJson(_key, value) {
  return typeof value?.bigint === "string" ? BigInt(value.bigint) : value;
}

/**
 * @param {api.Diagnostic[]} warnings
 * @param {api.Handlers} handlers
 */
function warn(warnings, { onWarning = ({ rendered }) => console.warn(rendered) }) {
  warnings.forEach((warning) => onWarning(warning));
}

/**
 * Makes whatever was thrown into a `TintypeError`, and shows it to the handler. The compiler throws JSON.
 * @param {unknown} thrown
 * @param {Source | undefined} source
 * @param {api.Handlers} handlers
 */
function fail(thrown, source, { onError }) {
  const diagnose = () => {
    const message = thrown instanceof Error ? thrown.message : String(thrown);
    if (source && thrown instanceof RequirementError) {
      return JSON.parse(source.diagnose(message, new Uint32Array(thrown.span)));
    }
    if (typeof thrown === "string" && thrown.startsWith("[{")) return JSON.parse(thrown);
    return [{ severity: "error", message, line: null, column: null, hints: [], rendered: `error: ${message}` }];
  };
  const error = thrown instanceof TintypeError ? thrown : new TintypeError(diagnose());
  if (thrown instanceof Error && thrown !== error) error.cause = thrown;
  onError?.(error);
  return error;
}
