// Typed arrays and images as the data of inputs and outputs.

import { badArgument, fail } from "./errors.js";
import { CLASSES, bytesOf, classOf } from "./transfer.js";

/** @import * as api from "./api.js" */
/** @import { Source } from "./compiler.js" */
/** @import { Shape } from "./transfer.js" */

/** @typedef {Shape & {bytes: Uint8Array}} HostData Dense elements. */

/**
 * Checks that a typed array or an image suits an input, and finds its extents.
 * @param {Source} source
 * @param {api.Port} port
 * @param {api.HostInput} given
 * @returns {HostData}
 */
export function hostData(source, { name, type, extents: declared }, given) {
  const refusal = (/** @type {string} */ reason) => badArgument(`the input \`${name}\` ${reason}`);
  if (typeof given !== "object" || given === null) throw refusal(`takes a typed array or an ImageData, not ${given}`);
  if ("width" in given) {
    if (classOf(given.data) !== "Uint8ClampedArray") throw refusal("takes an image as ImageData with 8-bit samples");
    const array = source.readImage(name, given.width, given.height, bytesOf(given.data));
    return { type, extents: [...array.extents()], bytes: array.intoBytes() };
  }
  const implied = (/** @type {{length: number}} */ { length }) => (declared.length === 1 ? [length] : declared);
  const { data, extents } = "data" in given ? given : { data: given, extents: implied(given) };
  if (!CLASSES[type].includes(classOf(data))) {
    throw refusal(`is ${type}, so it takes ${CLASSES[type].join(" or ")}, not ${classOf(data)}`);
  }
  if (!areExtents(extents)) throw refusal("needs its extents as whole numbers: give `{ data, extents }`");
  const count = extents.reduce((product, extent) => product * extent, 1);
  if (count !== data.length) throw refusal(`has ${data.length} elements, and [${extents.join(", ")}] is ${count}`);
  return { type, extents, bytes: type === "bool" ? bytesOf(data).map((value) => Number(value !== 0)) : bytesOf(data) };
}

/**
 * @param {unknown} value
 * @returns {value is readonly number[]}
 */
export function areExtents(value) {
  return Array.isArray(value) && value.every((extent) => Number.isInteger(extent) && extent >= 0);
}

/**
 * Dense elements as the caller gets them.
 * @param {Source} source
 * @param {string} name The output or the input that they belong to.
 * @param {HostData} data Its `bytes` must fill their `ArrayBuffer`.
 * @param {api.Handlers} handlers
 * @returns {api.Output<any>}
 */
export function asOutput(source, name, { type, extents, bytes }, handlers) {
  const [Class] = CLASSES[type].flatMap((className) => Reflect.get(globalThis, className) ?? []);
  const toImageData = () => {
    try {
      const image = source.writeImage(name, new Uint32Array(extents), bytes);
      const [[, width, height], data] = [image.extents(), new Uint8ClampedArray(image.intoBytes().buffer)];
      const pixels = /** @type {ImageData} */ ({ data, width, height });
      return globalThis.ImageData ? new ImageData(data, width, height) : pixels;
    } catch (error) {
      throw fail(error, handlers);
    }
  };
  return { type, extents: [...extents], data: new Class(bytes.buffer), toImageData };
}
