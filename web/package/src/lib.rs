//! The Rust half of the npm package. On any other target than wasm it is empty.
//!
//! It is a client of `tintype-runtime`'s public API, which checks calls, plans them, decodes their logs and runs the
//! CPU back end and the reference. The JavaScript half runs plans on WebGPU, because wgpu can't adopt a page's `GPUDevice` or
//! `GPUBuffer`, and so that arrays need not pass through wasm's 32-bit memory. Structured data crosses as JSON.
//!
//! | Module | Job |
//! | --- | --- |
//! | `source` | A pipeline, as JavaScript holds it |
//! | `request` | A call, from JSON |
//! | `array` | Shapes, layouts and arrays in wasm's memory |
//! | `target` | A `GPUDevice`'s limits, features and class |
//! | `interface` | A pipeline's declarations, to JSON |
//! | `messages` | Diagnostics and prints, to JSON |

#![cfg(target_arch = "wasm32")]

mod array;
mod interface;
mod messages;
mod request;
mod source;
mod target;
