//! Translates a kernel to bytecode.
//!
//! One walk over the kernel builds a graph, with value numbering, and puts each node in the outermost loop that it can
//! be in. Emission then drops the dead nodes, and orders each segment's for the accumulator.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `graph` | Nodes, and the scopes and segments that they are in |
//! | `algebra`, `linear` | Simplification and ranges; linear forms, and indices that are linear between two clamps |
//! | `values`, `accesses`, `control` | The kernel's operations, its memory accesses, and its control flow |
//! | `contraction` | Loops for the microkernel |
//! | `stores` | Stores that are forwarded, dropped or merged |
//! | `emit`, `accumulate`, `opcodes` | Scalar code; vector code |

mod accesses;
mod accumulate;
mod algebra;
mod contraction;
mod control;
mod emit;
mod graph;
mod linear;
mod opcodes;
mod stores;
mod values;

use tintype_ir::interval::Interval;
use tintype_plan::{Kernel, MemoryId, Op as KernelOp, Shape, Space, Stmt, ValueId, Word};

use crate::Error;
use crate::code::{
    Code, FIRST_KERNEL_MEMORY, Geometry, Location, ROWS, STRIP_LANES, THREAD_ID, WORKGROUP_ID, block_vectors,
};
use crate::op::Op;
use graph::{Graph, NodeId, ZERO};

/// A strip's private memory should take no more than this, so that it stays in the first levels of cache.
const STRIP_BYTES: u32 = 48 << 10;
const MAX_STRIP_LANES: u32 = 4096;
/// Along x a workgroup must have this many threads, or a longer axis gives the lanes.
const MIN_LANES: u32 = 8;

struct Translator<'a> {
    kernel: &'a Kernel,
    geometry: Geometry,
    graph: Graph,
    /// By the kernel's value: its node, and that of an `f64`'s high word.
    values: Vec<[NodeId; 2]>,
    /// By the kernel's value: whether it may differ between lanes.
    may_vary: Vec<bool>,
    thread_id: [NodeId; 3],
    /// All lanes, or the one in hand where they take turns.
    lane: NodeId,
    /// By the kernel's memory: the first row of a private one.
    first_rows: Vec<u32>,
    /// How many of [`ROWS`] are taken.
    rows: u32,
    own_log: Option<MemoryId>,
    is_parallel: bool,
}

/// `own_log` is a buffer of which each thread of the machine has a copy.
pub fn translate(kernel: &Kernel, vector_lanes: u32, own_log: Option<MemoryId>) -> Result<Code, Error> {
    let private_words = kernel.private_bytes() as u32 / 4;
    let code = translate_for(kernel, geometry(kernel, vector_lanes, private_words), own_log)?;
    // Values that outlive their segments take rows too. Between barriers, shorter strips would only be more.
    match code.memories[usize::from(ROWS)] {
        Location::Scratch(bytes)
            if bytes > 8 * STRIP_BYTES
                && code.geometry.strip_lanes > code.geometry.block_lanes
                && !has_barrier(&kernel.body) =>
        {
            let rows = bytes / 4 / code.geometry.pitch;
            translate_for(kernel, geometry(kernel, vector_lanes, private_words.max(rows / 4)), own_log)
        }
        _ => Ok(code),
    }
}

fn translate_for(kernel: &Kernel, geometry: Geometry, own_log: Option<MemoryId>) -> Result<Code, Error> {
    let mut memories = vec![Location::Scratch(0); FIRST_KERNEL_MEMORY.into()];
    let (mut first_rows, mut rows) = (Vec::new(), 0);
    for memory in &kernel.memories {
        let bytes = |size: u32| memory.words.checked_mul(size).ok_or(Error::Unsupported);
        first_rows.push(rows);
        memories.push(match memory.space {
            Space::Global { writable, .. } => Location::Buffer {
                bytes: bytes(memory.element_bytes())?,
                is_writable: writable,
                is_atomic: memory.shape == Shape::Atomic,
            },
            // Narrow elements take words here too, which lets them be operands.
            Space::Workgroup => Location::Scratch(bytes(4)?),
            Space::Private => {
                rows += memory.words;
                Location::Scratch(0)
            }
        });
    }
    if memories.len() > u16::MAX.into() {
        return Err(Error::Unsupported);
    }

    let mut translator = Translator {
        kernel,
        geometry,
        graph: Graph::new(geometry.strip_lanes),
        values: vec![[ZERO; 2]; kernel.values.len()],
        may_vary: vec![false; kernel.values.len()],
        thread_id: [ZERO; 3],
        lane: Graph::LANE,
        first_rows,
        rows,
        own_log,
        is_parallel: true,
    };
    translator.mark_varying(&kernel.body);
    translator.workgroup();
    let Translator { graph, rows, is_parallel, .. } = translator;
    emit::emit(graph, Code::new(geometry, memories, is_parallel), rows)
}

fn geometry(kernel: &Kernel, vector_lanes: u32, private_words: u32) -> Geometry {
    let (size, block_lanes) = (kernel.workgroup_size, vector_lanes * block_vectors(vector_lanes));
    let longer = |best: usize, axis: usize| if size[best] < MIN_LANES.min(size[axis]) { axis } else { best };
    let lane_axis = [1, 2].into_iter().fold(0, longer);
    let width = size[lane_axis];
    let most =
        (STRIP_BYTES / 4 / (private_words + 2)).min(MAX_STRIP_LANES).next_multiple_of(block_lanes).max(block_lanes);
    let strip_lanes = width.div_ceil(width.div_ceil(most)).next_multiple_of(block_lanes).min(width);
    // A whole block may be saved from any lane on.
    let pitch = if width == 1 { 1 } else { strip_lanes.next_multiple_of(16) + block_lanes };
    let takes_turns = kernel.workgroup_threads() > strip_lanes.into() && has_barrier(&kernel.body);
    Geometry { workgroup_size: size, lane_axis, vector_lanes, block_lanes, strip_lanes, pitch, takes_turns }
}

fn has_barrier(block: &[Stmt]) -> bool {
    block.iter().any(|stmt| *stmt == Stmt::Barrier || stmt.inner_blocks().any(|inner| has_barrier(inner)))
}

impl Translator<'_> {
    fn workgroup(&mut self) {
        let Geometry { workgroup_size: size, lane_axis, strip_lanes, takes_turns, .. } = self.geometry;
        for axis in 0..3 {
            self.graph
                .limit(Graph::driver_register(WORKGROUP_ID + axis), Interval::below(self.kernel.grid[axis].max(1)));
        }
        let last_strip = (size[lane_axis] - 1) % strip_lanes + 1;
        self.graph.limit(Graph::driver_register(STRIP_LANES), Interval::new(last_strip.into(), strip_lanes.into()));
        let mut loops = Vec::new();
        for axis in (0..3).rev().filter(|&axis| size[axis] > 1) {
            let given = Graph::driver_register(THREAD_ID + axis);
            self.thread_id[axis] = if axis == lane_axis {
                self.graph.limit(given, Interval::new(0, ((size[axis] - 1) / strip_lanes * strip_lanes).into()));
                self.graph.apply(Op::Add, &[Graph::LANE, given])
            } else if takes_turns {
                self.graph.limit(given, Interval::below(size[axis]));
                given
            } else {
                loops.push(self.enter_loop(size[axis], false));
                loops[loops.len() - 1].index
            };
        }
        self.block(&self.kernel.body);
        loops.into_iter().rev().for_each(|open| self.leave_loop(open));
    }

    fn has_lanes(&self) -> bool {
        self.geometry.strip_lanes > 1
    }

    fn mark_varying(&mut self, block: &[Stmt]) {
        for stmt in block {
            match *stmt {
                Stmt::Let(id) => {
                    let op = self.kernel.values[id].op;
                    let is_source = match op {
                        KernelOp::ThreadId(axis) => usize::from(axis) == self.geometry.lane_axis,
                        KernelOp::Load { memory, .. } => self.kernel.memories[memory].space == Space::Private,
                        _ => false,
                    };
                    let varies = is_source || op.operands().any(|operand| self.may_vary[operand.index()]);
                    self.may_vary[id.index()] |= varies && self.has_lanes();
                }
                Stmt::Atomic { old: Some(old), .. } | Stmt::AtomicUpdate { old, .. } => {
                    self.may_vary[old.index()] = self.has_lanes();
                }
                _ => {}
            }
            stmt.inner_blocks().for_each(|inner| self.mark_varying(inner));
        }
    }

    fn value(&mut self, id: ValueId) -> NodeId {
        match self.kernel.values[id].op {
            KernelOp::Const(bits) if self.kernel.values[id].ty == Word::Bool => {
                self.graph.constant(bits.wrapping_neg())
            }
            KernelOp::Const(bits) => self.graph.constant(bits),
            _ => self.values[id.index()][0],
        }
    }
}
