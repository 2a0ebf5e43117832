//! The module that the npm package ships, which carries the compiler's in a custom section. On any other target it is empty.

#![cfg(target_arch = "wasm32")]

use wasm_bindgen::prelude::wasm_bindgen;

/// `None` if the bytes are damaged.
#[wasm_bindgen]
pub fn decompress(packed: &[u8]) -> Option<Vec<u8>> {
    tintype_compress::decompress(packed)
}
