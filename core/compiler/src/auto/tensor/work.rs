//! Counts what one workgroup does under a tiling.

use tintype_plan::TensorCores;

use super::effort::Effort;
use super::fusion::Fusion;
use crate::contraction::{Across, LANES, Pass, SIDE, Staged, Tiling, VECTOR};

/// The instructions of a round that neither fetch nor multiply.
const ROUND_INSTRUCTIONS: f32 = 20.0;
/// The transactions for the 512 bytes of a fragment, or of a subgroup's vectors.
const WIDE_ACCESS: f32 = 4.0;
/// The transactions for a subgroup's vectors, if each element takes a load of its own.
const GATHERED_ACCESS: f32 = 96.0;

/// How much longer a product of fragments takes than it does in a warpgroup.
const SUBGROUP_SLOWNESS: f32 = 1.6;
const COOPERATIVE_SLOWNESS: f32 = 2.5;

/// Instructions are each for a whole subgroup.
#[derive(Default)]
pub struct Work {
    /// Of fragments, at the best rate.
    pub products: f32,
    pub issued: f32,
    pub workgroup_transactions: f32,
    pub global_transactions: f32,
    pub cached_bytes: f32,
    /// Waits for memory that nothing in the workgroup hides, and those that its rounds may.
    pub stalls: f32,
    pub overlapped_stalls: f32,
    pub barriers: f32,
    pub registers: f32,
}

/// A fusion's efforts.
pub struct Efforts {
    /// By pass: for each operand that is staged, and for a step of the folds that read nested products.
    passes: Vec<(Vec<Effort>, Effort)>,
    epilogue: Effort,
}

impl Efforts {
    /// Any `tiling` gives the same.
    pub fn new(fusion: &Fusion, tiling: &Tiling, point_bytes: f32) -> Self {
        let of_pass = |pass: &Pass| {
            let effort = |staged: &Staged| fusion.operand_effort(pass, staged.operand, staged.across, staged.sweep);
            (tiling.staged(pass).iter().map(effort).collect(), fusion.step_effort(pass))
        };
        let epilogue = fusion.epilogue_effort();
        let epilogue = Effort { bytes: epilogue.bytes + point_bytes, ..epilogue };
        Self { passes: fusion.arrangement.passes.iter().map(of_pass).collect(), epilogue }
    }
}

impl Work {
    pub fn new(fusion: &Fusion, efforts: &Efforts, tiling: &Tiling) -> Self {
        let (mut work, mut waiting_words) = (Self::default(), 0f32);
        for (pass, (operands, step)) in fusion.arrangement.passes.iter().zip(&efforts.passes) {
            work.multiply(tiling, pass, step);
            waiting_words = waiting_words.max(work.fetch(tiling, pass, operands));
        }
        work.finish(tiling, fusion.arrangement.products().count() as f32, &efforts.epilogue);
        Self { registers: tiling.registers(&fusion.arrangement) as f32 + waiting_words, ..work }
    }

    fn multiply(&mut self, tiling: &Tiling, pass: &Pass, step: &Effort) {
        let [down, along] = tiling.fragments().map(|count| count as f32);
        let (rounds, products) = (tiling.rounds(pass) as f32, pass.products.len() as f32);
        let subgroup_rounds = rounds * (tiling.threads() / LANES) as f32;
        // Each is one subgroup's 16 terms.
        let slices = subgroup_rounds * (tiling.depth / SIDE) as f32;
        let (mut loads, mut for_warpgroups) = (0.0, 0.0);
        for staged in tiling.staged(pass).iter().filter(|staged| staged.across != Across::Rows) {
            let fragments = if staged.across == Across::Columns { along } else { staged.sweep.fragments() as f32 };
            *if staged.is_for_warpgroups { &mut for_warpgroups } else { &mut loads } += fragments;
        }
        let slowness = if tiling.cores == TensorCores::Cooperative { COOPERATIVE_SLOWNESS } else { SUBGROUP_SLOWNESS };
        self.products += slices * down * (slowness * loads + for_warpgroups);
        self.workgroup_transactions += slices * down * for_warpgroups;
        self.issued += slices * down * 2.0 * loads;
        if pass.nested.is_empty() {
            loads += products * down;
        } else {
            let is_exchanged = tiling.cores == TensorCores::Cooperative;
            let packing = products * if is_exchanged { 12.0 } else { 1.5 };
            let each = step.operations + 4.0 * step.loads + pass.row_folds.len() as f32 + packing;
            self.issued += slices * down * VECTOR as f32 * each;
            self.cached_bytes += rounds * (tiling.rows * tiling.depth) as f32 * step.bytes;
            if is_exchanged {
                loads += down * (4.0 * pass.nested.len() as f32 + 2.0 * products);
                self.barriers += 2.0 * rounds;
            }
        }
        self.workgroup_transactions += slices * loads * WIDE_ACCESS;
        self.issued += slices * loads + subgroup_rounds * ROUND_INSTRUCTIONS;
        self.barriers += rounds + 1.0;
    }

    /// Gives the words that wait in a thread's registers during a round.
    fn fetch(&mut self, tiling: &Tiling, pass: &Pass, efforts: &[Effort]) -> f32 {
        let (rounds, mut waiting) = (tiling.rounds(pass) as f32, 0.0);
        for (staged, effort) in tiling.staged(pass).iter().zip(efforts) {
            let vectors = (staged.lines.count * staged.lines.vectors) as f32;
            let fetches = vectors / LANES as f32 * if staged.is_resident { 1.0 } else { rounds };
            let is_copied = tiling.cores >= TensorCores::Mma && effort.operations == 0.0 && !effort.gathers;
            let each = effort.operations + 1.0 + effort.loads * if effort.gathers { 6.0 } else { 0.5 };
            self.issued += fetches * if is_copied { 3.0 } else { VECTOR as f32 * each };
            self.workgroup_transactions += fetches * WIDE_ACCESS + staged.lines.bytes() as f32 / 256.0;
            // A line of less than 128 bytes wastes part of each transaction.
            let waste = (VECTOR as f32 / staged.lines.vectors as f32).max(1.0);
            self.global_transactions +=
                fetches * if effort.gathers { GATHERED_ACCESS * effort.loads } else { effort.bytes * waste };
            self.cached_bytes += fetches * (VECTOR * LANES) as f32 * effort.bytes * waste.powf(0.25);
            if !is_copied && !staged.is_resident {
                let words = if effort.gathers { VECTOR as f32 * effort.loads } else { (2.0 * effort.bytes).max(4.0) };
                waiting += vectors / tiling.threads() as f32 * words;
            }
        }
        // What waits in registers is only a round ahead, however many are held.
        let ahead = if waiting > 0.0 { 1 } else { (tiling.slots(pass) - 1).max(1) };
        // Warpgroups start a plain round's products before its fetches, which by then have lost most of that round.
        let starts_late = pass.nested.is_empty() && tiling.staged(pass).iter().any(|staged| staged.is_for_warpgroups);
        match ahead - i64::from(starts_late) {
            0 => self.stalls += rounds - 1.0,
            ahead => self.overlapped_stalls += (rounds - 1.0) / ahead as f32,
        }
        self.stalls += 1.5;
        waiting
    }

    fn finish(&mut self, tiling: &Tiling, products: f32, epilogue: &Effort) {
        let points = (tiling.rows * tiling.columns) as f32;
        self.issued += points / LANES as f32 * (epilogue.operations + epilogue.loads + 4.0 * products);
        self.workgroup_transactions += points / LANES as f32 * 3.0 * products;
        self.cached_bytes += points * epilogue.bytes;
        self.barriers += 2.0 * (tiling.fragments().iter().product::<i64>() / tiling.slab_fragments()) as f32;
        let runs = points / (VECTOR * tiling.threads()) as f32;
        self.stalls += runs * if epilogue.loads > 0.0 { 0.25 } else { 0.1 };
    }
}
