// What wasm-bindgen generates from ../../unpack, for the type checker.

export function decompress(packed: Uint8Array): Uint8Array | undefined;

export default function initialize(options: { module_or_path: WebAssembly.Module }): Promise<unknown>;
