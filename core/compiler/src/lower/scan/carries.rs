//! The buffer through which workgroups pass a scan on, and the kernel that turns their transitions into states.

use tintype_ir::diagnostic::Span;
use tintype_ir::interval::Interval;
use tintype_plan::{Binary, Buffer, BufferId, Kernel, MemoryId, Op, Space, Target, ValueId};

use super::{Monoid, Round, Team, Transition, entering_states};
use crate::lower::builder::{Affine, Builder};
use crate::lower::passes::run_passes;
use crate::lower::record::{Record, declare_words};
use crate::schedule::gpu_scan::{Carries, ScanGroup, Tiling};

/// One recurrence's part of the buffer, as a kernel has bound it.
pub struct CarryBuffer<'a> {
    pub carries: &'a Carries,
    pub memory: MemoryId,
    /// Where the buffer starts in that memory.
    pub first_word: i64,
}

impl CarryBuffer<'_> {
    pub fn transition(&self, block: &Affine, line: &Affine) -> Record {
        self.record(self.carries.transitions, block, line)
    }

    pub fn state(&self, block: &Affine, line: &Affine) -> Record {
        self.record(self.carries.states, block, line)
    }

    fn record(&self, start: i64, block: &Affine, line: &Affine) -> Record {
        let Carries { lines, blocks, .. } = *self.carries;
        Record {
            memory: self.memory,
            start: line.plus(block, lines).offset(self.first_word + start),
            stride: lines * blocks,
        }
    }
}

/// The kernel that scans the workgroups' transitions, and stores the state that each starts from.
pub fn carries_kernel(
    (group, carries): (&ScanGroup, &Carries),
    (buffer, details): (BufferId, &Buffer),
    target: &Target,
    (name, span): (String, Span),
) -> Kernel {
    let (algebra, direction) = group.recurrence_of(carries);
    let (monoid, Carries { lines, blocks, .. }) = (Monoid { algebra }, *carries);
    let [Tiling { threads: width, blocks: workgroups, .. }, Tiling { lanes, threads: depth, rounds, .. }] =
        carries.tilings(algebra, &target.limits);
    let (size, axis) = if width == 1 { ([depth as u32, 1, 1], 0) } else { ([width as u32, depth as u32, 1], 1) };
    let columns = workgroups.min(target.limits.workgroups_per_axis.into());
    let grid = [columns as u32, ((workgroups - 1) / columns + 1) as u32, 1];

    let mut build = Builder::new(span);
    let memory =
        declare_words(&mut build, &details.name, Space::Global { buffer, writable: true }, details.bytes as i64 / 4);
    let (buffer, team) =
        (CarryBuffer { carries, memory, first_word: 0 }, Team::new(&mut build, target, size, Some(axis), false));
    let [column, row] = [0, 1].map(|axis| build.thread_coordinate(Op::WorkgroupId(axis), grid[usize::from(axis)]));
    let across = build.thread_coordinate(Op::ThreadId(0), width as u32);
    let along = build.thread_coordinate(Op::ThreadId(axis as u8), depth as u32);
    let line = build.affine(column).plus(&build.affine(row), columns).scaled(width).plus(&build.affine(across), 1);
    let (line, is_line) = within(&mut build, line, lines);

    let index = if rounds > 1 { build.open_loop(rounds as u32) } else { build.int(0) };
    let first = build.affine(along).plus(&build.affine(index), depth).scaled(lanes);
    let load = |lane: i64| {
        let (position, is_block) = within(&mut build, first.clone().offset(lane), blocks);
        let block = if direction.is_backward { position.scaled(-1).offset(blocks - 1) } else { position };
        let numbers = buffer.transition(&block, &line).load(&mut build, &algebra.transition_types());
        (monoid.transition(&numbers), block, is_block)
    };
    // What lies past the last workgroup reaches only states that aren't stored.
    let own: Vec<(Transition, Affine, ValueId)> = (0..lanes).map(load).collect();
    let total = own[1..].iter().fold(own[0].0.clone(), |so_far, next| monoid.compose(&mut build, &so_far, &next.0));
    let round = Round { index, count: rounds, counts_down: false };
    let mut state =
        entering_states(&mut build, monoid, (&team, round), vec![total], |build, _| monoid.initial(build)).remove(0);
    for (transition, block, is_block) in &own {
        let exists = build.and(is_line, *is_block);
        build.under(exists, |build| buffer.state(block, &line).store(build, &state));
        state = monoid.apply(&mut build, transition, &state);
    }
    if rounds > 1 {
        build.close_loop();
    }
    let mut kernel = build.finish(name, size, grid);
    run_passes(&mut kernel, target);
    kernel
}

/// `index` clamped below `count`, and the condition that it was below already.
fn within(build: &mut Builder, index: Affine, count: i64) -> (Affine, ValueId) {
    let index = build.materialise(index);
    let clamped = build.clamp(index, Interval::from_extent(0, count));
    (build.affine(clamped), build.binary_imm(Binary::Lt, index, count))
}
