// The extension's own code, with stand-ins for VS Code and for the program that it starts.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { compileFunction } from "node:vm";

const read = (/** @type {string} */ name) => readFileSync(new URL(`../${name}`, import.meta.url), "utf8");
const manifest = JSON.parse(read("package.json"));

test("its version is the workspace's", () => {
  assert.ok(read("../../Cargo.toml").includes(`\nversion = "${manifest.version}"`));
});

test("it starts the server, and opens a file in the app once that is saved", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "tintype-"));
  t.after(() => rmSync(folder, { recursive: true }));
  let path = join(folder, "the app");
  writeFileSync(path, '#!/bin/sh\necho "$# $1" >&2; exit 1', { mode: 0o755 });
  const document = { isDirty: true, uri: { fsPath: "/a b/$(é).tin" } };
  /** @type {Record<string, () => Promise<void>>} */
  const commands = {};
  /** @type {string[][]} */
  const started = [];
  let show = (/** @type {string} */ message) => assert.fail(message);
  const vscode = {
    commands: { registerCommand: (/** @type {string} */ name, /** @type {any} */ run) => (commands[name] = run) },
    window: { activeTextEditor: { document }, showErrorMessage: (/** @type {string} */ message) => show(message) },
    workspace: {
      getConfiguration: () => ({ get: () => path }),
      onDidChangeConfiguration() {},
      save: async () => Object.assign(document, { isDirty: false }).uri,
    },
  };
  class LanguageClient {
    /** @param {any[]} given */
    constructor(...given) {
      started.push([given[2].command, ...given[2].args]);
    }
    async start() {}
  }
  /** @type {Record<string, object>} */
  const standIns = { vscode, "vscode-languageclient/node": { LanguageClient } };
  const module = { exports: /** @type {any} */ ({}) };
  const require = (/** @type {string} */ name) => standIns[name] ?? createRequire(import.meta.url)(name);
  compileFunction(read(manifest.main), ["require", "module"])(require, module);
  await module.exports.activate({ subscriptions: [] });
  assert.deepEqual(started, [[path, "lsp"]]);
  assert.deepEqual(Object.keys(commands), manifest.contributes.commands.map((/** @type {any} */ it) => it.command));

  const failure = () => new Promise((resolve) => ((show = /** @type {any} */ (resolve)), commands["tintype.openInApp"]()));
  const alive = setInterval(() => {}, 1000);
  t.after(() => clearInterval(alive));
  assert.deepEqual([await failure(), document.isDirty], ["Can't open the desktop app: 1 /a b/$(é).tin", false]);
  path = join(folder, "missing");
  assert.match(await failure(), /ENOENT/);
});
