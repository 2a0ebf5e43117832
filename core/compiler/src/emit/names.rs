//! What things are called in a shader, and which values get a `let` of their own.
//!
//! Each of `naga`'s writers then steers these names clear of its keywords, and numbers those that repeat.

use crate::plan::{Kernel, Op, Shape, Stmt, ValueId, Word};
use rustc_hash::FxHashSet;

const LONGEST_NAME: usize = 48;
/// The most operations in one line of code.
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

/// The name of each value, or `None` for one that is written out where it is used.
pub fn values(kernel: &Kernel) -> Vec<Option<String>> {
    let mut census = Census { kernel, usage: vec![Usage::default(); kernel.values.len()], order: Vec::new() };
    census.block(&kernel.body, 0);
    let mut names = vec![None; kernel.values.len()];
    let mut lengths = vec![0; kernel.values.len()];
    for id in census.order {
        let (value, usage) = (&kernel.values[id], census.usage[id.index()]);
        let operations = u32::from(!matches!(value.op, Op::Lane { .. }));
        let length = operations + value.op.operands().map(|operand| lengths[operand.index()]).sum::<u32>();
        let needs_let = length > 0 && usage.reads > 1 || length >= LONGEST_EXPRESSION;
        let name = value.name.as_deref().or_else(|| natural_name(kernel, value.op));
        match name.or(needs_let.then(|| usage.role(value.ty))) {
            Some(name) => names[id.index()] = Some(identifier(name)),
            None => lengths[id.index()] = length,
        }
    }
    names
}

/// The name of a value that comes from outside the computation.
fn natural_name(kernel: &Kernel, op: Op) -> Option<&str> {
    match op {
        Op::WorkgroupId(axis) => Some(["group_x", "group_y", "group_z"][usize::from(axis)]),
        Op::ThreadId(axis) => Some(["thread_x", "thread_y", "thread_z"][usize::from(axis)]),
        Op::Param(index) => Some(&kernel.params[index as usize].name),
        Op::Load { memory, .. } | Op::LoadWide { memory, .. } => Some(&kernel.memories[memory].name),
        _ => None,
    }
}

#[derive(Clone, Copy, Default)]
struct Usage {
    /// How many blocks enclose its definition.
    depth: u32,
    /// A read from an inner block counts twice, or the WGSL would move the computation there.
    reads: u32,
    is_index: bool,
}

impl Usage {
    fn role(self, ty: Word) -> &'static str {
        match ty {
            Word::Bool => "test",
            _ if self.is_index => "index",
            _ => "t",
        }
    }
}

struct Census<'a> {
    kernel: &'a Kernel,
    usage: Vec<Usage>,
    /// The computed values, each after its operands.
    order: Vec<ValueId>,
}

impl Census<'_> {
    fn block(&mut self, block: &[Stmt], depth: u32) {
        for stmt in block {
            match *stmt {
                Stmt::Let(id) => self.define(id, depth),
                Stmt::Store { index, .. }
                | Stmt::StoreWide { index, .. }
                | Stmt::Atomic { index, .. }
                | Stmt::AtomicUpdate { index, .. } => self.usage[index.index()].is_index = true,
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
            self.usage[index.index()].is_index = true;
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
}
