//! Steps and the buffers between them, in Graphviz's language.
//!
//! Steps are numbered in the order in which they run. A solid edge is a read or a write, with a label if it takes a
//! transfer. A dashed edge orders a step after an earlier one that wrote the same buffer, or read what it overwrites.

use tintype_plan::{Plan, Role, Step};

use crate::Dirty;

/// The index of a buffer in a [`Graph`].
pub(crate) type Node = usize;

#[derive(Default)]
pub(crate) struct Graph {
    lines: Vec<String>,
    buffers: Vec<BufferState>,
    steps: usize,
}

struct BufferState {
    dirty: Dirty,
    /// The last step that wrote it, and those that have read it since.
    accesses: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Host,
    Device,
}

impl Graph {
    pub fn buffer(&mut self, name: Option<&str>, shape: Option<String>, bytes: u64, dirty: Dirty) -> Node {
        let node = self.buffers.len();
        let size = format!("{bytes} bytes");
        let label = quoted(name.into_iter().chain(shape.as_deref()).chain([size.as_str()]));
        self.lines.push(format!("buffer{node} [shape=cylinder, label={label}];"));
        self.buffers.push(BufferState { dirty, accesses: vec![] });
        node
    }

    /// Adds a plan's steps. `shared` gives the node of an input or output that is in the graph already.
    pub fn plan(&mut self, plan: &Plan, shared: impl Fn(&Role) -> Option<Node>) {
        let node = |buffer: &tintype_plan::Buffer| shared(&buffer.role).unwrap_or_else(|| self.plan_buffer(buffer));
        let nodes: Vec<_> = plan.buffers.iter().map(node).collect();
        for &step in &plan.steps {
            match step {
                Step::Dispatch(kernel) => self.kernel(&plan.kernels[kernel], &nodes),
                Step::Copy { from, to, .. } => {
                    self.step(Side::Device, None, "copy", &[nodes[from.index()]], &[nodes[to.index()]]);
                }
                Step::Loop { .. } | Step::OddRounds | Step::EndLoop => {}
            }
        }
    }

    pub fn host_step(&mut self, name: Option<&str>, reads: &[Node], writes: &[Node]) {
        self.step(Side::Host, name, "host step", reads, writes);
    }

    /// Draws a box around the steps that `add` adds.
    pub fn group(&mut self, name: Option<&str>, add: impl FnOnce(&mut Self)) {
        let (first, id) = (self.steps + 1, self.lines.len());
        add(self);
        let members: String = (first..=self.steps).map(|step| format!(" step{step};")).collect();
        self.lines.push(format!("subgraph cluster{id} {{ label={};{members} }}", quoted(name)));
    }

    pub fn finish(self) -> String {
        format!("digraph tintype {{\n{}}}\n", self.lines.iter().map(|line| format!("    {line}\n")).collect::<String>())
    }

    fn plan_buffer(&mut self, buffer: &tintype_plan::Buffer) -> Node {
        let shape = match &buffer.role {
            Role::Input { part, .. } | Role::Output { part, .. } => {
                Some(format!("{}{:?}", part.layout.ty(), part.layout.extents()))
            }
            Role::Constant(_) | Role::Intermediate | Role::Log => None,
        };
        self.buffer(Some(&buffer.name), shape, buffer.bytes, Dirty::NEITHER)
    }

    fn kernel(&mut self, kernel: &tintype_plan::Kernel, nodes: &[Node]) {
        let bound = |as_writable| -> Vec<_> {
            kernel
                .bindings()
                .filter(|&(_, writable)| writable == as_writable)
                .map(|(id, _)| nodes[id.index()])
                .collect()
        };
        let [grid, size] = [kernel.grid, kernel.workgroup_size].map(|[x, y, z]| format!("{x} x {y} x {z}"));
        let detail = format!("{grid} workgroups of {size}");
        self.step(Side::Device, Some(&kernel.name), &detail, &bound(false), &bound(true));
    }

    fn step(&mut self, side: Side, name: Option<&str>, detail: &str, reads: &[Node], writes: &[Node]) {
        self.steps += 1;
        let step = self.steps;
        let (shape, written, stale, transfer) = match side {
            Side::Host => ("hexagon", Dirty::HOST, Dirty::DEVICE, " [label=\"copy to host\"]"),
            Side::Device => ("box", Dirty::DEVICE, Dirty::HOST, " [label=\"copy to device\"]"),
        };
        let label = quoted(name.into_iter().chain([format!("step {step}: {detail}").as_str()]));
        self.lines.push(format!("step{step} [shape={shape}, label={label}];"));
        for &node in reads {
            let state = &mut self.buffers[node];
            let is_stale = state.dirty == stale;
            self.lines.push(format!("buffer{node} -> step{step}{};", if is_stale { transfer } else { "" }));
            state.dirty = if is_stale { Dirty::NEITHER } else { state.dirty };
            state.accesses.push(step);
        }
        for &node in writes {
            let earlier =
                std::mem::replace(&mut self.buffers[node], BufferState { dirty: written, accesses: vec![step] });
            let earlier = earlier.accesses.into_iter().filter(|&other| other != step);
            self.lines.extend(earlier.map(|other| format!("step{other} -> step{step} [style=dashed];")));
            self.lines.push(format!("step{step} -> buffer{node};"));
        }
    }
}

/// Escapes these lines for Graphviz, which interprets backslashes and HTML's entities.
fn quoted<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let text = lines.into_iter().collect::<Vec<_>>().join("\n");
    let escaped = text.replace('\\', r"\\").replace('"', r#"\""#).replace('&', "&amp;").replace('\n', r"\n");
    format!("\"{}\"", escaped.replace(char::is_control, " "))
}
