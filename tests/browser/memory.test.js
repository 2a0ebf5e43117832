// The npm package's use of device memory: arrays that stay there, and runs that are too large for it.

import { after } from "node:test";
import { test } from "./harness.js";
import { expectOnBackends, openPage } from "./project.js";

const { browser, page } = await openPage();
after(() => browser.close());
const [gives, givesOnGpu] = [expectOnBackends(page), expectOnBackends(page, ["webgpu"])];

/**
 * A device that claims to bind no more than this, with a record of its storage buffers and transfers.
 * @param {number} bindingBytes
 */
async function watchedDevice(bindingBytes) {
  const device = /** @type {GPUDevice} */ (await (await navigator.gpu.requestAdapter())?.requestDevice());
  const activity = { uploadedBytes: 0, readBacks: 0, liveBytes: 0, peakBytes: 0, largestBinding: 0 };
  const limit = (/** @type {GPUSupportedLimits} */ limits, /** @type {string} */ name) =>
    name === "maxStorageBufferBindingSize" ? bindingBytes : Reflect.get(limits, name);
  Object.defineProperty(device, "limits", { value: new Proxy(device.limits, { get: limit }) });
  const [create, write] = [device.createBuffer.bind(device), device.queue.writeBuffer.bind(device.queue)];
  device.createBuffer = (descriptor) => {
    const buffer = create(descriptor);
    if (buffer.usage & GPUBufferUsage.MAP_READ) activity.readBacks++;
    if (buffer.usage & GPUBufferUsage.STORAGE) {
      activity.peakBytes = Math.max(activity.peakBytes, (activity.liveBytes += buffer.size));
      activity.largestBinding = Math.max(activity.largestBinding, buffer.size);
      buffer.destroy = () => ((activity.liveBytes -= buffer.size), GPUBuffer.prototype.destroy.call(buffer));
    }
    return buffer;
  };
  device.queue.writeBuffer = (buffer, ...rest) => {
    if (buffer.usage & GPUBufferUsage.STORAGE) activity.uploadedBytes += buffer.size;
    write(buffer, ...rest);
  };
  return { device, activity };
}
await page.evaluate(`void (globalThis.watchedDevice = ${watchedDevice})`);

test("an output stays on the device, and another pipeline reads it there", () =>
  gives(
    async ({ compile }, backend) => {
      const double = await compile("input a: u8[W, H]; f(x, y) = a(x, y) * 2; output f[W, H]", { backend });
      const rows = await compile("input a: u8[W, H]; f(y) = a(W - 1, y); n() = W; output f[H]; output n[]", { backend });
      const a = await double.upload("a", { data: Uint8Array.from({ length: 18 }, (_, at) => at), extents: [9, 2] });
      const { f: b } = await double.run({ inputs: { a }, outputs: { f: "device" } });
      const { f: again } = await double.run({ inputs: { a: b }, outputs: { f: a } });
      const { f, n } = await rows.run({ inputs: { a }, outputs: { f: "device" } });
      const picture = (await b.read()).toImageData();
      return [again === a, b.type, b.extents, b.strides, [...(await f.read()).data], n.data[0], picture.data[4 * 17]];
    },
    [true, "u8", [9, 2], [1, 16], [32, 68], 9, 34],
  ));

test("chained runs neither upload nor read back, and leave no memory behind", () =>
  givesOnGpu(async ({ compile }) => {
    const { device, activity } = await watchedDevice(1 << 27);
    const pipeline = await compile("input a: i32[N]; f(x) = a(x) + x; output f[N]", { device });
    let a = await pipeline.upload("a", new Int32Array(4));
    for (let step = 0; step < 3; step++) {
      const { f } = await pipeline.run({ inputs: { a }, outputs: { f: "device" } });
      a.destroy();
      a = f;
    }
    const [{ uploadedBytes, readBacks }, { data }] = [{ ...activity }, await a.read()];
    a.destroy();
    await pipeline.dispose();
    return [uploadedBytes, readBacks, [...data], activity.liveBytes];
  }, [16, 0, [0, 3, 6, 9], 0]));

test("the caller's own GPUBuffers go in and out", () =>
  givesOnGpu(async ({ compile }) => {
    const pipeline = await compile("input a: u16[W, H]; f(y, x) = a(x, y); output f[H, W]");
    const device = /** @type {GPUDevice} */ (pipeline.device);
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const [source, target] = [[9, 10], [10, 9]].map((extents) => {
      const { strides, byteLength } = pipeline.layout("u16", extents);
      return { buffer: device.createBuffer({ size: byteLength, usage }), extents, strides };
    });
    device.queue.writeBuffer(source.buffer, 2 * (4 + 3 * source.strides[1]), Uint16Array.of(7, 8));
    const { f } = await pipeline.run({ inputs: { a: source }, outputs: { f: target } });
    const { data } = await f.read();
    f.destroy();
    const { f: back } = await pipeline.run({ inputs: { a: target } });
    const small = { buffer: device.createBuffer({ size: 16, usage }), extents: [9, 10] };
    const refusal = await pipeline.run({ inputs: { a: small } }).catch((error) => error.kind);
    return [f.buffer === target.buffer, data[3 + 10 * 4], data[3 + 10 * 5], back.data[4 + 9 * 3], refusal];
  }, [true, 7, 8, 7, "argument"]));

test("arrays that don't suit a call are refused with their cause", () =>
  gives(
    async ({ compile }, backend) => {
      const text = "input a: u8[N]; input wide: i32[1] = [0]; f(x) = a(x) + u8(wide(0)); output f[N]";
      const pipeline = await compile(text, { backend });
      const other = await compile(text, { backend: backend === "webgpu" ? "reference" : "webgpu" });
      const [a, short, gone] = await Promise.all([2, 1, 2].map((length) => pipeline.upload("a", new Uint8Array(length))));
      gone.destroy();
      /** @type {any[]} */
      const calls = [
        { inputs: { a }, outputs: { f: a } },
        { inputs: { a }, outputs: { f: short } },
        { inputs: { a, wide: short } },
        { inputs: { a }, outputs: { g: "device" } },
        { inputs: { a }, outputs: { f: "gpu" } },
        { outputs: { f: "device" } },
        { inputs: { a: gone } },
        { inputs: { a: await other.upload("a", new Uint8Array(2)) } },
      ];
      const cause = (/** @type {any} */ { kind, diagnostics }) => `${kind}: ${diagnostics[0].message}`;
      return Promise.all(calls.map((call) => pipeline.run(call).catch(cause)));
    },
    [
      "argument: a buffer of u8[2] can't take the output `f`",
      "argument: a buffer of u8[1] can't take the output `f`",
      "argument: `wide` is declared as i32, but its data is u8",
      "argument: the pipeline has no output called `g`",
      'argument: the output `f` takes "device", a DeviceArray or `{ buffer, extents }`',
      "argument: no data was given for the input `a`",
      "argument: the DeviceArray has been destroyed",
      "argument: the array for `a` is on another device",
    ],
  ));

test("a run goes in tiles when it passes a binding or the memory budget, with the reference's results", () =>
  givesOnGpu(async ({ compile }) => {
    const text = `input a: u8[3, W, H]; input gain: u16[3] = [1, 2, 3]; edge = repeat_edge(a)
      f(c, x, y) = gain(c) * sum(u16(edge(c, x + i, y - i)) for i in -1..=1); output f[3, W, H]
      bins(v) = 0; bins(a(0, i, j)) += 1 for i in 0..W, j in 0..H; output bins[256]`;
    const extents = [3, 101, 67];
    const a = { extents, data: Uint8Array.from({ length: 3 * 101 * 67 }, (_, at) => Math.imul(at, at) % 251) };
    const expected = await (await compile(text, { backend: "reference" })).run({ inputs: { a } });
    const equal = (/** @type {any} */ found, /** @type {any} */ wanted) => String(found.data) === String(wanted.data);

    const bound = await watchedDevice(16_384);
    const pipeline = await compile(text, { device: bound.device });
    const fromHost = await pipeline.run({ inputs: { a } });
    const kept = await pipeline.run({ inputs: { a: await pipeline.upload("a", a) }, outputs: { f: "device" } });
    const { byteLength: size } = pipeline.layout("u8", extents);
    const largestBinding = bound.activity.largestBinding;
    const buffer = bound.device.createBuffer({ size, usage: GPUBufferUsage.STORAGE });

    const budgeted = await watchedDevice(1 << 27);
    const streamed = await (await compile(text, { device: budgeted.device, memoryBudget: 40_000 })).run({ inputs: { a } });
    return {
      fromHost: [equal(fromHost.f, expected.f), equal(fromHost.bins, expected.bins)],
      kept: [equal(await kept.f.read(), expected.f), equal(kept.bins, expected.bins), kept.f.buffer],
      fitsBindings: largestBinding <= 16_384,
      inOnePiece: await pipeline.run({ inputs: { a: { buffer, extents } } }).catch((error) => error.kind),
      streamed: [equal(streamed.f, expected.f), equal(streamed.bins, expected.bins)],
      fitsBudget: budgeted.activity.peakBytes <= 40_000,
    };
  }, {
    fromHost: [true, true],
    kept: [true, true, null],
    fitsBindings: true,
    inOnePiece: "limit",
    streamed: [true, true],
    fitsBudget: true,
  }));

test("prints and a failed `require` come back from tiles", () =>
  givesOnGpu(async ({ compile }) => {
    const text = `param n: i32 = -1; f(x, y) = require(y != n, print_when(x == 0 && y % 99 == 0, y), "row", y)
      output f[64, 100]`;
    const [{ device }, lines] = [await watchedDevice(8192), new Set()];
    const pipeline = await compile(text, { device, onPrint: (line) => lines.add(line) });
    const { f } = await pipeline.run();
    const failure = await pipeline.run({ params: { n: 98 } }).catch((error) => error.diagnostics[0].message);
    return [f.data[6399], [...lines].sort(), failure];
  }, [99, ["0", "99"], "a requirement failed: row 98"]));
