// The WebGPU back end. The Rust half binds and plans each call, and this moves the data and runs the plan.

import { Memory } from "./device-array.js";
import { checked } from "./device.js";
import { wrap } from "./errors.js";
import { Executor } from "./executor.js";
import { deliver } from "./messages.js";
import { factsOf, sharedDevice } from "./shared-device.js";
import { allocateBytes, createParts, denseBytes, downloadPart, readParts, uploadPart } from "./transfer.js";

/** @import * as api from "./api.js" */
/** @import { HostData } from "./arrays.js" */
/** @import { Call, Operand } from "./call.js" */
/** @import { Source } from "./compiler.js" */
/** @import { Plan, Port, Streamer } from "./executor.js" */
/** @import { Backend } from "./index.js" */

/** @implements {Backend} */
export class Gpu {
  #source;
  #options;
  /** @type {{plan: Plan, executor: Executor} | undefined} The last run's, on the current device. */
  #loaded;

  /**
   * @param {Source} source
   * @param {GPUDevice} device
   * @param {api.CompileOptions} options
   */
  constructor(source, device, options) {
    this.#source = source;
    this.#options = options;
    this.device = device;
  }

  /** Moves to a new shared device if the old one was lost. */
  async connect() {
    const device = this.#options.device ?? (await sharedDevice());
    if (!device) throw wrap("device_lost", "the GPU was lost, and no other is available");
    if (device !== this.device) this.dispose();
    this.device = device;
  }

  /**
   * @param {string} label
   * @param {HostData} data
   */
  upload(label, data) {
    return checked(this.device, () => Memory.allocate(this.device, label, data, data.bytes));
  }

  /**
   * @param {Call} call
   * @param {api.Handlers} handlers
   * @returns {Promise<Operand[]>}
   */
  async run(call, handlers) {
    const { device } = this;
    const { plan, executor, params } = await this.#prepare(call.request, handlers);
    const ports = [...plan.inputs, ...plan.outputs];
    /** @type {{destroy(): void}[][]} */
    const [temporaries, newOutputs] = [[], []];

    const input = (/** @type {Port} */ { name, type, extents, default: bytes = [] }) =>
      call.inputs.get(name) ?? { type, extents, bytes: new Uint8Array(bytes) };
    const output = (/** @type {Port} */ port) => {
      const target = call.outputs.get(port.name);
      if (!target) return { type: port.type, extents: port.extents, bytes: allocateBytes(denseBytes(port)) };
      if (target !== "device") return target;
      const memory = Memory.allocate(device, port.name, port);
      newOutputs.push(memory);
      return memory;
    };
    const buffersOf = (/** @type {Operand} */ operand, /** @type {number} */ index) => {
      const { name, parts } = ports[index];
      if (operand instanceof Memory) return parts.map((part) => operand.bufferOf(name, part));
      const buffers = createParts(device, name, operand, parts, index < plan.inputs.length ? operand.bytes : undefined);
      temporaries.push(...buffers);
      return buffers;
    };

    try {
      const { operands, buffers } = await checked(device, () => {
        const operands = [...plan.inputs.map(input), ...plan.outputs.map(output)];
        return { operands, buffers: operands.map(buffersOf) };
      });
      const bound = { ports: buffers, params };
      const running = executor.isStreamed ? executor.stream(bound, streamer(device, operands)) : executor.run(bound);
      const log = await running;
      if (log) deliver(JSON.parse(this.#source.readLog(log)), handlers);
      const download = (/** @type {Operand} */ operand, /** @type {number} */ index) =>
        index < plan.inputs.length || operand instanceof Memory
          ? undefined
          : readParts(device, operand, ports[index].parts, buffers[index], operand.bytes);
      await Promise.all(operands.map(download));
      return operands.slice(plan.inputs.length);
    } catch (error) {
      newOutputs.forEach((memory) => memory.destroy());
      throw error;
    } finally {
      temporaries.forEach((buffer) => buffer.destroy());
    }
  }

  /**
   * Checks a call, and plans for it unless the last plan holds.
   * @param {string} request
   * @param {api.Handlers} handlers
   */
  async #prepare(request, handlers) {
    const params = this.#source.bind(request);
    if (!this.#loaded || !this.#source.lastPlanHolds()) {
      this.dispose();
      const facts = JSON.stringify({ ...factsOf(this.device), memoryBudget: this.#options.memoryBudget });
      const { plan, shaders, warnings } = JSON.parse(this.#source.plan(facts));
      this.#loaded = { plan, executor: await Executor.load(this.device, plan, shaders) };
      deliver({ warnings }, handlers);
    }
    return { ...this.#loaded, params };
  }

  dispose() {
    this.#loaded?.executor.destroy();
    this.#loaded = undefined;
  }
}

/**
 * @param {GPUDevice} device
 * @param {Operand[]} operands By port. Only those on the host are ever streamed.
 * @returns {Streamer}
 */
function streamer(device, operands) {
  const hosts = /** @type {HostData[]} */ (operands);
  return {
    upload: (port, part, buffer) => uploadPart(device, hosts[port], hosts[port].bytes, part, buffer),
    download: (port, part, buffer) => downloadPart(device, hosts[port], hosts[port].bytes, part, buffer),
  };
}
