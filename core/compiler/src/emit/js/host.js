/** @typedef {"bool" | "u8" | "i8" | "u16" | "i16" | "u32" | "i32" | "f16" | "f32"} Type */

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
 * @typedef {object} Param
 * @property {string} name
 * @property {Type} type
 * @property {number | boolean} default
 * @property {number} min
 * @property {number} max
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
 * @property {({kernel: number} | {from: number, to: number, offset: number})[]} steps
 * @property {Log | null} log
 * @property {Kernel[]} kernels
 */

/** @typedef {{label: string, entryPoint: string, grid: number[], bindings: number[], hasParams: boolean, code: string}} Kernel */
/** @typedef {{span: [number, number], parts: (string | {type: Type})[]}} Site */
/** @typedef {{buffer: number, recordWords: number, capacity: number, sites: Site[]}} Log */

/**
 * @typedef {object} Call
 * @property {Record<string, GPUBuffer>} [inputs]
 * @property {Record<string, GPUBuffer>} outputs
 * @property {Record<string, number | boolean>} [params]
 * @property {(line: string) => void} [onPrint] The default is `console.log`.
 */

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

  /**
   * Records a run. Once the encoder is submitted, the result hands over the prints, and rejects if a `require` failed.
   * @param {GPUCommandEncoder} encoder
   * @param {Call} call
   * @returns {() => Promise<void>}
   */
  function encode(encoder, call) {
    const buffers = resolve(plan, owned, call);
    const params = filled(device, "params", GPUBufferUsage.UNIFORM, paramWords(plan.params, call.params ?? {}));
    if (plan.log) encoder.clearBuffer(buffers[plan.log.buffer], 0, 8);
    /** @type {GPUComputePassEncoder | undefined} */
    let pass;
    for (const step of plan.steps) {
      if ("kernel" in step) {
        const [{ grid, bindings, hasParams }, pipeline] = [plan.kernels[step.kernel], pipelines[step.kernel]];
        const resources = bindings.map((index) => ({ buffer: buffers[index], size: plan.buffers[index].size }));
        const entries = [...resources, ...(hasParams ? [{ buffer: params }] : [])].map((resource, binding) => ({
          binding,
          resource,
        }));
        pass ??= encoder.beginComputePass();
        pass.setPipeline(pipeline);
        pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
        pass.dispatchWorkgroups(grid[0], grid[1], grid[2]);
      } else {
        pass?.end();
        pass = undefined;
        encoder.copyBufferToBuffer(buffers[step.from], 0, buffers[step.to], step.offset, plan.buffers[step.from].size);
      }
    }
    pass?.end();
    const { log } = plan;
    if (!log) return async () => {};
    const read = readBack(device, encoder, buffers[log.buffer], plan.buffers[log.buffer].size);
    return async () => deliver(log, new Uint32Array(await read()), call.onPrint ?? console.log);
  }

  /**
   * Records a run and submits it. It waits for the kernels only if they print or require.
   * @param {Call} call
   */
  async function run(call) {
    const finish = await submit(device, (encoder) => encode(encoder, call));
    await finish();
  }

  return { encode, run, destroy: () => owned.forEach((buffer) => buffer.destroy()) };
}

/**
 * A buffer for an input or an output, which holds `elements` if they are given: densely, first extent innermost.
 * @param {GPUDevice} device
 * @param {Port} port
 * @param {ArrayBufferView} [elements]
 */
function createBuffer(device, { name, byteLength, rows }, elements) {
  if (!elements) return storage(device, name, byteLength);
  if (elements.byteLength !== rows.count * rows.bytes) {
    throw new RangeError(`\`${name}\` takes ${rows.count * rows.bytes} bytes, not ${elements.byteLength}`);
  }
  const padded = new Uint8Array(byteLength);
  for (let row = 0; row < rows.count; row++) {
    padded.set(new Uint8Array(elements.buffer, elements.byteOffset + row * rows.bytes, rows.bytes), row * rows.stride);
  }
  return storage(device, name, byteLength, padded);
}

/**
 * The elements in a port's buffer, without the padding.
 * @param {GPUDevice} device
 * @param {Port} port
 * @param {GPUBuffer} buffer
 */
async function readBuffer(device, { byteLength, rows }, buffer) {
  const read = await submit(device, (encoder) => readBack(device, encoder, buffer, byteLength));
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
 * @param {Param[]} params
 * @param {Record<string, number | boolean>} given
 */
function paramWords(params, given) {
  const [values, words] = [byName("param", params, given), new DataView(new ArrayBuffer(4 * params.length))];
  for (const [index, { name, type, default: usual, min, max, fixed }] of params.entries()) {
    const value = values[index] ?? usual;
    const round = type === "f32" ? Math.fround : type === "f16" ? (Reflect.get(Math, "f16round") ?? Number) : Number;
    const [number, isFloat] = [round(value), type.startsWith("f")];
    if (typeof value !== typeof usual || !(isFloat || Number.isInteger(number))) {
      throw new TypeError(`the param \`${name}\` is of type ${type}, so it can't be ${value}`);
    }
    if (fixed ? number !== round(usual) : !(round(min) <= number && number <= round(max))) {
      const allowed = fixed ? `these kernels were compiled for ${usual}` : `its range is ${min} to ${max}`;
      throw new RangeError(`the param \`${name}\` is ${value}, and ${allowed}`);
    }
    if (isFloat) words.setFloat32(4 * index, number, true);
    else words.setInt32(4 * index, number, true);
  }
  return words;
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
    return { span, text: parts.map((part) => (typeof part === "string" ? part : show(part.type, words[++at]))).join(" ") };
  };
  for (let record = 1; record <= Math.min(words[0], capacity); record++) onPrint(message(record).text);
  if (words[0] > capacity) console.warn(`${words[0] - capacity} more printed lines were dropped`);
  if (words[1]) throw new RequirementError(message(0).text, message(0).span);
}

/**
 * A value as `tintype run` prints it: a float with the fewest digits that tell it apart.
 * @param {Type} type
 * @param {number} word
 */
function show(type, word) {
  if (type === "bool") return String(word !== 0);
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
  const staging = device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
  encoder.copyBufferToBuffer(buffer, 0, staging, 0, size);
  return async () => {
    await staging.mapAsync(GPUMapMode.READ);
    const bytes = staging.getMappedRange().slice(0);
    staging.destroy();
    return bytes;
  };
}

/**
 * @template T
 * @param {GPUDevice} device
 * @param {(encoder: GPUCommandEncoder) => T} record
 */
function submit(device, record) {
  return checked(device, () => {
    const encoder = device.createCommandEncoder();
    const result = record(encoder);
    device.queue.submit([encoder.finish()]);
    return result;
  });
}

/**
 * Does `work`, and rejects if the device refuses any of it.
 * @template T
 * @param {GPUDevice} device
 * @param {() => T} work
 */
async function checked(device, work) {
  device.pushErrorScope("validation");
  device.pushErrorScope("out-of-memory");
  const result = (async () => work())();
  const [value, ...errors] = await Promise.all([result, device.popErrorScope(), device.popErrorScope()]);
  const error = errors.find(Boolean);
  if (error) throw new Error(`the GPU refused the work: ${error.message}`);
  return value;
}

export { RequirementError, checked, createBuffer, prepare, readBuffer };
