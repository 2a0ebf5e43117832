//! Gives the memory of a dead workgroup array to a later one, so that a chain of tiles takes turns in two arrays.
//!
//! A barrier must part the two. Where the kernel wouldn't fit otherwise, a tile's stores first wait in registers, behind
//! a barrier of their own. The tile can then replace the one that it is computed from.

use rustc_hash::FxHashMap;
use tintype_plan::{Block, Kernel, MemoryId, Space, Stmt};

use super::accesses::{access, all_accesses, redirect};
use super::dead_code::eliminate_dead_code;

/// The first and the last phase that access an array. Barriers part the phases.
#[derive(Clone, Copy)]
struct Lifetime {
    array: MemoryId,
    first: usize,
    last: usize,
}

pub fn reuse_workgroup_arrays(kernel: &mut Kernel, max_bytes: u64) {
    if kernel.workgroup_arrays().nth(1).is_none() {
        return;
    }
    let mut body = std::mem::take(&mut kernel.body);
    let block = block_with_barriers(kernel, &mut body);
    let mut homes = find_homes(kernel, block);
    let saved: u64 = homes.keys().map(|&array| kernel.memories[array].workgroup_bytes()).sum();
    if kernel.workgroup_bytes() - saved > max_bytes {
        let phases = block.split_inclusive(|stmt| *stmt == Stmt::Barrier);
        *block = phases.flat_map(|phase| with_stores_last(kernel, phase)).collect();
        homes = find_homes(kernel, block);
    }
    rename(kernel, block, &homes);
    kernel.body = body;
    if !homes.is_empty() {
        eliminate_dead_code(kernel);
    }
}

/// Looks through the branches that hold all of the kernel's accesses to workgroup memory.
fn block_with_barriers<'a>(kernel: &Kernel, block: &'a mut Block) -> &'a mut Block {
    let mut users = (0..block.len()).filter(|&position| arrays_of(kernel, &block[position]).next().is_some());
    let is_branch = |stmt: &Stmt| matches!(stmt, Stmt::If { otherwise, .. } if otherwise.is_empty());
    match (users.next(), users.next()) {
        (Some(only), None) if is_branch(&block[only]) => {
            block_with_barriers(kernel, block[only].inner_blocks_mut().next().expect("a branch has a block"))
        }
        _ => block,
    }
}

/// By array: the earlier one whose memory it can take.
fn find_homes(kernel: &Kernel, block: &Block) -> FxHashMap<MemoryId, MemoryId> {
    let (mut homes, mut kept) = (FxHashMap::default(), Vec::<Lifetime>::new());
    for later in lifetimes(kernel, block) {
        let is_free = |earlier: &&mut Lifetime| {
            let (old, new) = (&kernel.memories[earlier.array], &kernel.memories[later.array]);
            // The verifier wants all of an array written before any is read, so its first user must be its largest.
            earlier.last < later.first && (old.element, old.shape) == (new.element, new.shape) && new.words <= old.words
        };
        match kept.iter_mut().find(is_free) {
            Some(earlier) => {
                homes.insert(later.array, earlier.array);
                earlier.last = later.last;
            }
            None => kept.push(later),
        }
    }
    homes
}

/// In the order of first access.
fn lifetimes(kernel: &Kernel, block: &Block) -> Vec<Lifetime> {
    let mut lifetimes = Vec::<Lifetime>::new();
    for (phase, statements) in block.split(|stmt| *stmt == Stmt::Barrier).enumerate() {
        for array in statements.iter().flat_map(|stmt| arrays_of(kernel, stmt)) {
            match lifetimes.iter_mut().rfind(|lifetime| lifetime.array == array) {
                Some(lifetime) => lifetime.last = phase,
                None => lifetimes.push(Lifetime { array, first: phase, last: phase }),
            }
        }
    }
    lifetimes
}

/// A phase as two, with the stores to the arrays that it only stores to in the second.
fn with_stores_last(kernel: &Kernel, phase: &[Stmt]) -> Block {
    let Some((Stmt::Barrier, statements)) = phase.split_last() else { return phase.to_vec() };
    let stored = |stmt: &Stmt| match *stmt {
        Stmt::Store { memory, .. } | Stmt::StoreVector { memory, .. } => Some(memory),
        _ => None,
    };
    let others = statements.iter().filter(|stmt| stored(stmt).is_none());
    let in_use: Vec<MemoryId> = others.flat_map(|stmt| arrays_of(kernel, stmt)).collect();
    let can_wait = |array: MemoryId| kernel.memories[array].space == Space::Workgroup && !in_use.contains(&array);
    let (stores, rest): (Block, Block) =
        statements.iter().cloned().partition(|stmt| stored(stmt).is_some_and(can_wait));
    if stores.is_empty() || in_use.is_empty() {
        return phase.to_vec();
    }
    [rest, vec![Stmt::Barrier], stores, vec![Stmt::Barrier]].concat()
}

fn arrays_of(kernel: &Kernel, stmt: &Stmt) -> impl Iterator<Item = MemoryId> {
    let memories = all_accesses(kernel, stmt).into_iter().map(|access| access.memory);
    memories.filter(|&memory| kernel.memories[memory].space == Space::Workgroup)
}

fn rename(kernel: &mut Kernel, block: &mut Block, homes: &FxHashMap<MemoryId, MemoryId>) {
    for stmt in block {
        stmt.inner_blocks_mut().for_each(|inner| rename(kernel, inner, homes));
        if let Some((access, &home)) = access(kernel, stmt).and_then(|it| Some((it, homes.get(&it.memory)?))) {
            redirect(kernel, stmt, home, access.index);
        }
    }
}
