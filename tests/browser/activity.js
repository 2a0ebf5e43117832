// What the playground's page compiles and runs, as seen from the browser's own interfaces.

/**
 * @typedef {object} Activity
 * @property {number} modules Shader modules so far.
 * @property {number} blocking Kernels that were compiled by the call that holds up frames.
 * @property {number} pending Questions and kernels that have yet to be answered or compiled, and unfinished runs.
 * @property {{modules: number, finished?: number}[]} runs With the shader modules up to each one's submission.
 * @property {number[]} keys When each was pressed.
 * @property {number[][]} longFrames The start and the length of each that took over 50 ms.
 * @property {number} lastBusy When a frame was last drawn, or anything was last pending.
 */

/** Runs in the page, before its own scripts. It keeps an `Activity` in the global `activity`. */
export function watchActivity() {
  if (!navigator.gpu) return;
  /** @type {Activity} */
  const activity = { modules: 0, blocking: 0, pending: 0, runs: [], keys: [], longFrames: [], lastBusy: 0 };
  Object.assign(globalThis, { activity });
  /**
   * @param {any} type
   * @param {string} method
   * @param {(this: any, result: any, ...args: any[]) => unknown} after
   */
  const watch = (type, method, after) => {
    const original = type.prototype[method];
    type.prototype[method] = function (/** @type {any[]} */ ...args) {
      const result = original.apply(this, args);
      after.call(this, result, ...args);
      return result;
    };
  };
  const track = (/** @type {Promise<unknown>} */ work) => {
    activity.pending++;
    work.catch(() => {}).then(() => (activity.pending--, (activity.lastBusy = performance.now())));
  };

  // The runtime and the viewer dispatch shaders of their own too, which are compiled at once.
  const kernels = new WeakSet();
  let hasDispatched = false;
  watch(GPUDevice, "createShaderModule", () => activity.modules++);
  watch(GPUDevice, "createComputePipeline", (_, { layout }) => (activity.blocking += Number(layout !== "auto")));
  watch(GPUDevice, "createComputePipelineAsync", (compiling) => track(compiling.then(kernels.add.bind(kernels))));
  watch(GPUCanvasContext, "getCurrentTexture", () => (activity.lastBusy = performance.now()));
  watch(GPUComputePassEncoder, "setPipeline", (_, pipeline) => (hasDispatched ||= kernels.has(pipeline)));
  const { onSubmittedWorkDone } = GPUQueue.prototype;
  watch(GPUQueue, "submit", function () {
    if (!hasDispatched) return;
    hasDispatched = false;
    const run = { modules: activity.modules };
    activity.runs.push(run);
    track(onSubmittedWorkDone.call(this).then(() => Object.assign(run, { finished: performance.now() })));
  });
  watch(Worker, "postMessage", function (_, message) {
    if (!(message instanceof Uint8Array)) return;
    track(new Promise((resolve) => this.addEventListener("message", (this.end = resolve), { once: true })));
  });
  watch(Worker, "terminate", function () {
    this.end?.();
  });

  addEventListener("keydown", (event) => activity.keys.push(event.timeStamp), { capture: true });
  let last = performance.now();
  requestAnimationFrame(function frame(now) {
    if (now - last > 50) activity.longFrames.push([last, now - last]);
    last = now;
    requestAnimationFrame(frame);
  });
}

/**
 * @param {import("playwright-core").Page} page
 * @returns {Promise<Activity>}
 */
export function activity(page) {
  return page.evaluate("activity");
}

/**
 * Waits for a condition on the `Activity`, which is written with the names of its fields.
 * @param {import("playwright-core").Page} page
 * @param {string} condition
 */
export function until(page, condition) {
  const fields = "modules, pending, runs, lastBusy";
  return page.waitForFunction(`(({ ${fields} }) => ${condition})(activity)`, null, { polling: 50 });
}

/**
 * Waits until nothing has happened for longer than any of the playground's own pauses.
 * @param {import("playwright-core").Page} page
 */
export function untilIdle(page) {
  return until(page, "pending === 0 && lastBusy > 0 && performance.now() - lastBusy > 1400");
}
