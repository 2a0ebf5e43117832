// What the browser itself says of its GPUs, which wgpu passes on only in part.

/** @type {GPURequestAdapterOptions[]} The first is what the playground asks for. */
const REQUESTS = [{ powerPreference: "high-performance" }, { powerPreference: "low-power" }, { forceFallbackAdapter: true }];

/** @param {GPUAdapter} adapter */
function describe({ info, features, limits }) {
  /** @type {Record<string, number>} */
  const values = {};
  // They are getters of the prototype, which `Object.entries` misses.
  for (const name in limits) {
    const value = Reflect.get(limits, name);
    if (typeof value === "number") values[name] = value;
  }
  const { vendor, architecture, device, description, isFallbackAdapter } = info ?? {};
  return { vendor, architecture, device, description, isFallbackAdapter, features: [...features].sort(), limits: values };
}

/** Resolves to a JSON array of the distinct adapters, which is empty without WebGPU. */
export async function describeAdapters() {
  const adapters = await Promise.all(REQUESTS.map((options) => navigator.gpu?.requestAdapter(options).catch(() => null)));
  const distinct = new Set(adapters.flatMap((adapter) => (adapter ? [JSON.stringify(describe(adapter))] : [])));
  return `[${[...distinct].join()}]`;
}
