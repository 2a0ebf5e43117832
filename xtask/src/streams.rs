//! Sorts a module's operands by kind into streams of their own, which compress a twelfth better than their mixture.
//!
//! `web/unpack` joins them again, and describes the format. Any bytes come back the same, so nothing here has to parse.

use anyhow::{Context, Result};
use wasmparser::{Parser, Payload};

const OPCODES: u8 = 0;
const LABELS: u8 = 1;
const LOCALS_READ: u8 = 2;
const LOCALS_WRITTEN: u8 = 3;
const CONSTANTS: u8 = 4;
const LOAD_OFFSETS: u8 = 5;
const STORE_OFFSETS: u8 = 6;
const STREAMS: usize = 7;
const NONE: u8 = u8::MAX;

/// The stream for each of an instruction's LEB128 operands.
fn routes(opcode: u8) -> [u8; 2] {
    match opcode {
        0x0c | 0x0d => [LABELS, NONE],
        // Calls and globals, which the opcodes around them predict.
        0x10 | 0x23 | 0x24 => [OPCODES, NONE],
        0x20 => [LOCALS_READ, NONE],
        0x21 | 0x22 => [LOCALS_WRITTEN, NONE],
        // The alignment of a load or a store follows from the opcode.
        0x28..=0x35 => [OPCODES, LOAD_OFFSETS],
        0x36..=0x3e => [OPCODES, STORE_OFFSETS],
        0x41 | 0x42 => [CONSTANTS, NONE],
        _ => [NONE; 2],
    }
}

/// The opcodes, and all the rest.
pub fn split(wasm: &[u8]) -> Result<(Vec<u8>, Vec<u8>)> {
    let code_end = Parser::new(0).parse_all(wasm).find_map(|payload| match payload {
        Ok(Payload::CodeSectionStart { range, .. }) => Some(range.end),
        _ => None,
    });
    let (code, data) = wasm.split_at(code_end.context("the module has no code")?);
    let (mut streams, mut bytes) = ([const { Vec::new() }; STREAMS], code.iter().copied());
    while let Some(opcode) = bytes.next() {
        streams[usize::from(OPCODES)].push(opcode);
        for route in routes(opcode).into_iter().filter(|&route| route != NONE) {
            for byte in bytes.by_ref() {
                streams[usize::from(route)].push(byte);
                if byte < 0x80 {
                    break;
                }
            }
        }
    }
    let [opcodes, operands @ ..] = streams;
    let mut packed: Vec<u8> = (0..=u8::MAX).flat_map(routes).chain([operands.len() as u8]).collect();
    for stream in operands {
        packed.extend(u32::try_from(stream.len())?.to_le_bytes());
        packed.extend(stream);
    }
    packed.extend(data);
    Ok((opcodes, packed))
}
