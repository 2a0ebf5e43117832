//! `compute_with`: a root Func that has its own buffer, but runs in another's kernel, as its *guest*.
//!
//! Each workgroup runs its part of the host, and then its part of each guest. So they can share what is computed at the
//! host's block loops, and a kernel can have several results.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{DirectiveKind, FuncId, LoopKind, Nesting, Primitive};

use super::mapping::root_extents;
use super::{FuncSchedule, PlacedSchedule, Placement, Schedule};

impl FuncSchedule {
    /// The Func in whose kernel it runs, and the directive that says so.
    pub fn kernel_host(&self) -> Option<(FuncId, Span)> {
        let attribute = self.attribute(Primitive::ComputeWith)?;
        let DirectiveKind::ComputeWith { host } = &attribute.kind else { unreachable!("it was found by its kind") };
        Some((host.resolve(&[]), attribute.span))
    }
}

impl PlacedSchedule {
    /// The Funcs that run in `host`'s kernel.
    pub fn guests(&self, host: FuncId) -> &[FuncId] {
        self.guests.get(&host).map_or(&[], Vec::as_slice)
    }

    /// Whether it has kernels of its own, outside all loops.
    pub(crate) fn starts_kernels(&self, func: FuncId) -> bool {
        self.placement(func) == Placement::Root && self.schedule.of(func).kernel_host().is_none()
    }
}

/// By host: its guests, of those in `order`.
pub(super) fn find_guests(schedule: &Schedule, order: &[FuncId]) -> FxHashMap<FuncId, Vec<FuncId>> {
    let mut guests: FxHashMap<FuncId, Vec<FuncId>> = FxHashMap::default();
    for &func in order {
        schedule.of(func).kernel_host().into_iter().for_each(|(host, _)| guests.entry(host).or_default().push(func));
    }
    guests
}

/// `order` again, with producers first, but with each host straight after its guests and before their readers.
pub(super) fn kernel_order(
    schedule: &Schedule,
    order: Vec<FuncId>,
    guests: &FxHashMap<FuncId, Vec<FuncId>>,
) -> Result<Vec<FuncId>, Diagnostic> {
    if guests.is_empty() {
        return Ok(order);
    }
    let needed: FxHashSet<FuncId> = order.iter().copied().collect();
    let host_of = |func: FuncId| schedule.of(func).kernel_host().map_or(func, |(host, _)| host);
    if let Some(&guest) =
        order.iter().find(|&&it| !needed.contains(&host_of(it)) || host_of(host_of(it)) != host_of(it))
    {
        return Err(refusal(schedule, guest, "that has no kernel of its own"));
    }
    let members = |host: FuncId| guests.get(&host).into_iter().flatten().copied().chain([host]);
    let (mut sorted, mut seen, mut path) = (Vec::new(), FxHashSet::default(), Vec::new());
    let mut pending: Vec<Option<FuncId>> = order.iter().rev().map(|&func| Some(host_of(func))).collect();
    // A depth-first search, in which `None` marks the end of a kernel's callees.
    while let Some(next) = pending.pop() {
        let Some(host) = next else {
            sorted.extend(path.pop().into_iter().flat_map(members));
            continue;
        };
        if seen.insert(host) {
            path.push(host);
            pending.push(None);
            for func in members(host) {
                let others = schedule.pipeline.dependencies(func).into_iter().filter(|other| needed.contains(other));
                pending.extend(others.map(|callee| Some(host_of(callee))));
            }
        } else if let Some(start) = path.iter().position(|&open| open == host) {
            let guest = path[start..].iter().find_map(|host| guests.get(host)).expect("Funcs alone have no cycle")[0];
            return Err(refusal(schedule, guest, "then the kernel would need one of its own results")
                .hint("let both read a third Func, and give one of them that Func's `in` or `output`"));
        }
    }
    Ok(sorted)
}

/// Checks that each guest has the workgroups of its host.
pub(super) fn check_guests(placed: &PlacedSchedule) -> Result<(), Diagnostic> {
    let schedule = &placed.schedule;
    let workgroups = |func: FuncId| {
        let (own, is_root) = (schedule.of(func), placed.placement(func) == Placement::Root);
        let is_plain = own.attribute(Primitive::GpuTensorCores).is_none() && placed.scans(func, 0).is_none();
        let nest =
            own.nests.first().filter(|nest| is_root && is_plain && own.nests.len() == 1 && nest.dispatched == 0)?;
        let extents = root_extents(schedule, placed.regions(func), func, 0);
        let counts = nest.of_kind(LoopKind::GpuBlocks).map(|axis| extents[axis.index()]);
        Some(Vec::from_iter(counts.filter(|&count| count > 1)))
    };
    let nesting = Nesting::of(&schedule.pipeline);
    for &guest in &placed.order {
        let Some((host, _)) = schedule.of(guest).kernel_host() else { continue };
        if nesting.innermost(guest) != nesting.innermost(host) {
            return Err(refusal(schedule, guest, "they aren't computed in the rounds of the same iteration"));
        }
        let (Some(own), Some(theirs)) = (workgroups(guest), workgroups(host)) else {
            let reason = "both must be root Funcs of one plain kernel: with no updates, scans or tensor cores";
            return Err(refusal(schedule, guest, reason));
        };
        if own != theirs {
            return Err(refusal(
                schedule,
                guest,
                &format!("its block loops have {own:?} steps, and those have {theirs:?}"),
            ));
        }
    }
    Ok(())
}

fn refusal(schedule: &Schedule, guest: FuncId, reason: &str) -> Diagnostic {
    let (host, span) = schedule.of(guest).kernel_host().expect("it is a guest");
    Diagnostic::schedule(
        span,
        format!("`{}` can't be computed with `{}`: {reason}", schedule.name(guest), schedule.name(host)),
    )
}
