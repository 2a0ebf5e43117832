// The modules that `emit --target js` writes, on a device with WebGPU's default limits.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { after } from "node:test";
import { TINTYPE, execute, file, test } from "./harness.js";
import { readNpy, writeNpy } from "./npy.js";
import { PROJECT, openPage } from "./project.js";

const { browser, page } = await openPage();
after(() => browser.close());

/**
 * Runs `body` in the page. The module is loaded from a blob, where it could import nothing beside it.
 * @param {string[]} args For `tintype emit`.
 * @param {(module: any, device: GPUDevice, data: any) => Promise<any>} body
 * @param {unknown} [data]
 */
function withModule(args, body, data) {
  const code = JSON.stringify(execute(TINTYPE, ["emit", "--target=js", ...args]));
  return page.evaluate(`(async () => {
    const module = await import(URL.createObjectURL(new Blob([${code}], { type: "text/javascript" })));
    return (${body})(module, await (await navigator.gpu.requestAdapter()).requestDevice(), ${JSON.stringify(data)});
  })()`);
}

/** @param {string} text */
function saved(text) {
  writeFileSync(`${PROJECT}/pipeline.tin`, text);
  return `${PROJECT}/pipeline.tin`;
}

test("awkward names and texts stay text, and the results are the reference's", async () => {
  const [path, samples] = [file("tests/exports/awkward.tin"), [2 ** 31 - 1, -(2 ** 31), 7, 65536, -3]];
  const { outputs, refusal } = await withModule(
    [path, "--size=N=5"],
    async (module, device, samples) => {
      const ports = Object.values(module.outputs);
      const outputs = Object.fromEntries(ports.map((port) => [port.name, module.createBuffer(device, port)]));
      const inputs = { lambda: module.createBuffer(device, module.inputs.lambda, new Int32Array(samples)) };
      const pipeline = await module.create(device);
      const refusal = await pipeline.run({ inputs, outputs, params: { t1: 13 } }).catch(String);
      await pipeline.run({ inputs, outputs, params: { t1: 2 ** 30 } });
      const read = async (/** @type {any} */ port) => {
        const bytes = await module.readBuffer(device, port, outputs[port.name]);
        return [port.name, /** @type {any} */ (new Uint8Array(bytes)).toBase64()];
      };
      return { refusal, outputs: await Promise.all(ports.map(read)) };
    },
    samples,
  );
  assert.equal(refusal, `RequirementError: a requirement failed: no "\\ )''' 13`);
  const base64 = Buffer.from(new Int32Array(samples).buffer).toString("base64");
  writeNpy(`${PROJECT}/in.npy`, { type: "i32", extents: [5], base64 });
  assert.equal(outputs.length, 6);
  for (const [name, found] of outputs) {
    const files = [`--in=lambda=${PROJECT}/in.npy`, `--out=${name}=${PROJECT}/out.npy`];
    execute(TINTYPE, ["run", path, ...files, `--param=t1=${2 ** 30}`, "--backend=reference"]);
    assert.equal(found, readNpy(`${PROJECT}/out.npy`).base64, name);
  }
});

test("two runs go into the caller's encoder, on buffers that the caller laid out", async () => {
  const text = `input a: u8[W, H]; param add: u8 = 1; param flip: bool = false
    wide(x, y) = a(x, y) + add; f(x, y) = print_when(x + y == 0, select(flip, wide(absd(x, 2), y), wide(x, y)))
    output f[W, H]; schedule { wide.compute_root() }`;
  const found = await withModule([saved(text), "--size=W=9,H=2"], async ({ create, inputs }, device) => {
    const { byteLength: size, strides } = inputs.a;
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const [first, second] = [0, 1].map(() => device.createBuffer({ size, usage }));
    const staging = device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
    for (const y of [0, 1]) device.queue.writeBuffer(first, y * strides[1], new Uint8Array([y, y + 10, y + 20, 0]));
    const [pipeline, encoder, prints] = [await create(device), device.createCommandEncoder(), new Set()];
    const onPrint = (/** @type {string} */ line) => prints.add(line);
    const finishes = [
      pipeline.encode(encoder, { inputs: { a: first }, outputs: { f: second }, onPrint }),
      pipeline.encode(encoder, { inputs: { a: second }, outputs: { f: first }, params: { add: 100, flip: true }, onPrint }),
    ];
    encoder.copyBufferToBuffer(first, 0, staging, 0, size);
    device.queue.submit([encoder.finish()]);
    for (const finish of finishes) await finish();
    await staging.mapAsync(GPUMapMode.READ);
    const bytes = new Uint8Array(staging.getMappedRange());
    return [[...prints], ...[0, 1].map((y) => [...bytes.subarray(y * strides[1]).subarray(0, 3)])];
  });
  assert.deepEqual(found, [["1", "121"], [121, 111, 101], [122, 112, 102]]);
});

test("wrong calls are refused with their cause", async () => {
  const text = `input a: f32[8]; param k: f32 = 0.1 in 0.1..1.0; param step: i32 = 1; param n: u8 = 0
    f(x) = a(x * step) * k + n; output f[4]`;
  const causes = await withModule([saved(text), "--param=step=2"], async (module, device) => {
    const [a, f] = [module.inputs.a, module.outputs.f].map((port) => module.createBuffer(device, port));
    const [pipeline, call] = [await module.create(device), { inputs: { a }, outputs: { f } }];
    const changes = [
      { params: { k: 0.1, step: 2 } },
      { params: { k: 1 } },
      { params: { step: 1 } },
      { params: { n: 0.5 } },
      { params: { kk: 1 } },
      { inputs: { a: f } },
      { outputs: { f: a } },
    ];
    const [causes, describe] = [/** @type {string[]} */ ([]), (/** @type {any} */ error) => `${error.kind}: ${error}`];
    for (const change of changes) causes.push(await pipeline.run({ ...call, ...change }).then(() => "ran", describe));
    a.destroy();
    return [...causes, await pipeline.run(call).catch((/** @type {any} */ error) => error.kind)];
  });
  assert.deepEqual(causes, [
    "ran",
    "argument: RangeError: the param `k` is 1, and its range is 0.1 to 0.99999994",
    "argument: RangeError: the param `step` is 1, and these kernels were compiled for 2",
    "argument: TypeError: the param `n` is of type u8, so it can't be 0.5",
    "argument: TypeError: the pipeline has no param called `kk`",
    "argument: TypeError: `a` needs a GPUBuffer of at least 32 bytes with the usage STORAGE",
    "argument: TypeError: the output `f` needs a buffer of its own",
    "device",
  ]);
});

test("a module for a large image says which limits it needs", async () => {
  const path = saved("f(x, y) = x + y; output f[8192, 8192]");
  const refusal = await withModule([path], (module, device) => module.create(device).catch(String));
  assert.equal(refusal, "RangeError: the pipeline needs maxStorageBufferBindingSize to be 268435456, and it is 134217728");
});

test("a module runs in tiles, on arrays of buffers", async () => {
  // The output is 130 MiB, and a binding 128.
  const text = `input a: u8[W, H]; input bias: i32[2] = [1000, 2000]
    f(x, y) = i32(a(x, y)) + i32(a(x, y + 1)) + bias(y % 2); output f[W, H - 1]`;
  const found = await withModule([saved(text), "--size=W=8191,H=4161", "--limits=webgpu"], async (module, device) => {
    const [{ a: input }, { f: output }, width] = [module.inputs, module.outputs, 8191];
    const samples = new Uint8Array(width * 4161);
    for (let at = 0; at < samples.length; at++) samples[at] = at % 251;
    const [a, f] = [module.createBuffer(device, input, samples), module.createBuffer(device, output)];
    const pipeline = await module.create(device);
    const refusal = await pipeline.run({ inputs: { a }, outputs: { f: f[0] } }).catch((/** @type {any} */ error) => error.kind);
    await pipeline.run({ inputs: { a }, outputs: { f } });
    const sums = new Int32Array(await module.readBuffer(device, output, f));
    const expected = (/** @type {number} */ at) => samples[at] + samples[at + width] + 1000 * (1 + (Math.floor(at / width) % 2));
    device.destroy();
    return [output.isWhole, f.length > 1, refusal, sums.length, sums.findIndex((sum, at) => sum !== expected(at))];
  });
  assert.deepEqual(found, [false, true, "argument", 8191 * 4160, -1]);
});

test("a buffer takes bytes, or a typed array of its own type alone", async () => {
  const path = saved("input a: f32[9, 2]; f(x, y) = a(x, y); output f[9, 2]");
  const found = await withModule([path], async ({ createBuffer, readBuffer, inputs: { a } }, device) => {
    const floats = Float32Array.from({ length: 19 }, (_, index) => index).subarray(1);
    const given = [floats, floats.slice().buffer, new DataView(floats.buffer, 4), new Int32Array(18), [...floats]];
    const last = async (/** @type {unknown} */ elements) =>
      new Float32Array(await readBuffer(device, a, createBuffer(device, a, elements)))[17];
    return Promise.all([...given, new ArrayBuffer(8)].map((elements) => last(elements).catch(String)));
  });
  assert.deepEqual(found, [
    18,
    18,
    18,
    "TypeError: `a` is f32, so it takes Float32Array or ArrayBuffer, not Int32Array",
    "TypeError: `a` is f32, so it takes Float32Array or ArrayBuffer, not Array",
    "RangeError: `a` takes 72 bytes, not 8",
  ]);
});

test("an f16 param is rounded to the nearest, with ties to even", async () => {
  const given = [0.1, 2049, 2051, -1e-7, 65519];
  const path = saved("param k: f16 = 0; f(x) = f32(k); output f[1]");
  const found = await withModule(
    [path],
    async ({ create, createBuffer, readBuffer, outputs }, device, given) => {
      const [pipeline, f, found] = [await create(device), createBuffer(device, outputs.f), /** @type {number[]} */ ([])];
      for (const k of given) {
        await pipeline.run({ outputs: { f }, params: { k } });
        found.push(new Float32Array(await readBuffer(device, outputs.f, f))[0]);
      }
      return found;
    },
    given,
  );
  assert.deepEqual(found, [0.0999755859375, 2048, 2052, -(2 ** -23), 65504]);
});

test("a lost device rejects every call", async () => {
  const kinds = await withModule([saved("f(x) = x; output f[4]")], async (module, device) => {
    const [pipeline, f] = [await module.create(device), module.createBuffer(device, module.outputs.f)];
    device.destroy();
    const calls = [pipeline.run({ outputs: { f } }), module.readBuffer(device, module.outputs.f, f), module.create(device)];
    return Promise.all(calls.map((call) => call.then(() => "ran", (/** @type {any} */ error) => error.kind)));
  });
  assert.deepEqual(kinds, Array(3).fill("device_lost"));
});

test("on a Mac, work that the system killed is an error, and refused work is not taken for it", async () => {
  const found = await withModule([saved("f(x) = x; output f[4]")], async (module, device) => {
    Object.defineProperty(navigator, "userAgent", { value: "Macintosh", configurable: true });
    const [pipeline, port] = [await module.create(device), module.outputs.f];
    Reflect.deleteProperty(navigator, "userAgent");
    const [f, destroyed] = [0, 1].map(() => module.createBuffer(device, port));
    const read = async () => new Int32Array(await module.readBuffer(device, port, f))[3];
    destroyed.destroy();
    const refusal = await pipeline.run({ outputs: { f: destroyed } }).catch((/** @type {any} */ error) => error.kind);
    await pipeline.run({ outputs: { f } });
    const before = await read();
    device.queue.submit = () => void Reflect.deleteProperty(device.queue, "submit");
    await pipeline.run({ outputs: { f } });
    await pipeline.run({ outputs: { f } });
    return [refusal, before, await read().catch(String)];
  });
  const killed = "the system stopped some of its work, as macOS does with work that takes too long";
  assert.deepEqual(found, ["device", 3, `Error: the GPU was lost: ${killed}`]);
});

test("a thread that would outlast a watchdog runs in several submissions", async () => {
  const count = 3_000_000;
  const { hash, submissions } = await withModule(
    [file("tests/platforms/long_thread.tin"), `--size=N=${count}`],
    async ({ create, createBuffer, readBuffer, inputs, outputs }, device, length) => {
      const v = createBuffer(device, inputs.v, Uint32Array.from({ length }, (_, index) => index));
      const [pipeline, hash] = [await create(device), createBuffer(device, outputs.hash)];
      let submissions = 0;
      const submit = device.queue.submit.bind(device.queue);
      device.queue.submit = (commands) => (submissions++, submit(commands));
      await pipeline.run({ inputs: { v }, outputs: { hash } });
      return { submissions, hash: new Uint32Array(await readBuffer(device, outputs.hash, hash))[0] };
    },
    count,
  );
  let expected = 0;
  for (let index = 0; index < count; index++) expected = Math.imul(expected ^ index, 16777619) >>> 0;
  assert.equal(hash, expected);
  assert(submissions > 1, `${submissions}`);
});

test("a long kernel runs in slices, and in fewer on NVIDIA's GPUs", async () => {
  // Too many workgroups for one dispatch.
  const path = saved(`f(x, y) = maximum((x ^ i) * (y ^ i) for i in 0..4096); output f[2048, 4000]
    schedule { f.gpu_tile(x, y, xo, yo, xi, yi, 8, 8) }`);
  const ranges = await withModule([path], async ({ create, createBuffer, outputs }, device) => {
    // The workgroups that each dispatch of the kernel takes, by the counter that the one-thread dispatches advance.
    const ranges = async (/** @type {string} */ vendor) => {
      Object.defineProperty(device, "adapterInfo", { value: { vendor }, configurable: true });
      const [pipeline, found, ignore] = [await create(device), /** @type {number[][]} */ ([]), () => {}];
      let counter = -1;
      const dispatchWorkgroups = (x = 0) => (x === 1 ? counter++ : found.push([counter, x]));
      const pass = { setPipeline: ignore, setBindGroup: ignore, end: ignore, dispatchWorkgroups };
      pipeline.encode({ beginComputePass: () => pass }, { outputs: { f: createBuffer(device, outputs.f) } });
      return found;
    };
    return [await ranges("apple"), await ranges("nvidia")];
  });
  const [[[, sliceLength]], joined] = ranges;
  assert(ranges[0].length > 4 && joined.length <= 3, JSON.stringify(ranges));
  for (const dispatches of ranges) {
    let next = 0;
    for (const [counter, workgroups] of dispatches) {
      assert.equal(counter * sliceLength, next);
      next += workgroups;
    }
    assert(next >= 256 * 500);
  }
});

test("64-bit elements, params and printed values are bigints", async () => {
  const text = `input a: i64[3]; param before: u8 = 1; param add: i64 = -9007199254740993; param after: u64 = 2
    f(x) = print_when(x == 0, a(x) + add + i64(before), after, before); output f[3]`;
  const found = await withModule([saved(text)], async (module, device) => {
    const a = module.createBuffer(device, module.inputs.a, BigInt64Array.of(-1n, 2n ** 62n, 0n));
    const [pipeline, f] = [await module.create(device), module.createBuffer(device, module.outputs.f)];
    const lines = new Set();
    const call = { inputs: { a }, outputs: { f }, onPrint: (/** @type {string} */ line) => lines.add(line) };
    await pipeline.run({ ...call, params: { add: 5 } });
    await pipeline.run({ ...call, params: { after: 2n ** 64n - 1n } });
    const elements = new BigInt64Array(await module.readBuffer(device, module.outputs.f, f));
    const refusal = await pipeline.run({ ...call, params: { after: -1n } }).catch(String);
    return [module.params.add.default, [...elements], [...lines], refusal];
  });
  assert.deepEqual(found, [
    -9007199254740993n,
    [-9007199254740993n, 2n ** 62n - 2n ** 53n, -(2n ** 53n)],
    ["5 2 1", "-9007199254740993 18446744073709551615 1"],
    "RangeError: the param `after` is -1, and its range is 0 to 18446744073709551615",
  ]);
});

test("iterations run in batches, end on the device, and take turns", async () => {
  const text = `param goal: i32 = 3
    def add(u, round) { next(x) = u(x) + x + round; return next }
    def is_there(old, new) = new(1) - old(1) >= goal
    near = iterate_until(is_there, add, 0, 2000000000, 0..4)
    def hash(u) { next(x) = u(x); next(x) = next(x) * 3 + 1; return next }
    far = iterate(hash, near, 5001)
    output near[4]; output far[4]`;
  const { results, refusal } = await withModule([saved(text)], async (module, device) => {
    const [pipeline, ports] = [await module.create(device), [module.outputs.near, module.outputs.far]];
    const newOutputs = () => Object.fromEntries(ports.map((port) => [port.name, module.createBuffer(device, port)]));
    const run = async (/** @type {number} */ goal) => {
      const outputs = newOutputs();
      await pipeline.run({ outputs, params: { goal } });
      const read = async (/** @type {any} */ port) => await module.readBuffer(device, port, outputs[port.name]);
      return Promise.all(ports.map(async (port) => [...new Int32Array(await read(port))]));
    };
    const encode = async () => pipeline.encode(device.createCommandEncoder(), { outputs: newOutputs() });
    return { results: await Promise.all([41, 1, 8].map(run)), refusal: await encode().catch(String) };
  });
  const hashed = (/** @type {number} */ value) =>
    Array.from({ length: 5001 }).reduce((/** @type {number} */ sum) => (Math.imul(sum, 3) + 1) | 0, value);
  const expected = [41, 1, 8].map((rounds) => [0, 1, 2, 3].map((x) => rounds * x + (rounds * (rounds - 1)) / 2));
  assert.deepEqual(
    results,
    expected.map((near) => [near, near.map(hashed)]),
  );
  assert.match(refusal, /^RangeError: the rounds take over/);
});
