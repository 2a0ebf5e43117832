// What the browser tests share: the settings that `cargo xtask test` passes, and Chromium on a software GPU.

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

// With the first flag alone, shaders run but screenshots are black.
const WEBGPU = [
  "--enable-unsafe-webgpu",
  "--enable-features=Vulkan",
  "--use-vulkan=swiftshader",
  "--use-webgpu-adapter=swiftshader",
  "--use-angle=swiftshader",
];
const WEBGL_ONLY = ["--enable-unsafe-swiftshader", "--disable-features=WebGPUService"];

/** @param {{webgpu: boolean}} options */
export function launch({ webgpu }) {
  return chromium.launch({ executablePath: setting("CHROMIUM"), args: webgpu ? WEBGPU : WEBGL_ONLY });
}
