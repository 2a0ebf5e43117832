//! The errors that bounds inference finds.

use super::{Access, Inference, LoopBounds};
use crate::diagnostic::Diagnostic;
use crate::interval::{Interval, region_of};
use crate::{FuncId, Loop, Source};

impl Inference<'_> {
    /// Checks that an input or a table with these `extents` holds all that is `needed`.
    pub(super) fn check_within_extents(
        &self,
        id: FuncId,
        needed: &[Interval],
        extents: &[usize],
    ) -> Result<(), Diagnostic> {
        self.check_within(id, needed, &region_of(extents))
    }

    /// The same for an iteration's state. If its ranges don't start at 0, the error is about the Func that shifts it.
    pub(super) fn check_state(&self, id: FuncId, needed: &[Interval], extents: &[usize]) -> Result<(), Diagnostic> {
        let Err(error) = self.check_within_extents(id, needed, extents) else { return Ok(()) };
        let extents_of = |region: &[Interval]| Vec::from_iter(region.iter().map(|range| range.extent()));
        let funcs = &self.pipeline.funcs;
        if let Some(view) = self.reads[id][0].reader.filter(|&reader| funcs[reader].span == funcs[id].span)
            && let Some(shifted) = self.needed(view).filter(|it| extents_of(it) == extents_of(needed))
        {
            let range = |at: usize| Interval::from_extent(shifted[at].lo - needed[at].lo, extents[at] as i64);
            self.check_within(view, &shifted, &Vec::from_iter((0..extents.len()).map(range)))?;
        }
        Err(error)
    }

    fn check_within(&self, id: FuncId, needed: &[Interval], available: &[Interval]) -> Result<(), Diagnostic> {
        let is_outside =
            |read: &&Access| available.iter().zip(&read.region).any(|(available, &read)| !available.contains(read));
        let Some(read) = self.reads[id].iter().filter(is_outside).min_by_key(|read| read.span.start) else {
            return Ok(());
        };
        let name = &self.pipeline.funcs[id].name;
        let problem =
            if is_bounded(read) { "is read outside its extents" } else { "is read at an index with no bound" };
        let message = format!("`{name}` {problem}: {} is needed, but it holds {}", show(needed), show(available));
        let error = self.trace_unbounded(Diagnostic::out_of_bounds(read.span, message), read);
        if available.iter().any(|range| range.extent() == 0) {
            return Err(error.hint(format!("`{name}` is empty, so nothing can be read from it")));
        }
        let error = error.hint(format!("read it through a boundary condition: `edge = repeat_edge({name})`"));
        Err(match self.pipeline.funcs[id].source {
            Source::Input(_) | Source::State { .. } if is_bounded(read) => {
                error.hint("or `clamp` the index, or make the output smaller")
            }
            _ => error.hint("or keep the index inside with `clamp(index, lo, hi)`"),
        })
    }

    /// Checks a read or a write of a Func with updates.
    pub(super) fn check_bounded(&self, id: FuncId, access: &Access) -> Result<(), Diagnostic> {
        if is_bounded(access) {
            return Ok(());
        }
        let func = &self.pipeline.funcs[id];
        let message = format!(
            "`{}` has updates, so it must be stored, but an index into it has no bound: {}",
            func.name,
            show(&access.region)
        );
        let error = Diagnostic::out_of_bounds(access.span, message).hint("bound the index with `clamp(index, lo, hi)`");
        Err(self.trace_unbounded(error, access))
    }

    pub(super) fn check_trip_count(&self, each: &Loop, bounds: LoopBounds) -> Result<(), Diagnostic> {
        if bounds.steps < i32::MAX.into() {
            return Ok(());
        }
        let [start, end] = [each.counter.start, each.counter.end].map(|end| self.pipeline.exprs[end].span);
        let (span, hint) = match bounds.counter.hi < Interval::UNBOUNDED.hi || bounds.counter.lo == i32::MIN.into() {
            true => (start, "bound its ends, as in `max(start, 0)..min(end, 1000)`"),
            false => (end, "bound its end, as in `min(end, 1000)`"),
        };
        let name = &self.pipeline.vars[each.counter.var].name;
        Err(Diagnostic::out_of_bounds(span, format!("the number of steps of `for {name}` has no bound")).hint(hint))
    }

    /// Labels the call that an unbounded index originates from, if it was passed down through other Funcs.
    fn trace_unbounded(&self, error: Diagnostic, read: &Access) -> Diagnostic {
        let unbounded_call = |&(read, _): &(&Access, Option<FuncId>)| {
            let reader = read.reader.filter(|_| !is_bounded(read))?;
            self.reads[reader].iter().find(|call| !is_bounded(call)).map(|call| (call, Some(reader)))
        };
        match std::iter::successors(Some((read, None)), unbounded_call).last() {
            Some((call, Some(callee))) => {
                let name = &self.pipeline.funcs[callee].name;
                error.label(call.span, format!("`{name}` is called here at an index with no bound"))
            }
            _ => error,
        }
    }
}

fn is_bounded(read: &Access) -> bool {
    read.region.iter().all(|interval| interval.is_bounded())
}

fn show(region: &[Interval]) -> String {
    format!("[{}]", region.iter().map(Interval::to_string).collect::<Vec<_>>().join(", "))
}
