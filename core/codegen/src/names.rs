//! What things are called in a shader, and which values get a `let` of their own.
//!
//! Each of `naga`'s writers then steers these names clear of its keywords, and numbers those that repeat.

use rustc_hash::FxHashSet;
use tintype_plan::{Kernel, Memory, Op, Shape, Space, Stmt, ValueId, Word};

const LONGEST_NAME: usize = 48;
/// An expression of this many operations gets a line of its own.
const LONGEST_EXPRESSION: u32 = 6;
/// Only entry points end in this, so no writer has a reason to rename one.
const ENTRY_POINT_SUFFIX: &str = "_kernel";

/// Any text as ASCII words joined by single underscores, starting with a letter.
pub fn identifier(text: &str) -> String {
    let mut spelled = String::new();
    for character in text.chars() {
        match character {
            _ if spelled.len() >= LONGEST_NAME => break,
            _ if character.is_ascii_alphanumeric() => spelled.push(character),
            _ if character.is_alphanumeric() => spelled += &format!("_u{:04x}_", u32::from(character)),
            _ => spelled.push('_'),
        }
    }
    let words = spelled.split('_').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    let prefix = if words.starts_with(char::is_alphabetic) { "" } else { "v" };
    let suffix = if words.ends_with(ENTRY_POINT_SUFFIX) { "_data" } else { "" };
    [prefix, &words, suffix].concat()
}

pub fn entry_points(kernels: &[Kernel]) -> Vec<String> {
    let mut taken = FxHashSet::default();
    let name = |kernel: &Kernel| {
        let base = identifier(&kernel.name);
        let mut name = format!("{base}{ENTRY_POINT_SUFFIX}");
        let mut number = 1;
        while !taken.insert(name.clone()) {
            number += 1;
            name = format!("{base}_{number}{ENTRY_POINT_SUFFIX}");
        }
        name
    };
    kernels.iter().map(name).collect()
}

/// With its space, which leaves the bare name for the values that are loaded from it or stored in it.
pub fn memory(memory: &Memory) -> String {
    let space = match memory.space {
        Space::Global { .. } => "buffer",
        Space::Workgroup => "shared",
        Space::Private => "local",
    };
    format!("{}_{space}", identifier(&memory.name))
}

/// The name of each value, or `None` for one that is written out where it is used.
pub fn values(kernel: &Kernel) -> Vec<Option<String>> {
    let mut census = Census { kernel, usage: vec![Usage::default(); kernel.values.len()], order: Vec::new() };
    census.block(&kernel.body, 0);
    census.spread_purposes();
    let mut names = vec![None; kernel.values.len()];
    let mut lengths = vec![0; kernel.values.len()];
    for id in census.order {
        let (value, usage) = (&kernel.values[id], census.usage[id.index()]);
        let operations = u32::from(!matches!(value.op, Op::Lane { .. }));
        let length = operations + value.op.operands().map(|operand| lengths[operand.index()]).sum::<u32>();
        let needs_let = length > 0 && usage.reads > 1 || length >= LONGEST_EXPRESSION;
        match own_name(kernel, id) {
            Some(name) => names[id.index()] = Some(identifier(name)),
            None if needs_let => names[id.index()] = Some(usage.purpose.name(value.ty)),
            None => lengths[id.index()] = length,
        }
    }
    names
}

/// The author's name for a value, or else that of where it comes from.
fn own_name(kernel: &Kernel, id: ValueId) -> Option<&str> {
    kernel.values[id].name.as_deref().or(match kernel.values[id].op {
        Op::WorkgroupId(axis) => Some(["group_x", "group_y", "group_z"][usize::from(axis)]),
        Op::ThreadId(axis) => Some(["thread_x", "thread_y", "thread_z"][usize::from(axis)]),
        Op::Param(index) => Some(&kernel.params[index as usize].name),
        Op::Load { memory, .. } | Op::LoadWide { memory, .. } => Some(&kernel.memories[memory].name),
        _ => None,
    })
}

/// What a value with no name of its own goes into.
#[derive(Clone, Copy, Default)]
enum Purpose<'a> {
    #[default]
    Other,
    Index,
    PartOfIndex,
    /// A named value, or one that is stored in a memory of this name.
    PartOf(&'a str),
}

impl Purpose<'_> {
    fn name(self, ty: Word) -> String {
        match self {
            _ if ty == Word::Bool => "condition".into(),
            Purpose::Other => "value".into(),
            Purpose::Index => "index".into(),
            Purpose::PartOfIndex => "offset".into(),
            Purpose::PartOf(whole) => format!("{}_part", identifier(whole)),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Usage<'a> {
    /// How many blocks enclose its definition.
    depth: u32,
    /// A read from an inner block counts twice, or the WGSL would move the computation there.
    reads: u32,
    purpose: Purpose<'a>,
}

struct Census<'a> {
    kernel: &'a Kernel,
    usage: Vec<Usage<'a>>,
    /// The computed values, each after its operands.
    order: Vec<ValueId>,
}

impl Census<'_> {
    fn block(&mut self, block: &[Stmt], depth: u32) {
        for stmt in block {
            match *stmt {
                Stmt::Let(id) => self.define(id, depth),
                Stmt::Store { memory, index, .. }
                | Stmt::StoreWide { memory, index, .. }
                | Stmt::Atomic { memory, index, .. }
                | Stmt::AtomicUpdate { memory, index, .. } => {
                    let stored = Purpose::PartOf(&self.kernel.memories[memory].name);
                    stmt.reads().for_each(|id| self.usage[id.index()].purpose = stored);
                    self.usage[index.index()].purpose = Purpose::Index;
                }
                _ => {}
            }
            stmt.inner_blocks().for_each(|inner| self.block(inner, depth + 1));
            // An update reads its operands inside the loop that retries it.
            let depth = depth + u32::from(matches!(stmt, Stmt::AtomicUpdate { .. }));
            stmt.reads().for_each(|id| self.read(id, depth));
        }
    }

    fn define(&mut self, id: ValueId, depth: u32) {
        let op = self.kernel.values[id].op;
        if matches!(op, Op::Const(_)) {
            return;
        }
        op.operands().for_each(|operand| self.read(operand, depth));
        if let Op::Load { memory, index } | Op::LoadWide { memory, index } = op {
            self.usage[index.index()].purpose = Purpose::Index;
            // One word of a wide memory takes the index twice: for the group, and for the lane.
            if matches!(op, Op::Load { .. }) && self.kernel.memories[memory].shape == Shape::Wide {
                self.read(index, depth);
            }
        }
        self.usage[id.index()].depth = depth;
        self.order.push(id);
    }

    fn read(&mut self, id: ValueId, depth: u32) {
        let usage = &mut self.usage[id.index()];
        usage.reads += if usage.depth == depth { 1 } else { 2 };
    }

    /// Gives each operand that has no purpose yet that of its last reader.
    fn spread_purposes(&mut self) {
        for &id in self.order.iter().rev() {
            let purpose = match (own_name(self.kernel, id), self.usage[id.index()].purpose) {
                (Some(name), _) => Purpose::PartOf(name),
                (None, Purpose::Index) => Purpose::PartOfIndex,
                (None, purpose) => purpose,
            };
            for operand in self.kernel.values[id].op.operands() {
                if let unknown @ Purpose::Other = &mut self.usage[operand.index()].purpose {
                    *unknown = purpose;
                }
            }
        }
    }
}
