// Tiny videos of flat colours, made on the spot.

/**
 * A y4m file for Chromium's simulated camera.
 * @param {number[]} size
 * @param {number[]} colour Y, Cb and Cr
 */
export function y4m([width, height], [luma, blue, red]) {
  const planes = [Buffer.alloc(width * height, luma), ...[blue, red].map((it) => Buffer.alloc((width * height) / 4, it))];
  return Buffer.concat([Buffer.from(`YUV4MPEG2 W${width} H${height} F10:1 Ip A1:1 C420jpeg\nFRAME\n`), ...planes]);
}

/**
 * Runs in the page. The bytes of a WebM with a frame for each grey level. MediaRecorder's timing would depend on the load.
 * @param {{levels: number[], frameMs: number}} clip
 */
export async function webm({ levels, frameMs }) {
  const [width, height] = [32, 16];
  /** @type {(id: string, ...contents: number[][]) => number[]} */
  const element = (id, ...contents) => {
    const [bytes, idBytes] = [contents.flat(), (id.match(/../g) ?? []).map((pair) => parseInt(pair, 16))];
    return [...idBytes, 0x40 | (bytes.length >> 8), bytes.length & 255, ...bytes];
  };
  const text = (/** @type {string} */ ascii) => [...new TextEncoder().encode(ascii)];
  /** @type {number[][]} */
  const blocks = [];
  const encoder = new VideoEncoder({
    output(chunk) {
      const [bytes, time] = [new Uint8Array(chunk.byteLength), chunk.timestamp / 1000];
      chunk.copyTo(bytes);
      blocks.push(element("a3", [0x81, time >> 8, time & 255, chunk.type === "key" ? 0x80 : 0], [...bytes]));
    },
    error: console.error,
  });
  encoder.configure({ codec: "vp8", width, height, bitrate: 1e6 });
  for (const [index, level] of levels.entries()) {
    const pixels = new Uint8Array(4 * width * height).fill(level);
    const frame = new VideoFrame(pixels, { format: "RGBX", codedWidth: width, codedHeight: height, timestamp: 1000 * frameMs * index });
    encoder.encode(frame);
    frame.close();
  }
  await encoder.flush();
  const duration = [...new Uint8Array(new Float32Array([levels.length * frameMs]).buffer)].reverse();
  const info = element("1549a966", element("2ad7b1", [0x0f, 0x42, 0x40]), element("4489", duration));
  const size = element("e0", element("b0", [width]), element("ba", [height]));
  const track = element("ae", element("d7", [1]), element("83", [1]), element("86", text("V_VP8")), size);
  const cluster = element("1f43b675", element("e7", [0]), ...blocks);
  return [...element("1a45dfa3", element("4282", text("webm"))), ...element("18538067", info, element("1654ae6b", track), cluster)];
}
