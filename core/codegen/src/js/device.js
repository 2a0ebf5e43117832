// Buffers, submissions and read-backs on a GPUDevice, with its failures turned into exceptions.

/**
 * What is known of a device, from the first time that it is used here.
 * @typedef {object} DeviceState
 * @property {string} [loss] Why it was lost, once it is.
 * @property {SerialNumber} [serial] Only where it may be on Metal.
 */

/** @type {WeakMap<GPUDevice, DeviceState>} */
const DEVICE_STATES = new WeakMap();

/**
 * A counter on the device that each compute pass advances last. macOS kills a pass that takes too long, and a browser
 * may report it as finished.
 */
class SerialNumber {
  submitted = 0;
  /** How many of those passes were in work that the device refused, and so may never have run. */
  refused = 0;

  /**
   * @param {GPUDevice} device
   * @param {string} code
   */
  constructor(device, code) {
    const module = device.createShaderModule({ label: "serial number", code });
    this.pipeline = device.createComputePipeline({ layout: "auto", compute: { module, entryPoint: "advance" } });
    this.buffer = createStorage(device, "serial number", 4);
    const entries = [{ binding: 0, resource: { buffer: this.buffer } }];
    this.bindGroup = device.createBindGroup({ layout: this.pipeline.getBindGroupLayout(0), entries });
  }

  /** @param {GPUComputePassEncoder} pass */
  advance(pass) {
    pass.setPipeline(this.pipeline);
    pass.setBindGroup(0, this.bindGroup);
    pass.dispatchWorkgroups(1);
    this.submitted++;
  }
}

/**
 * The device's serial number, if it needs one.
 * @param {GPUDevice} device
 * @param {string} code The shader that advances it.
 */
export function serialNumberOf(device, code) {
  const mayBeMetal = !/Windows|Linux|Android|CrOS/.test(globalThis.navigator?.userAgent ?? "");
  return (stateOf(device).serial ??= mayBeMetal ? new SerialNumber(device, code) : undefined);
}

/**
 * @template {Error} E
 * @param {string} kind The name of a `DiagnosticKind` of the Rust library.
 * @param {E} error
 */
export function withKind(kind, error) {
  return Object.assign(error, { kind });
}

/**
 * @param {GPUDevice} device
 * @param {string} label
 * @param {number} size
 */
export function createStorage(device, label, size) {
  const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
  return device.createBuffer({ label, size, usage });
}

/**
 * Fills the buffer's start, ahead of the next submission.
 * @param {GPUDevice} device
 * @param {GPUBuffer} buffer
 * @param {ArrayBufferView} contents
 */
export function writeBuffer(device, buffer, contents) {
  device.queue.writeBuffer(buffer, 0, contents.buffer, contents.byteOffset, contents.byteLength);
  return buffer;
}

/**
 * Records a copy for the host. Once the encoder is submitted, the result waits for the bytes and lends them to `use`.
 * @template T
 * @param {GPUDevice} device
 * @param {GPUCommandEncoder} encoder
 * @param {GPUBuffer} buffer
 * @param {number} size
 * @param {(bytes: ArrayBuffer) => T} use
 */
export function recordReadBack(device, encoder, buffer, size, use) {
  const stage = (/** @type {GPUBuffer} */ source, /** @type {number} */ size) => {
    const staging = device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
    encoder.copyBufferToBuffer(source, 0, staging, 0, size);
    return staging;
  };
  const state = stateOf(device);
  const { serial } = state;
  const stagings = [stage(buffer, size), ...(serial ? [stage(serial.buffer, 4)] : [])];
  const expected = serial?.submitted ?? 0;
  return async () => {
    try {
      await Promise.all(stagings.map((staging) => staging.mapAsync(GPUMapMode.READ))).catch((cause) => {
        checkAlive(device);
        throw refusal(cause);
      });
      const [bytes, count] = stagings.map((staging) => staging.getMappedRange());
      if (serial && ((expected - new Uint32Array(count)[0]) | 0) > serial.refused) {
        state.loss ??= "the system stopped some of its work, as macOS does with work that takes too long";
      }
      checkAlive(device);
      return use(bytes);
    } finally {
      stagings.forEach((staging) => staging.destroy());
    }
  };
}

/**
 * @template T
 * @param {GPUDevice} device
 * @param {(encoder: GPUCommandEncoder) => T} record
 */
export function submit(device, record) {
  const encoder = device.createCommandEncoder();
  const result = record(encoder);
  device.queue.submit([encoder.finish()]);
  return result;
}

/**
 * Does `work` at once, and rejects if the device is lost or refuses any of it.
 * @template T
 * @param {GPUDevice} device
 * @param {() => T} work
 */
export async function checked(device, work) {
  device.pushErrorScope("validation");
  device.pushErrorScope("out-of-memory");
  const { serial } = stateOf(device);
  const before = serial?.submitted ?? 0;
  const result = (async () => work())();
  const passes = (serial?.submitted ?? 0) - before;
  const [value, outOfMemory, invalid] = await Promise.all([result, device.popErrorScope(), device.popErrorScope()]);
  checkAlive(device);
  const error = outOfMemory ?? invalid;
  if (!error) return value;
  if (serial) serial.refused += passes;
  throw refusal(error, outOfMemory ? "out_of_memory" : "device");
}

/** @param {{message: string}} cause */
export function refusal(cause, kind = "device") {
  return withKind(kind, new Error(`the GPU refused the work: ${cause.message}`, { cause }));
}

/** @param {GPUDevice} device */
function stateOf(device) {
  const known = DEVICE_STATES.get(device);
  if (known) return known;
  /** @type {DeviceState} */
  const state = {};
  device.lost.then(({ reason, message }) => (state.loss ??= message || reason));
  DEVICE_STATES.set(device, state);
  return state;
}

/**
 * A lost device accepts any work without an error, and does none of it.
 * @param {GPUDevice} device
 */
function checkAlive(device) {
  if (isLost(device)) throw withKind("device_lost", new Error(`the GPU was lost: ${stateOf(device).loss}`));
}

/** @param {GPUDevice} device */
export function isLost(device) {
  return stateOf(device).loss !== undefined;
}
