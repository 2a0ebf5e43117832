// What wgpu doesn't do for a page: compile kernels without stalling it, and get prompt answers from Firefox.

/** How often Firefox is prodded while an answer is due. */
const POLL_MS = 2;

/**
 * Makes the pipelines that are created inside an error scope compile asynchronously, and side by side.
 *
 * wgpu has only `createComputePipeline`, which holds up every frame behind it until the driver is done. It now gets a
 * placeholder, and the scope's verdict, which the runtime awaits before it uses a kernel, waits for the real pipeline.
 */
export function compileAsynchronously() {
  if (!navigator.gpu) return;
  const device = GPUDevice.prototype;
  const { createComputePipeline, pushErrorScope, popErrorScope } = device;
  const { setPipeline } = GPUComputePassEncoder.prototype;
  /** @type {Promise<GPUError | null>[][]} What each open scope waits for. wgpu closes them within one task. */
  const scopes = [];
  /** @type {WeakMap<object, () => GPUComputePipeline>} */
  const placeholders = new WeakMap();

  device.pushErrorScope = function (filter) {
    scopes.push([]);
    return pushErrorScope.call(this, filter);
  };
  device.popErrorScope = async function () {
    const errors = await Promise.all([popErrorScope.call(this), ...(scopes.pop() ?? [])]);
    return errors.find((error) => error) ?? null;
  };
  device.createComputePipeline = function (descriptor) {
    // One with an automatic layout is asked for that at once.
    if (scopes.length === 0 || descriptor.layout === "auto") return createComputePipeline.call(this, descriptor);
    /** @type {GPUComputePipeline | undefined} */
    let pipeline;
    const placeholder = /** @type {GPUComputePipeline} */ ({});
    placeholders.set(placeholder, () => (pipeline ??= createComputePipeline.call(this, descriptor)));
    const verdict = this.createComputePipelineAsync(descriptor).then(
      (compiled) => ((pipeline = compiled), null),
      (error) => new GPUValidationError(error.message),
    );
    scopes[scopes.length - 1].push(verdict);
    return placeholder;
  };
  GPUComputePassEncoder.prototype.setPipeline = function (pipeline) {
    return setPipeline.call(this, placeholders.get(pipeline)?.() ?? pipeline);
  };
}

/** Firefox notices that the GPU is done only every 100 ms, or at a submission. So it gets empty ones meanwhile. */
export function pollInFirefox() {
  if (!navigator.gpu || !navigator.userAgent.includes("Firefox/")) return;
  const { submit, onSubmittedWorkDone } = GPUQueue.prototype;
  const { mapAsync } = GPUBuffer.prototype;
  /** @type {GPUQueue | undefined} The last one that was given work. */
  let queue;
  let [waits, timer] = [0, 0];

  /**
   * @template T
   * @param {Promise<T>} answer
   */
  const polling = (answer) => {
    if (waits++ === 0) timer = window.setInterval(() => queue?.submit([]), POLL_MS);
    return answer.finally(() => --waits === 0 && clearInterval(timer));
  };
  GPUQueue.prototype.submit = function (buffers) {
    queue = this;
    return submit.call(this, buffers);
  };
  GPUQueue.prototype.onSubmittedWorkDone = function () {
    return polling(onSubmittedWorkDone.call(this));
  };
  GPUBuffer.prototype.mapAsync = function (...range) {
    return polling(mapAsync.apply(this, range));
  };
}
