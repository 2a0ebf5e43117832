//! Refuses a root whose pieces would hold too much, and names the cause.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::interval::{Interval, Region};
use tintype_ir::{FuncId, Pipeline};

use super::super::boxes::{self, points};
use super::cutting::Cutting;
use super::planner::{Planner, SMALL_POINTS};
use super::scope;
use crate::schedule::dependence::is_data_free;

/// A box with this share of an array counts as all of it.
const NEARLY_ALL: f64 = 0.9;
const OTHER_WAYS: &str = "put what is read together in one chunk, or set `max_points` to what a worker can hold";

fn refusal(pipeline: &Pipeline, func: FuncId, span: Span, reason: &str) -> Diagnostic {
    Diagnostic::unsupported(span, format!("`{}` can't be cut into chunks: {reason}", pipeline.funcs[func].name))
}

/// Refuses a piece that would hold `func` over this `region`, if that is more than `max_points`.
pub fn check_size(
    pipeline: &Pipeline,
    cutting: &Cutting,
    func: FuncId,
    region: &Region,
    max_points: f64,
) -> Result<(), Diagnostic> {
    if points(region) <= max_points {
        return Ok(());
    }
    let (name, held, count) = (&pipeline.funcs[func].name, boxes::show(region), points(region));
    let reason = format!("one piece would hold `{name}` over {held}, {count} elements, and the limit is {max_points}");
    Err(refusal(pipeline, cutting.root(), place_of_read(pipeline, cutting, func), &reason).hint(OTHER_WAYS))
}

fn place_of_read(pipeline: &Pipeline, cutting: &Cutting, func: FuncId) -> Span {
    let mut calls = cutting.group.computed.iter().flat_map(|&caller| scope::calls(pipeline, caller));
    calls.find(|call| call.1 == func).map_or(pipeline.funcs[func].span, |call| pipeline.exprs[call.0].span)
}

impl Planner<'_> {
    /// Checks a sample of the pieces.
    pub fn check(&self, cutting: &Cutting) -> Result<(), Diagnostic> {
        let (pipeline, arguments, root) = (&self.working.pipeline, self.working.arguments, cutting.root());
        for position in cutting.samples() {
            let cell = cutting.cell(&position);
            let narrowed = cutting.narrowed(pipeline, arguments, &cell);
            let needs = cutting.needs(&narrowed, arguments, &cell)?;
            let mut point = cell.clone();
            let middle = |range: &mut Interval| *range = Interval::point(range.lo + range.extent() / 2);
            point[..pipeline.funcs[root].vars.len()].iter_mut().for_each(middle);
            let of_point = || cutting.needs(&narrowed, arguments, &point);

            for at in (0..cutting.is_limited.len()).filter(|&at| cutting.is_limited[at]) {
                let (source, Some(found)) = (cutting.source(at), needs.get(cutting.group.stored[at])) else { continue };
                let fits = check_size(pipeline, cutting, source, &found.needed, self.max_points);
                let all = points(self.needed(source));
                let is_all =
                    |held: &Region| !self.has_own_limit && self.is_image(source) && points(held) >= NEARLY_ALL * all;
                if fits.is_ok() && !is_all(&found.needed) {
                    continue;
                }
                let of_point = of_point()?;
                self.blame(cutting, source, &of_point)?;
                // A stencil may well reach across all of a small image.
                if all > SMALL_POINTS && of_point.get(source).is_some_and(|found| is_all(&found.needed)) {
                    let reason = format!("each of its points may read all of `{}`", pipeline.funcs[source].name);
                    return Err(
                        refusal(pipeline, root, place_of_read(pipeline, cutting, source), &reason).hint(OTHER_WAYS)
                    );
                }
                fits?;
            }
            for &func in cutting.group.computed.iter().filter(|&&func| pipeline.funcs[func].has_updates()) {
                let Some(found) = needs.get(func) else { continue };
                self.check_scatter(func, &found.stored)?;
                check_size(pipeline, cutting, func, &found.stored, self.max_points)?;
            }
        }
        Ok(())
    }

    /// Whether it spans chunks and is larger than any one of them, and isn't a small table beside the image.
    fn is_image(&self, func: FuncId) -> bool {
        let least = SMALL_POINTS.min(self.chunks.image_points() / 4.0).max(self.chunks.points);
        self.cuts.get(&func).is_some_and(|cuts| cuts.aligned.iter().any(Option::is_some))
            && points(self.needed(func)) > least
    }

    /// Fails if an ordered update or an index that data decides is why a piece reads so much of `source`.
    fn blame(
        &self,
        cutting: &Cutting,
        source: FuncId,
        of_point: &tintype_ir::bounds::Regions,
    ) -> Result<(), Diagnostic> {
        let (pipeline, root) = (&self.working.pipeline, cutting.root());
        if let Some(span) = self.cuts[&root].ordered {
            let name = &pipeline.funcs[source].name;
            let reason =
                format!("the steps of this update must run in order, and they go through the chunks of `{name}`");
            let hint =
                "an update is cut if it accumulates, as `+=`, `min` and `argmax` do, or scans along one dimension";
            return Err(refusal(pipeline, root, span, &reason).hint(hint).hint(OTHER_WAYS));
        }
        for &caller in &cutting.group.computed {
            for (_, callee, args) in scope::calls(pipeline, caller) {
                let Some(found) = of_point.get(callee).filter(|_| self.is_image(callee)) else { continue };
                let reaches_all = |&each: &usize| {
                    let [reach, all] = [&found.needed, self.needed(callee)].map(|region| region[each].extent() as f64);
                    self.alignment(callee, each).is_some()
                        && reach >= NEARLY_ALL * all
                        && !is_data_free(&pipeline.exprs, [args[each]])
                };
                if let Some(each) = (0..args.len()).find(reaches_all) {
                    let name = &pipeline.funcs[callee].name;
                    let reason = format!("this index is known only as it runs, and may reach any chunk of `{name}`");
                    let error = refusal(pipeline, caller, pipeline.exprs[args[each]].span, &reason);
                    return Err(error
                        .hint("bound how far it reaches, as in `x + clamp(shift, -16, 16)`")
                        .hint(OTHER_WAYS));
                }
            }
        }
        Ok(())
    }

    /// Refuses partial results that are each about as large as the image.
    fn check_scatter(&self, func: FuncId, stored: &Region) -> Result<(), Diagnostic> {
        let is_large = points(stored) > SMALL_POINTS.max(self.chunks.points).max(self.chunks.image_points() / 2.0);
        if self.has_own_limit || self.cuts[&func].loops.is_empty() || !is_large {
            return Ok(());
        }
        let (pipeline, held) = (&self.working.pipeline, boxes::show(&stored[..stored.len() - 1].to_vec()));
        let message = format!("this update can't be cut into chunks: the steps of each may write anywhere in {held}");
        let error = Diagnostic::unsupported(pipeline.funcs[func].stages[1].span, message);
        Err(error
            .hint("bound how far a step writes from its own place, as in `i + clamp(shift, -16, 16)`")
            .hint(OTHER_WAYS))
    }
}
