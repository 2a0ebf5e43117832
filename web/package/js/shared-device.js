// The GPUDevice that pipelines use when the caller gives none.

import { isLost } from "./device.js";
import { wrap } from "./errors.js";

/** The limits that a plan depends on. */
const LIMITS = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "maxStorageBuffersPerShaderStage",
  "maxComputeWorkgroupStorageSize",
  "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX",
  "maxComputeWorkgroupSizeY",
  "maxComputeWorkgroupSizeZ",
];

/** @type {Promise<GPUDevice | undefined> | undefined} */
let opening;
/** @type {GPUDevice | undefined} */
let opened;

/** It has all that the adapter allows. A loss or a failure to open it isn't remembered. */
export function sharedDevice() {
  if (opened && isLost(opened)) {
    opened.destroy();
    opened = undefined;
  }
  return opened ? Promise.resolve(opened) : (opening ??= openDevice().finally(() => (opening = undefined)));
}

async function openDevice() {
  try {
    const adapter = await globalThis.navigator?.gpu?.requestAdapter({ powerPreference: "high-performance" });
    /** @type {GPUFeatureName[]} */
    const requiredFeatures = adapter?.features.has("subgroups") ? ["subgroups"] : [];
    opened = await adapter?.requestDevice({ requiredLimits: limitsOf(adapter), requiredFeatures });
  } catch (error) {
    throw wrap("unavailable", error);
  }
  // The first question starts watching for its loss.
  if (opened) isLost(opened);
  return opened;
}

/**
 * All that a plan depends on. A browser may withhold any of the adapter's facts.
 * @param {GPUDevice} device
 */
export function factsOf(device) {
  /** @type {Partial<GPUAdapterInfo>} */
  const { vendor, architecture, description, isFallbackAdapter, subgroupMinSize = 4, subgroupMaxSize = 128 } = device.adapterInfo ?? {};
  return {
    ...limitsOf(device),
    description: [vendor, architecture, description].join(" "),
    isSoftware: Boolean(isFallbackAdapter),
    subgroupSizes: device.features.has("subgroups") ? [subgroupMinSize, subgroupMaxSize] : null,
  };
}

/** @param {GPUAdapter | GPUDevice} owner */
function limitsOf({ limits }) {
  return Object.fromEntries(LIMITS.map((name) => [name, Reflect.get(limits, name)]));
}
