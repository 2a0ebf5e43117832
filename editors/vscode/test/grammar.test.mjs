// The grammar, under VS Code's own tokenizer.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";

import oniguruma from "vscode-oniguruma";
import textmate from "vscode-textmate";

import { Editor } from "./editor.mjs";

/** @import * as lsp from "vscode-languageserver-protocol" */

const [KEYWORD, TYPE] = [14, 22];

await oniguruma.loadWASM(readFileSync(createRequire(import.meta.url).resolve("vscode-oniguruma/release/onig.wasm")));
const registry = new textmate.Registry({
  onigLib: Promise.resolve(oniguruma),
  loadGrammar: async () => JSON.parse(readFileSync(new URL("../syntaxes/tintype.tmLanguage.json", import.meta.url), "utf8")),
});
const grammar = await registry.loadGrammar("source.tintype");

/** The line's words, each with the first part of its scope. @param {string} line */
function kinds(line) {
  const tokens = grammar?.tokenizeLine(line, textmate.INITIAL).tokens ?? [];
  const words = tokens.filter(({ scopes }) => scopes.length > 1 && !scopes[1].includes("operator"));
  return words.map(({ startIndex, endIndex, scopes }) => `${line.slice(startIndex, endIndex)}:${scopes[1].split(".")[0]}`);
}

test("each kind of token", () => {
  const expected = {
    'é(x) = u8_sat(0x1f + 1_0.5e-3) # "no"': 'é:entity x:variable u8_sat:storage 0x1f:constant 1_0.5e-3:constant # "no":comment',
    'label f "a # \\" x': 'label:keyword f:variable "a # \\":string x:variable',
    "for i in 0..W": "for:keyword i:variable in:keyword 0:constant W:variable",
    "0..u8(input2)": "0:constant u8:storage input2:variable",
    "morph.label(rows, from) + var": "morph:variable label:entity rows:variable from:variable var:variable",
    "def label(as) = import": "def:keyword label:entity as:variable import:variable",
    "if a { break } else { größe }": "if:keyword a:variable break:keyword else:keyword größe:variable",
  };
  for (const [line, words] of Object.entries(expected)) assert.equal(kinds(line).join(" "), words);
});

test("it knows every keyword and type that the language server offers", async (t) => {
  const editor = await Editor.start(t);
  const places = ["‸", "f(x) = { ‸", "f(x) = ‸", "f(x) = 1 ‸", "input a: ‸", "input a: u8[N] ‸", "input a: u8[N] as ‸"];
  /** @type {Map<string, lsp.CompletionItem>} */
  const words = new Map();
  for (const place of [...places, "output f[1] ‸", "schedule ‸"]) {
    /** @type {lsp.CompletionItem[]} */
    const items = await editor.ask("completion", place);
    items.filter(({ kind }) => kind === KEYWORD || kind === TYPE).forEach((item) => words.set(item.label, item));
  }
  assert.ok(words.size > 35, `${words.size} words`);
  for (const { label, detail } of words.values()) {
    // A keyword's detail is an example of its use.
    const found = kinds(detail ?? (label === "else" ? "} else {" : label));
    assert.ok(["keyword", "constant", "storage"].some((kind) => found.includes(`${label}:${kind}`)), `${label}: ${found}`);
  }
});
