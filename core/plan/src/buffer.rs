//! A plan's buffers in device memory.

use serde::{Deserialize, Serialize};
use tintype_ir::define_id;

use crate::{Layout, Part};

define_id!(#[derive(Serialize, Deserialize)] pub BufferId);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Buffer {
    /// A debug name: any text, and not unique.
    pub name: String,
    /// Never 0. On a GPU it is a multiple of 16.
    pub bytes: u64,
    pub role: Role,
}

/// A port has exactly one buffer, even if no kernel uses it. In a partitioned plan it has any number.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// Holds `part` of the signature's input at `index`. An input's parts may overlap. Kernels only read it.
    Input {
        index: usize,
        part: Part,
        /// See [`PortBuffer::is_streamed`](crate::PortBuffer::is_streamed).
        is_streamed: bool,
    },
    /// The same for an output, whose parts cover it exactly. It starts undefined.
    Output { index: usize, part: Part, is_streamed: bool },
    /// A table, with its contents. Kernels only read it.
    Constant(Vec<u8>),
    /// Starts undefined, and is dead after the last step that uses it.
    Intermediate,
    /// See [`Log`](crate::Log).
    Log,
}

impl Role {
    pub fn whole_input(index: usize, layout: &Layout) -> Self {
        Self::Input { index, part: Part::whole(layout), is_streamed: false }
    }

    pub fn whole_output(index: usize, layout: &Layout) -> Self {
        Self::Output { index, part: Part::whole(layout), is_streamed: false }
    }

    pub(crate) fn is_read_only(&self) -> bool {
        matches!(self, Self::Input { .. } | Self::Constant(_))
    }

    pub(crate) fn is_streamed(&self) -> bool {
        matches!(self, Self::Input { is_streamed: true, .. } | Self::Output { is_streamed: true, .. })
    }

    /// Whether the buffer needs memory only from the first step that uses it to the last.
    pub(crate) fn is_transient(&self) -> bool {
        *self == Self::Intermediate || self.is_streamed()
    }
}
