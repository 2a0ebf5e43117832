// The npm package, as installed from its tarball. conformance.test.js runs every case through it too.

import assert from "node:assert/strict";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { after } from "node:test";
import { execute, file, test } from "./harness.js";
import { PACKAGE, PROJECT, TARBALL, expectOnBackends, openPage } from "./project.js";

const { browser, page } = await openPage();
after(() => browser.close());
const gives = expectOnBackends(page);

test("the package is at most 1 MB gzipped, and has the workspace's version", (t) => {
  t.diagnostic(`${statSync(TARBALL).size} bytes`);
  assert(statSync(TARBALL).size <= 1_000_000);
  const { version, dependencies, engines } = JSON.parse(readFileSync(`${PROJECT}/node_modules/tintype/package.json`, "utf8"));
  assert(readFileSync(file("Cargo.toml"), "utf8").includes(`\nversion = "${version}"`));
  assert.equal(dependencies, undefined);
  // Node.js 21 to 22.2 lack `process.getBuiltinModule`.
  assert.equal(engines.node, "^20.16 || >=22.3");
});

test("its types take a right program and refuse a wrong one", () => {
  const program = `
    import { compile, TintypeError } from "tintype";
    const pipeline = await compile("", { onError: (error: TintypeError) => error.kind === "limit" || error.diagnostics[0].line });
    const { sharp } = await pipeline.run({ inputs: { a: new ImageData(1, 1), b: new Float32Array(1) } });
    export const results: [ImageData, number] = [sharp.toImageData(), sharp.data[0]];
    const { kept, other } = await pipeline.run({ outputs: { kept: "device" } });
    export const chained: [GPUBuffer | null, number] = [kept.buffer, other.data[0] + (await kept.read()).data[0]];
    await pipeline.run({ inputs: { a: kept }, outputs: { kept } });
    // @ts-expect-error
    kept.data;
    // @ts-expect-error
    await pipeline.run({ params: { amount: "much" } });`;
  writeFileSync(`${PROJECT}/typed.ts`, program);
  const compilerOptions = { strict: true, noEmit: true, module: "nodenext", target: "es2022", types: [] };
  writeFileSync(`${PROJECT}/tsconfig.json`, JSON.stringify({ compilerOptions, files: ["typed.ts"] }));
  execute(file("node_modules/.bin/tsc"), ["--project", PROJECT], { stdio: "inherit" });
});

test("in Node.js it runs on the CPU", () => {
  const program = `
    import { compile } from "tintype";
    const pipeline = await compile("input a: u8[N]; f(x) = a(x) + 1; output f[N]");
    console.log(pipeline.backend, ...(await pipeline.run({ inputs: { a: Buffer.from([1, 255]) } })).f.data);`;
  const printed = execute(process.execPath, ["--input-type=module", "--eval", program], { cwd: PROJECT });
  assert.equal(printed, "cpu 2 0\n");
});

test("without WebGPU only `auto` falls back", async (t) => {
  const plain = await openPage({ webgpu: false });
  t.after(() => plain.browser.close());
  const [backend, refusal] = await plain.page.evaluate(async (module) => {
    const [{ compile }, text] = [await import(module), "f(x) = x; output f[1]"];
    return [(await compile(text)).backend, await compile(text, { backend: "webgpu" }).catch((/** @type {any} */ error) => error.kind)];
  }, PACKAGE);
  assert.equal(backend, "cpu");
  assert.equal(refusal, "unavailable");
});

test("`auto` runs f64 on the CPU and says so, and `webgpu` refuses it", async () => {
  const found = await page.evaluate(async (module) => {
    const [{ compile }, text] = [await import(module), "input a: f64[N]; f(x) = a(x) + 1; output f[N]"];
    const [warnings, inputs] = [/** @type {string[]} */ ([]), { a: Float64Array.of(1e-12) }];
    const pipeline = await compile(text, { onWarning: (/** @type {any} */ warning) => warnings.push(warning.kind) });
    const refusal = await (await compile(text, { backend: "webgpu" })).run({ inputs }).catch((/** @type {any} */ error) => error.kind);
    return [pipeline.backend, (await pipeline.run({ inputs })).f.data[0], warnings, refusal];
  }, PACKAGE);
  assert.deepEqual(found, ["cpu", 1 + 1e-12, ["unsupported"], "unsupported"]);
});

test("a device that failed to open, or was lost, is asked for again", async (t) => {
  const fresh = await openPage();
  t.after(() => fresh.browser.close());
  const found = await fresh.page.evaluate(async (module) => {
    const [{ compile }, text] = [await import(module), "f(x) = x + 7; output f[1]"];
    const [{ requestDevice }, devices] = [GPUAdapter.prototype, /** @type {GPUDevice[]} */ ([])];
    GPUAdapter.prototype.requestDevice = () => Promise.reject(new Error("busy"));
    const refusal = await compile(text, { backend: "webgpu" }).catch((/** @type {any} */ error) => error.kind);
    GPUAdapter.prototype.requestDevice = async function (descriptor) {
      devices.push(await requestDevice.call(this, descriptor));
      return devices[devices.length - 1];
    };
    const pipeline = await compile(text, { backend: "webgpu" });
    const first = (await pipeline.run()).f.data[0];
    devices[0].destroy();
    await devices[0].lost;
    return [refusal, first, (await pipeline.run()).f.data[0], devices.length];
  }, PACKAGE);
  assert.deepEqual(found, ["unavailable", 7, 7, 2]);
});

test("an ImageData goes in and comes out", () =>
  gives(
    async ({ compile }, backend) => {
      const text = "input img: f32[W, H, 3]; f(x, y, c) = 1 - img(W - 1 - x, y, c); output f[W, H, 3]";
      const img = new ImageData(new Uint8ClampedArray([0, 10, 20, 255, 200, 100, 50, 7]), 2, 1);
      const { f } = await (await compile(text, { backend })).run({ inputs: { img } });
      return [f.type, f.extents, f.toImageData() instanceof ImageData, [...f.toImageData().data]];
    },
    ["f32", [2, 1, 3], true, [55, 155, 205, 255, 255, 245, 235, 255]],
  ));

test("runs that overlap each get their own sizes, params and defaults", () =>
  gives(
    async ({ compile }, backend) => {
      const text = `input a: i16[N]; input constructor: i16[1] = [100]; param gain: i16 = 2; param step: i32 = 1 in 1..=2
        f(x) = a(x * step) * gain + constructor(0); output f[N / step]`;
      const [pipeline, a] = [await compile(text, { backend }), new Int16Array([9, 1, 2, 3, 4]).subarray(1)];
      /** @type {Parameters<typeof pipeline.run>[0][]} */
      const calls = [
        { inputs: { a }, params: { gain: -3 } },
        { inputs: { a } },
        { inputs: { a }, params: { step: 2 } },
        { inputs: { a: a.subarray(3), constructor: new Int16Array([0]) } },
      ];
      const results = await Promise.all(calls.map((call) => pipeline.run(call)));
      await pipeline.dispose();
      return [...results, await pipeline.run(calls[3])].map(({ f }) => [...f.data]);
    },
    [[97, 94, 91, 88], [102, 104, 106, 108], [102, 106], [8], [8]],
  ));

test("64-bit elements and params are bigints", () =>
  gives(
    async ({ compile }, backend) => {
      const text = "input a: u64[N]; param add: u64 = 9007199254740993; f(x) = a(x) + add; output f[N]";
      const [pipeline, inputs] = [await compile(text, { backend }), { a: BigUint64Array.of(1n, 2n ** 63n) }];
      const calls = [{ inputs }, { inputs, params: { add: 2n ** 63n - 1n } }, { inputs, params: { add: 3 } }];
      const results = await Promise.all(calls.map((call) => pipeline.run(call)));
      return [pipeline.params[0].default, ...results.map(({ f }) => f.data[1])];
    },
    [2n ** 53n + 1n, 2n ** 63n + 2n ** 53n + 1n, 2n ** 64n - 1n, 2n ** 63n + 3n],
  ));

test("a change of a param that only values depend on compiles nothing", async () => {
  const compiled = await page.evaluate(async (module) => {
    const { compile } = await import(module);
    const device = /** @type {GPUDevice} */ (await (await navigator.gpu.requestAdapter())?.requestDevice());
    const [create, labels] = [device.createShaderModule.bind(device), /** @type {unknown[]} */ ([])];
    device.createShaderModule = (descriptor) => (labels.push(descriptor.label), create(descriptor));
    const pipeline = await compile("param k: f32 = 1; ramp(x) = k * x; output ramp[9]", { device });
    for (const k of [1, 2, 3]) await pipeline.run({ params: { k } });
    return labels;
  }, PACKAGE);
  assert.deepEqual(compiled, ["ramp"]);
});

test("subgroups are used where the device has them, and change no result", async () => {
  const found = await page.evaluate(async (module) => {
    const { compile } = await import(module);
    const text = "input v: u8[N]; most() = maximum(i32(v(i)) * (i % 7) for i in 0..N); output most[]";
    const v = { data: Uint8Array.from({ length: 1 << 18 }, (_, i) => i % 251), extents: [1 << 18] };
    const runOn = async (/** @type {GPUDevice | undefined} */ device) => {
      const pipeline = await compile(text, { device });
      const [create, codes] = [pipeline.device.createShaderModule.bind(pipeline.device), /** @type {string[]} */ ([])];
      pipeline.device.createShaderModule = (/** @type {{code: string}} */ it) => (codes.push(it.code), create(it));
      const { most } = await pipeline.run({ inputs: { v } });
      delete pipeline.device.createShaderModule;
      return [most.data[0], codes.some((code) => code.includes("subgroup"))];
    };
    return [await runOn(undefined), await runOn(await (await navigator.gpu.requestAdapter())?.requestDevice())];
  }, PACKAGE);
  assert.deepEqual(found, [
    [1500, true],
    [1500, false],
  ]);
});

test("prints, warnings and errors reach their handlers", () =>
  gives(
    async ({ compile }, backend) => {
      const text = `table v: f32 = [0.1, -2, 1e-7, 3e20]; param n: i32 = 9
        f(x) = print(v(x), "é", x == 1, -x) + require(x != n, 1/2 * v(x), "at", x); output f[4]`;
      /** @type {unknown[][]} */
      const [prints, others] = [[], []];
      const pipeline = await compile(text, {
        backend,
        onPrint: (line) => prints.push(line),
        onWarning: ({ severity, line }) => others.push([severity, line]),
        onError: ({ kind, diagnostics: [{ message, line }] }) => others.push([kind, message, line]),
      });
      await pipeline.run();
      const name = await pipeline.run({ params: { n: 2 }, onPrint: () => {} }).catch((error) => error.name);
      return [[...new Set(prints)].sort(), others, name];
    },
    [
      ["-2.0 é true -1", "0.1 é false 0", "1e-7 é false -2", "3e20 é false -3"],
      [
        ["warning", 2],
        ["requirement", "a requirement failed: at 2", 2],
      ],
      "TintypeError",
    ],
  ));

test("errors have the kinds that Rust's have", () =>
  gives(
    async ({ compile }, backend) => {
      const texts = [
        "f(x) = (",
        "f(x) = x + true; output f[1]",
        "table t: i32 = [1]; f(x) = t(x); output f[2]",
        "f(x) = x; output f[1]; schedule { f.unroll(y) }",
      ];
      const kindOf = async (/** @type {string} */ text, /** @type {any} */ options) =>
        compile(text, { backend })
          .then((pipeline) => pipeline.run(options))
          .catch((error) => error.kind);
      return Promise.all([
        ...texts.map((text) => kindOf(text, {})),
        kindOf("f(x) = print(x); output f[1]", { onPrint: () => JSON.parse("") }),
        compile("f(x) = x; output f[1]", { backend, memoryBudget: NaN }).catch((error) => error.kind),
      ]);
    },
    ["syntax", "type", "out_of_bounds", "schedule", "host_step", "argument"],
  ));

test("its types list every kind", () => {
  const names = (/** @type {string} */ path, /** @type {RegExp} */ pattern) =>
    [...readFileSync(file(path), "utf8").matchAll(pattern)].map(([, name]) => name);
  const kinds = names("core/ir/src/diagnostic/mod.rs", /^ {4}\w+ = "(\w+)"/gm);
  assert(kinds.includes("out_of_bounds"));
  assert.deepEqual(names("web/package/js/api.d.ts", /^ {2}\| "(\w+)"/gm), kinds);
});

test("a text imports the files that come with it, and errors name the file", () =>
  gives(
    async ({ compile }, backend) => {
      const text = 'import "lib/a.tin"; param n: i32 = 1; f(x) = x; repeat j in 0..n { f(x) += a.step }; output f[2]';
      const pipeline = await compile(text, { backend, imports: { "./lib/a.tin": "let step = 10" } });
      const { f } = await pipeline.run({ params: { n: 3 } });
      const broken = compile(text, { backend, imports: { "lib/a.tin": "\nlet step = ten" } });
      return [...f.data, await broken.catch(({ diagnostics: [{ file, line }] }) => `${file}:${line}`)];
    },
    [30, 31, "lib/a.tin:2"],
  ));

test("wrong calls are refused with their cause", () =>
  gives(
    async ({ compile }, backend) => {
      const cause = (/** @type {Promise<unknown>} */ promise) =>
        promise.catch(({ kind, diagnostics }) => `${kind}: ${diagnostics[0].message}`);
      const pipeline = await compile("input a: u8[W, H]; param k: u8 = 1; f(x) = a(x, 0) * k; output f[W]", { backend });
      const data = new Uint8Array(2);
      const inputs = { a: { data, extents: [2, 1] } };
      /** @type {any[]} */
      const calls = [
        {},
        { inputs: { b: data } },
        { inputs: { a: data } },
        { inputs: { a: { data, extents: [2, 2] } } },
        { inputs: { a: { data: [1, 2], extents: [2, 1] } } },
        { inputs, params: { k: 256 } },
        { inputs, params: { k: NaN } },
      ];
      const picture = pipeline.run({ inputs }).then(({ f }) => f.toImageData());
      return Promise.all([compile("f(x) = y"), picture, ...calls.map((call) => pipeline.run(call))].map(cause));
    },
    [
      "name: `y` is not defined",
      "argument: can't show the output `f`: its extents are [2], which is not the shape of an image",
      "argument: no data was given for the input `a`",
      "argument: the pipeline has no input called `b`",
      "argument: the input `a` needs its extents as whole numbers: give `{ data, extents }`",
      "argument: the input `a` has 2 elements, and [2, 2] is 4",
      "argument: the input `a` is u8, so it takes Uint8Array or Uint8ClampedArray, not Array",
      "argument: the param `k` is 256, which doesn't fit in u8 (0..=255)",
      "argument: the param `k` takes a finite number, or a boolean",
    ],
  ));
