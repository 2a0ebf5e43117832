// The manual's JavaScript blocks, each as a module in a page that has what it takes for granted.

import assert from "node:assert/strict";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { after } from "node:test";
import { TINTYPE, execute, file, test } from "./harness.js";
import { PACKAGE, PROJECT, PROJECT_URL, openPage } from "./project.js";

const { browser, page } = await openPage();
after(() => browser.close());

const BRIGHT = `input img: f32[W, H, 3]; param gain: f32 = 1.5 in 0.0..=4.0
  bright(x, y, c) = img(x, y, c) * gain; output bright[W, H, 3]`;
const CANVAS = `const canvas = new OffscreenCanvas(8, 8), context = canvas.getContext("2d");`;

const pages = ["README.md", ...readdirSync(file("docs")).map((name) => `docs/${name}`)];
const blocks = pages.filter((path) => path.endsWith(".md")).flatMap((path) => {
  const fences = readFileSync(file(path), "utf8").matchAll(/^```js\n(.*?)^```/gms);
  return [...fences].map(([, code]) => ({ path, code }));
});

test("the manual's JavaScript runs", async (t) => {
  assert(blocks.length >= 2);
  writeFileSync(`${PROJECT}/bright.tin`, BRIGHT);
  const emit = ["emit", "bright.tin", "--size=W=1536,H=2560", "--target=js", "--out=bright.js"];
  execute(TINTYPE, emit, { cwd: PROJECT });
  for (const [index, { path, code }] of blocks.entries()) {
    writeFileSync(`${PROJECT}/block${index}.js`, `${CANVAS}\n${code.replace('from "tintype"', `from "${PACKAGE}"`)}`);
    const run = `import("${PROJECT_URL}block${index}.js").then(() => {})`;
    await t.test(`block ${index}, in ${path}`, () => page.evaluate(run));
  }
});
