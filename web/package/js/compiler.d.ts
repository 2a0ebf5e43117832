// What wasm-bindgen generates from ../src, for the type checker.

export class Source {
  constructor(name: string, text: string, paths: string[], texts: string[]);
  interface(): string;
  needsCpu(): string;
  inputIndex(name: string): number;
  bind(request: string): Uint32Array;
  lastPlanHolds(): boolean;
  plan(facts: string): string;
  readLog(words: Uint32Array): string;
  evaluate(request: string, names: string[], arrays: HostArray[], onReference: boolean): Evaluation;
  freeMemory(): void;
  readImage(input: string, width: number, height: number, pixels: Uint8Array): HostArray;
  writeImage(port: string, extents: Uint32Array, bytes: Uint8Array): HostArray;
}

export class HostArray {
  constructor(shape: string, bytes: Uint8Array);
  extents(): Uint32Array;
  intoBytes(): Uint8Array<ArrayBuffer>;
}

export class Evaluation {
  messages(): string;
  intoOutputs(): HostArray[];
}

export function layoutOf(shape: string): string;
export function allocationsOf(shape: string, limits: string): string;

export default function initialize(options: { module_or_path: Uint8Array }): Promise<unknown>;
