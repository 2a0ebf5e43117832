//! The module that the npm package ships, which carries the compiler's in a custom section. On any other target it is empty.
//!
//! LZMA makes the compiler a fifth smaller than a registry's or a server's gzip does, and no browser decodes LZMA itself.

#![cfg(target_arch = "wasm32")]

use std::io::Read;

use lzma_rust2::LzmaReader;
use wasm_bindgen::prelude::wasm_bindgen;

/// `None` if the bytes are damaged.
#[wasm_bindgen]
pub fn decompress(packed: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    LzmaReader::new_mem_limit(packed, u32::MAX, None).ok()?.read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
