//! Lowers the tile of a stage that has `gpu_tensor_cores`.
//!
//! The [passes](crate::contraction::Pass) leave the tile's products in fragments. The stage's own expression is then
//! lowered as usual, a point at a time, and finds the result of each fold waiting for it.
//!
//! | File | Lowers |
//! | --- | --- |
//! | [`setup`] | Nothing: it reads the directive, and checks that it can be followed |
//! | [`pass`] | The pipelined loop over a pass's rounds |
//! | [`products`] | Products of fragments with a staged operand |
//! | [`staging`], [`packing`] | Operands, from their expressions to workgroup memory |
//! | [`nested`], [`row_folds`] | Nested products, and what is computed from them in registers |
//! | [`masked`] | The test for a round that can be skipped |
//! | [`points`] | Terms, at one point of the tile |
//! | [`epilogue`] | The stage's points |

mod epilogue;
mod masked;
mod nested;
mod packing;
mod pass;
mod points;
mod products;
mod row_folds;
mod setup;
mod staging;

pub use points::FoldResults;

use std::num::NonZeroU8;

use rustc_hash::FxHashMap;
use tintype_plan::{Fragment, FragmentRole, MatrixStmt, Memory, MemoryId, Op, Shape, Space, ValueId};

use super::Lowerer;
use crate::contraction::{FoldId, LANES, Lines, SIDE};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Affine, Emit};
use crate::lower::state::{Cursor, ExecutionLevel};
use setup::Setup;

/// More workgroups than this gain too little to risk spilling registers for.
const MAX_RESIDENT: i64 = 4;

/// What an array in workgroup memory is for. Passes share those that also have the same shape.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose {
    Staged(usize),
    NestedSums(usize),
    ComputedOperand(usize),
    Results,
}

/// The state of the walk over a tile.
struct Tile<'t, 'a> {
    setup: &'t Setup,
    cursor: &'t mut Cursor<'a>,
    lane: ValueId,
    subgroup: ValueId,
    /// The first row and the first column of this subgroup's share.
    corner: [ValueId; 2],
    arrays: Vec<(Purpose, Lines, MemoryId)>,
    /// The result of each product so far, by row and then by column.
    sums: Vec<(FoldId, Fragments)>,
    /// For each row fold so far, what each thread of each row found.
    row_parts: FxHashMap<FoldId, MemoryId>,
    /// About how many words wait in registers during a round, to be stored at its end.
    waiting_words: i64,
}

/// A grid of fragments in one memory.
#[derive(Clone, Copy)]
struct Fragments {
    memory: MemoryId,
    extents: [i64; 2],
}

impl Fragments {
    fn at(self, row: i64, column: i64) -> Fragment {
        Fragment { memory: self.memory, number: (row * self.extents[1] + column) as u32 }
    }

    /// The row and the column of each.
    fn places(self) -> impl Iterator<Item = [i64; 2]> {
        (0..self.extents[1]).flat_map(move |column| (0..self.extents[0]).map(move |row| [row, column]))
    }

    fn all(self) -> impl Iterator<Item = Fragment> {
        (0..self.extents[0] * self.extents[1]).map(move |number| self.at(0, number))
    }
}

impl<'a> Lowerer<'a> {
    /// Lowers all that is inside the block loops, for the workgroups where `is_active` holds. Gives the number
    /// of workgroups that should be resident.
    pub(super) fn lower_on_tensor_cores(
        &mut self,
        cursor: &mut Cursor<'a>,
        is_active: ValueId,
    ) -> Lowered<Option<NonZeroU8>> {
        // Matched right here, so that a browser's build drops all that follows.
        let Some(cores) = self.cx.target.capabilities.usable_tensor_cores() else {
            return Err(setup::no_tensor_cores(self.cx, cursor).into());
        };
        let setup = &Setup::new(self.cx, cursor, cores)?;
        let tiling = &setup.tiling;
        let subgroups = tiling.threads() / LANES;
        self.assumptions.set_workgroup_size([LANES as u32, subgroups as u32, 1]);
        self.workgroup.start(&mut self.build, self.assumptions, self.cx.target, cursor);
        self.workgroup.set_level(ExecutionLevel::Thread);
        self.folds = Some(FoldResults::default());

        let lane = self.build.thread_coordinate(Op::ThreadId(0), LANES as u32);
        let subgroup = self.build.thread_coordinate(Op::ThreadId(1), subgroups as u32);
        self.build.name(lane, &"lane".into());
        self.build.name(subgroup, &"subgroup".into());
        let down = tiling.subgroups[0];
        let place = [self.build.remainder_by(subgroup, down), self.build.divide_by(subgroup, down)];
        let corner = [0, 1].map(|side| self.build.scale_and_offset(place[side], SIDE * tiling.fragments()[side], 0));
        let (arrays, sums, row_parts) = Default::default();
        let tile = &mut Tile { setup, cursor, lane, subgroup, corner, arrays, sums, row_parts, waiting_words: 0 };
        self.if_then(is_active, |this| {
            setup.arrangement.passes.iter().try_for_each(|pass| this.lower_pass(tile, pass))?;
            this.lower_epilogue(tile)
        })?;
        let registers = tiling.registers(&setup.arrangement) + tile.waiting_words;
        let resident = tiling.resident(self.cx.target, registers, self.build.workgroup_bytes() as i64);
        Ok(NonZeroU8::new(resident.min(MAX_RESIDENT) as u8))
    }

    fn declare_fragments(&mut self, name: &str, role: FragmentRole, extents: [i64; 2]) -> Fragments {
        let words = (extents[0] * extents[1]) as u32 * role.words();
        let (space, element, shape) = (Space::Private, role.word(), Shape::Fragments(role));
        Fragments { memory: self.build.declare(Memory { name: name.into(), space, element, shape, words }), extents }
    }

    fn clear(&mut self, sums: Fragments) {
        sums.all().for_each(|sum| self.build.matrix(MatrixStmt::Clear(sum)));
    }

    /// The sum of `terms` times their factors, and `constant`.
    fn linear(&mut self, terms: &[(ValueId, i64)], constant: i64) -> ValueId {
        let start = Affine::constant(constant);
        let form = terms.iter().fold(start, |form, &(term, factor)| form.plus(&self.build.affine(term), factor));
        self.build.materialise(form)
    }
}
