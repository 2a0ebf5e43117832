//! The WebAssembly module of Tintype's site. On any other target it is empty.

#![cfg(target_arch = "wasm32")]

mod browser;
mod error;
mod media;
mod mirror;
mod playground;
mod worker;
