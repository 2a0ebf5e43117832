// Runs a pipeline on WebGPU, and keeps its plan for the next run.

import { checked, createBuffer, isLost, prepare, readBuffer } from "./host.js";

/** @import * as api from "./api.js" */
/** @import { AnyTensor } from "./arrays.js" */
/** @import { Source } from "./compiler.js" */
/** @import { Plan } from "./host.js" */

/** The limits that a plan depends on. */
const LIMITS = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "maxStorageBuffersPerShaderStage",
  "maxComputeWorkgroupStorageSize",
  "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX",
  "maxComputeWorkgroupSizeY",
  "maxComputeWorkgroupSizeZ",
];

/** @type {Promise<GPUDevice | undefined> | undefined} */
let opening;
/** @type {GPUDevice | undefined} */
let opened;

/** The package's own device, with all that the adapter allows. A loss or a failure to open it isn't remembered. */
export function sharedDevice() {
  if (opened && isLost(opened)) {
    opened.destroy();
    opened = undefined;
  }
  return opened ? Promise.resolve(opened) : (opening ??= openDevice().finally(() => (opening = undefined)));
}

async function openDevice() {
  const adapter = await globalThis.navigator?.gpu?.requestAdapter({ powerPreference: "high-performance" });
  const device = await adapter?.requestDevice({ requiredLimits: limitsOf(adapter) });
  // This also starts watching for its loss.
  if (device) await checked(device, () => {});
  return (opened = device);
}

/** @param {GPUAdapter | GPUDevice} owner */
function limitsOf({ limits }) {
  return Object.fromEntries(LIMITS.map((name) => [name, Reflect.get(limits, name)]));
}

export class Gpu {
  #chosen;
  /** @type {{device: GPUDevice, plan: Plan, runner: Awaited<ReturnType<typeof prepare>>} | undefined} */
  #last;

  /** @param {GPUDevice | undefined} device The caller's, if there is one. */
  constructor(device) {
    this.#chosen = device;
  }

  /**
   * @param {Source} source
   * @param {object} request
   * @param {{tensors: (AnyTensor | undefined)[], params: Record<string, api.Value>,
   *          onPrint: (line: string) => void, onWarnings: (warnings: api.Diagnostic[]) => void}} call
   */
  async run(source, request, { tensors, params, onPrint, onWarnings }) {
    const device = this.#chosen ?? (await sharedDevice());
    if (!device) throw new Error("the GPU was lost, and no other is available");
    const planned = source.plan(JSON.stringify({ ...request, limits: limitsOf(device) }), this.#last?.device === device);
    if (planned || !this.#last) {
      const { plan, warnings } = JSON.parse(String(planned));
      this.dispose();
      this.#last = { device, plan, runner: await prepare(device, plan) };
      onWarnings(warnings);
    }
    const { plan, runner } = this.#last;

    /** @type {[string, GPUBuffer][][]} */
    const [inputs, outputs] = [[], []];
    try {
      await checked(device, () => {
        for (const [index, port] of plan.inputs.entries()) {
          if (tensors[index]) inputs.push([port.name, createBuffer(device, port, tensors[index].data)]);
        }
        for (const port of plan.outputs) outputs.push([port.name, createBuffer(device, port)]);
      });
      await runner.run({ inputs: Object.fromEntries(inputs), outputs: Object.fromEntries(outputs), params, onPrint });
      const reads = plan.outputs.map(async (port, index) => ({
        extents: [...port.extents],
        bytes: await readBuffer(device, port, outputs[index][1]),
      }));
      return await Promise.all(reads);
    } finally {
      for (const [, buffer] of [...inputs, ...outputs]) buffer.destroy();
    }
  }

  dispose() {
    this.#last?.runner.destroy();
    this.#last = undefined;
  }
}
