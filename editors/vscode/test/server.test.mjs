// The language server, but for renaming.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";

import { Editor } from "./editor.mjs";

/** @import * as lsp from "vscode-languageserver-protocol" */

const TONE = "# Tone curves.\n\n# Halves a *value*.\ndef half(v) = v / 2.0\n";
const USES_TONE = 'import "lib/tone.tin"\nf(x) = tone.half(x)\noutput f[4]\n';

test("positions count UTF-16, under every line ending and after a byte order mark", async (t) => {
  const editor = await Editor.start(t);
  for (const ending of ["\n", "\r\n", "\r"]) {
    const lines = ["\ufefflet σ = 1; let 𝓍 = 2 # 😀", 'f(x) = print(σ, "😀é") + 𝓍 + missing', "output f[4]"];
    const [error, ...others] = await editor.check(lines.join(ending));
    assert.deepEqual([editor.text(error.range), error.severity, error.code, others], ["missing", 1, "name", []]);
    const place = await editor.ask("definition", lines.join(ending).replace("+ 𝓍", "+ 𝓍‸"));
    assert.deepEqual(place.range, { start: { line: 0, character: 16 }, end: { line: 0, character: 18 } });
  }
});

test("a diagnostic's fix is a code action", async (t) => {
  const editor = await Editor.start(t);
  const [error] = await editor.check("é(x) = print(1.0, \"😀\") * 0.5f\noutput é[4]\n");
  const textDocument = { uri: editor.uri("main.tin") };
  const actions = (/** @type {lsp.Range} */ range) =>
    editor.request("textDocument/codeAction", { textDocument, range, context: { diagnostics: [] } });
  const [fix] = await actions(error.range);
  const fixed = editor.applied(fix.edit)["main.tin"];
  assert.deepEqual([fix.kind, fixed], ["quickfix", 'é(x) = print(1.0, "😀") * 0.5\noutput é[4]\n']);
  assert.deepEqual(await actions({ start: { line: 1, character: 0 }, end: { line: 1, character: 1 } }), []);
  assert.deepEqual(await editor.check(fixed), []);
});

test("it finds faults of schedules, bounds and libraries, and none in the examples", async (t) => {
  const editor = await Editor.start(t);
  const codes = async (/** @type {string} */ text) => (await editor.check(text)).map((it) => [it.code, it.severity]);
  assert.deepEqual(await codes("f(x) = x\noutput f[4]\nschedule { f.unroll(y) }"), [["schedule", 1]]);
  assert.deepEqual(await codes("input v: u8[4]\nf(x) = v(x + 1)\noutput f[4]"), [["out_of_bounds", 1]]);
  assert.deepEqual(await codes("input v: u8[N]\nf(x) = v(x + 1)\noutput f[N]"), [["out_of_bounds", 2]]);
  assert.deepEqual(await codes("input v: u8[C]\ninput k: u8[3]\nf(c) = v(c) * k(c)\noutput f[C]"), []);
  assert.deepEqual(await codes("def f(v) = missing(v)"), [["name", 1]]);
  assert.deepEqual([await codes(TONE), await codes("# Nothing yet.\n")], [[], []]);
  const folder = new URL("../../../examples/", import.meta.url);
  for (const name of readdirSync(folder).filter((name) => name.endsWith(".tin"))) {
    assert.deepEqual(await codes(readFileSync(new URL(name, folder), "utf8")), [], name);
  }
});

test("an imported file counts as it is in the editor, saved or not", async (t) => {
  const editor = await Editor.start(t);
  const [missing] = await editor.check(USES_TONE);
  assert.deepEqual([editor.text(missing.range), missing.code], ['"lib/tone.tin"', "file"]);
  editor.save("lib/tone.tin", TONE);
  void editor.connection.sendNotification("workspace/didChangeWatchedFiles", { changes: [] });
  assert.deepEqual(await editor.diagnostics("main.tin"), []);
  editor.type(`\n${TONE}let broken = (`, "lib/tone.tin");
  const [error] = await editor.diagnostics("main.tin");
  assert.match(String(error.message), /^in lib\/tone.tin: /);
  assert.equal(editor.text(error.range), '"lib/tone.tin"');
  assert.equal(error.relatedInformation?.[0].location.uri, editor.uri("lib/tone.tin"));
  assert.equal((await editor.ask("definition", USES_TONE.replace("half", "ha‸lf"))).range.start.line, 4);
  editor.close("lib/tone.tin");
  assert.deepEqual(await editor.diagnostics("lib/tone.tin"), []);
  assert.deepEqual(await editor.check(USES_TONE), []);
});

test("completion, hover and definitions reach into files and standard modules", async (t) => {
  const editor = await Editor.start(t, { "lib/tone.tin": TONE });
  const [half] = await editor.ask("completion", 'import "lib/tone.tin"\n𝓍(x) = tone.ha‸');
  assert.deepEqual([half.label, editor.text(half.textEdit.range)], ["half", "ha"]);
  const hover = await editor.ask("hover", USES_TONE.replace("half", "h‸alf"));
  assert.equal(hover.contents.value, "```tintype\ndef tone.half(v)\n```\n\nHalves a \\*value\\*.");
  const own = await editor.ask("definition", USES_TONE.replace("half", "h‸alf"));
  assert.deepEqual([own.uri, editor.text(own.range, own.uri)], [editor.uri("lib/tone.tin"), "half"]);
  const standard = await editor.ask("definition", "import filter\ng = filter.gauss‸ian(f, 2)");
  assert.equal(editor.text(standard.range, standard.uri), "gaussian");
  assert.equal(await editor.ask("hover", "f(x) = 1 ‸ + 1"), null);
});

test("formatting changes only the lines that need it", async (t) => {
  const editor = await Editor.start(t);
  const format = (/** @type {string} */ text) => editor.ask("formatting", text, { options: { tabSize: 8, insertSpaces: false } });
  const edits = await format("\ufeff# 😀\r\n𝓍(x)=x+1\r\noutput 𝓍[4]\r\n");
  const formatted = editor.applied({ changes: { [editor.uri("main.tin")]: edits } })["main.tin"];
  assert.deepEqual([edits[0].newText, formatted], ["𝓍(x) = x + 1\r\n", "\ufeff# 😀\r\n𝓍(x) = x + 1\r\noutput 𝓍[4]\r\n"]);
  assert.deepEqual([await format(formatted), await format("f(x=")], [[], null]);
});

test("it outlives bad messages and heavy text, and ends as the protocol says", async (t) => {
  const editor = await Editor.start(t);
  const framed = (/** @type {string} */ body) => `Content-Length: ${body.length}\r\n\r\n${body}`;
  const bodies = ["{", "[1]", "[".repeat(9999), '{"method":"textDocument/didOpen","params":7}', '{"id":99,"result":1}'];
  editor.server.stdin.write(`stray\n\nContent-Length: x\r\n\r\n${bodies.map(framed).join("")}`);
  await assert.rejects(editor.request("no/such", {}), { code: -32601 });
  await assert.rejects(editor.request("textDocument/hover", { position: "here" }), { code: -32602 });
  const far = { line: 4000000000, character: 4000000000 };
  assert.equal(await editor.request("textDocument/hover", { textDocument: { uri: "file:///none.tin" }, position: far }), null);
  const doubling = Array.from({ length: 40 }, (_, n) => `def d${n + 1}(v) = d${n}(v) + d${n}(v + 1)\n`).join("");
  for (const heavy of [
    `f(x) = ${"(".repeat(20000)}‸`,
    `def d0(v) = v\n${doubling}f(x) = d40‸(x)\noutput f[1]`,
    `# ${"é".repeat(2200000)}\nf‸`,
  ]) {
    assert.notDeepEqual(await editor.check(heavy), []);
    await editor.ask("completion", heavy);
  }
  assert.equal(await editor.ask("hover", "f(x) = x", { position: far }).then((it) => it.range.end.character), 8);
  assert.equal(await editor.request("shutdown"), null);
  await assert.rejects(editor.request("textDocument/hover", {}), { code: -32600 });
  await editor.connection.sendNotification("exit");
  assert.equal(await editor.status, 0);

  const early = new Editor(t, {});
  await assert.rejects(early.request("shutdown"), { code: -32002 });
  early.server.stdin.end("Content-Length: 99999999999999\r\n\r\n{");
  assert.equal(await early.status, 1);
});
