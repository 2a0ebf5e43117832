//! The placed schedule as Halide's directives. The GPU directives are kept apart, so that the rest also runs on a CPU.

use rustc_hash::FxHashMap;
use tintype_compiler::schedule::mapping::root_extents;
use tintype_compiler::schedule::nest::{AxisId, Dependence, Domain, LoopNest, Transform};
use tintype_compiler::schedule::{PlacedSchedule, Placement, SiteKey};
use tintype_ir::{ExprKind, FuncId, LoopKind, Type};

use super::ProgramPrinter;
use super::names::Kind;
use crate::text::list;

const GRID_AXES: usize = 3;
/// CUDA's limit for every axis but the first.
const MAX_GRID_EXTENT: i64 = 65_535;

/// One stage's directives.
#[derive(Default)]
struct Directives {
    common: Vec<String>,
    gpu: Vec<String>,
    cpu: Vec<String>,
    /// The loop in which to put a producer that is at each axis.
    levels: FxHashMap<Option<AxisId>, String>,
}

/// The loops that a nest's splits and fusions leave in Halide, innermost first.
pub fn default_order(nest: &LoopNest) -> Vec<AxisId> {
    let (mut loops, free): (Vec<_>, Vec<_>) = nest.domains.iter().partition(|it| matches!(it.0, Domain::For(_)));
    loops.extend(free);
    let mut loops: Vec<AxisId> = loops.into_iter().map(|&(_, axis)| axis).chain(nest.single_block).collect();
    for &transform in &nest.transforms {
        let replace = |axis: AxisId| match transform {
            Transform::Split { whole, outer, inner, .. } if axis == whole => vec![inner, outer],
            Transform::Fuse { inner, fused, .. } if axis == inner => vec![fused],
            Transform::Fuse { outer, .. } if axis == outer => vec![],
            _ => vec![axis],
        };
        loops = loops.into_iter().flat_map(replace).collect();
    }
    loops
}

/// A stage's loops as Halide can run them. It has no `gpu_share`, no `gpu_reduce` and no atomics on narrow types, and
/// its code generator fails on vectors with a tail or of an odd length, and on unrolled loops of `bool`.
fn supported_nest(placed: &PlacedSchedule, func: FuncId, stage: usize) -> LoopNest {
    let (schedule, mut nest) = (&placed.schedule, placed.schedule.of(func).nests[stage].clone());
    // Halide would put no barrier between the waves.
    if nest.wavefront.is_some() || serves_guests(placed, func) {
        return schedule.default_nest(func, stage);
    }
    let (types, is_shared) = (&schedule.func(func).types, schedule.of(func).shared_at().is_some());
    let has_known_extents = placed.placement(func) == Placement::Root && !schedule.of(func).inlines_definition;
    let extents = has_known_extents.then(|| root_extents(schedule, placed.regions(func), func, stage));
    let is_whole = |axis: AxisId, extents: &Vec<i64>| {
        let has_tail = |transform: &Transform| match *transform {
            Transform::Split { whole, inner, factor, .. } => inner == axis && extents[whole.index()] % factor != 0,
            Transform::Fuse { .. } => false,
        };
        [2, 4, 8, 16].contains(&extents[axis.index()]) && !nest.transforms.iter().any(has_tail)
    };
    let (mut holds_producers, mut kinds) = (false, Vec::new());
    for &axis in &nest.loops {
        holds_producers |= placed.sites.contains_key(&SiteKey { func, stage, axis: Some(axis) });
        let (kind, dependence) = (nest.axes[axis].kind, nest.axes[axis].dependence);
        let is_plain = dependence == Dependence::Free && !holds_producers && !nest.atomic;
        if !kind.is_gpu() && types.contains(&Type::Bool) {
            kinds.push((axis, LoopKind::Serial));
        } else if kind == LoopKind::Vectorized && !(is_plain && extents.as_ref().is_some_and(|it| is_whole(axis, it))) {
            kinds.push((axis, LoopKind::Unrolled));
        } else if kind.is_gpu()
            && (is_shared
                || (nest.reduced_loop().is_some() && kind == LoopKind::GpuThreads)
                || (dependence == Dependence::Carried && (types[0].bytes() < 4 || types.len() > 1)))
        {
            kinds.push((axis, LoopKind::Serial));
        }
    }
    kinds.into_iter().for_each(|(axis, kind)| nest.axes[axis].kind = kind);
    let in_a_kernel = nest.loops.len() - nest.dispatched;
    nest.loops[..in_a_kernel].sort_by_key(|&axis| nest.axes[axis].kind == LoopKind::GpuBlocks);
    nest
}

/// Whether `func` is computed in a kernel with several results, which in Halide are separate kernels.
fn serves_guests(placed: &PlacedSchedule, func: FuncId) -> bool {
    placed.sites.iter().any(|(key, site)| !placed.guests(key.func).is_empty() && site.computed.contains(&func))
}

impl ProgramPrinter<'_> {
    pub(super) fn schedule(&mut self, placed: &PlacedSchedule) {
        let (mut common, mut gpu, mut cpu) = (Vec::new(), Vec::new(), Vec::new());
        let mut levels: FxHashMap<SiteKey, String> = FxHashMap::default();
        let has_loops = |func: FuncId| placed.placement(func) == Placement::Root || placed.placement(func).is_tiled();
        for func in placed.order.iter().rev().copied().filter(|&func| has_loops(func)) {
            for stage in 0..self.pipeline.funcs[func].stages.len() {
                let Some((handle, _)) = self.stages.get(&(func, stage)).cloned() else { continue };
                let mut directives = self.loops(placed, func, stage);
                if stage == 0 {
                    directives.common.splice(0..0, self.placement(placed, func, &levels));
                }
                levels.extend(directives.levels.into_iter().map(|(axis, name)| (SiteKey { func, stage, axis }, name)));
                for (lines, chain) in
                    [(&mut common, directives.common), (&mut gpu, directives.gpu), (&mut cpu, directives.cpu)]
                {
                    lines.extend(chains(&handle, &chain));
                }
            }
        }
        let indented = |lines: Vec<String>| {
            let nothing = lines.is_empty().then(|| "pass".to_owned());
            lines.into_iter().chain(nothing).map(|line| format!("    {line}"))
        };
        self.lines.extend([String::new(), "# The schedule.".into()].into_iter().chain(common));
        if self.reports(placed) {
            self.lines.push("# Halide has no `print` or `require` on a GPU, so this pipeline stays on the CPU.".into());
            self.lines.extend(cpu);
        } else {
            self.lines.extend(["if target.has_gpu_feature():".into()].into_iter().chain(indented(gpu)));
            self.lines.extend(["else:".into()].into_iter().chain(indented(cpu)));
        }
    }

    fn reports(&self, placed: &PlacedSchedule) -> bool {
        let exprs = &self.pipeline.exprs;
        let roots =
            placed.order.iter().flat_map(|&func| &self.pipeline.funcs[func].stages).flat_map(|stage| stage.roots());
        exprs.reachable(roots).into_iter().any(|expr| matches!(exprs[expr].kind, ExprKind::Report { .. }))
    }

    /// Where a Func is computed and how it is stored. Its hosts' loops must be in `levels`.
    fn placement(&self, placed: &PlacedSchedule, func: FuncId, levels: &FxHashMap<SiteKey, String>) -> Vec<String> {
        let (mut directives, own, vars) = (Vec::new(), placed.schedule.of(func), &self.vars[&func]);
        // Halide's threads can't scan together, and each would take all the steps before its own.
        let goes_to_root = own.scanned_at().is_some() || serves_guests(placed, func);
        if goes_to_root || (placed.placement(func) == Placement::Root && !placed.schedule.is_output(func)) {
            directives.push("compute_root()".into());
        }
        for (directive, is_storage) in [("store_at", true), ("compute_at", false)].into_iter().filter(|_| !goes_to_root)
        {
            let sites = placed
                .sites
                .iter()
                .filter(|(_, site)| if is_storage { &site.stored } else { &site.computed }.contains(&func));
            let key = sites
                .map(|(key, _)| key)
                .filter(|key| levels.contains_key(key))
                .min_by_key(|key| (key.func, key.stage));
            directives.extend(key.map(|key| format!("{directive}({}, {})", self.funcs[&key.func], levels[key])));
        }
        for (var, bound) in
            vars.iter().zip(&own.bounds).filter(|_| !placed.schedule.is_output(func) && !placed.hosts_scans(func))
        {
            directives.extend(bound.map(|(range, _)| format!("bound({var}, {}, {})", range.lo, range.extent())));
        }
        if !own.storage_order.is_sorted() {
            directives.push(format!(
                "reorder_storage({})",
                list(own.storage_order.iter().map(|&dimension| &vars[dimension]))
            ));
        }
        directives
    }

    fn loops(&mut self, placed: &PlacedSchedule, func: FuncId, stage: usize) -> Directives {
        let (nest, mut out) = (&supported_nest(placed, func, stage), Directives::default());
        let names = self.transforms(nest, (func, stage), &mut out.common);
        let named = |axes: &mut dyn Iterator<Item = AxisId>| axes.map(|axis| names[&axis].clone()).collect::<Vec<_>>();
        if default_order(nest) != nest.loops {
            out.common.push(format!("reorder({})", list(named(&mut nest.loops.iter().copied()))));
        }
        let is_parallel = |dependence: Dependence| {
            nest.loops.iter().any(|&axis| nest.axes[axis].dependence == dependence && nest.axes[axis].kind.is_gpu())
        };
        if nest.atomic && is_parallel(Dependence::Carried) {
            out.common.push("atomic(True)".into());
        } else if is_parallel(Dependence::Independent) {
            // Tintype has proved that there are none, which Halide can't always do.
            out.common.push("allow_race_conditions()".into());
        }
        for (kind, directive) in [(LoopKind::Vectorized, "vectorize"), (LoopKind::Unrolled, "unroll")] {
            out.common.extend(nest.of_kind(kind).map(|axis| format!("{directive}({})", names[&axis])));
        }
        out.levels = nest.loops.iter().map(|&axis| (Some(axis), names[&axis].clone())).collect();
        out.levels.insert(None, "hl.Var.outermost()".into());
        if placed.placement(func).has_kernels() {
            let extents = root_extents(&placed.schedule, placed.regions(func), func, stage);
            let in_use = named(&mut nest.loops.iter().copied());
            let blocks = self.grid(nest, &extents, (named(&mut nest.of_kind(LoopKind::GpuBlocks)), &in_use), &mut out);
            // A workgroup has its own copy of whatever is at any of its block loops.
            let outer_levels = nest.of_kind(LoopKind::GpuBlocks).map(Some).chain([None]);
            out.levels.extend(outer_levels.map(|axis| (axis, blocks[0].clone())));
            out.gpu.push(format!("gpu_blocks({})", list(&blocks)));
        }
        let threads = named(&mut nest.of_kind(LoopKind::GpuThreads));
        out.gpu.extend((!threads.is_empty()).then(|| format!("gpu_threads({})", list(threads))));
        out
    }

    /// Writes the splits and fusions, and gives the name of each loop that they leave.
    fn transforms(
        &mut self,
        nest: &LoopNest,
        (func, stage): (FuncId, usize),
        out: &mut Vec<String>,
    ) -> FxHashMap<AxisId, String> {
        let written = |&(domain, axis): &(Domain, AxisId)| match domain {
            Domain::Dimension(dimension) => (axis, self.vars[&func][dimension].clone()),
            Domain::For(index) => {
                (axis, format!("{}[{index}]", self.stages[&(func, stage)].1.as_deref().unwrap_or_default()))
            }
        };
        let mut names: FxHashMap<AxisId, String> = nest.domains.iter().map(written).collect();
        if let Some(axis) = nest.single_block {
            let in_use: Vec<String> = names.values().cloned().collect();
            let name = self.names.variable(Kind::Var, nest.axes[axis].var.as_str(), &in_use);
            out.push(format!("split(hl.Var.outermost(), hl.Var.outermost(), {name}, 1)"));
            names.insert(axis, name);
        }
        for &transform in &nest.transforms {
            let (directive, old, new, rest) = match transform {
                Transform::Split { whole, outer, inner, factor } => {
                    ("split", vec![whole], vec![outer, inner], format!(", {factor}, GUARD"))
                }
                Transform::Fuse { inner, outer, fused } => ("fuse", vec![inner, outer], vec![fused], String::new()),
            };
            let mut args: Vec<String> = old.iter().filter_map(|axis| names.remove(axis)).collect();
            for axis in new {
                let in_use: Vec<String> = names.values().cloned().collect();
                let name = self.names.variable(kind(nest.axes[axis].dependence), nest.axes[axis].var.as_str(), &in_use);
                names.insert(axis, name.clone());
                args.push(name);
            }
            out.push(format!("{directive}({}{rest})", list(args)));
        }
        names
    }

    /// Makes the block loops fit a grid, which has one to three axes, and gives their names.
    fn grid(
        &mut self,
        nest: &LoopNest,
        extents: &[i64],
        (mut blocks, in_use): (Vec<String>, &[String]),
        out: &mut Directives,
    ) -> Vec<String> {
        let Some(dependence) = nest.of_kind(LoopKind::GpuBlocks).map(|axis| nest.axes[axis].dependence).max() else {
            let block = self.names.variable(Kind::Var, "block", in_use);
            out.common.push(format!("split(hl.Var.outermost(), hl.Var.outermost(), {block}, 1)"));
            return vec![block];
        };
        let is_long = nest.of_kind(LoopKind::GpuBlocks).skip(1).any(|axis| extents[axis.index()] > MAX_GRID_EXTENT);
        if is_long || blocks.len() > GRID_AXES {
            let block = self.names.variable(kind(dependence), "block", in_use);
            let mut inner = blocks[0].clone();
            for outer in &blocks[1..] {
                out.common.push(format!("fuse({}, {outer}, {block})", std::mem::replace(&mut inner, block.clone())));
            }
            blocks = vec![block];
        }
        out.cpu.extend(blocks.last().map(|outermost| format!("parallel({outermost})")));
        blocks
    }
}

fn kind(dependence: Dependence) -> Kind {
    if dependence == Dependence::Free { Kind::Var } else { Kind::RVar }
}

/// The directives as chains on `handle`, each about as long as a line.
fn chains(handle: &str, directives: &[String]) -> Vec<String> {
    const MAX_LINE_CHARS: usize = 112;
    let mut lines: Vec<String> = Vec::new();
    for directive in directives {
        match lines.last_mut().filter(|line| line.len() + directive.len() < MAX_LINE_CHARS) {
            Some(line) => *line += &format!(".{directive}"),
            None => lines.push(format!("{handle}.{directive}")),
        }
    }
    lines
}
