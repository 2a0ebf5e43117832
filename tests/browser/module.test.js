// The modules that `emit --target js` writes, on a device with WebGPU's default limits.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { after, test } from "node:test";
import { TINTYPE, file } from "./harness.js";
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
  const code = JSON.stringify(String(execFileSync(TINTYPE, ["emit", "--target=js", ...args])));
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
    execFileSync(TINTYPE, ["run", path, ...files, `--param=t1=${2 ** 30}`, "--backend=reference"]);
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
    const causes = [];
    for (const change of changes) causes.push(await pipeline.run({ ...call, ...change }).then(() => "ran", String));
    a.destroy();
    return [...causes, (await pipeline.run(call).catch(String)).slice(0, 31)];
  });
  assert.deepEqual(causes, [
    "ran",
    "RangeError: the param `k` is 1, and its range is 0.1 to 0.99999994",
    "RangeError: the param `step` is 1, and these kernels were compiled for 2",
    "TypeError: the param `n` is of type u8, so it can't be 0.5",
    "TypeError: the pipeline has no param called `kk`",
    "TypeError: `a` needs a GPUBuffer of at least 32 bytes with the usage STORAGE",
    "TypeError: the output `f` needs a buffer of its own",
    "Error: the GPU refused the work",
  ]);
});

test("a module for a large image says which limits it needs", async () => {
  const path = saved("f(x, y) = x + y; output f[8192, 8192]");
  const refusal = await withModule([path], (module, device) => module.create(device).catch(String));
  assert.equal(refusal, "RangeError: the pipeline needs maxStorageBufferBindingSize to be 268435456, and it is 134217728");
});
