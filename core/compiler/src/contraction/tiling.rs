//! How a workgroup's subgroups share a tile, and the workgroup memory that this takes.

use tintype_plan::{Fragment, Panels, Target, TensorCores};

use super::{Arrangement, Operand, Pass, Sweep};

pub const SIDE: i64 = Fragment::SIDE as i64;
pub const LANES: i64 = Fragment::THREADS as i64;
/// The `f16`s in 16 bytes.
pub const VECTOR: i64 = 8;
const PANEL_LINE: i64 = Panels::LINE as i64;
const WARPGROUP: i64 = Panels::SUBGROUPS as i64;
/// The most columns that a warpgroup multiplies by at once.
const MAX_WARPGROUP_COLUMNS: i64 = 256;
/// A thread's registers for addresses and counters.
const BASE_REGISTERS: i64 = 36;
/// What the driver keeps of a core's memory for each workgroup.
const RESERVED_BYTES: i64 = 1024;
/// Tensor cores truncate as they add, so a longer sum moves to a second accumulator after each block of this many terms.
const MAX_PLAIN_TERMS: i64 = 4096;

/// What `gpu_tensor_cores` and the loops around it say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    pub cores: TensorCores,
    pub rows: i64,
    pub columns: i64,
    /// The stage's innermost loop runs over the rows.
    pub rows_are_inner: bool,
    /// How many subgroups lie along the rows, and along the columns.
    pub subgroups: [i64; 2],
    /// The terms of a round.
    pub depth: i64,
    /// The most rounds whose operands are in workgroup memory at once.
    pub rounds_held: i64,
}

/// An array in workgroup memory, laid out so that the lines of a fragment lie in different banks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lines {
    pub count: i64,
    /// The groups of four words in a line.
    pub vectors: i64,
    /// Lines are cut into pieces of so many groups. The first pieces of all lines make a panel, then the second.
    pub piece: i64,
    /// From one line's piece to the next line's.
    pub stride: i64,
    /// How many such arrays follow each other, one for each round that is held.
    pub slots: i64,
}

impl Lines {
    /// Those for `mma` are swizzled, and the others padded.
    fn of_halves(cores: TensorCores, count: i64, length: i64, slots: i64) -> Self {
        let (vectors, is_swizzled) = (length / VECTOR, cores >= TensorCores::Mma);
        let piece = if is_swizzled && vectors % PANEL_LINE == 0 { PANEL_LINE } else { vectors };
        Self { count, vectors, piece, stride: piece + i64::from(!is_swizzled), slots }
    }

    fn of_floats(cores: TensorCores, count: i64, length: i64) -> Self {
        let (vectors, padding) = (length / 4, if cores >= TensorCores::Mma { 0 } else { 2 });
        Self { count, vectors, piece: vectors, stride: vectors + padding, slots: 1 }
    }

    pub fn panel_vectors(&self) -> i64 {
        self.count * self.stride
    }

    pub fn slot_vectors(&self) -> i64 {
        self.vectors / self.piece * self.panel_vectors()
    }

    pub fn bytes(&self) -> i64 {
        16 * self.slots * self.slot_vectors()
    }
}

/// What an operand's other side runs over, besides the depth of its product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Across {
    Rows,
    Columns,
    /// The steps of a round of the pass, for a nested product.
    Round,
}

/// An operand that goes through workgroup memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Staged<'a> {
    pub operand: &'a Operand,
    pub across: Across,
    /// Of its product.
    pub sweep: &'a Sweep,
    pub lines: Lines,
    /// It is fetched once, and not in each round.
    pub is_resident: bool,
    /// Warpgroups multiply by it where it lies, and load no fragments of it.
    pub is_for_warpgroups: bool,
}

impl Tiling {
    /// How `count` subgroups best share a tile in whole fragments: in the widest warpgroups, or else the squarest way.
    pub fn share(
        cores: TensorCores,
        count: i64,
        [rows, columns]: [i64; 2],
        arrangement: &Arrangement,
    ) -> Option<[i64; 2]> {
        let ways = (1..=count).filter(|down| count % down == 0).map(|down| [down, count / down]);
        ways.filter(|&[down, along]| rows % (SIDE * down) == 0 && columns % (SIDE * along) == 0)
            .filter(|&[_, along]| along == 1 || !arrangement.needs_whole_rows())
            .min_by_key(|&[down, along]| {
                let has_warpgroups = cores == TensorCores::Warpgroup
                    && down % WARPGROUP == 0
                    && columns / along <= MAX_WARPGROUP_COLUMNS;
                if has_warpgroups { (false, along) } else { (true, rows / down + columns / along) }
            })
    }

    pub fn threads(&self) -> i64 {
        LANES * self.subgroups[0] * self.subgroups[1]
    }

    /// A subgroup's fragments, along the rows and along the columns.
    pub fn fragments(&self) -> [i64; 2] {
        [self.rows / self.subgroups[0] / SIDE, self.columns / self.subgroups[1] / SIDE]
    }

    pub fn rounds(&self, pass: &Pass) -> i64 {
        (pass.sweep.steps() - 1) / self.depth + 1
    }

    pub fn slots(&self, pass: &Pass) -> i64 {
        self.rounds_held.min(self.rounds(pass))
    }

    /// The rounds in each block of a long sum, or `None` if it is short. A few blocks' worth is still added plainly.
    pub fn block_rounds(&self, pass: &Pass) -> Option<i64> {
        (pass.sweep.steps() > 4 * MAX_PLAIN_TERMS).then_some((MAX_PLAIN_TERMS / self.depth).max(1))
    }

    /// The threads that share a row of a nested product.
    pub fn threads_per_row(&self) -> i64 {
        if self.cores >= TensorCores::Mma { 4 } else { 2 }
    }

    /// The distinct operands of a pass that go through workgroup memory. A pass with nested products computes its left
    /// operands instead.
    pub fn staged<'a>(&self, pass: &'a Pass) -> Vec<Staged<'a>> {
        let mut all = Vec::new();
        let mut add = |operand: &'a Operand, across: Across, sweep: &'a Sweep, depth: i64, is_resident: bool| {
            let width = match across {
                Across::Rows => self.rows,
                Across::Columns => self.columns,
                Across::Round => self.depth,
            };
            let (count, length) = if operand.runs_in_depth { (width, depth) } else { (depth, width) };
            let lines = Lines::of_halves(self.cores, count, length, if is_resident { 1 } else { self.slots(pass) });
            let share = if across == Across::Columns { width / self.subgroups[1] } else { width };
            let is_for_warpgroups = self.cores == TensorCores::Warpgroup
                && self.subgroups[0] % WARPGROUP == 0
                && across != Across::Rows
                && share <= MAX_WARPGROUP_COLUMNS
                && lines.piece == PANEL_LINE
                && (operand.runs_in_depth || share % (PANEL_LINE * VECTOR) == 0);
            let staged = Staged { operand, across, sweep, lines, is_resident, is_for_warpgroups };
            if !all.contains(&staged) {
                all.push(staged);
            }
        };
        for (product, sweep) in &pass.nested {
            add(&product.left, Across::Rows, sweep, SIDE * sweep.fragments(), true);
            add(&product.right, Across::Round, sweep, SIDE * sweep.fragments(), false);
        }
        for product in &pass.products {
            if pass.nested.is_empty() {
                add(&product.left, Across::Rows, &pass.sweep, self.depth, false);
            }
            add(&product.right, Across::Columns, &pass.sweep, self.depth, false);
        }
        all
    }

    /// The fragments in a *slab*, which is as much of its results as a subgroup finishes at once. They follow each other
    /// along the stage's innermost loop.
    pub fn slab_fragments(&self) -> i64 {
        let (along, most) =
            (self.fragments()[usize::from(!self.rows_are_inner)], if self.cores >= TensorCores::Mma { 4 } else { 2 });
        (1..=most).rfind(|count| along % count == 0).unwrap_or(1)
    }

    /// Where the slabs go, by product and then by subgroup. With `mma` that may be an operand's array.
    pub fn results(&self, arrangement: &Arrangement) -> Lines {
        let slabs = arrangement.products().count() as i64 * self.subgroups[0] * self.subgroups[1];
        Lines::of_floats(self.cores, SIDE * slabs, SIDE * self.slab_fragments())
    }

    /// Whether the results need an array of their own.
    pub fn has_results_array(&self, arrangement: &Arrangement) -> bool {
        let (needed, mut staged) =
            (self.results(arrangement).bytes(), arrangement.passes.iter().flat_map(|pass| self.staged(pass)));
        self.cores == TensorCores::Cooperative || staged.all(|staged| staged.lines.bytes() < needed)
    }

    /// For cooperative matrices: where a round's nested product goes, and the left operand that is made from it.
    pub fn exchanges(&self) -> [Lines; 2] {
        [Lines::of_floats(self.cores, self.rows, self.depth), Lines::of_halves(self.cores, self.rows, self.depth, 1)]
    }

    /// About how many a thread needs, in the pass that has the most fragments.
    pub fn registers(&self, arrangement: &Arrangement) -> i64 {
        let ([down, along], mut sums, mut most) = (self.fragments(), 0, 0);
        for pass in &arrangement.passes {
            let own = 8 * down * along * pass.products.len() as i64;
            let nested = pass.nested.iter().map(|(_, sweep)| down * (4 * sweep.fragments() + 8 * self.depth / SIDE));
            let operands = match self.staged(pass).iter().any(|staged| staged.is_for_warpgroups) {
                true if pass.nested.is_empty() => 4 * down * self.depth / SIDE,
                false if pass.nested.is_empty() => 6 * (down + along),
                _ => nested.sum::<i64>() + 8,
            };
            sums += own;
            most = most.max(sums + operands + if self.block_rounds(pass).is_some() { own } else { 0 });
        }
        BASE_REGISTERS + most
    }

    /// The workgroups that fit on a core at once.
    pub fn resident(&self, target: &Target, registers: i64, bytes: i64) -> i64 {
        // CUDA lets one workgroup have all of a core's memory, and Vulkan a share that several can have at once.
        let (speed, limit) = (&target.speed, i64::from(target.limits.workgroup_bytes));
        let core_bytes = limit.max(2 * speed.workgroup_bytes_per_core as i64) + RESERVED_BYTES;
        let threads = (speed.max_threads_per_core as i64).min(speed.registers_per_core as i64 / registers);
        (threads / self.threads()).min(core_bytes / (bytes + RESERVED_BYTES)).max(1)
    }

    pub fn workgroup_bytes(&self, arrangement: &Arrangement) -> i64 {
        // Passes use the same arrays where they can.
        let (mut arrays, mut bytes) = (Vec::new(), 0);
        for pass in &arrangement.passes {
            let mut own: Vec<_> = self.staged(pass).iter().map(|staged| (staged.lines, false)).enumerate().collect();
            if self.cores == TensorCores::Cooperative && !pass.nested.is_empty() {
                let [sums, operands] = self.exchanges();
                own.extend((0..pass.nested.len()).map(|number| (number, (sums, true))));
                own.extend((0..pass.products.len()).map(|number| (number, (operands, true))));
            }
            own.retain(|array| !arrays.contains(array));
            arrays.extend(own);
            bytes += 4 * self.rows * self.threads_per_row() * pass.row_folds.len() as i64;
        }
        bytes += if self.has_results_array(arrangement) { self.results(arrangement).bytes() } else { 0 };
        bytes + arrays.iter().map(|(_, (lines, _))| lines.bytes()).sum::<i64>()
    }
}

impl Sweep {
    /// The fragments that cover all its steps.
    pub fn fragments(&self) -> i64 {
        (self.steps() - 1) / SIDE + 1
    }
}
