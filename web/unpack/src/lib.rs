//! The module that the npm package ships, which carries the compiler's in a custom section. On any other target it is empty.
//!
//! LZMA makes the compiler a quarter smaller than a registry's or a server's gzip does, and no browser decodes LZMA itself.

#![cfg(target_arch = "wasm32")]

use std::io::Read;

use lzma_rust2::LzmaReader;
use wasm_bindgen::prelude::wasm_bindgen;

/// `None` if the bytes are damaged.
#[wasm_bindgen]
pub fn decompress(packed: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    LzmaReader::new_mem_limit(packed, u32::MAX, None).ok()?.read_to_end(&mut bytes).ok()?;
    join(&bytes)
}

/// Merges streams of code. `split` holds two stream numbers for each opcode, the count of streams, each stream after
/// its length, and then the rest of the module. The first stream has the opcodes, and the two numbers say where each
/// of an opcode's LEB128 operands is, or name no stream.
fn join(split: &[u8]) -> Option<Vec<u8>> {
    let (routes, rest) = split.split_first_chunk::<512>()?;
    let ((&count, mut rest), mut streams) = (rest.split_first()?, Vec::new());
    for _ in 0..count {
        let (length, after) = rest.split_first_chunk()?;
        let (stream, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        streams.push(stream.iter());
        rest = after;
    }
    let mut module = Vec::with_capacity(split.len());
    while let Some(&opcode) = streams.first_mut()?.next() {
        module.push(opcode);
        for &route in &routes[2 * usize::from(opcode)..][..2] {
            for &byte in streams.get_mut(usize::from(route)).into_iter().flatten() {
                module.push(byte);
                if byte < 0x80 {
                    break;
                }
            }
        }
    }
    module.extend(rest);
    Some(module)
}
