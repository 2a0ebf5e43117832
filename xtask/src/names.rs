//! The Rust names of a module's functions.

use std::collections::HashSet;

use anyhow::Result;
use wasmparser::{KnownCustom, Name, Parser, Payload};

/// The indices of the functions whose names, without their crates' hashes, are `wanted`.
pub fn find(wasm: &[u8], wanted: impl Fn(&str) -> bool) -> Result<HashSet<u32>> {
    let mut found = HashSet::new();
    for payload in Parser::new(0).parse_all(wasm) {
        let Payload::CustomSection(section) = payload? else { continue };
        let KnownCustom::Name(subsections) = section.as_known() else { continue };
        for subsection in subsections {
            let Name::Function(namings) = subsection? else { continue };
            for naming in namings {
                let naming = naming?;
                found.extend(wanted(&without_hashes(naming.name)).then_some(naming.index));
            }
        }
    }
    Ok(found)
}

/// `core[1a2b]::option` as `core::option`.
fn without_hashes(name: &str) -> String {
    name.split(['[', ']']).step_by(2).collect()
}
