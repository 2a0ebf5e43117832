// What the browser tests share: the settings that `cargo xtask test` passes, time limits, and Chromium.

import { execFileSync } from "node:child_process";
import { test as nodeTest } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

/** @param {string} name */
export function setting(name) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; run these tests with \`cargo xtask test browser\``);
  return value;
}

export const SITE = setting("TINTYPE_SITE");
export const TINTYPE = setting("TINTYPE");
export const PYTHON = setting("PYTHON");

/** @param {string} path From the repository's root. */
export function file(path) {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}

/** @typedef {(t: import("node:test").TestContext) => unknown} Body */

/** Generous, since the GPU is emulated and the machine may be busy. */
const TIME_LIMIT_MS = 5 * 60_000;

/**
 * Node's `test`, with a time limit that its subtests inherit.
 * @param {string} name
 * @param {[Body] | [import("node:test").TestOptions, Body]} rest
 */
export function test(name, ...rest) {
  const [options, body] = rest.length === 2 ? rest : [{}, rest[0]];
  return nodeTest(name, { timeout: TIME_LIMIT_MS, ...options }, async (t) => void (await body(t)));
}

/**
 * Runs a program, and gives what it printed. It has a time limit of its own, since a test's can't fire meanwhile.
 * @param {string} program
 * @param {string[]} args
 * @param {{cwd?: string, stdio?: "pipe" | "inherit"}} [options]
 */
export function execute(program, args, options) {
  return String(execFileSync(program, args, { timeout: TIME_LIMIT_MS, maxBuffer: Infinity, ...options }));
}

/** Whether to use the machine's own GPU, through Vulkan. A canvas then stays blank in screenshots. */
export const IS_REAL_GPU = Boolean(process.env.TINTYPE_REAL_GPU);

const WEBGPU = ["--enable-unsafe-webgpu", "--enable-features=Vulkan"];
// Without these, shaders run but screenshots are black.
const SOFTWARE_GPU = ["--use-vulkan=swiftshader", "--use-webgpu-adapter=swiftshader", "--use-angle=swiftshader"];
const REAL_GPU = ["--ignore-gpu-blocklist", "--use-angle=vulkan", "--disable-vulkan-surface"];
const WEBGL_ONLY = ["--enable-unsafe-swiftshader", "--disable-features=WebGPUService"];

/** @param {{webgpu: boolean, args?: string[]}} options */
export function launch({ webgpu, args: more = [] }) {
  const args = webgpu ? [...WEBGPU, ...(IS_REAL_GPU ? REAL_GPU : SOFTWARE_GPU)] : WEBGL_ONLY;
  return chromium.launch({ executablePath: setting("CHROMIUM"), args: [...args, ...more] });
}
