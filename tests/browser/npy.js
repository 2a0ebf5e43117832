// The .npy files that conformance.py writes and reads: version 1, little-endian, in C order.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";

/** @typedef {{className: string, extents: number[], base64: string}} Packed */

const MAGIC = "\x93NUMPY\x01\x00";

/**
 * @param {string} path
 * @returns {Packed} `className` is the name of its typed array.
 */
export function readNpy(path) {
  const bytes = readFileSync(path);
  const start = MAGIC.length + 2 + bytes.readUInt16LE(MAGIC.length);
  const header = bytes.toString("latin1", 0, start).match(/'[<|](.)(\d)', 'fortran_order': False, 'shape': \((.*)\)/);
  assert(header, `${path} is not a plain .npy file`);
  const [, kind, size, shape] = header;
  const className = `${size === "8" && kind !== "f" ? "Big" : ""}${{ i: "Int", f: "Float" }[kind] ?? "Uint"}${8 * Number(size)}Array`;
  return { className, extents: (shape.match(/\d+/g) ?? []).map(Number).reverse(), base64: bytes.toString("base64", start) };
}

/**
 * @param {string} path
 * @param {{type: string, extents: readonly number[], base64: string}} array
 */
export function writeNpy(path, { type, extents, base64 }) {
  const descr = type === "bool" ? "|b1" : `<${type[0]}${Number(type.slice(1)) / 8}`;
  const shape = extents.toReversed().map((extent) => `${extent},`);
  const header = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${shape.join("")})}\n`;
  const start = Buffer.from(`${MAGIC}${String.fromCharCode(header.length, 0)}${header}`, "latin1");
  writeFileSync(path, Buffer.concat([start, Buffer.from(base64, "base64")]));
}
