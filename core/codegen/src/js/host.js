/** @typedef {"bool" | "u8" | "i8" | "u16" | "i16" | "u32" | "i32" | "u64" | "i64" | "f16" | "f32"} Type */

/**
 * An input or an output, and where its elements lie in a buffer. Rows are padded to 16 bytes.
 * @typedef {object} Port
 * @property {string} name
 * @property {Type} type
 * @property {number[]} extents Innermost first.
 * @property {number[]} strides In elements.
 * @property {number} byteLength
 * @property {{count: number, bytes: number, stride: number}} rows
 */

/**
 * In a `Plan` the numbers of a 64-bit param are strings, since JSON has no `bigint`.
 * @typedef {object} Param
 * @property {string} name
 * @property {Type} type
 * @property {Value} default
 * @property {number | bigint} min
 * @property {number | bigint} max
 * @property {boolean} fixed Whether the kernels hold for no other value than the default.
 */

/**
 * @typedef {object} Plan
 * @property {Port[]} inputs
 * @property {Port[]} outputs
 * @property {Param[]} params
 * @property {Record<string, number>} limits What the device must allow.
 * @property {{label: string, size: number, words?: number[]}[]} allocations
 * @property {{size: number, input?: number, output?: number, allocation?: number}[]} buffers
 * @property {Step[][]} submissions Each is short enough for any GPU's watchdog.
 * @property {Step[][] | null} nvidiaSubmissions Fewer and longer ones for NVIDIA's GPUs, if there are such.
 * @property {Log | null} log
 * @property {Kernel[]} kernels
 */

/** @typedef {number | bigint | boolean} Value */
/** @typedef {{kernel: number, grid: number[]} | {from: number, to: number, offset: number}} Step */
/** @typedef {{label: string, entryPoint: string, bindings: number[], hasParams: boolean, code: string}} Kernel */
/** @typedef {{span: [number, number], parts: (string | {type: Type})[]}} Site */
/** @typedef {{buffer: number, recordWords: number, capacity: number, sites: Site[]}} Log */

/**
 * @typedef {object} Call
 * @property {Record<string, GPUBuffer>} [inputs]
 * @property {Record<string, GPUBuffer>} outputs
 * @property {Record<string, Value>} [params]
 * @property {(line: string) => void} [onPrint] The default is `console.log`.
 */

/**
 * What is known of a device, from the first time that it is used here.
 * @typedef {object} Health
 * @property {string} [loss] Why it was lost, once it is.
 * @property {SerialNumber} [serial] Only where it may be on Metal.
 */

/** The classes that can hold each type, the usual one first. */
const CLASSES = {
  bool: ["Uint8Array"],
  u8: ["Uint8Array", "Uint8ClampedArray"],
  i8: ["Int8Array"],
  u16: ["Uint16Array"],
  i16: ["Int16Array"],
  u32: ["Uint32Array"],
  i32: ["Int32Array"],
  u64: ["BigUint64Array"],
  i64: ["BigInt64Array"],
  f16: ["Float16Array", "Uint16Array"],
  f32: ["Float32Array"],
};

/** @type {WeakMap<GPUDevice, Health>} */
const HEALTH = new WeakMap();

/** A `require` that failed, which makes the outputs meaningless. */
class RequirementError extends Error {
  /**
   * @param {string} text
   * @param {[number, number]} span The bytes of the .tin text that hold it.
   */
  constructor(text, span) {
    super(text ? `a requirement failed: ${text}` : "a requirement failed");
    this.name = "RequirementError";
    this.span = span;
  }
}

/**
 * A number on the device that each compute pass advances last. macOS kills a pass that takes too long, and a browser
 * may take it for finished.
 */
class SerialNumber {
  submitted = 0;
  /** How many of those passes were in work that the device refused, and so may never have run. */
  refused = 0;

  /** @param {GPUDevice} device */
  constructor(device) {
    const code = `@group(0) @binding(0) var<storage, read_write> serial: u32;
      @compute @workgroup_size(1) fn advance() { serial += 1; }`;
    const module = device.createShaderModule({ label: "serial number", code });
    this.pipeline = device.createComputePipeline({ layout: "auto", compute: { module, entryPoint: "advance" } });
    this.buffer = storage(device, "serial number", 4);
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
 * Compiles a plan's kernels and allocates its own buffers.
 * @param {GPUDevice} device
 * @param {Plan} plan
 */
async function prepare(device, plan) {
  for (const [limit, needed] of Object.entries(plan.limits)) {
    const allowed = Reflect.get(device.limits, limit);
    if (allowed < needed) throw new RangeError(`the pipeline needs ${limit} to be ${needed}, and it is ${allowed}`);
  }
  const pipelines = await Promise.all(
    plan.kernels.map(({ label, code, entryPoint }) => {
      const module = device.createShaderModule({ label, code });
      return device.createComputePipelineAsync({ label, layout: "auto", compute: { module, entryPoint } });
    }),
  );
  const owned = await checked(device, () =>
    plan.allocations.map(({ label, size, words }) => storage(device, label, size, words && new Uint32Array(words))),
  );

  const declared = plan.params.map(withBigInts);
  // A browser doesn't tell a discrete GPU from an integrated one, but NVIDIA's are discrete, and none is in a Mac.
  const isNvidia = device.adapterInfo?.vendor === "nvidia";
  const submissions = (isNvidia && plan.nvidiaSubmissions) || plan.submissions;

  /**
   * Checks a call, and gives the function that records some of its steps, and the one that records the log's copy.
   * @param {Call} call
   */
  function bind(call) {
    const buffers = resolve(plan, owned, call);
    const params = filled(device, "params", GPUBufferUsage.UNIFORM, paramWords(declared, call.params ?? {}));
    /** @type {GPUBindGroup[]} */
    const bindGroups = [];
    const bindGroup = (/** @type {number} */ kernel) => {
      const { bindings, hasParams } = plan.kernels[kernel];
      const resources = bindings.map((index) => ({ buffer: buffers[index], size: plan.buffers[index].size }));
      const entries = [...resources, ...(hasParams ? [{ buffer: params }] : [])].map((resource, binding) => ({
        binding,
        resource,
      }));
      return device.createBindGroup({ layout: pipelines[kernel].getBindGroupLayout(0), entries });
    };

    /**
     * @param {GPUCommandEncoder} encoder
     * @param {number} index Of a submission.
     * @param {SerialNumber} [serial]
     */
    function record(encoder, index, serial) {
      if (plan.log && index === 0) encoder.clearBuffer(buffers[plan.log.buffer], 0, 8);
      /** @type {GPUComputePassEncoder | undefined} */
      let pass;
      const endPass = () => {
        if (pass) serial?.advance(pass);
        pass?.end();
        pass = undefined;
      };
      for (const step of submissions[index]) {
        if ("kernel" in step) {
          pass ??= encoder.beginComputePass();
          pass.setPipeline(pipelines[step.kernel]);
          pass.setBindGroup(0, (bindGroups[step.kernel] ??= bindGroup(step.kernel)));
          pass.dispatchWorkgroups(step.grid[0], step.grid[1], step.grid[2]);
        } else {
          endPass();
          encoder.copyBufferToBuffer(buffers[step.from], 0, buffers[step.to], step.offset, plan.buffers[step.from].size);
        }
      }
      endPass();
    }

    /**
     * @param {GPUCommandEncoder} encoder
     * @returns {() => Promise<void>}
     */
    function recordMessages(encoder) {
      const { log } = plan;
      if (!log) return async () => {};
      const read = readBack(device, encoder, buffers[log.buffer], plan.buffers[log.buffer].size);
      return async () => deliver(log, new Uint32Array(await read()), call.onPrint ?? console.log);
    }

    return { record, recordMessages };
  }

  /**
   * Records a run. Once the encoder is submitted, the result hands over the prints, and rejects if a `require` failed.
   * @param {GPUCommandEncoder} encoder
   * @param {Call} call
   */
  function encode(encoder, call) {
    const { record, recordMessages } = bind(call);
    submissions.forEach((_, index) => record(encoder, index));
    return recordMessages(encoder);
  }

  /**
   * Submits a run, in parts if it is long. It waits for the kernels only if they print or require.
   * @param {Call} call
   */
  async function run(call) {
    const finish = await checked(device, () => {
      const [{ record, recordMessages }, { serial }] = [bind(call), healthOf(device)];
      submissions.forEach((_, index) => submit(device, (encoder) => record(encoder, index, serial)));
      return plan.log && submit(device, recordMessages);
    });
    await finish?.();
  }

  return { encode, run, destroy: () => owned.forEach((buffer) => buffer.destroy()) };
}

/**
 * A buffer for an input or an output, which holds `elements` if they are given: densely, first extent innermost.
 * @param {GPUDevice} device
 * @param {Port} port
 * @param {ArrayBufferView | ArrayBufferLike} [elements] A typed array of the port's type, or their bytes.
 */
function createBuffer(device, { name, type, byteLength, rows }, elements) {
  if (elements === undefined || elements === null) return storage(device, name, byteLength);
  if (![...CLASSES[type], "ArrayBuffer", "SharedArrayBuffer", "DataView"].includes(classOf(elements))) {
    const classes = CLASSES[type].join(", ");
    throw new TypeError(`\`${name}\` is ${type}, so it takes ${classes} or ArrayBuffer, not ${classOf(elements)}`);
  }
  const dense = ArrayBuffer.isView(elements) ? bytesOf(elements) : new Uint8Array(elements);
  if (dense.length !== rows.count * rows.bytes) {
    throw new RangeError(`\`${name}\` takes ${rows.count * rows.bytes} bytes, not ${dense.length}`);
  }
  const padded = new Uint8Array(byteLength);
  for (let row = 0; row < rows.count; row++) {
    padded.set(dense.subarray(row * rows.bytes, (row + 1) * rows.bytes), row * rows.stride);
  }
  return storage(device, name, byteLength, padded);
}

/**
 * Unlike `instanceof`, this also knows an array from another frame, and a `Buffer` of Node.js.
 * @param {unknown} value
 */
function classOf(value) {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/** @param {ArrayBufferView} view */
function bytesOf({ buffer, byteOffset, byteLength }) {
  return new Uint8Array(buffer, byteOffset, byteLength);
}

/**
 * The elements in a port's buffer, without the padding.
 * @param {GPUDevice} device
 * @param {Port} port
 * @param {GPUBuffer} buffer
 */
async function readBuffer(device, { byteLength, rows }, buffer) {
  const read = await checked(device, () => submit(device, (encoder) => readBack(device, encoder, buffer, byteLength)));
  const [padded, dense] = [await read(), new Uint8Array(rows.count * rows.bytes)];
  for (let row = 0; row < rows.count; row++) {
    dense.set(new Uint8Array(padded, row * rows.stride, rows.bytes), row * rows.bytes);
  }
  return dense.buffer;
}

/**
 * The `GPUBuffer` behind each of a plan's buffers.
 * @param {Plan} plan
 * @param {GPUBuffer[]} owned
 * @param {Call} call
 */
function resolve(plan, owned, call) {
  const inputs = byName("input", plan.inputs, call.inputs ?? {});
  const outputs = byName("output", plan.outputs, call.outputs ?? {});
  return plan.buffers.map(({ size, input = -1, output = -1, allocation = -1 }) => {
    const [port, given] = [plan.inputs[input] ?? plan.outputs[output], inputs[input] ?? outputs[output]];
    if (!port || (!given && owned[allocation])) return owned[allocation];
    if (!(given?.size >= size && given.usage & GPUBufferUsage.STORAGE)) {
      throw new TypeError(`\`${port.name}\` needs a GPUBuffer of at least ${size} bytes with the usage STORAGE`);
    }
    if (output >= 0 && [...inputs, ...outputs].filter((other) => other === given).length > 1) {
      throw new TypeError(`the output \`${port.name}\` needs a buffer of its own`);
    }
    return given;
  });
}

/**
 * The given values, in the order of their declarations.
 * @template T
 * @param {string} kind
 * @param {{name: string}[]} declared
 * @param {Record<string, T>} given
 * @returns {T[]}
 */
function byName(kind, declared, given) {
  const values = [];
  for (const [name, value] of Object.entries(given)) {
    const index = declared.findIndex((each) => each.name === name);
    if (index < 0) throw new TypeError(`the pipeline has no ${kind} called \`${name}\``);
    values[index] = value;
  }
  return values;
}

/**
 * @param {Param} param As it is in a `Plan`.
 * @returns {Param}
 */
function withBigInts(param) {
  if (!param.type.endsWith("64")) return param;
  return { ...param, default: BigInt(param.default), min: BigInt(param.min), max: BigInt(param.max) };
}

/**
 * @param {Param[]} params
 * @param {Record<string, Value>} given
 */
function paramWords(params, given) {
  const values = byName("param", params, given);
  const words = params.flatMap(({ name, type, default: usual, min, max, fixed }, index) => {
    const [value, isFloat, isWide] = [values[index] ?? usual, type.startsWith("f"), type.endsWith("64")];
    const isNumber = typeof value === "bigint" || (isFloat ? typeof value === "number" : Number.isInteger(value));
    if (type === "bool" ? typeof value !== "boolean" : !isNumber) {
      throw new TypeError(`the param \`${name}\` is of type ${type}, so it can't be ${value}`);
    }
    const round = (/** @type {Value} */ each) => (isFloat ? roundTo(type, Number(each)) : BigInt(each));
    const number = round(value);
    if (fixed ? number !== round(usual) : !(round(min) <= number && number <= round(max))) {
      const allowed = fixed ? `these kernels were compiled for ${usual}` : `its range is ${min} to ${max}`;
      throw new RangeError(`the param \`${name}\` is ${value}, and ${allowed}`);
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
  // A double that large has no room for a fraction.
  return Math.sign(number) * (Math.abs(number) / step + 2 ** 52 - 2 ** 52) * step;
}

/**
 * A log is a count of prints and one of failures, then records: the first failure, and the prints that fit.
 * @param {Log} log
 * @param {Uint32Array} words
 * @param {(line: string) => void} onPrint
 */
function deliver({ recordWords, capacity, sites }, words, onPrint) {
  const message = (/** @type {number} */ record) => {
    let at = 2 + record * recordWords;
    const { span, parts } = sites[words[at]];
    const texts = parts.map((part) => (typeof part === "string" ? part : show(part.type, () => words[++at])));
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
function show(type, nextWord) {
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

/**
 * @param {GPUDevice} device
 * @param {string} label
 * @param {number} size
 * @param {ArrayBufferView} [contents]
 */
function storage(device, label, size, contents) {
  const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
  return contents ? filled(device, label, usage, contents) : device.createBuffer({ label, size, usage });
}

/**
 * @param {GPUDevice} device
 * @param {string} label
 * @param {number} usage
 * @param {ArrayBufferView} contents
 */
function filled(device, label, usage, contents) {
  const size = Math.ceil(Math.max(contents.byteLength, 1) / 16) * 16;
  const buffer = device.createBuffer({ label, size, usage: usage | GPUBufferUsage.COPY_DST });
  device.queue.writeBuffer(buffer, 0, contents.buffer, contents.byteOffset, contents.byteLength);
  return buffer;
}

/**
 * Records a copy for the host. The result fetches it, once the encoder is submitted.
 * @param {GPUDevice} device
 * @param {GPUCommandEncoder} encoder
 * @param {GPUBuffer} buffer
 * @param {number} size
 */
function readBack(device, encoder, buffer, size) {
  const health = healthOf(device);
  const { serial } = health;
  const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
  const [staging, expected] = [device.createBuffer({ size: size + 4, usage }), serial?.submitted ?? 0];
  encoder.copyBufferToBuffer(buffer, 0, staging, 0, size);
  if (serial) encoder.copyBufferToBuffer(serial.buffer, 0, staging, size, 4);
  return async () => {
    try {
      await staging.mapAsync(GPUMapMode.READ);
      const bytes = staging.getMappedRange();
      if (serial && ((expected - new Uint32Array(bytes, size)[0]) | 0) > serial.refused) {
        health.loss ??= "the system stopped some of its work, as macOS does with work that takes too long";
      }
      checkAlive(device);
      return bytes.slice(0, size);
    } catch (error) {
      checkAlive(device);
      throw error;
    } finally {
      staging.destroy();
    }
  };
}

/**
 * @template T
 * @param {GPUDevice} device
 * @param {(encoder: GPUCommandEncoder) => T} record
 */
function submit(device, record) {
  const encoder = device.createCommandEncoder();
  const result = record(encoder);
  device.queue.submit([encoder.finish()]);
  return result;
}

/**
 * Does `work`, and rejects if the device is lost or refuses any of it.
 * @template T
 * @param {GPUDevice} device
 * @param {() => T} work
 */
async function checked(device, work) {
  device.pushErrorScope("validation");
  device.pushErrorScope("out-of-memory");
  const { serial } = healthOf(device);
  const before = serial?.submitted ?? 0;
  const result = (async () => work())();
  const passes = (serial?.submitted ?? 0) - before;
  const [value, ...errors] = await Promise.all([result, device.popErrorScope(), device.popErrorScope()]);
  checkAlive(device);
  const error = errors.find(Boolean);
  if (!error) return value;
  if (serial) serial.refused += passes;
  throw new Error(`the GPU refused the work: ${error.message}`);
}

/** @param {GPUDevice} device */
function healthOf(device) {
  const known = HEALTH.get(device);
  if (known) return known;
  const mayBeMetal = !/Windows|Linux|Android|CrOS/.test(globalThis.navigator?.userAgent ?? "");
  /** @type {Health} */
  const health = { serial: mayBeMetal ? new SerialNumber(device) : undefined };
  device.lost.then(({ reason, message }) => (health.loss ??= message || reason));
  HEALTH.set(device, health);
  return health;
}

/**
 * A lost device takes any work without complaint, and does none of it.
 * @param {GPUDevice} device
 */
function checkAlive(device) {
  if (isLost(device)) throw new Error(`the GPU was lost: ${healthOf(device).loss}`);
}

/** @param {GPUDevice} device */
function isLost(device) {
  return healthOf(device).loss !== undefined;
}

export { CLASSES, RequirementError, bytesOf, checked, classOf, createBuffer, isLost, prepare, readBuffer, withBigInts };
