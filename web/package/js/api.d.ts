export type Type = "bool" | "u8" | "i8" | "u16" | "i16" | "u32" | "i32" | "u64" | "i64" | "f16" | "f32";

/** A param's. One of type `i64` or `u64` is a `bigint`, and also takes a whole `number`. */
export type Value = number | bigint | boolean;

/** `bool` is a `Uint8Array`. `f16` is a `Float16Array`, or where there is none, its bits in a `Uint16Array`. */
export interface Elements extends ArrayBufferView, ArrayLike<number>, Iterable<number> {}

/** Those of `i64` and `u64`. */
export type BigElements = BigInt64Array | BigUint64Array;

/** Dense elements, whose first extent is the innermost. */
export interface Tensor<Data = Elements> {
  data: Data;
  extents: readonly number[];
}

/** RGBA pixels, as in an `ImageData`. */
export interface Pixels {
  data: Uint8ClampedArray;
  width: number;
  height: number;
}

export interface Output<Data = Elements> extends Tensor<Data> {
  type: Type;
  /** The output as a picture. Without an `ImageData` class, as in Node.js, it is a plain `Pixels`. */
  toImageData(): ImageData;
}

/** An input or an output as it is declared. An extent is a number, a size's name, or `null` for an expression. */
export interface Port {
  name: string;
  type: Type;
  extents: (number | string | null)[];
}

export interface Param {
  name: string;
  type: Type;
  default: Value;
  /** The least and the greatest value. */
  range: [number, number] | [bigint, bigint] | null;
}

export interface Diagnostic {
  severity: "error" | "warning";
  message: string;
  /** From 1, or `null` if the fault is not in the text. */
  line: number | null;
  column: number | null;
  hints: string[];
  /** All of it, as the command line draws it. */
  rendered: string;
}

/** Why a pipeline didn't compile or run. */
export declare class TintypeError extends Error {
  constructor(diagnostics: Diagnostic[]);
  diagnostics: Diagnostic[];
}

export interface Handlers {
  /** Takes each line of `print` and `print_when`. The default is `console.log`. */
  onPrint?: (line: string) => void;
  /** The default is `console.warn`. */
  onWarning?: (warning: Diagnostic) => void;
  /** Sees each error before the promise rejects with it. */
  onError?: (error: TintypeError) => void;
}

export interface CompileOptions extends Handlers {
  /** What diagnostics call the text. */
  name?: string;
  /** The default, `auto`, takes the CPU where there is no WebGPU. */
  backend?: "auto" | "webgpu" | "reference";
  /** The device to run on, in place of the package's own. */
  device?: GPUDevice;
  schedule?: "file" | "auto" | "naive";
}

/** Its handlers take the place of the pipeline's. */
export interface RunOptions extends Handlers {
  /** Bare elements will do for an input of one dimension, or one whose extents are all numbers. */
  inputs?: Record<string, Tensor<Elements | BigElements> | Pixels | Elements | BigElements>;
  params?: Record<string, Value>;
}

export interface Pipeline {
  readonly backend: "webgpu" | "reference";
  readonly inputs: Port[];
  readonly outputs: Port[];
  readonly params: Param[];
  /**
   * Gives each output under its name. Leave the inputs unchanged until it settles.
   * `Data` is the type of their elements, such as `BigInt64Array`.
   */
  run<Data = Elements>(options?: RunOptions): Promise<Record<string, Output<Data>>>;
  /** Frees the GPU memory that is kept between runs. A later run allocates it again. */
  dispose(): Promise<void>;
}

/** Checks the text of a .tin file. Its kernels are compiled by the first run at each size. */
export declare function compile(text: string, options?: CompileOptions): Promise<Pipeline>;
