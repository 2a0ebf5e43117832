// The conformance cases, through the installed npm package on WebGPU.
//
// conformance.py checks the results. It runs stand-in.js as its binary, which relays each command line to the page here.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { delimiter, dirname, join, posix } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { PYTHON, file, setting, test } from "./harness.js";
import { readNpy, writeNpy } from "./npy.js";
import { PACKAGE, openPage } from "./project.js";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("./npy.js").Packed} Packed */
/** @typedef {{status: number, stdout: string, stderr: string}} Answer */

/** Well short of conformance.py's own 120 s, since closing a stalled browser takes another 30. */
const TIMEOUT_MS = 60_000;

/**
 * Runs in the page. Elements travel as base64.
 * @param {{module: string, name: string, source: string, imports: Record<string, string>, limits: string, schedule: any,
 *          params: Record<string, number>, inputs: [string, Packed][]}} command
 */
async function runInPage({ module, name, source, imports, limits, schedule, params, inputs }) {
  /** @type {typeof import("../../web/package/js/api.js")} */
  const { compile, TintypeError } = await import(module);
  const page = /** @type {any} */ (globalThis);
  // A device has WebGPU's default limits unless it asks for more.
  page.defaultDevice ??= await (await navigator.gpu.requestAdapter())?.requestDevice();
  const device = limits === "webgpu" ? page.defaultDevice : undefined;
  const tensors = inputs.map(([input, { className, extents, base64 }]) => [
    input,
    { extents, data: new page[className](page.Uint8Array.fromBase64(base64).buffer) },
  ]);
  let stdout = "";
  try {
    const pipeline = await compile(source, { name, imports, device, schedule, backend: "webgpu", onWarning: () => {} });
    const onPrint = (/** @type {string} */ line) => void (stdout += `${line}\n`);
    const results = await pipeline.run({ inputs: Object.fromEntries(tensors), params, onPrint });
    await pipeline.dispose();
    const outputs = Object.entries(results).map(([output, { type, extents, data }]) => ({
      output,
      array: { type, extents, base64: new page.Uint8Array(data.buffer).toBase64() },
    }));
    return { status: 0, stdout, stderr: "", outputs };
  } catch (error) {
    if (!(error instanceof TintypeError) || error.kind === "internal") throw error;
    return { status: 1, stdout, stderr: error.message, outputs: [] };
  }
}

/**
 * The files that the case at `path` imports, and those that they do.
 * @param {string} path
 */
async function readImports(path) {
  const texts = new Map([["", await readFile(path, "utf8")]]);
  for (const [importer, text] of texts) {
    for (const [, written] of text.matchAll(/^import "(.*?)"/gm)) {
      const imported = posix.join(posix.dirname(importer), written);
      texts.set(imported, await readFile(join(dirname(path), imported), "utf8"));
    }
  }
  texts.delete("");
  return Object.fromEntries(texts);
}

/**
 * Carries out a `tintype run` command line, as conformance.py writes them.
 * @param {Page} page
 * @param {string[]} args
 * @returns {Promise<Answer>}
 */
async function runCommand(page, args) {
  const many = /** @type {const} */ ({ type: "string", multiple: true });
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      in: many,
      out: many,
      param: many,
      backend: { type: "string" },
      limits: { type: "string", default: "device" },
      schedule: { type: "string", default: "file" },
    },
  });
  const pairs = (/** @type {string[]} */ list = []) => list.map((pair) => pair.split(/=(.*)/s, 2));
  const path = positionals[1];
  const { outputs, ...answer } = await page.evaluate(runInPage, {
    module: PACKAGE,
    name: path,
    source: await readFile(path, "utf8"),
    imports: await readImports(path),
    limits: values.limits,
    schedule: values.schedule,
    params: Object.fromEntries(pairs(values.param).map(([name, value]) => [name, /^-?\d{16,}$/.test(value) ? BigInt(value) : JSON.parse(value)])),
    inputs: pairs(values.in).map(([name, from]) => /** @type {[string, Packed]} */ ([name, readNpy(from)])),
  });
  const paths = Object.fromEntries(pairs(values.out));
  for (const { output, array } of outputs) writeNpy(paths[output], array);
  return answer;
}

test("the conformance cases pass on WebGPU", { timeout: 20 * 60_000 }, async (t) => {
  let current = await openPage();
  t.after(() => current.browser.close());

  const relay = createServer(async (request, response) => {
    const args = /** @type {string[]} */ (await json(request));
    const stall = setTimeout(TIMEOUT_MS, undefined, { ref: false }).then(() => Promise.reject("the page stalled"));
    const answer = await Promise.race([runCommand(current.page, args), stall]).catch(async (error) => {
      // A crash or a stall must neither pass for a refusal nor spoil the cases after it.
      await current.browser.close();
      current = await openPage();
      return { status: 101, stdout: "", stderr: String(error) };
    });
    response.end(JSON.stringify(answer));
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  t.after(() => relay.close());
  const { port } = /** @type {import("node:net").AddressInfo} */ (relay.address());

  const cases = setting("TINTYPE_CASES").split(delimiter).map(file);
  const args = [file("tests/conformance/conformance.py"), "check", file("tests/browser/stand-in.js"), ...cases];
  const env = { ...process.env, TINTYPE_RELAY: `http://127.0.0.1:${port}/` };
  const [status] = await once(spawn(PYTHON, args, { env, stdio: "inherit", signal: t.signal }), "exit");
  assert.equal(status, 0, "conformance.py has listed the cases that failed");
});
