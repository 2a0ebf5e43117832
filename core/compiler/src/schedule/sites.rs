//! Finds the loops that `compute_at` and `store_at` name, and checks that they enclose every use.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{FuncId, LoopKind};

use super::nest::AxisId;
use super::{LoopLevel, Placement, Schedule};

/// The start of a loop's body, or with no axis, the start of a root stage's kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SiteKey {
    pub func: FuncId,
    pub stage: usize,
    pub axis: Option<AxisId>,
}

/// What happens at the start of a loop's body. Both lists have producers first.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// Sliding Funcs that are kept here and computed further in.
    pub stored: Vec<FuncId>,
    pub computed: Vec<FuncId>,
}

/// A read or a computation of a Func: in a stage, inside all its loops from `position` outwards.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub func: FuncId,
    pub stage: usize,
    pub position: usize,
    pub span: Span,
}

/// What a Func does at a loop level.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Compute,
    Store,
}

/// The path outwards through the loops from some uses to a level.
#[derive(Default)]
pub struct Route {
    pub ends: Vec<SiteKey>,
    /// The loops between the uses and the ends.
    pub crossed: Vec<SiteKey>,
}

/// Where the Funcs placed so far are used. Consumers are placed before their producers.
pub struct UseSites<'a> {
    pub schedule: &'a Schedule,
    pub placements: Vec<Placement>,
    /// For each Func that has loops inside others, the sites around those loops.
    pub around: FxHashMap<FuncId, Vec<Use>>,
}

impl UseSites<'_> {
    /// Walks outwards from `uses` to `level`. An error is a use that the level doesn't enclose.
    pub fn route(&self, uses: &[Use], level: &LoopLevel) -> Result<Route, Use> {
        self.route_within(uses, level, false)
    }

    /// With `one_kernel`, the path stops at a kernel's start, since registers and workgroup memory don't outlive it.
    pub fn route_within(&self, uses: &[Use], level: &LoopLevel, one_kernel: bool) -> Result<Route, Use> {
        let mut route = Route::default();
        let mut seen = FxHashSet::default();
        let mut pending: Vec<(Use, Use)> = uses.iter().map(|&first| (first, first)).collect();
        while let Some((Use { func, stage, position, .. }, first)) = pending.pop() {
            if !seen.insert((func, stage, position)) {
                continue;
            }
            let nest = &self.schedule.of(func).nests[stage];
            let key = |axis: Option<AxisId>| SiteKey { func, stage, axis };
            let mut end = nest.loops.len();
            match level {
                LoopLevel::At(host, var) if *host == func => {
                    let axis = nest.find(var).filter(|&axis| nest.position(axis) >= position).ok_or(first)?;
                    end = nest.position(axis);
                    route.ends.push(key(Some(axis)));
                }
                // A guest runs inside the block loops of its host.
                LoopLevel::At(host, _) if self.schedule.of(func).kernel_host().is_some_and(|own| own.0 == *host) => {
                    let theirs = self.schedule.of(*host).nests.first().ok_or(first)?;
                    let blocks =
                        theirs.loops.iter().rev().take_while(|&&it| theirs.axes[it].kind == LoopKind::GpuBlocks);
                    pending.push((
                        Use { func: *host, stage: 0, position: theirs.loops.len() - blocks.count(), ..first },
                        first,
                    ));
                }
                LoopLevel::Root if self.placements[func.index()] == Placement::Root => route.ends.push(key(None)),
                _ if one_kernel && matches!(self.placements[func.index()], Placement::Stepped { .. }) => {
                    route.ends.push(key(None))
                }
                _ if self.placements[func.index()] == Placement::Root => return Err(first),
                _ => pending.extend(self.around[&func].iter().map(|&outer| (outer, first))),
            }
            route.crossed.extend(nest.loops[position..end].iter().map(|&axis| key(Some(axis))));
        }
        tintype_ir::sort::by_key(&mut route.ends, |end| (end.func, end.stage));
        route.ends.dedup();
        Ok(route)
    }

    /// The error for a level that doesn't enclose the use `outside`, with the levels that would be legal.
    pub fn refusal(
        &self,
        func: FuncId,
        action: Action,
        written: &(LoopLevel, Span),
        uses: &[Use],
        outside: Use,
    ) -> Diagnostic {
        let (schedule, verb) = (self.schedule, if action == Action::Store { "stored" } else { "computed" });
        let (LoopLevel::At(host, var), span) = written else { unreachable!("the root encloses everything") };
        let (name, host_name) = (schedule.name(func), schedule.name(*host));
        let nests = &schedule.of(*host).nests;
        let error = if nests.iter().all(|nest| nest.find(var).is_none()) {
            Diagnostic::schedule(*span, format!("`{host_name}` has no loop `{var}`"))
        } else if self.placements[host.index()] == Placement::Inline {
            Diagnostic::schedule(*span, format!("`{name}` can't be {verb} inside `{host_name}`, which is inlined"))
                .hint(format!("give `{host_name}` a `compute_root` or a `compute_at` of its own"))
        } else {
            let user = schedule.stage_name(outside.func, outside.stage);
            let what = if action == Action::Store { "it is computed".into() } else { format!("`{user}` needs it") };
            Diagnostic::schedule(*span, format!("`{name}` can't be {verb} inside loop `{var}` of `{host_name}`"))
                .label(outside.span, format!("{what} here, outside that loop"))
        };
        error.hint(format!("it can be {verb} {}", self.legal_levels(uses)))
    }

    fn legal_levels(&self, uses: &[Use]) -> String {
        let crossed = self.route(&uses[..1], &LoopLevel::Root).map(|route| route.crossed).unwrap_or_default();
        let mut legal: Vec<String> = Vec::new();
        for SiteKey { func, stage, axis } in crossed {
            let Some(axis) = axis.map(|axis| &self.schedule.of(func).nests[stage].axes[axis]) else { continue };
            let text = format!("`({}, {})`", self.schedule.name(func), axis.var);
            let level = LoopLevel::At(func, axis.var.clone());
            if !axis.has_generated_name && !legal.contains(&text) && self.route(uses, &level).is_ok() {
                legal.push(text);
            }
        }
        if legal.is_empty() { "only at the root".into() } else { format!("at {} or the root", legal.join(", ")) }
    }
}
