//! The module that the npm package ships, which carries the compiler's in a custom section. On any other target it is empty.
//!
//! PPMd and LZMA make the compiler nearly a third smaller than a registry's or a server's gzip does, and no browser has them.

#![cfg(target_arch = "wasm32")]

use std::io::Read;

use lzma_rust2::LzmaReader;
use ppmd_rust::Ppmd7Decoder;
use wasm_bindgen::prelude::wasm_bindgen;

/// `packed` holds three words: PPMd's order and memory, and the length of the opcodes, which it compresses best. Those
/// follow, and then the rest in LZMA. `None` if the bytes are damaged.
#[wasm_bindgen]
pub fn decompress(packed: &[u8]) -> Option<Vec<u8>> {
    let (header, packed) = packed.split_first_chunk::<12>()?;
    let [order, memory, length] = [0, 1, 2].map(|word| u32::from_le_bytes(header.as_chunks().0[word]));
    let (ppmd, lzma) = packed.split_at_checked(length as usize)?;
    let (mut opcodes, mut rest) = (Vec::new(), Vec::new());
    Ppmd7Decoder::new(ppmd, order, memory).ok()?.read_to_end(&mut opcodes).ok()?;
    LzmaReader::new_mem_limit(lzma, u32::MAX, None).ok()?.read_to_end(&mut rest).ok()?;
    join(&opcodes, &rest)
}

/// Merges streams of code. `split` holds two stream numbers for each opcode, the count of further streams, each
/// after its length, and then the rest of the module. Stream 0 is `opcodes`, and the two numbers say where each
/// of an opcode's LEB128 operands is, or name no stream.
fn join(opcodes: &[u8], split: &[u8]) -> Option<Vec<u8>> {
    let (routes, rest) = split.split_first_chunk::<512>()?;
    let ((&count, mut rest), mut streams) = (rest.split_first()?, vec![opcodes.iter()]);
    for _ in 0..count {
        let (length, after) = rest.split_first_chunk()?;
        let (stream, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        streams.push(stream.iter());
        rest = after;
    }
    let mut module = Vec::with_capacity(opcodes.len() + split.len());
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
