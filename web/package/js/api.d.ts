export type Type = "bool" | "u8" | "i8" | "u16" | "i16" | "u32" | "i32" | "u64" | "i64" | "f16" | "f32" | "f64";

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

/** Where an array's elements lie in a `GPUBuffer`. Rows are padded, so go by the strides. */
export interface Layout {
  /** In elements, innermost first. */
  strides: readonly number[];
  byteLength: number;
}

/** An array that stays on a pipeline's device between runs. Any pipeline on that device can use it. */
export interface DeviceArray<Data = Elements> extends Readonly<Layout> {
  readonly type: Type;
  readonly extents: readonly number[];
  /** Its memory. It is `null` on the CPU, and for an array that is larger than a binding and so has several. */
  readonly buffer: GPUBuffer | null;
  /** Copies it to the host. */
  read(): Promise<Output<Data>>;
  /** Frees its memory, unless that is a `GPUBuffer` of yours. */
  destroy(): void;
}

/** A buffer of your own on the pipeline's device, with the usages `STORAGE` and `COPY_SRC`, in `Pipeline.layout`. */
export interface GpuTensor {
  buffer: GPUBuffer;
  extents: readonly number[];
}

/** Bare elements will do for an input of one dimension, or one whose extents are all numbers. */
export type HostInput = Tensor<Elements | BigElements> | Pixels | Elements | BigElements;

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

/** What a diagnostic is about. These are the Rust library's `DiagnosticKind`s, and more may be added. */
export type Kind =
  | "syntax"
  | "name"
  | "type"
  | "definition"
  | "schedule"
  | "out_of_bounds"
  | "overflow"
  | "argument"
  | "limit"
  | "requirement"
  | "unsupported"
  | "unavailable"
  | "device"
  | "device_lost"
  | "out_of_memory"
  | "file"
  | "host_step"
  | "stopped"
  | "internal";

export interface Diagnostic {
  severity: "error" | "warning";
  kind: Kind;
  message: string;
  /** The text's `name`, or the path of a file that it imports. `null` if the cause is in neither. */
  file: string | null;
  /** From 1, or `null` if the cause is not in the text. */
  line: number | null;
  column: number | null;
  hints: string[];
  /** All of it, as the command line draws it. */
  rendered: string;
}

/** Why a pipeline didn't compile or run. */
export declare class TintypeError extends Error {
  constructor(diagnostics: Diagnostic[]);
  /** That of its first error. */
  kind: Kind;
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
  /** The text of each file that it may import, by the path from its own folder, such as `lib/tone.tin`. */
  imports?: Record<string, string>;
  /** The default, `auto`, takes `cpu` where there is no WebGPU. `reference` is the plain, slow judge of the others. */
  backend?: "auto" | "webgpu" | "cpu" | "reference";
  /** The device to run on, in place of the package's own. */
  device?: GPUDevice;
  schedule?: "file" | "auto" | "naive";
  /** The bytes of GPU memory that a run may use at once. One that needs more goes in tiles. The default is 4 GiB. */
  memoryBudget?: number;
}

/** Its handlers override the pipeline's. */
export interface RunOptions<OnDevice extends string = never> extends Handlers {
  inputs?: Record<string, HostInput | DeviceArray<unknown> | GpuTensor>;
  /** The outputs that stay on the device: in a new array, or in the one that is given. */
  outputs?: Record<OnDevice, "device" | DeviceArray<unknown> | GpuTensor>;
  params?: Record<string, Value>;
}

export interface Pipeline {
  readonly backend: "webgpu" | "cpu" | "reference";
  /** It is `null` on the CPU. The package's own is replaced if it is lost. */
  readonly device: GPUDevice | null;
  readonly inputs: Port[];
  readonly outputs: Port[];
  readonly params: Param[];
  /**
   * Gives each output under its name. Leave the inputs unchanged until it settles.
   * `Data` is the type of their elements, such as `BigInt64Array`.
   */
  run<Data = Elements, OnDevice extends string = never>(
    options?: RunOptions<OnDevice>,
  ): Promise<Record<OnDevice, DeviceArray<Data>> & Record<string, Output<Data>>>;
  /** Copies data for the input of this name to the device, once for any number of runs. */
  upload<Data = Elements>(input: string, data: HostInput): Promise<DeviceArray<Data>>;
  layout(type: Type, extents: readonly number[]): Layout;
  /** Frees the memory that is kept between runs. A later run allocates it again. */
  dispose(): Promise<void>;
}

/** Checks the text of a .tin file. Its kernels are compiled by the first run at each size. */
export declare function compile(text: string, options?: CompileOptions): Promise<Pipeline>;
