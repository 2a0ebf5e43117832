// Encodes a recording. web/src/media.rs is the other side.

/** WebM comes first, since H.264 has no odd sizes. */
const TYPES = ["video/webm;codecs=vp9", "video/webm", "video/mp4"];
const BITS_A_PIXEL_A_SECOND = 12;
const MIN_BIT_RATE = 2.5e6;
const MAX_BIT_RATE = 20e6;

/** Frames are timed by when they are added. */
export class Recorder {
  #context;
  #recorder;
  /** @type {Promise<Blob>} */
  #file;

  /**
   * @param {number} width
   * @param {number} height
   */
  constructor(width, height) {
    const canvas = Object.assign(document.createElement("canvas"), { width, height });
    this.#context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));
    const mimeType = TYPES.find((type) => MediaRecorder.isTypeSupported(type));
    if (!mimeType) throw new Error("this browser encodes neither WebM nor MP4");
    this.isWebm = mimeType.startsWith("video/webm");
    const videoBitsPerSecond = Math.min(Math.max(BITS_A_PIXEL_A_SECOND * width * height, MIN_BIT_RATE), MAX_BIT_RATE);
    const recorder = (this.#recorder = new MediaRecorder(canvas.captureStream(), { mimeType, videoBitsPerSecond }));
    this.#file = new Promise((resolve) => (recorder.ondataavailable = ({ data }) => resolve(data)));
    recorder.start();
  }

  /** @param {Uint8Array<ArrayBuffer>} pixels RGBA */
  add(pixels) {
    const samples = new Uint8ClampedArray(pixels.buffer, pixels.byteOffset, pixels.length);
    this.#context.putImageData(new ImageData(samples, this.#context.canvas.width), 0, 0);
    if (this.#recorder.state !== "recording") throw new Error("the browser's encoder stopped");
  }

  async finish() {
    // The last picture comes again, so that it lasts until now. A canvas is captured at a display refresh.
    for (let refresh = 0; refresh < 3; refresh++) {
      this.#context.drawImage(this.#context.canvas, 0, 0);
      await new Promise(requestAnimationFrame);
    }
    this.close();
    const file = await this.#file;
    if (file.size === 0) throw new Error("the browser's encoder gave no frames; the picture may be too large for it");
    return new Uint8Array(await file.arrayBuffer());
  }

  close() {
    this.#recorder.stop();
    this.#recorder.stream.getTracks().forEach((track) => track.stop());
  }
}
