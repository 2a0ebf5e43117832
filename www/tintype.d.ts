// The module that `cargo xtask web` generates from web/src, declared so that the page can be checked without a build.

/** Starts the WebAssembly module. */
export default function init(from: { module_or_path: Response }): Promise<unknown>;

/** Resolves to the canvas's `GPUDevice`, if it has one. Called again, it moves the playground to another canvas. */
export function startPlayground(
  canvas: HTMLCanvasElement,
  fragment: string,
  state: string,
  isEmbedded: boolean,
): Promise<{ lost: Promise<unknown> } | undefined>;

export function followLink(fragment: string, state: string): void;

/** Whether the page can be left without losing text. */
export function mayLeave(): boolean;

export function leavePlayground(): void;
