// An exported module's API. Having no Rust beside it, it checks calls and decodes the log itself.

import { checked, withKind } from "./device.js";
import { Executor } from "./executor.js";
import { CLASSES, bytesOf, checkBuffer, classOf, createParts, denseBytes, readParts } from "./transfer.js";

/** @import { Log, Param, Plan, Port, Value } from "./executor.js" */
/** @import { Type } from "./transfer.js" */

/** @typedef {GPUBuffer | GPUBuffer[]} Buffers One if the port `isWhole`, or else one for each of its `parts`. */

/**
 * @typedef {object} Call
 * @property {Record<string, Buffers>} [inputs]
 * @property {Record<string, Buffers>} outputs
 * @property {Record<string, Value>} [params]
 * @property {(line: string) => void} [onPrint] The default is `console.log`.
 */

/** A `require` that failed, which makes the outputs meaningless. */
export class RequirementError extends Error {
  /**
   * @param {string} text
   * @param {[number, number]} span The bytes of the .tin text that hold it.
   */
  constructor(text, span) {
    super(text ? `a requirement failed: ${text}` : "a requirement failed");
    this.name = "RequirementError";
    this.kind = "requirement";
    this.span = span;
  }
}

const badType = (/** @type {string} */ message) => withKind("argument", new TypeError(message));
const badValue = (/** @type {string} */ message) => withKind("argument", new RangeError(message));

/**
 * @param {GPUDevice} device
 * @param {Plan} plan
 * @param {string[]} shaders
 */
export async function createPipeline(device, plan, shaders) {
  for (const [limit, needed] of Object.entries(plan.limits)) {
    const allowed = Reflect.get(device.limits, limit);
    const message = `the pipeline needs ${limit} to be ${needed}, and it is ${allowed}`;
    if (allowed < needed) throw withKind("limit", new RangeError(message));
  }
  const executor = await Executor.load(device, plan, shaders);
  const uploadDefault = (/** @type {Port} */ port) =>
    port.default && createParts(device, port.name, port, port.parts, new Uint8Array(port.default));
  const defaults = await checked(device, () => plan.inputs.map(uploadDefault));
  const params = plan.params.map(withBigInts);
  const operands = (/** @type {Call} */ call) => ({
    ports: portBuffers(plan, defaults, call),
    params: paramWords(params, call.params ?? {}),
  });
  return {
    /**
     * Records a run. Once the encoder is submitted, the result reports the prints, and rejects if a `require` failed.
     * @param {GPUCommandEncoder} encoder
     * @param {Call} call
     */
    encode(encoder, call) {
      const readLog = executor.encode(encoder, operands(call));
      return async () => reportLog(plan.log, await readLog(), call);
    },

    /**
     * Submits a run. It waits for the kernels only if they print or require, or in a long `iterate`.
     * @param {Call} call
     */
    async run(call) {
      reportLog(plan.log, await executor.run(operands(call)), call);
    },

    destroy() {
      executor.destroy();
      defaults.flat().forEach((buffer) => buffer?.destroy());
    },
  };
}

/**
 * Memory for an input or an output, which holds `elements` if they are given: densely, first extent innermost.
 * @param {GPUDevice} device
 * @param {Port} port
 * @param {ArrayBufferView | ArrayBufferLike} [elements] A typed array of the port's type, or their bytes.
 * @returns {Buffers}
 */
export function createBuffer(device, port, elements) {
  const dense = elements === undefined || elements === null ? undefined : checkedBytes(port, elements);
  const buffers = createParts(device, port.name, port, port.parts, dense);
  return port.isWhole ? buffers[0] : buffers;
}

/**
 * @param {Port} port
 * @param {ArrayBufferView | ArrayBufferLike} elements
 */
function checkedBytes(port, elements) {
  const { name, type } = port;
  if (![...CLASSES[type], "ArrayBuffer", "SharedArrayBuffer", "DataView"].includes(classOf(elements))) {
    const classes = `${CLASSES[type].join(", ")} or ArrayBuffer`;
    throw badType(`\`${name}\` is ${type}, so it takes ${classes}, not ${classOf(elements)}`);
  }
  const dense = ArrayBuffer.isView(elements) ? bytesOf(elements) : new Uint8Array(elements);
  if (dense.length === denseBytes(port)) return dense;
  throw badValue(`\`${name}\` takes ${denseBytes(port)} bytes, not ${dense.length}`);
}

/**
 * The elements in a port's memory, without the padding.
 * @param {GPUDevice} device
 * @param {Port} port
 * @param {Buffers} buffers
 */
export async function readBuffer(device, port, buffers) {
  return (await readParts(device, port, port.parts, byPart(port, buffers))).buffer;
}

/**
 * @param {Port} port
 * @param {Buffers} given
 */
function byPart({ name, isWhole, parts }, given) {
  if (isWhole) return [/** @type {GPUBuffer} */ (given)];
  if (Array.isArray(given) && given.length === parts.length) return given;
  throw badType(`\`${name}\` is in tiles, so it needs an array of ${parts.length} GPUBuffers`);
}

/**
 * For the inputs and then the outputs, a buffer for each of their parts.
 * @param {Plan} plan
 * @param {(GPUBuffer[] | undefined)[]} defaults By input.
 * @param {Call} call
 */
function portBuffers(plan, defaults, call) {
  const check = (/** @type {Port} */ port, /** @type {Buffers} */ given) => {
    const buffers = byPart(port, given);
    port.parts.forEach((part, index) => checkBuffer(port.name, buffers[index], part));
    return buffers;
  };
  const givenInputs = byName("input", plan.inputs, call.inputs ?? {});
  const givenOutputs = byName("output", plan.outputs, call.outputs ?? {});
  const inputs = plan.inputs.map((port, index) => {
    const given = givenInputs[index];
    return (!given && defaults[index]) || check(port, given);
  });
  const outputs = plan.outputs.map((port, index) => check(port, givenOutputs[index]));
  /** @type {Map<GPUBuffer, number>} */
  const uses = new Map();
  for (const buffer of [...inputs, ...outputs].flat()) uses.set(buffer, (uses.get(buffer) ?? 0) + 1);
  const aliased = plan.outputs.find((_, index) => outputs[index].some((buffer) => uses.get(buffer) !== 1));
  if (aliased) throw badType(`the output \`${aliased.name}\` needs a buffer of its own`);
  return [...inputs, ...outputs];
}

/**
 * The given values, in the order of their declarations.
 * @template T
 * @param {string} noun
 * @param {{name: string}[]} declared
 * @param {Record<string, T>} given
 * @returns {T[]}
 */
function byName(noun, declared, given) {
  const values = [];
  for (const [name, value] of Object.entries(given)) {
    const index = declared.findIndex((each) => each.name === name);
    if (index < 0) throw badType(`the pipeline has no ${noun} called \`${name}\``);
    values[index] = value;
  }
  return values;
}

/**
 * @param {Param} param As it is in a `Plan`.
 * @returns {Param}
 */
export function withBigInts(param) {
  if (!param.type.endsWith("64")) return param;
  return { ...param, default: BigInt(param.default), min: BigInt(param.min), max: BigInt(param.max) };
}

/**
 * @param {Param[]} params
 * @param {Record<string, Value>} given
 */
function paramWords(params, given) {
  const values = byName("param", params, given);
  const words = params.flatMap(({ name, type, default: planned, min, max, fixed }, index) => {
    const [value, isFloat, isWide] = [values[index] ?? planned, type.startsWith("f"), type.endsWith("64")];
    const isNumber = typeof value === "bigint" || (isFloat ? typeof value === "number" : Number.isInteger(value));
    if (type === "bool" ? typeof value !== "boolean" : !isNumber) {
      throw badType(`the param \`${name}\` is of type ${type}, so it can't be ${value}`);
    }
    const round = (/** @type {Value} */ each) => (isFloat ? roundTo(type, Number(each)) : BigInt(each));
    const number = round(value);
    if (fixed ? number !== round(planned) : !(round(min) <= number && number <= round(max))) {
      const allowed = fixed ? `these kernels were compiled for ${planned}` : `its range is ${min} to ${max}`;
      throw badValue(`the param \`${name}\` is ${value}, and ${allowed}`);
    }
    const bits = typeof number === "bigint" ? BigInt64Array.of(number) : Float32Array.of(number);
    return [...new Uint32Array(bits.buffer, 0, isWide ? 2 : 1)];
  });
  return new Uint32Array(words);
}

/**
 * The nearest float of this type, with ties to even. Not every browser has `Math.f16round`.
 * @param {Type} type
 * @param {number} number
 */
function roundTo(type, number) {
  if (type === "f32") return Math.fround(number);
  const step = 2 ** (Math.max(Math.floor(Math.log2(Math.abs(number))), -14) - 10);
  // Adding 2^52 rounds a double to an integer.
  return Math.sign(number) * (Math.abs(number) / step + 2 ** 52 - 2 ** 52) * step;
}

/**
 * A log is a count of prints and one of failures, then records: the first failure, and the prints that fit.
 * @param {Log | null} log
 * @param {Uint32Array | undefined} words
 * @param {Call} call
 */
function reportLog(log, words, call) {
  if (!log || !words) return;
  const [{ headerWords, recordWords, capacity, sites }, onPrint] = [log, call.onPrint ?? console.log];
  const message = (/** @type {number} */ record) => {
    let at = headerWords + record * recordWords;
    const { span, parts } = sites[words[at]];
    const nextWord = () => words[++at];
    const texts = parts.map((part) => (typeof part === "string" ? part : formatValue(part.type, nextWord)));
    return { span, text: texts.join(" ") };
  };
  for (let record = 1; record <= Math.min(words[0], capacity); record++) onPrint(message(record).text);
  if (words[0] > capacity) console.warn(`${words[0] - capacity} more printed lines were dropped`);
  if (words[1]) throw new RequirementError(message(0).text, message(0).span);
}

/**
 * A value as `tintype run` prints it: a float with the fewest digits that tell it apart.
 * @param {Type} type
 * @param {() => number} nextWord
 */
function formatValue(type, nextWord) {
  const word = nextWord();
  if (type === "bool") return String(word !== 0);
  if (type.endsWith("64")) {
    const bits = (BigInt(nextWord()) << 32n) | BigInt(word);
    return String(type === "i64" ? BigInt.asIntN(64, bits) : bits);
  }
  if (!type.startsWith("f")) return String(type.startsWith("i") ? word | 0 : word);
  const [value] = new Float32Array(new Uint32Array([word]).buffer);
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "inf");
  if (value === 0) return word ? "-0.0" : "0.0";
  let digits = 1;
  while (Math.fround(Number(value.toPrecision(digits))) !== value) digits++;
  const short = Number(value.toPrecision(digits));
  if (Math.abs(short) < 1e-4 || Math.abs(short) >= 1e16) return short.toExponential().replace("+", "");
  return Number.isInteger(short) ? `${short}.0` : String(short);
}
