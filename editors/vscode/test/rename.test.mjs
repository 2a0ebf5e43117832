// Renaming. In these texts `§` stands for the name: `old` before, and `neu` after.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Editor } from "./editor.mjs";

const before = (/** @type {string} */ text) => text.replaceAll("§", "old");
const after = (/** @type {string} */ text) => text.replaceAll("§", "neu").replace("‸", "");

const WITHIN_A_FILE = {
  "a name that others shadow": `let § = 2 # old
def twice(old) = old * 2
f(x) = ‸§ + sum(old for old in 0..§) + { let old = 1; old } + print(twice(§), "old 😀")
output f[§]`,
  "a size": "input a: u8[‸§]\ninput b: u8[§]\nf(x) = a(x) + b(§ - 1 - x)\noutput f[§]",
  "a fed-back output": "input s: u8[1] from §\n§(x) = s(x)\noutput ‸§[1]",
  "a Func with updates, in a schedule too": `f(old) = 1
§(x) = 0
‸§(x) += i for i in 0..3
g(x) = §(x) + f(x)
output g[8]
schedule { §.compute_root(); "§".update(0).unroll(i); f.compute_root().gpu_tile(old, xo, xi, 4) }`,
  "a variable, with its updates and loops": `f(§) = §
f(‸§) += §
g(old) = old
output f[8]
output g[8]
schedule { f.gpu_tile(§, xi, 4); f.update(0).gpu_tile(§, xi, 4); g.gpu_tile(old, xi, 4) }`,
  "the loop of a host": `f(old) = old
g(‸§) = f(§) + f(§ + 1)
output g[8]
schedule { g.gpu_tile(§, xi, 4); f.compute_at(g, §).gpu_threads(old) }`,
  "a number in a schedule": "f(old) = 1\nlet ‸§ = 4\noutput f[8]\nschedule { f.gpu_tile(old, xi, §) }",
  "a Func inside a def": `def a(f) { ‸§(x) = f(x); out(x) = §(x); return out }
def b(f) { old(x) = f(x); out(x) = old(x); return out }
ramp(x) = x
level[0] = a(ramp)
last = b(level[0])
output last[8]
schedule { level[0].§.compute_root(); last.old.compute_root() }`,
  "a family": "§[0](x) = x\nrepeat j in 1..3 { §[j](x) = ‸§[j - 1](x) }\noutput §[2][4]",
  "a var": "f(x) = { var § = 0; for i in 0..3 { § += i }; ‸§ }\noutput f[4]",
};

test("renaming within a file", async (t) => {
  const editor = await Editor.start(t);
  for (const [name, text] of Object.entries(WITHIN_A_FILE)) {
    await t.test(name, async () => {
      assert.deepEqual((await editor.check(before(text))).filter((it) => it.severity === 1), []);
      assert.deepEqual(editor.applied(await editor.ask("rename", before(text), { newName: "neu" })), { "main.tin": after(text) });
    });
  }
});

test("renaming across files, open or not", async (t) => {
  const files = {
    "lib/tone.tin": "def §(v) = v / 2.0\ndef quarter(v) = §(§(v))\n",
    "deep/er/other.tin": 'import "../../lib/tone.tin" as t\nlet old = 1 # 😀\n𝓍(x) = t.§(old)\noutput 𝓍[4]\n',
    "main.tin": 'import "lib/tone.tin"\nf(x) = tone.‸§(x)\noutput f[4]\n',
  };
  const saved = Object.entries(files).map(([name, text]) => [name, name === "main.tin" ? "" : before(text)]);
  const editor = await Editor.start(t, { ...Object.fromEntries(saved), "apart.tin": "def old(v) = v" });
  const expected = Object.fromEntries(Object.entries(files).map(([name, text]) => [name, after(text)]));
  const main = before(files["main.tin"]);
  assert.deepEqual(editor.applied(await editor.ask("rename", main, { newName: "neu" })), expected);
  const library = before(files["lib/tone.tin"]).replace("old", "ol‸d");
  assert.deepEqual(editor.applied(await editor.ask("rename", library, { newName: "neu" }, "lib/tone.tin")), expected);
  assert.equal((await editor.ask("references", main, { context: { includeDeclaration: false } })).length, 4);
  await assert.rejects(editor.ask("rename", main, { newName: "_old" }), /private/);
  await assert.rejects(editor.ask("rename", main, { newName: "quarter" }), /already defined/);

  for (const [text, renamed] of [
    ['import "lib/tone.tin"\nlet a = to‸ne.old(1)', 'import "lib/tone.tin" as m\nlet a = m.old(1)'],
    ["import co‸lor\ndef f(v) = color.luma(v)", "import color as m\ndef f(v) = m.luma(v)"],
    ["import color as c\ndef f(v) = ‸c.luma(v)", "import color as m\ndef f(v) = m.luma(v)"],
  ]) {
    assert.deepEqual(editor.applied(await editor.ask("rename", text, { newName: "m" })), { "main.tin": renamed });
  }
});

test("a rename that would change the meaning is refused", async (t) => {
  const editor = await Editor.start(t);
  const text = "let a = 1\nlet ‸b = 2\nf(x) = max(a, sum(b * i for i in 0..3))\noutput f[4]";
  for (const newName of ["a", "f", "x", "i", "max"]) await assert.rejects(editor.ask("rename", text, { newName }), /clash/);
  for (const newName of ["", "for", "2b", "a b", "b.c"]) await assert.rejects(editor.ask("rename", text, { newName }), /can't be a name/);
  assert.match(editor.applied(await editor.ask("rename", text, { newName: "größe" }))["main.tin"], /sum\(größe \*/);
  await assert.rejects(editor.ask("rename", `${text}\ng(x) = b +* 1`, { newName: "c" }), /syntax error/);
  await assert.rejects(editor.ask("prepareRename", "f(x) = m‸ax(x, 1)"), /built in/);
  await assert.rejects(editor.ask("prepareRename", "import filter\ng = filter.gauss‸ian(f, 2)"), /standard module/);
  await assert.rejects(editor.ask("prepareRename", "f(x) = x # no‸te"), /no name/);
  assert.equal(editor.text(await editor.ask("prepareRename", text)), "b");
});
