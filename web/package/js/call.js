// Turns the options of `run` into operands, and into the request that the Rust half checks and binds.

import { areExtents, hostData } from "./arrays.js";
import { DeviceArray, Memory } from "./device-array.js";
import { badArgument } from "./errors.js";

/** @import * as api from "./api.js" */
/** @import { HostData } from "./arrays.js" */
/** @import { Source } from "./compiler.js" */

/** @typedef {HostData | Memory} Operand */

/**
 * @typedef {object} Call
 * @property {Map<string, Operand>} inputs
 * @property {Map<string, Memory | "device">} outputs Those that stay on the device.
 * @property {string} request As ../src/request.rs reads it.
 */

/**
 * @param {Source} source
 * @param {Pick<api.Pipeline, "inputs" | "outputs" | "device">} pipeline
 * @param {Required<Pick<api.RunOptions<string>, "inputs" | "outputs" | "params">>} options
 * @param {api.CompileOptions["schedule"]} schedule
 * @returns {Call}
 */
export function makeCall(source, pipeline, options, schedule = "file") {
  /** @type {Call["inputs"]} */
  const inputs = new Map();
  for (const port of pipeline.inputs.filter(({ name }) => Object.hasOwn(options.inputs, name))) {
    const given = /** @type {api.HostInput} */ (options.inputs[port.name]);
    inputs.set(port.name, memoryOf(pipeline.device, port, given) ?? hostData(source, port, given));
  }
  /** @type {Call["outputs"]} */
  const outputs = new Map();
  for (const port of pipeline.outputs.filter(({ name }) => Object.hasOwn(options.outputs, name))) {
    const given = options.outputs[port.name];
    const operand = given === "device" ? given : memoryOf(pipeline.device, port, given);
    if (operand) outputs.set(port.name, operand);
    else throw badArgument(`the output \`${port.name}\` takes "device", a DeviceArray or \`{ buffer, extents }\``);
  }

  /** @type {unknown[]} The Rust half tells memory apart by its first position here. */
  const identities = [];
  const describe = (/** @type {Operand | "device" | undefined} */ operand) => {
    if (operand === undefined) return "undeclared";
    if (operand === "device") return "allocate";
    const shape = { type: operand.type, extents: operand.extents };
    if (!(operand instanceof Memory)) return { host: shape };
    const identity = operand.buffers[0] ?? operand;
    identities.push(identity);
    return { resident: { memory: identities.indexOf(identity), shape } };
  };
  const request = {
    inputs: Object.keys(options.inputs).map((name) => [name, describe(inputs.get(name))]),
    outputs: Object.keys(options.outputs).map((name) => [name, describe(outputs.get(name))]),
    params: Object.entries(options.params).map(([name, value]) => [name, toJson(value)]),
    schedule: String(schedule),
  };
  return { inputs, outputs, request: JSON.stringify(request) };
}

/**
 * The memory that `given` stands for, unless it is data on the host.
 * @param {GPUDevice | null} device
 * @param {api.Port} port
 * @param {any} given
 */
function memoryOf(device, { name, type }, given) {
  if (given instanceof DeviceArray) {
    const memory = DeviceArray.memoryOf(given);
    if (memory.device !== device) throw badArgument(`the array for \`${name}\` is on another device`);
    return memory;
  }
  // A typed array has a `buffer` too.
  if (given?.buffer === undefined || ArrayBuffer.isView(given)) return undefined;
  if (!device) throw badArgument(`\`${name}\` is given a GPUBuffer, and the pipeline runs on the CPU`);
  const { buffer, extents } = given;
  if (areExtents(extents)) return Memory.borrow(device, name, { type, extents }, buffer);
  throw badArgument(`\`${name}\` needs its extents as whole numbers: give \`{ buffer, extents }\``);
}

/**
 * A `bigint` crosses to and from the Rust half as an object with its digits.
 * @param {unknown} value
 */
function toJson(value) {
  return typeof value === "bigint" ? { bigint: String(value) } : value;
}

/**
 * @param {string} _key
 * @param {any} value
 */
export function fromJson(_key, value) {
  return typeof value?.bigint === "string" ? BigInt(value.bigint) : value;
}
