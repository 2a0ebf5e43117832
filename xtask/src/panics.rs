//! Turns a module's panics into bare traps, as nightly Rust's `panic = "immediate-abort"` would.
//!
//! With no panic hook a panic traps anyway, and its message and location reach no one. With one, most of the cost is
//! in the dependencies' bounds checks, which would tell a reader of a bug report little.

use std::collections::HashSet;
use std::convert::Infallible;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{CodeSection, DataSection, Instruction, Module};
use wasmparser::{Data, DataKind, FunctionBody, Operator, Parser, Payload};

use crate::names;

/// The starts of the names of the standard library's functions that only panic, with a message of their own.
const FAILED_CHECKS: [&str; 9] = [
    "core::panicking::panic_bounds_check",
    "core::panicking::panic_const",
    "core::panicking::assert_failed",
    "core::option::unwrap_failed",
    "core::slice::index::slice_index_fail",
    "core::slice::copy_from_slice_impl::len_mismatch_fail",
    "core::str::slice_error_fail",
    "core::cell::panic_already",
    "alloc::raw_vec::capacity_overflow",
];
/// The same for those that take the caller's message.
const OTHER_PANICS: [&str; 4] = [
    "core::panicking::panic",
    "core::option::expect_failed",
    "core::result::unwrap_failed",
    "alloc::raw_vec::handle_error",
];
/// A `Location` is a file name's address and length, a line and a column.
const LOCATION_WORDS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Panics {
    All,
    /// Failed checks in dependencies. Their other panics keep the message and the file, but not the line.
    InDependencies,
}

struct Trapper {
    which: Panics,
    panicking: HashSet<u32>,
    /// The addresses of the `Location`s in dependencies.
    foreign: HashSet<i32>,
}

pub fn to_traps(wasm: &[u8], which: Panics) -> Result<Vec<u8>> {
    let others: &[&str] = if which == Panics::All { &OTHER_PANICS } else { &[] };
    let panicking = names::find(wasm, |name| FAILED_CHECKS.iter().chain(others).any(|start| name.starts_with(start)))?;
    let mut foreign = HashSet::new();
    for payload in Parser::new(0).parse_all(wasm) {
        let Payload::DataSection(segments) = payload? else { continue };
        for segment in segments {
            let segment = segment?;
            let Some(base) = address(&segment)? else { continue };
            let found = locations(segment.data, base).into_iter().filter(|location| location.is_foreign);
            foreign.extend(found.map(|location| (base + location.at) as i32));
        }
    }
    let mut module = Module::new();
    Trapper { which, panicking, foreign }.parse_core_module(&mut module, Parser::new(0), wasm)?;
    Ok(module.finish())
}

impl Trapper {
    /// `before` ends with the call's last argument, which is its `Location`.
    fn traps(&self, function: u32, before: &[Instruction]) -> bool {
        let is_foreign = || matches!(before.last(), Some(Instruction::I32Const(at)) if self.foreign.contains(at));
        self.panicking.contains(&function) && (self.which == Panics::All || is_foreign())
    }
}

impl Reencode for Trapper {
    type Error = Infallible;

    fn parse_function_body(&mut self, to: &mut CodeSection, body: FunctionBody) -> Result<(), Error> {
        let (mut function, mut kept) = (self.new_function_with_parsed_locals(&body)?, Vec::new());
        for operator in body.get_operators_reader()? {
            match operator? {
                Operator::Call { function_index } if self.traps(function_index, &kept) => {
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
        let (mut bytes, base) = (segment.data.to_vec(), address(&segment)?);
        for Location { at, name, is_foreign } in base.map(|base| locations(&bytes, base)).unwrap_or_default() {
            let end = at + 4 * LOCATION_WORDS;
            match self.which {
                Panics::All => [name, at..end].into_iter().for_each(|range| bytes[range].fill(0)),
                Panics::InDependencies if is_foreign => bytes[at + 8..end].fill(0),
                Panics::InDependencies => {}
            }
        }
        match segment.kind {
            DataKind::Passive => to.passive(bytes),
            DataKind::Active { memory_index, offset_expr } => {
                to.active(memory_index, &self.const_expr(offset_expr)?, bytes)
            }
        };
        Ok(())
    }
}

fn address(segment: &Data) -> wasmparser::Result<Option<usize>> {
    let DataKind::Active { offset_expr, .. } = &segment.kind else { return Ok(None) };
    let Operator::I32Const { value } = offset_expr.get_operators_reader().read()? else { return Ok(None) };
    Ok(Some(value as usize))
}

/// With offsets into its data segment.
struct Location {
    at: usize,
    name: Range<usize>,
    is_foreign: bool,
}

/// Those in a data segment that starts at the address `base`.
fn locations(bytes: &[u8], base: usize) -> Vec<Location> {
    let read = |at: usize| {
        let word = |index: usize| u32::from_le_bytes(std::array::from_fn(|byte| bytes[at + 4 * index + byte])) as usize;
        let name = word(0).checked_sub(base).map(|start| start..start + word(1) + 1)?;
        let stem = bytes.get(name.clone())?.strip_suffix(b".rs\0").filter(|it| it.iter().all(u8::is_ascii_graphic))?;
        // Cargo gives the workspace's own files by relative paths.
        Some(Location { at, name, is_foreign: Path::new(str::from_utf8(stem).ok()?).has_root() })
    };
    (base.next_multiple_of(4) - base..bytes.len().saturating_sub(4 * LOCATION_WORDS))
        .step_by(4)
        .filter_map(read)
        .collect()
}
