// The CPU back end and the reference, which run in the Rust half.

import { HostArray } from "./compiler.js";
import { Memory } from "./device-array.js";
import { deliver } from "./messages.js";

/** @import * as api from "./api.js" */
/** @import { HostData } from "./arrays.js" */
/** @import { Call, Operand } from "./call.js" */
/** @import { Source } from "./compiler.js" */
/** @import { Backend } from "./index.js" */

/** @implements {Backend} */
export class Cpu {
  device = null;
  #source;
  #outputs;
  #isReference;

  /**
   * @param {Source} source
   * @param {api.Port[]} outputs
   * @param {boolean} isReference
   */
  constructor(source, outputs, isReference) {
    this.#source = source;
    this.#outputs = outputs;
    this.#isReference = isReference;
  }

  async connect() {}

  /**
   * @param {string} _label
   * @param {HostData} data
   */
  async upload(_label, data) {
    return Object.assign(new Memory(null, data), { bytes: new Uint8Array(data.bytes) });
  }

  /**
   * @param {Call} call
   * @param {api.Handlers} handlers
   * @returns {Promise<Operand[]>}
   */
  async run({ inputs, outputs, request }, handlers) {
    const toRust = (/** @type {Operand} */ { type, extents, bytes = new Uint8Array() }) =>
      new HostArray(JSON.stringify({ type, extents }), bytes);
    const [names, data] = [[...inputs.keys()], [...inputs.values()].map(toRust)];
    const evaluation = this.#source.evaluate(request, names, data, this.#isReference);
    const messages = JSON.parse(evaluation.messages());
    const fromRust = (/** @type {HostArray} */ array) => ({ extents: [...array.extents()], bytes: array.intoBytes() });
    const arrays = evaluation.intoOutputs().map(fromRust);
    deliver(messages, handlers);
    return this.#outputs.map(({ name, type }, index) => {
      const [data, target] = [{ type, ...arrays[index] }, outputs.get(name)];
      if (!target) return data;
      return Object.assign(target === "device" ? new Memory(null, data) : target, { bytes: data.bytes });
    });
  }

  dispose() {
    this.#source.freeMemory();
  }
}
