//! An `atomic` stage, whose steps go straight to its storage or through a workgroup's privatized bins.

use std::rc::Rc;

use tintype_ir::evaluate::neutral;
use tintype_ir::{BinaryOp, LoopKind, Type};
use tintype_plan::ValueId;

use super::Lowerer;
use crate::lower::analysis::compensates_private_bins;
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Affine, Emit, Values};
use crate::lower::memory::{AtomicReduction, AtomicStep, BinCache, BinLayout, PendingAtomics, PrivateBins, Route};
use crate::lower::state::{Cursor, Env, Guard};
use crate::lower::storage::StoredRange;
use crate::schedule::dependence::{Accumulation, accumulations};
use crate::schedule::nest::{Dependence, Domain, Privatization};

impl Lowerer<'_> {
    pub(super) fn lower_atomic_stage(&mut self, cursor: &mut Cursor) -> Lowered {
        let (stage, rank) = ((cursor.func, cursor.stage), self.workgroup.thread_rank(&self.build));
        let sums = &self.cx.analysis.stage(cursor.func, cursor.stage).compensated_sums;
        let reduction = |(component, accumulation): (usize, &Accumulation)| AtomicReduction {
            component,
            op: accumulation.op,
            is_compensated: sums.iter().any(|sum| sum.component == component),
            subgroup_rank: self.cx.target.capabilities.subgroups.then(|| rank.clone()),
        };
        let reductions: Vec<AtomicReduction> = self.accumulations(cursor).iter().enumerate().map(reduction).collect();
        let (buffer, threads) = (cursor.storage.clone(), (rank, self.workgroup.size().iter().product::<u32>().into()));
        let Some(privatization) = cursor.nest.privatization else {
            cursor.atomics = Some(PendingAtomics::new(stage, buffer, reductions, Route::Direct));
            return self.lower_nest(cursor);
        };
        let private = private_reductions(cursor, privatization.copies(), &reductions);
        match privatization {
            Privatization::Whole { copies } => {
                let (layout, route) = (self.bin_layout(cursor, copies)?, Route::Copy(self.own_copy(cursor, copies)));
                self.metadata.private_bins.insert(stage, layout.ranges.iter().map(|range| range.count).collect());
                let bins = PrivateBins::allocate(&mut self.access(), stage, layout, private.clone(), threads)?;
                bins.clear(&mut self.access())?;
                self.lower_between_barriers(cursor, PendingAtomics::new(stage, bins.storage.clone(), private, route))?;
                bins.merge(&mut self.access(), &buffer, &reductions)
            }
            Privatization::Cached { slots } => {
                self.metadata.private_bins.insert(stage, vec![slots]);
                let cache = Rc::new(BinCache::allocate(&mut self.access(), stage, slots, private, threads)?);
                cache.clear(&mut self.access())?;
                let atomics =
                    PendingAtomics::new(stage, buffer.clone(), reductions.clone(), Route::Cached(cache.clone()));
                self.lower_between_barriers(cursor, atomics)?;
                cache.merge(&mut self.access(), &buffer, &reductions)
            }
        }
    }

    fn lower_between_barriers(&mut self, cursor: &mut Cursor, atomics: PendingAtomics) -> Lowered {
        cursor.atomics = Some(atomics);
        self.build.barrier();
        self.lower_nest(cursor)?;
        self.build.barrier();
        Ok(())
    }

    /// Unrolled steps are evaluated speculatively where that is safe, so that they lie in one block.
    pub(super) fn lower_atomic_point(&mut self, cursor: &mut Cursor, env: &mut Env, guards: &[Guard]) -> Lowered {
        let is_needed = self.is_needed(cursor, env, guards);
        let is_unrolled = |kind| cursor.nest.of_kind(kind).next().is_some();
        if (is_unrolled(LoopKind::Unrolled) || is_unrolled(LoopKind::Vectorized))
            && self.cx.analysis.are_speculatable(cursor.definition.roots())
        {
            let holds = self.condition(cursor, env)?;
            let guard = self.build.and(is_needed, holds);
            return self.queue_step(cursor, env, guard);
        }
        self.if_then(is_needed, |this| {
            let (holds, always) = (this.condition(cursor, env)?, this.build.boolean(true));
            this.if_then(holds, |this| {
                env.scoped(&[], |env| this.queue_step(cursor, env, always))?;
                this.flush_stores(cursor)
            })
        })
    }

    fn queue_step(&mut self, cursor: &mut Cursor, env: &mut Env, guard: ValueId) -> Lowered {
        let mut operands = Values::new();
        let components = self.accumulations(cursor).into_iter().zip(&self.cx.pipeline.funcs[cursor.func].types);
        for (Accumulation { op, terms }, &ty) in components {
            let mut operand = self.build.scalar(neutral(op, ty));
            for (term, is_subtracted) in terms {
                let term = self.eval(env, term)?;
                operand = self.build.apply_binary(if is_subtracted { BinaryOp::Sub } else { op }, operand, term, ty);
            }
            operands.push(operand);
        }
        let step = AtomicStep { guard, coordinates: self.eval_all(env, &cursor.definition.args)?, operands };
        self.record_values(cursor.func, &[]);
        cursor.atomics.as_mut().expect("the stage is atomic").push(&mut self.access(), step)
    }

    fn accumulations(&self, cursor: &Cursor) -> Vec<Accumulation> {
        accumulations(self.cx.pipeline, cursor.func, cursor.stage).expect("`atomic` checked the update")
    }

    fn bin_layout(&mut self, cursor: &Cursor, copies: i64) -> Lowered<BinLayout> {
        let (nest, footprint) = (cursor.nest, self.written_footprint(cursor)?);
        let mut ranges = cursor.storage.ranges.clone();
        for (range, written) in ranges.iter_mut().zip(footprint).filter_map(|(range, it)| Some((range, it?))) {
            let count = self.build.upper_bound(&self.build.difference(written.hi, written.lo)).saturating_add(1);
            if count < range.count {
                (range.origin, range.count) = (written.lo, count.max(1));
            }
        }
        // Threads that differ in a free variable already have bins of their own, and those go inside the copies.
        let is_threaded = |&dimension: &usize| {
            nest.axis_of(Domain::Dimension(dimension)).is_some_and(|axis| nest.leads_to(axis, LoopKind::GpuThreads))
        };
        let (inner, outer): (Vec<usize>, Vec<usize>) =
            self.cx.schedule.of(cursor.func).storage_order.iter().copied().partition(is_threaded);
        let order = [inner, vec![ranges.len()], outer].concat();
        ranges.push(StoredRange { origin: self.build.int(0), count: copies, is_folded: false });
        Ok(BinLayout { ranges, order })
    }

    /// The threads that may meet in a bin take the copies in turn.
    fn own_copy(&mut self, cursor: &Cursor, copies: i64) -> ValueId {
        let (mut rank, mut stride) = (Affine::default(), 1);
        for (axis, id) in cursor.nest.of_kind(LoopKind::GpuThreads).zip(self.workgroup.thread_ids()) {
            if cursor.nest.axes[axis].dependence == Dependence::Carried {
                (rank, stride) =
                    (rank.plus(&self.build.affine(id), stride), cursor.extent(axis).saturating_mul(stride));
            }
        }
        let rank = self.build.materialise(rank);
        self.build.remainder_by(rank, copies)
    }
}

/// The reductions in workgroup memory, whose sums are compensated by how many terms a workgroup has for each copy.
fn private_reductions(cursor: &Cursor, copies: i64, in_buffer: &[AtomicReduction]) -> Vec<AtomicReduction> {
    let (nest, carried) = (cursor.nest, cursor.nest.carried_loops());
    let in_kernel = nest.loops[..nest.loops.len() - nest.dispatched].iter().filter(|axis| carried.contains(axis));
    let product = |is_counted: &dyn Fn(LoopKind) -> bool| {
        let axes = in_kernel.clone().filter(|&&axis| is_counted(nest.axes[axis].kind));
        axes.fold(1i64, |steps, &axis| steps.saturating_mul(cursor.extent(axis)))
    };
    let (steps, threads) = (product(&|kind| !kind.is_gpu()), product(&|kind| kind == LoopKind::GpuThreads));
    let is_long = compensates_private_bins(steps, threads, copies);
    let private = |it: &AtomicReduction| AtomicReduction {
        is_compensated: is_long && it.op == BinaryOp::Add && cursor.storage.components[it.component].ty == Type::F32,
        ..it.clone()
    };
    in_buffer.iter().map(private).collect()
}
