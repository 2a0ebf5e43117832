//! Turns a module's panics into bare traps, as nightly Rust's `panic = "immediate-abort"` would.
//!
//! With no panic hook a panic traps anyway, and its message and location reach no one.

use std::collections::HashSet;
use std::convert::Infallible;

use anyhow::Result;
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{CodeSection, DataSection, Instruction, Module};
use wasmparser::{Data, DataKind, FunctionBody, KnownCustom, Name, Operator, Parser, Payload};

/// The starts of the names of the standard library's functions that only panic.
const PANICKING: [&str; 10] = [
    "core::panicking::panic",
    "core::panicking::assert_failed",
    "core::option::unwrap_failed",
    "core::option::expect_failed",
    "core::result::unwrap_failed",
    "core::slice::index::slice_index_fail",
    "core::str::slice_error_fail",
    "core::cell::panic_already",
    "alloc::raw_vec::handle_error",
    "alloc::raw_vec::capacity_overflow",
];
/// A `Location` is a file name's address and length, a line and a column.
const LOCATION_WORDS: usize = 4;

struct Trapper {
    panicking: HashSet<u32>,
}

pub fn to_traps(wasm: &[u8]) -> Result<Vec<u8>> {
    let mut panicking = HashSet::new();
    for payload in Parser::new(0).parse_all(wasm) {
        let Payload::CustomSection(section) = payload? else { continue };
        let KnownCustom::Name(subsections) = section.as_known() else { continue };
        for subsection in subsections {
            let Name::Function(namings) = subsection? else { continue };
            for naming in namings {
                let naming = naming?;
                let name = without_hashes(naming.name);
                panicking.extend(PANICKING.iter().any(|start| name.starts_with(start)).then_some(naming.index));
            }
        }
    }
    let mut module = Module::new();
    Trapper { panicking }.parse_core_module(&mut module, Parser::new(0), wasm)?;
    Ok(module.finish())
}

/// `core[1a2b]::option` as `core::option`.
fn without_hashes(name: &str) -> String {
    name.split(['[', ']']).step_by(2).collect()
}

impl Reencode for Trapper {
    type Error = Infallible;

    fn parse_function_body(&mut self, to: &mut CodeSection, body: FunctionBody) -> Result<(), Error> {
        let (mut function, mut kept) = (self.new_function_with_parsed_locals(&body)?, Vec::new());
        for operator in body.get_operators_reader()? {
            match operator? {
                Operator::Call { function_index } if self.panicking.contains(&function_index) => {
                    // A trap takes any stack, so the arguments can go too.
                    while kept
                        .pop_if(|last| matches!(last, Instruction::I32Const(_) | Instruction::LocalGet(_)))
                        .is_some()
                    {}
                    kept.push(Instruction::Unreachable);
                }
                Operator::Unreachable if matches!(kept.last(), Some(Instruction::Unreachable)) => {}
                operator => kept.push(self.instruction(operator)?),
            }
        }
        kept.iter().for_each(|instruction| _ = function.instruction(instruction));
        to.function(&function);
        Ok(())
    }

    fn parse_data(&mut self, to: &mut DataSection, segment: Data) -> Result<(), Error> {
        let DataKind::Active { memory_index, offset_expr } = segment.kind else {
            to.passive(segment.data.iter().copied());
            return Ok(());
        };
        let mut bytes = segment.data.to_vec();
        if let Operator::I32Const { value } = offset_expr.get_operators_reader().read()? {
            blank_locations(&mut bytes, value as usize);
        }
        to.active(memory_index, &self.const_expr(offset_expr)?, bytes);
        Ok(())
    }
}

/// Zeroes each `Location`, and its file's name, in a data segment that starts at the address `base`.
fn blank_locations(bytes: &mut [u8], base: usize) {
    let mut unread = Vec::new();
    for at in (base.next_multiple_of(4) - base..bytes.len().saturating_sub(4 * LOCATION_WORDS)).step_by(4) {
        let word = |index: usize| u32::from_le_bytes(std::array::from_fn(|byte| bytes[at + 4 * index + byte])) as usize;
        let name = word(0).checked_sub(base).map(|start| start..start + word(1) + 1);
        let is_file = |name: &[u8]| name.strip_suffix(b".rs\0").is_some_and(|it| it.iter().all(u8::is_ascii_graphic));
        if let Some(name) = name.filter(|name| bytes.get(name.clone()).is_some_and(is_file)) {
            unread.extend([name, at..at + 4 * LOCATION_WORDS]);
        }
    }
    unread.into_iter().for_each(|range| bytes[range].fill(0));
}
