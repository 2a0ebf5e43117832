// Moves elements between dense arrays on the host and the padded buffers that kernels bind.

import { checked, createStorage, recordReadBack, submit, withKind, writeBuffer } from "./device.js";

/** @typedef {"bool" | "u8" | "i8" | "u16" | "i16" | "u32" | "i32" | "u64" | "i64" | "f16" | "f32" | "f64"} Type */

/**
 * Where elements lie in a buffer. Rows are padded to 16 bytes.
 * @typedef {object} Layout
 * @property {Type} type
 * @property {number[]} extents Innermost first.
 * @property {number[]} strides In elements.
 * @property {number} byteLength
 * @property {{count: number, bytes: number, stride: number}} rows
 */

/** @typedef {Layout & {origin: number[]}} Part A box of an array, in a buffer of its own. */
/** @typedef {{type: Type, extents: readonly number[]}} Shape */

/** The classes that can hold each type, the usual one first. */
export const CLASSES = {
  bool: ["Uint8Array"],
  u8: ["Uint8Array", "Uint8ClampedArray"],
  i8: ["Int8Array"],
  u16: ["Uint16Array"],
  i16: ["Int16Array"],
  u32: ["Uint32Array"],
  i32: ["Int32Array"],
  u64: ["BigUint64Array"],
  i64: ["BigInt64Array"],
  f16: ["Float16Array", "Uint16Array"],
  f32: ["Float32Array"],
  f64: ["Float64Array"],
};

/**
 * Unlike `instanceof`, this also knows an array from another frame, and a `Buffer` of Node.js.
 * @param {unknown} value
 */
export function classOf(value) {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/** @param {ArrayBufferView} view */
export function bytesOf({ buffer, byteOffset, byteLength }) {
  return new Uint8Array(buffer, byteOffset, byteLength);
}

/** @param {Type} type */
function elementBytes(type) {
  return type === "bool" ? 1 : Number(type.slice(1)) / 8;
}

/** @param {Shape} shape */
export function denseBytes({ type, extents }) {
  return extents.reduce((bytes, extent) => bytes * extent, elementBytes(type));
}

/** @param {number} length */
export function allocateBytes(length) {
  try {
    return new Uint8Array(length);
  } catch (cause) {
    throw withKind("out_of_memory", new RangeError(`there is no memory for an array of ${length} bytes`, { cause }));
  }
}

/**
 * Throws unless kernels can bind a buffer that the caller made.
 * @param {string} name
 * @param {GPUBuffer | undefined} buffer
 * @param {Layout} layout
 */
export function checkBuffer(name, buffer, { byteLength }) {
  if (buffer && buffer.size >= byteLength && buffer.usage & GPUBufferUsage.STORAGE) return;
  const message = `\`${name}\` needs a GPUBuffer of at least ${byteLength} bytes with the usage STORAGE`;
  throw withKind("argument", new TypeError(message));
}

/**
 * Calls `copy` for each span of bytes that is contiguous both in the dense array and in the part's buffer.
 * @param {Shape} whole
 * @param {Part} part
 * @param {(denseOffset: number, paddedOffset: number, bytes: number) => void} copy
 */
function forEachSpan(whole, part, copy) {
  const size = elementBytes(whole.type);
  /** @type {{extent: number, denseStride: number, paddedStride: number}[]} Those that a span doesn't cover. */
  const outer = [];
  let [start, bytes, denseStride] = [0, size, size];
  for (const [dimension, extent] of part.extents.entries()) {
    const paddedStride = part.strides[dimension] * size;
    start += part.origin[dimension] * denseStride;
    if (outer.length === 0 && bytes === denseStride && bytes === paddedStride) bytes *= extent;
    else outer.push({ extent, denseStride, paddedStride });
    denseStride *= whole.extents[dimension];
  }
  const visit = (/** @type {number} */ level, /** @type {number} */ dense, /** @type {number} */ padded) => {
    if (level < 0) return copy(dense, padded, bytes);
    const { extent, denseStride, paddedStride } = outer[level];
    for (let at = 0; at < extent; at++) visit(level - 1, dense + at * denseStride, padded + at * paddedStride);
  };
  visit(outer.length - 1, start, 0);
}

/**
 * Copies a part of the dense array into its buffer, ahead of the next submission.
 * @param {GPUDevice} device
 * @param {Shape} whole
 * @param {Uint8Array} dense
 * @param {Part} part
 * @param {GPUBuffer} buffer
 */
export function uploadPart(device, whole, dense, part, buffer) {
  const padded = allocateBytes(part.byteLength);
  forEachSpan(whole, part, (from, to, bytes) => padded.set(dense.subarray(from, from + bytes), to));
  return writeBuffer(device, buffer, padded);
}

/**
 * The reverse of `uploadPart`, once all that was submitted has run.
 * @param {GPUDevice} device
 * @param {Shape} whole
 * @param {Uint8Array} dense
 * @param {Part} part
 * @param {GPUBuffer} buffer
 */
export async function downloadPart(device, whole, dense, part, buffer) {
  const unpack = (/** @type {ArrayBuffer} */ padded) =>
    forEachSpan(whole, part, (to, from, bytes) => dense.set(new Uint8Array(padded, from, bytes), to));
  const record = (/** @type {GPUCommandEncoder} */ encoder) =>
    recordReadBack(device, encoder, buffer, part.byteLength, unpack);
  const read = await checked(device, () => submit(device, record));
  await read();
}

/**
 * A buffer for each part, which holds its elements of `dense`, or else zeros.
 * @param {GPUDevice} device
 * @param {string} label
 * @param {Shape} whole
 * @param {Part[]} parts
 * @param {Uint8Array} [dense]
 */
export function createParts(device, label, whole, parts, dense) {
  return parts.map((part) => {
    const buffer = createStorage(device, label, part.byteLength);
    return dense ? uploadPart(device, whole, dense, part, buffer) : buffer;
  });
}

/**
 * Reads the parts one at a time, so that only one is ever staged.
 * @param {GPUDevice} device
 * @param {Shape} whole
 * @param {Part[]} parts
 * @param {GPUBuffer[]} buffers
 * @param {Uint8Array} dense
 */
export async function readParts(device, whole, parts, buffers, dense = allocateBytes(denseBytes(whole))) {
  for (const [index, part] of parts.entries()) await downloadPart(device, whole, dense, part, buffers[index]);
  return dense;
}
