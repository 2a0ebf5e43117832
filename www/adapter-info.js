// Stands in for `GPUDevice.adapterInfo` and `GPUAdapter.info`, which wgpu reads unchecked. Safari 26.0 and Chrome before
// 132 lack the first, and Chrome before 127 the second too.

const UNKNOWN = { vendor: "", architecture: "", device: "", description: "" };

export function supplyAdapterInfo() {
  if (!navigator.gpu) return;
  if (!Reflect.has(GPUAdapter.prototype, "info")) Object.defineProperty(GPUAdapter.prototype, "info", { value: UNKNOWN });
  if (Reflect.has(GPUDevice.prototype, "adapterInfo")) return;
  const { requestDevice } = GPUAdapter.prototype;
  GPUAdapter.prototype.requestDevice = async function (descriptor) {
    return Object.defineProperty(await requestDevice.call(this, descriptor), "adapterInfo", { value: this.info });
  };
}
