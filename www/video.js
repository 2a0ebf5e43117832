// The camera and video files, as sources of frames. web/src/media.rs is the other side.

/** Shorter than any frame. */
const FIRST_STEP_SECONDS = 1 / 250;
/** Under 2, so that a step which just failed to leave a frame can't then pass over the next. */
const STEP_GROWTH = 1.5;
/** A seek that stays within a frame may present nothing, so it is waited for over only this many display refreshes. */
const MAX_REFRESHES = 8;
const CAMERA_START_MS = 30_000;

/** @type {Record<string, string>} */
const CAMERA_ERRORS = {
  NotAllowedError:
    "The camera was refused. Allow it for this site, by the icon in the address bar or in the system's privacy settings, and try again.",
  NotFoundError: "No camera was found. Connect one, or choose a video file under Inputs.",
  NotReadableError: "The camera didn't start. Another program may be using it.",
};

class Player {
  /** Counts the frames that have been current. */
  frames = 0;
  /** The current frame's timestamp. */
  seconds = 0;
  width = 0;
  height = 0;
  /** @type {string | undefined} */
  failure;
  /** Called when there is a frame to copy, or a failure. */
  onChange = () => {};

  #video = Object.assign(document.createElement("video"), { muted: true, playsInline: true, loop: true });
  /** @type {MediaStream | undefined} */
  #camera;
  #copied = { frames: 0, seconds: 0 };
  #stepSeconds = FIRST_STEP_SECONDS;
  #pendingSeeks = 0;
  #lastSeek = Promise.resolve();
  /** @type {OffscreenCanvas | undefined} */
  #canvas;

  /** @param {MediaStream | File} source */
  constructor(source) {
    const video = this.#video;
    if (source instanceof File) {
      this.fileName = source.name;
      video.src = URL.createObjectURL(source);
      video.onerror = () => this.#fail(`${source.name} stopped playing: it is damaged, or can no longer be read.`);
    } else {
      video.srcObject = this.#camera = source;
      source.getTracks()[0].onended = () => this.#fail("The camera stopped: it was unplugged, or its permission was withdrawn.");
    }
    /** @type {VideoFrameRequestCallback} */
    const onFrame = (_, { mediaTime, presentedFrames }) => {
      this.seconds = mediaTime;
      // The count includes the frames that passed while the page was busy.
      this.#advance(Math.max(1, presentedFrames - lastPresented));
      lastPresented = presentedFrames;
      video.requestVideoFrameCallback(onFrame);
    };
    let lastPresented = 0;
    video.requestVideoFrameCallback(onFrame);
  }

  get isSeeking() {
    return this.#pendingSeeks > 0;
  }

  /** Resolves once the first frame can be copied. */
  async start() {
    // iOS loads nothing until it is played.
    await this.#video.play();
    if (!this.#video.videoWidth) throw new Error("it has no picture");
    if (this.#camera) {
      await this.#presentedAfter(this.frames);
    } else {
      await this.#seek(0);
    }
    this.#advance(1);
    return this;
  }

  /** @param {boolean} isPlaying */
  setPlaying(isPlaying) {
    if (this.isSeeking || this.#video.paused !== (isPlaying || Boolean(this.#camera))) return;
    if (!this.#video.paused) return this.#video.pause();
    this.#video.play().catch((error) => {
      if (error.name !== "AbortError") this.#fail(`The browser wouldn't play the video: ${error.message}`);
    });
  }

  /** A video element can't step, and doesn't tell its frame rate. So this seeks ever further, until the frame changes. */
  step() {
    this.#queueSeek(async () => {
      const from = this.#copied.seconds;
      for (let offset = this.#stepSeconds; !this.failure; offset *= STEP_GROWTH) {
        await this.#seek(from + offset);
        if (this.seconds > from) {
          // A frame that was held for long says nothing of the next.
          if (this.#stepSeconds === FIRST_STEP_SECONDS && offset < 0.1) this.#stepSeconds = offset;
          return;
        }
        if (from + offset >= this.#video.duration || offset > 3600) return this.#seek(0);
      }
    });
  }

  rewind() {
    this.#queueSeek(() => this.#seek(0));
  }

  /**
   * @param {GPUQueue} queue
   * @param {GPUTexture} texture
   */
  copyFrame(queue, texture) {
    const video = this.#video;
    this.#copied = { frames: this.frames, seconds: this.seconds };
    const size = [Math.min(texture.width, video.videoWidth), Math.min(texture.height, video.videoHeight)];
    try {
      if (this.#canvas) {
        Object.assign(this.#canvas, { width: size[0], height: size[1] }).getContext("2d")?.drawImage(video, 0, 0);
      }
      queue.copyExternalImageToTexture({ source: this.#canvas ?? video }, { texture }, size);
    } catch (error) {
      if (error instanceof TypeError && !this.#canvas) {
        // Firefox may take a canvas, but no video element.
        this.#canvas = new OffscreenCanvas(1, 1);
        this.copyFrame(queue, texture);
      } else if (!video.seeking) {
        this.#fail(`The video's frames can't be given to the GPU: ${/** @type {Error} */ (error).message}`);
      }
    }
  }

  close() {
    this.#fail("It was closed.");
    this.#camera?.getTracks().forEach((track) => track.stop());
    URL.revokeObjectURL(this.#video.src);
    this.#video.removeAttribute("src");
    this.#video.srcObject = null;
    this.#video.load();
  }

  /** @param {number} frames */
  #advance(frames) {
    const wasCopied = this.frames === this.#copied.frames;
    this.frames += frames;
    this.width = this.#video.videoWidth || this.width;
    this.height = this.#video.videoHeight || this.height;
    // So a paused playground draws nothing for the camera's further frames.
    if (wasCopied) this.onChange();
  }

  /** @param {string} failure */
  #fail(failure) {
    this.failure ??= failure;
    this.onChange();
  }

  /** @param {() => Promise<void>} seek */
  #queueSeek(seek) {
    if (this.#camera) return;
    this.#pendingSeeks++;
    this.#lastSeek = this.#lastSeek.then(seek).then(() => {
      this.#pendingSeeks--;
      this.#advance(1);
      this.onChange();
    });
  }

  /** @param {number} seconds */
  async #seek(seconds) {
    const video = this.#video;
    video.pause();
    let frames = this.frames;
    await new Promise((resolve) => {
      // A frame that was on its way before the seek began is not its result.
      video.onseeking = () => (frames = this.frames);
      video.onseeked = video.onemptied = resolve;
      video.addEventListener("error", resolve, { once: true });
      video.currentTime = seconds;
    });
    await this.#presentedAfter(frames);
  }

  /** @param {number} frames */
  async #presentedAfter(frames) {
    for (let refresh = 0; refresh < MAX_REFRESHES && this.frames === frames; refresh++) {
      await new Promise(requestAnimationFrame);
    }
  }
}

export function isSecure() {
  return isSecureContext;
}

export async function openCamera() {
  /** @type {Player | undefined} */
  let player;
  try {
    const video = { width: { ideal: 1280 }, height: { ideal: 720 }, facingMode: "user" };
    player = new Player(await navigator.mediaDevices.getUserMedia({ video }));
    const silence = new Promise((_, reject) => setTimeout(reject, CAMERA_START_MS, new Error("it sends no pictures")));
    return await Promise.race([player.start(), silence]);
  } catch (cause) {
    player?.close();
    const { name, message } = /** @type {Error} */ (cause);
    throw new Error(CAMERA_ERRORS[name] ?? `The camera didn't start: ${message}.`, { cause });
  }
}

/** @param {File} file */
export async function openVideo(file) {
  const player = new Player(file);
  try {
    return await player.start();
  } catch (cause) {
    player.close();
    const reason = "it is damaged, or has no picture in a format that this browser knows";
    throw new Error(`${file.name} can't be played: ${reason}. WebM, and MP4 with H.264, play in most.`, { cause });
  }
}

export async function pickVideo() {
  const input = Object.assign(document.createElement("input"), { type: "file", accept: "video/*", hidden: true });
  // iOS drops an input that isn't in the document.
  document.body.append(input);
  await new Promise((resolve) => {
    input.onchange = input.oncancel = resolve;
    input.click();
  });
  input.remove();
  const file = input.files?.[0];
  return file && openVideo(file);
}
