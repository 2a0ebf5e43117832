// Typed arrays and images as the data of inputs and outputs.

import { CLASSES, bytesOf, classOf } from "./host.js";

/** @import * as api from "./api.js" */
/** @import { Source } from "./compiler.js" */
/** @typedef {api.Tensor<api.Elements | api.BigElements>} AnyTensor */

/**
 * @param {api.Type} type
 * @param {ArrayBuffer} bytes
 * @returns {any} A typed array.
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
 * @param {Required<api.RunOptions>["inputs"][string]} given
 * @returns {AnyTensor}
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
  return { extents, data: port.type === "bool" ? bytesOf(data).map((value) => Number(value !== 0)) : data };
}

/**
 * If the declaration has a name among them, the caller refuses these.
 * @param {api.Port} port
 * @param {ArrayLike<unknown>} data
 */
function impliedExtents({ extents }, data) {
  return extents.length === 1 ? [data.length] : /** @type {number[]} */ (extents);
}
