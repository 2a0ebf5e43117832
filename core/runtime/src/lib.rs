//! Runs compiled pipelines on a device.
