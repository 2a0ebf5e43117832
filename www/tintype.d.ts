// The module that `cargo xtask web` generates from web/src, declared so that the page can be checked without a build.

/** Downloads and starts the WebAssembly module. */
export default function init(): Promise<unknown>;

/** Resolves once the playground has taken over `canvas`. */
export function startPlayground(canvas: HTMLCanvasElement): Promise<void>;
