// Every conformance case, through the WebAssembly build on WebGPU.
//
// conformance.py is the judge. It runs stand-in.js as its binary, which relays each command line to the page here.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { PYTHON, SITE, file, launch } from "./harness.js";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {{status: number, stdout: string, stderr: string}} Answer */

/** Well short of conformance.py's own 120 s, since closing a stalled browser takes another 30. */
const PATIENCE_MS = 60_000;

/**
 * Runs in the page. Files travel as base64, and devices are kept from one run to the next.
 * @param {{module: string, path: string, source: string, limits: string, schedule: string,
 *          params: string[][], inputs: string[][], outputs: string[]}} command
 */
async function runInPage({ module, path, source, limits, schedule, params, inputs, outputs }) {
  const tintype = await import(module);
  await tintype.default();
  const devices = (/** @type {any} */ (globalThis).devices ??= {});
  const device = (devices[limits] ??= await tintype.ConformanceDevice.open(limits));

  const run = new tintype.ConformanceRun(path, source, schedule);
  for (const [name, value] of params) run.param(name, value);
  for (const [name, data] of inputs) run.input(name, /** @type {any} */ (Uint8Array).fromBase64(data));
  // A trap in an async task is reported to the window, and leaves the task's promise pending.
  const trap = new Promise((_, reject) => (window.onerror = reject));
  await Promise.race([run.execute(device), trap]);

  const { failed, stdout, stderr } = run;
  const files = outputs.map((name) => run.output(name)?.toBase64());
  run.free();
  return { backend: device.backend(), failed, stdout, stderr, files };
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
      limits: { type: "string", default: "device" },
      schedule: { type: "string", default: "file" },
    },
  });
  const pairs = (/** @type {string[]} */ list = []) => list.map((pair) => pair.split(/=(.*)/s, 2));
  const path = positionals[1];
  const outputs = pairs(values.out);
  const { backend, failed, stdout, stderr, files } = await page.evaluate(runInPage, {
    module: `${SITE}tintype.js`,
    path,
    source: await readFile(path, "utf8"),
    limits: values.limits,
    schedule: values.schedule,
    params: pairs(values.param),
    inputs: await Promise.all(pairs(values.in).map(async ([name, from]) => [name, await readFile(from, "base64")])),
    outputs: outputs.map(([name]) => name),
  });
  assert.equal(backend, "webgpu");
  for (const [index, [, to]] of outputs.entries()) {
    if (files[index] !== undefined) await writeFile(to, files[index], "base64");
  }
  return { status: failed ? 1 : 0, stdout, stderr };
}

/** An empty page with the site's origin, which leaves the GPU to the cases. */
async function openPage() {
  const browser = await launch({ webgpu: true });
  const page = await browser.newPage();
  page.on("console", (message) => message.type() === "error" && console.error(message.text()));
  await page.route(SITE, (route) => route.fulfill({ contentType: "text/html", body: "<!doctype html>" }));
  await page.goto(SITE);
  return { browser, page };
}

test("every conformance case passes on WebGPU", async (t) => {
  let current = await openPage();
  t.after(() => current.browser.close());

  const relay = createServer(async (request, response) => {
    const args = /** @type {string[]} */ (await json(request));
    const stall = setTimeout(PATIENCE_MS, undefined, { ref: false }).then(() => Promise.reject("the page stalled"));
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

  const args = [file("tests/conformance/conformance.py"), "check", file("tests/browser/stand-in.js")];
  const env = { ...process.env, TINTYPE_RELAY: `http://127.0.0.1:${port}/` };
  const [status] = await once(spawn(PYTHON, args, { env, stdio: "inherit" }), "exit");
  assert.equal(status, 0, "conformance.py has listed the cases that failed");
});
