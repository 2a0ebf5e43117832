//! Finds the functions that a module can do without: copies of others, and those that nothing calls.

use std::collections::HashMap;

use anyhow::Result;
use wasmparser::{ElementItems, ExternalKind, FunctionBody, Operator, Parser, Payload, TypeRef};

/// Functions are counted from the first that isn't imported.
pub struct Functions<'a> {
    pub imported: u32,
    pub bodies: Vec<&'a [u8]>,
    /// For each function, the first that does the same. `None` if nothing reaches it.
    pub kept_as: Vec<Option<usize>>,
}

/// A body, apart from the functions that it names, and those.
struct Template {
    bytes: Vec<u8>,
    callees: Vec<usize>,
}

pub fn analyse(wasm: &[u8]) -> Result<Functions<'_>> {
    let (mut imported, mut types, mut roots, mut bodies, mut templates) = (0, vec![], vec![], vec![], vec![]);
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    imported += u32::from(matches!(import?.ty, TypeRef::Func(_)));
                }
            }
            Payload::FunctionSection(section) => types = section.into_iter().collect::<Result<_, _>>()?,
            Payload::ExportSection(section) => {
                for export in section {
                    let export = export?;
                    roots.extend((export.kind == ExternalKind::Func).then_some(export.index));
                }
            }
            Payload::StartSection { func, .. } => roots.push(func),
            Payload::ElementSection(section) => {
                for element in section {
                    let ElementItems::Functions(functions) = element?.items else { continue };
                    roots.extend(functions.into_iter().collect::<Result<Vec<_>, _>>()?);
                }
            }
            Payload::CodeSectionEntry(body) => {
                templates.push(template(wasm, &body, imported)?);
                bodies.push(body.as_bytes());
            }
            _ => {}
        }
    }
    let same_as = first_copies(&types, &templates);
    let mut pending: Vec<_> = roots.iter().filter_map(|root| Some(root.checked_sub(imported)? as usize)).collect();
    let mut kept_as = vec![None; bodies.len()];
    while let Some(function) = pending.pop() {
        if kept_as[function].replace(same_as[function]).is_none() {
            pending.extend(templates[function].callees.iter().chain([&same_as[function]]));
        }
    }
    Ok(Functions { imported, bodies, kept_as })
}

fn template(wasm: &[u8], body: &FunctionBody, imported: u32) -> Result<Template> {
    let (mut bytes, mut callees, mut copied) = (Vec::new(), Vec::new(), body.range().start);
    let mut operators = body.get_operators_reader()?;
    while !operators.eof() {
        if let (Operator::Call { function_index } | Operator::RefFunc { function_index }, at) =
            operators.read_with_offset()?
            && let Some(callee) = function_index.checked_sub(imported)
        {
            // No index has the five bytes that take its place.
            bytes.extend(wasm[copied..=at].iter().chain(&[u8::MAX; 5]));
            callees.push(callee as usize);
            copied = operators.original_position();
        }
    }
    bytes.extend(&wasm[copied..body.range().end]);
    Ok(Template { bytes, callees })
}

/// Merging two functions can make their callers equal, so it goes on until nothing changes.
fn first_copies(types: &[u32], templates: &[Template]) -> Vec<usize> {
    let mut same_as = Vec::from_iter(0..templates.len());
    loop {
        let mut first = HashMap::new();
        let merged = templates.iter().zip(types).enumerate().map(|(index, (Template { bytes, callees }, ty))| {
            *first.entry((ty, bytes, Vec::from_iter(callees.iter().map(|&callee| same_as[callee])))).or_insert(index)
        });
        let merged = Vec::from_iter(merged);
        if merged == same_as {
            return same_as;
        }
        same_as = merged;
    }
}
