//! The names that shaders and CUDA have in common, beyond those in [`tintype_plan::names`].

use tintype_plan::names::identifier;
use tintype_plan::{Memory, Space};

/// With its address space, which leaves the bare name for the values that are loaded from it or stored in it.
pub fn memory(memory: &Memory) -> String {
    let space = match memory.space {
        Space::Global { .. } => "buffer",
        Space::Workgroup => "shared",
        Space::Private => "local",
    };
    format!("{}_{space}", identifier(&memory.name))
}
