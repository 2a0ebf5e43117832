//! Checks each `gpu_scan` against its host's loops, once those are final.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{ExprKind, FuncId, LoopKind};

use super::{Carries, MAX_THREAD_POINTS, Member, Obstacle, ScanGroup, Tiling};
use crate::schedule::mapping::{root_extents, root_range};
use crate::schedule::nest::{AxisId, Domain, LoopNest, Transform};
use crate::schedule::{PlacedSchedule, Placement, SiteKey};

/// The host's loops along one of its dimensions, outside the lanes. One of a single step counts as absent.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct HostLoops {
    pub threads: Option<AxisId>,
    pub rounds: Option<AxisId>,
    pub blocks: Option<AxisId>,
}

#[derive(Clone, Debug)]
pub(crate) struct ScanKernel {
    pub group: ScanGroup,
    /// Both by dimension of the host.
    pub loops: Vec<HostLoops>,
    pub tilings: Vec<Tiling>,
    pub carries: Vec<Carries>,
}

impl ScanKernel {
    /// Whether `axis` is the serial loop of a scan that runs backwards, and so must count down.
    pub fn counts_down(&self, axis: AxisId) -> bool {
        self.group.scans().any(|(.., it)| it.is_backward && self.loops[it.dimension].rounds == Some(axis))
    }

    /// Whether a scan runs against this dimension of the host.
    pub fn runs_backwards(&self, dimension: usize) -> bool {
        self.group.scans().any(|(.., it)| it.is_backward && it.dimension == dimension)
    }

    /// How many passes over the host's points come before the one that computes them.
    pub fn early_passes(&self) -> usize {
        self.carries.iter().map(|carries| carries.pass + 1).max().unwrap_or(0)
    }
}

/// By host.
pub fn scan_kernels(placed: &mut PlacedSchedule) -> Result<FxHashMap<FuncId, ScanKernel>, Diagnostic> {
    let mut kernels = FxHashMap::default();
    for func in placed.order.clone() {
        let Some(span) = placed.schedule.of(func).scanned_at() else { continue };
        let host = host_of(placed, func, span)?;
        if let std::collections::hash_map::Entry::Vacant(entry) = kernels.entry(host) {
            entry.insert(scan_kernel(placed, host, span)?);
        }
    }
    Ok(kernels)
}

fn host_of(placed: &PlacedSchedule, func: FuncId, span: Span) -> Result<FuncId, Diagnostic> {
    let (schedule, name) = (&placed.schedule, placed.schedule.name(func));
    let sites: Vec<&SiteKey> = placed.sites.iter().filter(|it| it.1.computed.contains(&func)).map(|it| it.0).collect();
    let is_threads = |&SiteKey { func, stage, axis }: &SiteKey| {
        axis.is_some_and(|axis| schedule.of(func).nests[stage].axes[axis].kind == LoopKind::GpuThreads)
    };
    if let Some(span) = schedule.of(func).nests.iter().find_map(|nest| nest.written_at) {
        let message = format!("`{name}` is scanned in the loops of its reader, so it has none of its own to schedule");
        return Err(Diagnostic::schedule(span, message));
    }
    match sites[..] {
        [site]
            if is_threads(site)
                && (site.stage, placed.placement(site.func)) == (0, Placement::Root)
                && placed.placement(func) == (Placement::Nested { slides: false })
                && schedule.of(func).attributes.len() == 1 =>
        {
            Ok(site.func)
        }
        _ => Err(Diagnostic::schedule(span, format!("`{name}` isn't simply computed at a thread loop of a kernel"))
            .hint("`gpu_scan` goes with a `compute_at` at a thread loop of a root Func's first definition")),
    }
}

fn scan_kernel(placed: &mut PlacedSchedule, host: FuncId, span: Span) -> Result<ScanKernel, Diagnostic> {
    let members = members(placed, host, span)?;
    let (schedule, name) = (&placed.schedule, placed.schedule.name(host));
    let group = schedule.scan_group(host, &members).map_err(|error| at_directive(error, span))?;
    let (nest, extents) = (&schedule.of(host).nests[0], root_extents(schedule, placed.regions(host), host, 0));
    let (loops, tilings) = host_loops(nest, &extents, &group).ok_or_else(|| {
        Diagnostic::schedule(span, format!("the loops of `{name}` don't take its scans' steps in order")).hint(
            "split each dimension exactly into blocks, a serial loop, threads and lanes, or some of those, nested in \
             that order, with a scan's serial loop next to the threads",
        )
    })?;
    group.check(&tilings).map_err(|obstacle| refusal(placed, obstacle, span))?;
    for (dimension, &var) in schedule.func(host).vars.iter().enumerate() {
        let looped = root_range(schedule, placed.regions(host), host, 0, dimension);
        let (covered, var) = (group.cover(schedule, dimension, looped), &schedule.pipeline.vars[var].name);
        if covered != looped {
            let message = format!("the loops of `{name}` leave out part of a scan along `{var}`");
            let hint = format!("`{name}.bound({var}, {}, {})` would cover it", covered.lo, covered.extent());
            return Err(Diagnostic::schedule(span, message).hint(hint));
        }
    }
    Ok(ScanKernel { carries: group.carries(&tilings), group, loops, tilings })
}

/// The host's scanned Funcs and the inlined ones through which it reads them, producers first.
fn members(placed: &mut PlacedSchedule, host: FuncId, span: Span) -> Result<Vec<Member>, Diagnostic> {
    let (schedule, pipeline) = (&placed.schedule, &placed.schedule.pipeline);
    let callees = |func: FuncId| {
        let stages = if func == host { 1 } else { pipeline.funcs[func].stages.len() };
        let calls = (0..stages).flat_map(move |stage| pipeline.stage_callees(func, stage));
        calls
            .map(|call| call.0)
            .filter(|&callee| !matches!(placed.placement(callee), Placement::Root | Placement::NotComputed))
    };
    let (mut in_kernel, mut pending) = (FxHashSet::default(), vec![host]);
    while let Some(func) = pending.pop() {
        pending.extend(callees(func).filter(|&callee| in_kernel.insert(callee)));
    }
    let order: Vec<FuncId> = placed.order.iter().copied().filter(|func| in_kernel.contains(func)).collect();
    let is_scanned = |func: FuncId| schedule.of(func).scanned_at().is_some();
    let refuse = |func: FuncId, problem: &str, hint: &str| {
        Err(Diagnostic::schedule(span, format!("`{}` {problem}", schedule.name(func))).hint(hint))
    };

    // Threads evaluate a scan at points that don't exist, and some at every pass.
    let mut speculated = FxHashSet::default();
    for &func in order.iter().rev() {
        if !is_scanned(func) && !speculated.contains(&func) {
            continue;
        }
        let mut nodes =
            pipeline.exprs.reachable(schedule.func(func).stages.iter().flat_map(|it| it.roots())).into_iter();
        if nodes.any(|expr| matches!(pipeline.exprs[expr].kind, ExprKind::Report { .. })) {
            return refuse(func, "prints or requires inside a `gpu_scan`", "do that in a Func at the root");
        }
        if !is_scanned(func) && placed.placement(func).is_tiled() {
            return refuse(func, "is computed a tile at a time for a `gpu_scan`", "inline it, or use `compute_root()`");
        }
        speculated.extend(callees(func));
    }
    let mut found = Vec::new();
    for &func in &order {
        if is_scanned(func) || callees(func).any(|callee| found.contains(&callee)) {
            if !is_scanned(func) && placed.placement(func) != Placement::Inline {
                return refuse(
                    func,
                    "has loops between a `gpu_scan` and its host",
                    "inline it, or `gpu_scan()` it too",
                );
            }
            found.push(func);
        }
    }
    let member = |func: FuncId| match placed.placement(func) {
        Placement::Inline => Ok(Member::Inlined(func)),
        _ => {
            let region = placed.regions(func).stored.clone();
            Ok(Member::Scanned {
                func,
                region,
                stages: placed.schedule.scan_stages(func).map_err(|error| at_directive(error, span))?,
            })
        }
    };
    found.into_iter().map(member).collect()
}

/// By dimension, the loops along it and their extents. `None` unless they nest as a [`Tiling`] says.
fn host_loops(nest: &LoopNest, extents: &[i64], group: &ScanGroup) -> Option<(Vec<HostLoops>, Vec<Tiling>)> {
    // By axis: its dimension, and how far along that one step of it goes.
    let mut strides = vec![(0, 1i64); nest.axes.len()];
    for &(domain, axis) in &nest.domains {
        let Domain::Dimension(dimension) = domain else { return None };
        strides[axis.index()] = (dimension, 1);
    }
    for &transform in &nest.transforms {
        let Transform::Split { whole, outer, inner, factor } = transform else { return None };
        let (dimension, stride) = strides[whole.index()];
        (strides[inner.index()], strides[outer.index()]) =
            ((dimension, stride), (dimension, stride.checked_mul(factor)?));
    }
    let (mut loops, mut tilings) =
        (vec![HostLoops::default(); nest.domains.len()], vec![Tiling::POINT; nest.domains.len()]);
    let kind = |axis: &AxisId| nest.axes[*axis].kind;
    let (inner, outer) = nest.loops.split_at(nest.position(nest.of_kind(LoopKind::GpuThreads).next()?));
    outer.is_sorted_by_key(|axis| kind(axis) != LoopKind::GpuThreads).then_some(())?;
    let is_long = |axis: &AxisId| extents[axis.index()] > 1;
    let mut by_stride: Vec<AxisId> = nest.loops.iter().copied().filter(is_long).collect();
    tintype_ir::sort::by_key(&mut by_stride, |axis| strides[axis.index()]);
    for axis in by_stride {
        let ((dimension, stride), extent) = (strides[axis.index()], extents[axis.index()]);
        let (own, tiling) = (&mut loops[dimension], &mut tilings[dimension]);
        (stride == tiling.points() * tiling.threads * tiling.rounds && own.blocks.is_none()).then_some(())?;
        match kind(&axis) {
            LoopKind::GpuBlocks => (own.blocks, tiling.blocks) = (Some(axis), extent),
            _ if own.rounds.is_some() => return None,
            _ if inner.contains(&axis) && own.threads.is_some() => tiling.stripes *= extent,
            _ if inner.contains(&axis) => tiling.lanes *= extent,
            LoopKind::Serial => (own.rounds, tiling.rounds) = (Some(axis), extent),
            LoopKind::GpuThreads if own.threads.is_none() => (own.threads, tiling.threads) = (Some(axis), extent),
            _ => return None,
        }
    }
    let innermost_serial = outer.iter().copied().find(|axis| kind(axis) == LoopKind::Serial && is_long(axis));
    let carries_on = |dimension: usize| loops[dimension].rounds.is_none_or(|axis| Some(axis) == innermost_serial);
    (nest.dispatched == 0 && group.scans().all(|scan| carries_on(scan.2.dimension))).then_some((loops, tilings))
}

/// An error about the algorithm, blamed on the directive that needs it to be otherwise.
fn at_directive(error: Diagnostic, directive: Span) -> Diagnostic {
    let culprit = error.span.unwrap_or(directive);
    Diagnostic { span: Some(directive), ..error }.label(culprit, "here")
}

fn refusal(placed: &PlacedSchedule, obstacle: Obstacle, span: Span) -> Diagnostic {
    let schedule = &placed.schedule;
    let about = |func: FuncId, stage: usize, problem: &str| {
        Diagnostic::schedule(span, format!("`{}` {problem}", schedule.stage_name(func, stage)))
            .label(schedule.func(func).stages[stage].span, "this update")
    };
    match obstacle {
        Obstacle::TooManyPoints(func) => {
            let message = format!("a thread would scan over {MAX_THREAD_POINTS} points of `{}`", schedule.name(func));
            Diagnostic::limit(span, message).hint("give each thread fewer lanes")
        }
        Obstacle::Scattered(func) => {
            let message = format!("`{}` is read at points that another round or workgroup scans", schedule.name(func));
            Diagnostic::schedule(span, message)
                .hint("give that dimension only lanes and threads, or scan it in its `in()`")
        }
        Obstacle::Sequential(func, stage) => about(func, stage, "has steps that can only run in order")
            .hint("give its dimension lanes and a serial loop, and no threads or blocks"),
        Obstacle::Crossed(func, stage) => about(func, stage, "goes against another scan in the same serial loop")
            .hint("give its dimension more threads or blocks, and no serial loop"),
    }
}
