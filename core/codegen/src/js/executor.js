// Runs a plan on WebGPU. Whoever calls it has checked the call: module.js, or for the npm package, the Rust library.

import { checked, createStorage, recordReadBack, refusal, serialNumberOf, submit, writeBuffer } from "./device.js";

/** @import { Layout, Part, Type } from "./transfer.js" */

/**
 * description.rs writes it.
 * @typedef {object} Plan
 * @property {Port[]} inputs
 * @property {Port[]} outputs
 * @property {Param[]} params
 * @property {Record<string, number>} limits What the device must allow.
 * @property {{label: string, size: number, words?: number[]}[]} allocations The memory that runs share.
 * @property {PlanBuffer[]} buffers
 * @property {Submission[]} submissions Each is short enough for any GPU's watchdog.
 * @property {Submission[] | null} nvidiaSubmissions Fewer and longer ones for NVIDIA's GPUs, if there are such.
 * @property {Log | null} log
 * @property {Kernel[]} kernels
 * @property {string} serialShader
 */

/**
 * An input or an output. Its own layout is that of a single buffer, which it has if it `isWhole`.
 * @typedef {Layout & {name: string, isWhole: boolean, parts: Part[], default?: number[]}} Port
 */

/**
 * The numbers of a 64-bit param are strings, since JSON has no `bigint`.
 * @typedef {object} Param
 * @property {string} name
 * @property {Type} type
 * @property {Value} default
 * @property {number | bigint} min
 * @property {number | bigint} max
 * @property {boolean} fixed Whether the kernels hold for no other value than the default.
 */

/**
 * One of the plan's `allocations`, or else one of the `parts` of a port. Ports count the inputs, then the outputs.
 * @typedef {{size: number, allocation?: number, port?: number, part?: number}} PlanBuffer
 */

/** @typedef {number | bigint | boolean} Value */
/** @typedef {{port: number, part: Part, buffer: number}} Transfer A streamed part, and its index in `buffers`. */
/**
 * One with `batchSteps` is a loop that goes to the device that many commands at a time.
 * @typedef {{steps: Step[], batchSteps?: number, uploads?: Transfer[], downloads?: Transfer[]}} Submission
 */
/** @typedef {{kernel: number, grid: number[]} | {from: number, to: number, offset: number}} Command */
/**
 * A loop's rounds alternate between its `halves`. Once the first word of the buffer `until` isn't 0, they do nothing.
 * @typedef {Command | {rounds: number, until: number | null, halves: Step[][]}} Step
 */
/** @typedef {{poll: number}} Poll A chance to read this buffer, and to leave the loop that it ends. */
/** @typedef {{label: string, entryPoint: string, bindings: number[], hasParams: boolean}} Kernel */
/** @typedef {{span: [number, number], parts: (string | {type: Type})[]}} LogSite */
/** @typedef {{buffer: number, headerWords: number, recordWords: number, capacity: number, sites: LogSite[]}} Log */

/**
 * What one run works on.
 * @typedef {object} Operands
 * @property {GPUBuffer[][]} ports For the inputs and then the outputs, a buffer for each of their `parts`.
 * @property {Uint32Array} params The contents of the uniform buffer.
 */

/**
 * Moves the parts that are streamed between the host and the device.
 * @typedef {object} Streamer
 * @property {(port: number, part: Part, buffer: GPUBuffer) => void} upload
 * @property {(port: number, part: Part, buffer: GPUBuffer) => Promise<void>} download
 */

/** @typedef {{buffers: GPUBuffer[], uniform: GPUBuffer, bindGroups: GPUBindGroup[]}} Bindings */

/** `encode` can't wait for the device, so it holds every round of every loop. */
const MAX_ENCODED_STEPS = 1 << 20;
/** A long loop waits for the device after this many batches, so that they don't pile up in its queue. */
const MAX_QUEUED_BATCHES = 4;

/**
 * The commands of `steps`, with polls at growing intervals. To leave a loop, answer its poll with true.
 * @param {Step[]} steps
 * @returns {Generator<Command | Poll, void, boolean | undefined>}
 */
function* unroll(steps) {
  for (const step of steps) {
    if (!("halves" in step)) {
      yield step;
      continue;
    }
    for (let round = 0, nextPoll = 8; round < step.rounds; round++) {
      if (step.until !== null && round === nextPoll) {
        if (yield { poll: step.until }) break;
        nextPoll += Math.min(Math.max(round >> 1, 8), 256);
      }
      yield* unroll(step.halves[round % 2]);
    }
  }
}

/**
 * At least as many as the commands of `steps`.
 * @param {Step[]} steps
 * @returns {number}
 */
function countCommands(steps) {
  return steps.reduce((sum, step) => sum + ("halves" in step ? step.rounds * countCommands(step.halves[0]) : 1), 0);
}

/** A plan with its kernels compiled and its intermediate buffers allocated. */
export class Executor {
  #device;
  #plan;
  #pipelines;
  #allocations;
  #submissions;
  #serial;
  /** @type {Promise<unknown>} The latest run with batches. Runs share memory, so the next must wait for it. */
  #batchedRun = Promise.resolve();

  /**
   * @param {GPUDevice} device
   * @param {Plan} plan
   * @param {string[]} shaders The WGSL of each kernel.
   */
  static async load(device, plan, shaders) {
    const compiling = plan.kernels.map(({ label, entryPoint }, index) => {
      const module = device.createShaderModule({ label, code: shaders[index] });
      return device.createComputePipelineAsync({ label, layout: "auto", compute: { module, entryPoint } });
    });
    const pipelines = await Promise.all(compiling).catch((cause) => Promise.reject(refusal(cause)));
    return checked(device, () => new Executor(device, plan, pipelines));
  }

  /**
   * @param {GPUDevice} device
   * @param {Plan} plan
   * @param {GPUComputePipeline[]} pipelines
   */
  constructor(device, plan, pipelines) {
    this.#device = device;
    this.#plan = plan;
    this.#pipelines = pipelines;
    this.#allocations = plan.allocations.map(({ label, size, words }) => {
      const buffer = createStorage(device, label, size);
      return words ? writeBuffer(device, buffer, new Uint32Array(words)) : buffer;
    });
    // A browser doesn't tell a discrete GPU from an integrated one, but NVIDIA's are discrete, and none is in a Mac.
    this.#submissions = (device.adapterInfo?.vendor === "nvidia" && plan.nvidiaSubmissions) || plan.submissions;
    this.#serial = serialNumberOf(device, plan.serialShader);
  }

  /**
   * Records a whole run, of a plan that streams nothing.
   * @param {GPUCommandEncoder} encoder
   * @param {Operands} operands
   * @returns {() => Promise<Uint32Array | undefined>} Gives the log, if there is one, once the encoder is submitted.
   */
  encode(encoder, operands) {
    if (this.#submissions.some(({ steps, batchSteps }) => batchSteps && countCommands(steps) > MAX_ENCODED_STEPS)) {
      throw new RangeError(`the rounds take over ${MAX_ENCODED_STEPS} dispatches, which is too many to encode; use run`);
    }
    const bindings = this.#bind(operands);
    for (const submission of this.#submissions) this.#record(encoder, bindings, submission, unroll(submission.steps));
    return this.#recordLog(encoder, bindings) ?? (async () => undefined);
  }

  /**
   * Submits a run of a plan that streams nothing. It waits for the kernels only in a long loop, or if there is a log,
   * which it gives.
   * @param {Operands} operands
   */
  async run(operands) {
    if (this.#submissions.some(({ batchSteps }) => batchSteps)) {
      const running = this.#batchedRun.then(() => this.#runInBatches(operands));
      this.#batchedRun = running.catch(() => {});
      return running;
    }
    const readLog = await checked(this.#device, () => {
      const bindings = this.#bind(operands);
      for (const submission of this.#submissions) this.#submit(bindings, submission);
      return this.#submitLog(bindings);
    });
    return readLog?.();
  }

  /** Whether some parts of its ports are on the device only while they are in use, so that it needs `stream`. */
  get isStreamed() {
    return this.#submissions.some(({ uploads, downloads }) => uploads || downloads);
  }

  /**
   * Like `run`, and waits for each submission, so that uploads don't pile up in staging memory.
   * @param {Operands} operands
   * @param {Streamer} streamer
   */
  async stream(operands, streamer) {
    const device = this.#device;
    const bindings = await checked(device, () => this.#bind(operands));
    for (const submission of this.#submissions) {
      const { uploads = [], downloads = [] } = submission;
      await checked(device, () => {
        for (const { port, part, buffer } of uploads) streamer.upload(port, part, bindings.buffers[buffer]);
        this.#submit(bindings, submission);
      });
      for (const { port, part, buffer } of downloads) await streamer.download(port, part, bindings.buffers[buffer]);
      await device.queue.onSubmittedWorkDone();
    }
    const readLog = await checked(device, () => this.#submitLog(bindings));
    return readLog?.();
  }

  destroy() {
    this.#allocations.forEach((buffer) => buffer.destroy());
  }

  /** @param {Operands} operands */
  async #runInBatches(operands) {
    const device = this.#device;
    const bindings = await checked(device, () => this.#bind(operands));
    for (const submission of this.#submissions) {
      if (submission.batchSteps) await this.#submitLoop(bindings, submission);
      else await checked(device, () => this.#submit(bindings, submission));
    }
    const readLog = await checked(device, () => this.#submitLog(bindings));
    return readLog?.();
  }

  /**
   * Submits a loop a batch at a time, until its rounds or the device end it.
   * @param {Bindings} bindings
   * @param {Submission} submission
   */
  async #submitLoop(bindings, submission) {
    const [device, actions] = [this.#device, unroll(submission.steps)];
    const isSet = (/** @type {ArrayBuffer} */ bytes) => new Uint32Array(bytes)[0] !== 0;
    for (let next = actions.next(), queued = 1; !next.done; queued++) {
      /** @type {Command[]} */
      const batch = [];
      for (; !next.done && !("poll" in next.value) && batch.length !== submission.batchSteps; next = actions.next()) {
        batch.push(next.value);
      }
      await checked(device, () => this.#submit(bindings, submission, batch));
      if (!next.done && "poll" in next.value) {
        const flag = bindings.buffers[next.value.poll];
        const read = await checked(device, () => submit(device, (to) => recordReadBack(device, to, flag, 4, isSet)));
        next = actions.next(await read());
      } else if (queued % MAX_QUEUED_BATCHES === 0) {
        await device.queue.onSubmittedWorkDone();
      }
    }
  }

  /**
   * @param {Operands} operands
   * @returns {Bindings}
   */
  #bind({ ports, params }) {
    const buffers = this.#plan.buffers.map(({ allocation, port, part }) =>
      port === undefined || part === undefined ? this.#allocations[Number(allocation)] : ports[port][part],
    );
    const size = Math.ceil(Math.max(params.byteLength, 1) / 16) * 16;
    const usage = GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST;
    const uniform = writeBuffer(this.#device, this.#device.createBuffer({ label: "params", size, usage }), params);
    return { buffers, uniform, bindGroups: [] };
  }

  /**
   * @param {Bindings} bindings
   * @param {number} kernel
   */
  #createBindGroup({ buffers, uniform }, kernel) {
    const { bindings, hasParams } = this.#plan.kernels[kernel];
    const storage = bindings.map((index) => ({ buffer: buffers[index], size: this.#plan.buffers[index].size }));
    const resources = hasParams ? [...storage, { buffer: uniform }] : storage;
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    return this.#device.createBindGroup({ layout: this.#pipelines[kernel].getBindGroupLayout(0), entries });
  }

  /**
   * @param {Bindings} bindings
   * @param {Submission} submission
   * @param {Iterable<Command | Poll>} [commands] All of its own, or a batch of them.
   */
  #submit(bindings, submission, commands = unroll(submission.steps)) {
    submit(this.#device, (encoder) => this.#record(encoder, bindings, submission, commands, this.#serial));
  }

  /**
   * @param {GPUCommandEncoder} encoder
   * @param {Bindings} bindings
   * @param {Submission} submission
   * @param {Iterable<Command | Poll>} commands
   * @param {ReturnType<typeof serialNumberOf>} [serial] None for the caller's encoder, which may never be submitted.
   */
  #record(encoder, bindings, submission, commands, serial) {
    const [plan, { buffers, bindGroups }] = [this.#plan, bindings];
    if (plan.log && submission === this.#submissions[0]) {
      encoder.clearBuffer(buffers[plan.log.buffer], 0, 4 * plan.log.headerWords);
    }
    /** @type {GPUComputePassEncoder | undefined} */
    let pass;
    const endPass = () => {
      if (pass) serial?.advance(pass);
      pass?.end();
      pass = undefined;
    };
    for (const step of commands) {
      if ("kernel" in step) {
        pass ??= encoder.beginComputePass();
        pass.setPipeline(this.#pipelines[step.kernel]);
        pass.setBindGroup(0, (bindGroups[step.kernel] ??= this.#createBindGroup(bindings, step.kernel)));
        pass.dispatchWorkgroups(step.grid[0], step.grid[1], step.grid[2]);
      } else if ("from" in step) {
        endPass();
        encoder.copyBufferToBuffer(buffers[step.from], 0, buffers[step.to], step.offset, plan.buffers[step.from].size);
      }
    }
    endPass();
  }

  /** @param {Bindings} bindings */
  #submitLog(bindings) {
    return this.#plan.log ? submit(this.#device, (encoder) => this.#recordLog(encoder, bindings)) : undefined;
  }

  /**
   * @param {GPUCommandEncoder} encoder
   * @param {Bindings} bindings
   */
  #recordLog(encoder, { buffers }) {
    const { log, buffers: described } = this.#plan;
    if (!log) return undefined;
    const copy = (/** @type {ArrayBuffer} */ bytes) => new Uint32Array(bytes.slice(0));
    return recordReadBack(this.#device, encoder, buffers[log.buffer], described[log.buffer].size, copy);
  }
}
