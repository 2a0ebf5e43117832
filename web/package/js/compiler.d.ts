// What wasm-bindgen generates from ../src, for the type checker.

export class Source {
  constructor(name: string, text: string);
  interface(): string;
  plan(request: string, reuse: boolean): string | undefined;
  evaluate(request: string, data: Uint8Array): string;
  take(): Uint8Array<ArrayBuffer>;
  read_image(input: number, width: number, height: number, pixels: Uint8Array): Uint32Array;
  write_image(output: number, extents: Uint32Array, bytes: Uint8Array): Uint32Array;
  diagnose(message: string, span: Uint32Array): string;
}

export default function initialize(options: { module_or_path: URL | Uint8Array }): Promise<unknown>;
