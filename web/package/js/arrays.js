// Typed arrays and images as the data of inputs and outputs.

/** @import * as api from "./api.js" */
/** @import { Source } from "./compiler.js" */

/** The classes that can hold each type, the usual one first. */
const CLASSES = {
  bool: ["Uint8Array"],
  u8: ["Uint8Array", "Uint8ClampedArray"],
  i8: ["Int8Array"],
  u16: ["Uint16Array"],
  i16: ["Int16Array"],
  u32: ["Uint32Array"],
  i32: ["Int32Array"],
  f16: ["Float16Array", "Uint16Array"],
  f32: ["Float32Array"],
};

/**
 * @param {api.Type} type
 * @param {ArrayBuffer} bytes
 * @returns {api.Elements}
 */
export function elements(type, bytes) {
  const [Class] = CLASSES[type].flatMap((name) => Reflect.get(globalThis, name) ?? []);
  return new Class(bytes);
}

/**
 * Checks what was given for an input, and finds its extents.
 * @param {Source} source
 * @param {api.Port} port
 * @param {number} index
 * @param {api.Tensor | api.Pixels | api.Elements} given
 * @returns {api.Tensor}
 */
export function shaped(source, port, index, given) {
  const refusal = (/** @type {string} */ reason) => new TypeError(`the input \`${port.name}\` ${reason}`);
  if (typeof given !== "object" || given === null) throw refusal(`takes a typed array or an ImageData, not ${given}`);
  if ("width" in given) {
    if (classOf(given.data) !== "Uint8ClampedArray") throw refusal("takes an image as ImageData with 8-bit samples");
    const pixels = new Uint8Array(given.data.buffer, given.data.byteOffset, given.data.length);
    const extents = [...source.read_image(index, given.width, given.height, pixels)];
    return { extents, data: elements(port.type, source.take().buffer) };
  }
  const { data, extents } = "data" in given ? given : { data: given, extents: impliedExtents(port, given) };
  if (!CLASSES[port.type].includes(classOf(data))) {
    throw refusal(`is ${port.type}, so it takes ${CLASSES[port.type].join(" or ")}, not ${classOf(data)}`);
  }
  if (!Array.isArray(extents) || !extents.every((extent) => Number.isInteger(extent) && extent >= 0)) {
    throw refusal("needs its extents as whole numbers: give `{ data, extents }`");
  }
  const count = extents.reduce((product, extent) => product * extent, 1);
  if (count !== data.length) throw refusal(`has ${data.length} elements, and [${extents.join(", ")}] is ${count}`);
  return { extents, data: port.type === "bool" ? Uint8Array.from(data, (value) => Number(value !== 0)) : data };
}

/**
 * If the declaration has a name among them, the caller refuses these.
 * @param {api.Port} port
 * @param {api.Elements} data
 */
function impliedExtents({ extents }, data) {
  return extents.length === 1 ? [data.length] : /** @type {number[]} */ (extents);
}

/**
 * Unlike `instanceof`, this also knows an array from another frame, and a `Buffer` of Node.js.
 * @param {unknown} value
 */
function classOf(value) {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}
