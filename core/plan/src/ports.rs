//! The buffers that hold a plan's inputs and outputs, as a host sees them.

use serde::{Deserialize, Serialize};

use crate::{BufferId, Layout, Part, Plan, Role};

#[derive(Clone, Debug)]
pub struct Ports {
    /// The whole inputs, in order.
    pub inputs: Vec<Layout>,
    /// The whole outputs, in order.
    pub outputs: Vec<Layout>,
    /// Sorted by port. There is one for each, unless the plan is partitioned.
    pub buffers: Vec<PortBuffer>,
}

/// A buffer that holds an input or an output, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortBuffer {
    /// Counts the inputs, and then the outputs.
    pub port: usize,
    pub buffer: BufferId,
    pub part: Part,
    /// It is on the device only from the first step that uses it to the last, to stay within the memory budget.
    pub is_streamed: bool,
}

impl Plan {
    pub fn ports(&self) -> Ports {
        let mut inputs: Vec<_> = self.signature.port_layouts().cloned().collect();
        let outputs = inputs.split_off(self.signature.inputs.len());
        let mut buffers: Vec<_> = self.buffers.indices().filter_map(|buffer| self.port_buffer(buffer)).collect();
        tintype_ir::sort::by_key(&mut buffers, |buffer| buffer.port);
        Ports { inputs, outputs, buffers }
    }

    /// Whether the host must upload inputs or download outputs between steps.
    pub fn is_streamed(&self) -> bool {
        self.buffers.iter().any(|buffer| buffer.role.is_streamed())
    }

    pub(crate) fn port_buffer(&self, buffer: BufferId) -> Option<PortBuffer> {
        let (port, part, is_streamed) = match self.buffers[buffer].role {
            Role::Input { index, ref part, is_streamed } => (index, part, is_streamed),
            Role::Output { index, ref part, is_streamed } => (self.signature.inputs.len() + index, part, is_streamed),
            Role::Constant(_) | Role::Intermediate | Role::Log => return None,
        };
        Some(PortBuffer { port, buffer, part: part.clone(), is_streamed })
    }
}
