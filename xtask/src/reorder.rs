//! Puts a module's functions beside their like, which saves a twelfth of the gzipped download. It drops their names, and
//! the functions that aren't needed.

use std::convert::Infallible;

use anyhow::Result;
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{CodeSection, FunctionSection, Module};
use wasmparser::{CodeSectionReader, CustomSectionReader, FunctionSectionReader, Parser};

use crate::{likeness, prune};

struct Reorderer {
    /// The number of imported functions, which come first and keep their indices.
    imported: u32,
    /// The old index of each body, in the new order.
    order: Vec<usize>,
    /// For each old index, unless nothing reaches that function.
    new_index: Vec<Option<u32>>,
}

pub fn by_likeness(wasm: &[u8]) -> Result<Vec<u8>> {
    let prune::Functions { imported, bodies, kept_as } = prune::analyse(wasm)?;
    let kept = Vec::from_iter((0..bodies.len()).filter(|&index| kept_as[index] == Some(index)));
    let order = likeness::order(&Vec::from_iter(kept.iter().map(|&index| bodies[index])));
    let (order, mut position) = (Vec::from_iter(order.iter().map(|&index| kept[index])), vec![0; bodies.len()]);
    order.iter().zip(0..).for_each(|(&old, new)| position[old] = new);
    let new_index = kept_as.iter().map(|kept| kept.map(|kept| position[kept])).collect();
    let mut module = Module::new();
    Reorderer { imported, order, new_index }.parse_core_module(&mut module, Parser::new(0), wasm)?;
    Ok(module.finish())
}

impl Reencode for Reorderer {
    type Error = Infallible;

    fn function_index(&mut self, old: u32) -> Result<u32, Error> {
        let Some(index) = old.checked_sub(self.imported) else { return Ok(old) };
        Ok(self.imported + self.new_index[index as usize].expect("what names a function reaches it"))
    }

    fn parse_function_section(&mut self, to: &mut FunctionSection, from: FunctionSectionReader) -> Result<(), Error> {
        let types = from.into_iter().collect::<Result<Vec<_>, _>>()?;
        self.order.iter().for_each(|&old| _ = to.function(types[old]));
        Ok(())
    }

    fn parse_code_section(&mut self, to: &mut CodeSection, from: CodeSectionReader) -> Result<(), Error> {
        let bodies = from.into_iter().collect::<Result<Vec<_>, _>>()?;
        self.order.clone().into_iter().try_for_each(|old| self.parse_function_body(to, bodies[old].clone()))
    }

    fn parse_custom_section(&mut self, _: &mut Module, _: CustomSectionReader) -> Result<(), Error> {
        Ok(())
    }
}
