// Arrays that stay on a pipeline's device between runs.

import { areExtents } from "./arrays.js";
import { allocationsOf, layoutOf } from "./compiler.js";
import { badArgument, fail, wrap } from "./errors.js";
import { factsOf } from "./shared-device.js";
import { checkBuffer, createParts, readParts } from "./transfer.js";

/** @import * as api from "./api.js" */
/** @import { HostData } from "./arrays.js" */
/** @import { Part, Shape } from "./transfer.js" */

/**
 * The layout of an array in a single buffer.
 * @param {Shape} shape
 * @returns {Part}
 */
export function wholePart({ type, extents }) {
  if (!areExtents(extents)) throw badArgument("a layout needs its extents as whole numbers");
  return JSON.parse(layoutOf(JSON.stringify({ type, extents })));
}

/** An array's memory: on a GPU a buffer for each of its parts, and on the CPU its dense bytes. */
export class Memory {
  /** @type {Part[]} More than one only if the array is larger than a binding. */
  parts = [];
  /** @type {GPUBuffer[]} */
  buffers = [];
  /** @type {Uint8Array | undefined} */
  bytes;
  isBorrowed = false;
  isDestroyed = false;

  /**
   * @param {GPUDevice | null} device
   * @param {Shape} shape
   */
  constructor(device, { type, extents }) {
    this.device = device;
    this.type = type;
    this.extents = Object.freeze([...extents]);
  }

  /**
   * @param {GPUDevice} device
   * @param {string} label
   * @param {Shape} shape
   * @param {Uint8Array} [bytes] Its contents.
   */
  static allocate(device, label, { type, extents }, bytes) {
    const memory = new Memory(device, { type, extents });
    memory.parts = JSON.parse(allocationsOf(JSON.stringify({ type, extents }), JSON.stringify(factsOf(device))));
    memory.buffers = createParts(device, label, memory, memory.parts, bytes);
    return memory;
  }

  /**
   * @param {GPUDevice} device
   * @param {string} name
   * @param {Shape} shape
   * @param {GPUBuffer} buffer The caller's.
   */
  static borrow(device, name, shape, buffer) {
    const part = wholePart(shape);
    checkBuffer(name, buffer, part);
    return Object.assign(new Memory(device, shape), { parts: [part], buffers: [buffer], isBorrowed: true });
  }

  /**
   * The buffer that holds a part. Only a borrowed one may not be cut as plans expect.
   * @param {string} name
   * @param {Part} part
   */
  bufferOf(name, part) {
    const equal = (/** @type {number[]} */ a, /** @type {number[]} */ b) => a.every((value, at) => value === b[at]);
    const index = this.parts.findIndex((own) => equal(own.origin, part.origin) && equal(own.extents, part.extents));
    if (index >= 0) return this.buffers[index];
    throw wrap("limit", `the GPUBuffer of \`${name}\` is more than the device can bind; a DeviceArray may be larger`);
  }

  /** @returns {Promise<HostData>} */
  async read() {
    const { device, type, extents } = this;
    const bytes = device ? await readParts(device, this, this.parts, this.buffers) : new Uint8Array(this.bytes ?? []);
    return { type, extents, bytes };
  }

  destroy() {
    if (!this.isBorrowed) this.buffers.forEach((buffer) => buffer.destroy());
    [this.bytes, this.isDestroyed] = [undefined, true];
  }
}

/** @implements {api.DeviceArray} */
export class DeviceArray {
  #memory;
  #asOutput;
  #handlers;

  /**
   * @param {Memory} memory
   * @param {(data: HostData) => api.Output<any>} asOutput
   * @param {api.Handlers} handlers
   */
  constructor(memory, asOutput, handlers) {
    this.#memory = memory;
    this.#asOutput = asOutput;
    this.#handlers = handlers;
    const { strides, byteLength } = wholePart(memory);
    this.type = memory.type;
    this.extents = memory.extents;
    this.strides = strides;
    this.byteLength = byteLength;
    this.buffer = memory.buffers.length === 1 ? memory.buffers[0] : null;
  }

  /** @param {DeviceArray} array */
  static memoryOf(array) {
    if (array.#memory.isDestroyed) throw badArgument("the DeviceArray has been destroyed");
    return array.#memory;
  }

  async read() {
    try {
      return this.#asOutput(await DeviceArray.memoryOf(this).read());
    } catch (error) {
      throw fail(error, this.#handlers);
    }
  }

  destroy() {
    this.#memory.destroy();
  }
}
