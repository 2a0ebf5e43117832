//! Puts a module's functions in the order of their names, and drops the names.
//!
//! Instances of one generic function then lie within gzip's window, which saves a twentieth of the download.

use std::convert::Infallible;

use anyhow::{Context, Result};
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{CodeSection, FunctionSection, Module};
use wasmparser::{
    CodeSectionReader, CustomSectionReader, FunctionSectionReader, KnownCustom, Name, Parser, Payload, TypeRef,
};

struct Reorderer {
    /// The number of imported functions, which come first and keep their indices.
    imported: u32,
    /// The old index of each body, in the new order.
    order: Vec<usize>,
    /// The inverse permutation.
    new_index: Vec<u32>,
}

pub fn by_name(wasm: &[u8]) -> Result<Vec<u8>> {
    let (mut imported, mut names) = (0, Vec::new());
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    imported += u32::from(matches!(import?.ty, TypeRef::Func(_)));
                }
            }
            Payload::FunctionSection(section) => names = vec![""; section.count() as usize],
            Payload::CustomSection(section) => {
                let KnownCustom::Name(subsections) = section.as_known() else { continue };
                for subsection in subsections {
                    let Name::Function(namings) = subsection? else { continue };
                    for naming in namings {
                        let naming = naming?;
                        if let Some(index) = naming.index.checked_sub(imported) {
                            *names.get_mut(index as usize).context("a name is for no function")? = naming.name;
                        }
                    }
                }
            }
            _ => {}
        }
    }
    let (mut order, mut new_index) = (Vec::from_iter(0..names.len()), vec![0; names.len()]);
    order.sort_by_key(|&old| names[old]);
    order.iter().zip(0..).for_each(|(&old, new)| new_index[old] = new);
    let mut module = Module::new();
    Reorderer { imported, order, new_index }.parse_core_module(&mut module, Parser::new(0), wasm)?;
    Ok(module.finish())
}

impl Reencode for Reorderer {
    type Error = Infallible;

    fn function_index(&mut self, old: u32) -> Result<u32, Error> {
        Ok(old.checked_sub(self.imported).map_or(old, |index| self.imported + self.new_index[index as usize]))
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
