//! Makes traps of the dependencies' functions that the site links and can't reach, as wasm-snip would.
//!
//! No feature turns them off, and only data decides that they never run. A name that an upgrade changes costs only size.

use std::collections::HashSet;
use std::convert::Infallible;

use anyhow::Result;
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{CodeSection, Function, ImportSection, Instruction, Module};
use wasmparser::{FunctionBody, ImportSectionReader, Parser, TypeRef};

use crate::names;

/// Parts of the functions' paths.
const UNREACHABLE: [&str; 20] = [
    // egui has vello fill each glyph's outline with plain white, in 8 bits: no other paint, stroke, clip or layer.
    ">::indexed_fill",
    "vello_cpu::fine::common::gradient::",
    "vello_cpu::fine::common::image::",
    "vello_cpu::fine::common::rounded_blurred_rect::",
    "vello_cpu::fine::lowp::blend::",
    "vello_cpu::fine::lowp::gradient::",
    "vello_cpu::fine::lowp::image::",
    "vello_cpu::fine::highp::",
    "vello_cpu::filter::gaussian_blur::",
    "Dispatcher>::stroke_path",
    "Dispatcher>::push_layer",
    "Dispatcher>::push_clip_path",
    "ClipContext::push_clip_path",
    "vello_common::clip::intersect",
    // The only fonts are those of `ui/fonts`: static OpenType, with no colour and none of Apple's tables.
    "Type1Font::new_impl",
    "read_fonts::tables::gvar::deltas::",
    "varc::Outlines::draw_glyph",
    "color::traversal::",
    "harfrust::aat::morx::apply_mor",
    "AatMapBuilder::compile",
];
/// LLVM merges equal functions under any one of their names, so a short one may be another's too.
const MIN_BYTES: usize = 512;

struct Snipper {
    snipped: HashSet<u32>,
    next_index: u32,
}

pub fn unreachable(wasm: &[u8]) -> Result<Vec<u8>> {
    // What merely holds or drops a type of theirs may well run.
    let is_listed = |name: &str| UNREACHABLE.iter().any(|part| name.contains(part)) && !is_generic_library(name);
    let mut module = Module::new();
    let mut snipper = Snipper { snipped: names::find(wasm, is_listed)?, next_index: 0 };
    snipper.parse_core_module(&mut module, Parser::new(0), wasm)?;
    Ok(module.finish())
}

fn is_generic_library(name: &str) -> bool {
    ["core::", "alloc::"].iter().any(|start| name.trim_start_matches('<').starts_with(start))
}

impl Reencode for Snipper {
    type Error = Infallible;

    fn parse_import_section(&mut self, to: &mut ImportSection, from: ImportSectionReader) -> Result<(), Error> {
        for import in from.clone().into_imports() {
            self.next_index += u32::from(matches!(import?.ty, TypeRef::Func(_)));
        }
        wasm_encoder::reencode::utils::parse_import_section(self, to, from)
    }

    fn parse_function_body(&mut self, to: &mut CodeSection, body: FunctionBody) -> Result<(), Error> {
        if self.snipped.contains(&self.next_index) && body.as_bytes().len() >= MIN_BYTES {
            to.function(Function::new([]).instruction(&Instruction::Unreachable).instruction(&Instruction::End));
        } else {
            to.raw(body.as_bytes());
        }
        self.next_index += 1;
        Ok(())
    }
}
