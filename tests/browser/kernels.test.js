// Kernels that no other browser test makes, through Chromium's WGSL compiler. Nothing is run.

import assert from "node:assert/strict";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { after } from "node:test";
import { TINTYPE, execute, file, test } from "./harness.js";
import { PROJECT, openPage } from "./project.js";

const { browser, page } = await openPage();
after(() => browser.close());

/**
 * A pipeline's kernels, at the sizes of its last `bench` or `run` header.
 * @param {string} path
 */
function wgsl(path) {
  const text = readFileSync(path, "utf8");
  const settings = [...text.matchAll(/^#! (?:run|bench) (.*)$/gm)].at(-1)?.[1].split(",") ?? [];
  const isParam = (/** @type {string} */ setting) => text.includes(`\nparam ${setting.split("=")[0]}:`);
  const flags = settings.map((setting) => `--${isParam(setting) ? "param" : "size"}=${setting}`);
  const args = ["emit", path, "--target=wgsl", "--limits=webgpu", ...flags];
  const code = execute(TINTYPE, args, { stdio: "pipe" });
  assert(code.includes("@compute"), path);
  return code;
}

/**
 * The compiler's errors and warnings.
 * @param {string} code
 */
function compilerMessages(code) {
  return page.evaluate(async (code) => {
    const window = /** @type {{device?: GPUDevice}} */ (globalThis);
    window.device ??= await (await navigator.gpu.requestAdapter())?.requestDevice();
    const { messages } = await /** @type {GPUDevice} */ (window.device).createShaderModule({ code }).getCompilationInfo();
    return messages.map(({ message, lineNum }) => `${lineNum}: ${message}`);
  }, code);
}

/** @param {string} folder */
function pipelines(folder) {
  const names = readdirSync(file(folder)).filter((name) => name.endsWith(".tin"));
  assert(names.length > 0);
  return names.map((name) => file(`${folder}/${name}`));
}

test("the kernels at the limits of other platforms", async () => {
  for (const path of pipelines("tests/platforms")) assert.deepEqual(await compilerMessages(wgsl(path)), [], path);
});

test("the benchmarks at their large sizes, which run in tiles and in slices", async () => {
  for (const path of [...pipelines("tests/conformance/apps"), ...pipelines("tests/pipelines")]) {
    assert.deepEqual(await compilerMessages(wgsl(path)), [], path);
  }
});

test("the deepest nest of loops that Tintype allows", async () => {
  // Each total is too large to unroll and the whole too long to split, so the loops stay as they are written.
  const nest = (/** @type {number} */ depth) => {
    const loops = Array.from({ length: depth }, (_, level) => `i${level}`);
    const innermost = `a(((${loops.join(" ^ ")}) * 3 + 1) % 64)`;
    const sums = loops.reduce((inner, name) => `maximum(${inner} for ${name} in 0..99)`, innermost);
    writeFileSync(`${PROJECT}/nest.tin`, `input a: i32[64]\nf(x) = ${sums}\noutput f[1]\nschedule { }`);
    return `${PROJECT}/nest.tin`;
  };
  const deepest = wgsl(nest(58));
  assert(deepest.includes(`${" ".repeat(4 * 58)}loop {`));
  assert.deepEqual(await compilerMessages(deepest), []);
  assert.throws(() => wgsl(nest(59)), /nests 59 loops and branches, and the limit is 58/);
});
