//! One way of running in tiles: divides the work, compiles the pieces, and starts again when that shows a need to.

use rustc_hash::FxHashMap;

use super::divide::{Obstacle, Terms, divide};
use super::grid::{Cutter, MOST_TILES};
use super::link::Linker;
use super::piece::Piece;
use super::restage::Stuck;
use super::work::Work;
use super::{boxes, excess, unbound};
use crate::compile::{self, Compiled, Options, ScheduleChoice};
use tintype_ir::FuncId;
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};
use tintype_ir::interval::Interval;
use tintype_plan::Plan;

const MOST_REWRITES: usize = 256;
/// Smaller pieces are given up on unless they bring the excess down to this share.
const PROGRESS: f64 = 0.9;

pub struct Attempt<'a> {
    pub work: Work<'a>,
    pub terms: Terms<'a>,
    pub options: &'a Options,
    pub func_names: &'a [String],
}

/// The plan, and the warnings beyond those of the plan in one piece.
pub type Linked = (Plan, Vec<Diagnostic>);

impl Attempt<'_> {
    pub fn run(mut self) -> Result<Linked, Diagnostic> {
        // For each Func whose pieces were too much, by how much; `None` once making them smaller has stopped helping.
        let mut excesses: FxHashMap<FuncId, Option<f64>> = FxHashMap::default();
        let (mut refusal, mut rewrites) = (None, 0);
        for _ in 0..MOST_REWRITES {
            let division = match divide(&self.work, &self.terms) {
                Ok(division) => division,
                Err(Obstacle::Fault(fault)) if fault.kind == DiagnosticKind::Limit => {
                    return Err(refusal.unwrap_or(fault));
                }
                Err(Obstacle::Fault(fault)) => return Err(fault),
                Err(Obstacle::Stuck(stuck)) => {
                    let cause = self.refusal(&stuck)?;
                    if !self.work.restage(&stuck, self.terms.bytes)? {
                        return Err(cause);
                    }
                    (refusal, rewrites) = (Some(cause), rewrites + 1);
                    continue;
                }
            };
            let mut linker = Linker::new(&self.work, &division, &self.terms, self.func_names);
            let (mut warnings, mut worst) = (Vec::new(), FxHashMap::<FuncId, (f64, f64)>::default());
            for task in division.order().into_iter().map(|task| &division.tasks[task]) {
                let (is_copy, target) = (task.is_copy, &division.stores[task.target]);
                if is_copy {
                    linker.add_copy(task, &self.options.target);
                    continue;
                }
                let is_final = excesses.get(&target.func) == Some(&None);
                let piece = Piece::new(&self.work, &division, task)?;
                let compiled = self.compile(&piece, is_final, &mut warnings).map_err(|mut fault| {
                    if is_final && fault.kind == DiagnosticKind::Limit {
                        fault.message =
                            format!("`{}` can't run in tiles: {}", piece.pipeline.outputs[0].name, fault.message);
                    }
                    fault
                })?;
                let excess = excess(&compiled, &self.options.target);
                if !is_final && excess > worst.get(&target.func).map_or(1.0, |worst| worst.0) {
                    worst.insert(target.func, (excess, boxes::points(&target.region)));
                }
                linker.add_piece(task, &piece.inputs, &compiled.plan);
            }
            if worst.is_empty() {
                return Ok((linker.finish(), warnings));
            }
            for (func, (excess, points)) in worst {
                let helps = excesses.get(&func).is_none_or(|last| last.is_some_and(|last| excess <= PROGRESS * last));
                excesses.insert(func, helps.then_some(excess));
                let fewest = points / (MOST_TILES / 16) as f64;
                self.terms.points.insert(func, if helps { (PROGRESS * points / excess).max(fewest) } else { f64::MAX });
            }
        }
        // Each rewrite takes a round, so a long pipeline may use them all. Tile sizes alone settle in a few.
        match refusal.filter(|_| rewrites > MOST_REWRITES / 2) {
            Some(refusal) => Err(refusal),
            None => Err(Diagnostic::bug("the tiles never settled")),
        }
    }

    /// Until it `is_final`, the scheduler may store what it likes, since smaller tiles beat computing it many times.
    fn compile(&self, piece: &Piece, is_final: bool, warnings: &mut Vec<Diagnostic>) -> Result<Compiled, Diagnostic> {
        let options = if is_final { *self.options } else { unbound(self.options) };
        let compile =
            |schedule| compile::compile(&piece.pipeline, self.work.arguments, &Options { schedule, ..options });
        let compiled = compile(options.schedule).or_else(|fault| {
            let is_written = options.schedule == ScheduleChoice::File && piece.pipeline.schedule.is_some();
            if !is_written || !matches!(fault.kind, DiagnosticKind::Schedule | DiagnosticKind::Limit) {
                return Err(fault);
            }
            let output = &piece.pipeline.outputs[0];
            let message = format!("the tiles of `{}` are scheduled automatically", output.name);
            let warning = Diagnostic::schedule(fault.span.or(Some(output.span)), message).into_warning();
            if !warnings.iter().any(|other| other.message == warning.message) {
                warnings.push(warning.hint(format!("the written schedule doesn't suit them: {}", fault.message)));
            }
            compile(ScheduleChoice::Auto)
        })?;
        if !warnings.iter().any(Diagnostic::is_bug) {
            warnings.extend(compiled.warnings.iter().find(|warning| warning.is_bug()).cloned());
        }
        Ok(compiled)
    }

    fn refusal(&self, Stuck { group, region }: &Stuck) -> Result<Diagnostic, Diagnostic> {
        let (work, root) = (&self.work, self.work.func(group.computed[0]));
        let cutter = Cutter { work, group, bytes: self.terms.bytes, points: f64::MAX };
        let corner = |end: fn(&Interval) -> i64| {
            let thin = cutter.smallest(region).into_iter().zip(region);
            thin.map(|(thin, all)| if thin == *all { thin } else { Interval::point(end(all)) }).collect()
        };
        let mut largest = (0, group.computed[0], region.clone());
        for tile in [cutter.smallest(region), corner(|range| range.lo), corner(|range| range.hi)] {
            let needs = work.needs(group, &tile)?;
            for &func in group.stored.iter().chain(&group.computed[..1]) {
                let Some(found) = needs.get(func).map(|found| (work.bytes(func, &found.stored), &found.stored)) else {
                    continue;
                };
                if found.0 > largest.0 {
                    largest = (found.0, func, found.1.clone());
                }
            }
        }
        let ((bytes, func, held), limit) = (largest, boxes::show_bytes(self.terms.bytes));
        let (name, held, size) = (&work.func(func).name, boxes::show(&held), boxes::show_bytes(bytes));
        let (reason, hint) = if bytes <= self.terms.bytes {
            let all = boxes::show_bytes(work.bytes(group.computed[0], region));
            let reason = format!("it takes {all}, and would need over {MOST_TILES} tiles of at most {limit}");
            (reason, "what a tile reads has to fit as well, with its margins")
        } else if name == &root.name {
            let reason =
                format!("its updates need {held} at once, which takes {size}, but a buffer holds at most {limit}");
            (reason, "a Func is cut along the variables that its updates leave free")
        } else {
            let reason =
                format!("one point reads `{name}` over {held}, which takes {size}, but a buffer holds at most {limit}");
            (reason, "a tile reads one box of each Func, so bound how far the indices reach with `clamp`")
        };
        let error = Diagnostic::limit(root.span, format!("`{}` can't run in tiles: {reason}", root.name));
        Ok(error.hint(hint).hint("or use smaller sizes, or a device with larger limits"))
    }
}
