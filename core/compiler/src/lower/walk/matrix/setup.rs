//! Reads `gpu_tensor_cores` and the loops around it, and refuses what tensor cores can't follow.

use tintype_ir::LoopKind;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::byte_size;
use tintype_plan::{Limits, TensorCores};

use crate::contraction::{Arrangement, Axes, LANES, Obstacle, SIDE, Tiling, Trace};
use crate::lower::context::Context;
use crate::lower::state::Cursor;
use crate::schedule::Placement;
use crate::schedule::nest::{AxisId, Domain, LoopNest, Transform};

/// Each costs a subgroup a fragment's registers.
const MAX_FRAGMENTS: i64 = Limits::MAX_PRIVATE_BYTES as i64 / 32;
const MAX_DEPTH: i64 = 256;
const MAX_ROUNDS_HELD: i64 = 8;

pub struct Setup {
    pub trace: Trace,
    pub arrangement: Arrangement,
    pub tiling: Tiling,
    /// The loops over the tile's rows and its columns, and the dimensions that each moves along.
    pub loops: [AxisId; 2],
    pub dimensions: [Vec<usize>; 2],
}

/// The error for a device that has none.
pub fn no_tensor_cores(cx: &Context, cursor: &Cursor) -> Diagnostic {
    let span = cx.schedule.tensor_cores(cursor.func).map(|(_, span)| span);
    Diagnostic::limit(span, "this device has no tensor cores that Tintype can use")
        .hint("they take CUDA from sm_80 on, or Vulkan on one of NVIDIA's GPUs; `schedule auto` suits any device")
}

impl Setup {
    pub fn new(cx: &Context, cursor: &Cursor, cores: TensorCores) -> Result<Self, Diagnostic> {
        let (schedule, name, nest) = (cx.schedule, cx.schedule.name(cursor.func), cursor.nest);
        let ([subgroups, depth, rounds_held], span) = schedule.tensor_cores(cursor.func).expect("it has the directive");
        let most_subgroups =
            (i64::from(cx.target.limits.workgroup_threads) / LANES).min(cx.target.limits.workgroup_size[1].into());
        check_range(span, "subgroups", subgroups, 1..=most_subgroups)?;
        check_range(span, "rounds", rounds_held, 2..=MAX_ROUNDS_HELD)?;
        check_range(span, "depth", depth, SIDE..=MAX_DEPTH)?;
        let [inner, outer] = tile_loops(cx, cursor, span)?;
        if [cursor.extent(inner), cursor.extent(outer), depth].iter().any(|extent| extent % SIDE != 0) {
            let [inner, outer] = [inner, outer].map(|axis| cursor.extent(axis));
            let message = format!("the tile of `{name}` is {inner} × {outer}, and {depth} deep");
            return Err(Diagnostic::schedule(span, message).hint(format!("tensor cores take multiples of {SIDE}")));
        }

        let is_inlined = |func| matches!(cx.placed.placement(func), Placement::Inline | Placement::PerCall);
        let trace = Trace::new(schedule, cursor.func, &is_inlined, &[]).map_err(|it| refusal(cx, cursor, span, it))?;
        let arrange = |loops: [AxisId; 2]| {
            let dimensions = loops.map(|axis| dimensions_of(nest, axis));
            let arrangement = trace.arrange(Axes::dimensions(&dimensions[0]), Axes::dimensions(&dimensions[1]))?;
            Ok((loops, dimensions, arrangement))
        };
        let (loops, dimensions, arrangement) = arrange([outer, inner])
            .or_else(|obstacle| arrange([inner, outer]).map_err(|_: Obstacle| refusal(cx, cursor, span, obstacle)))?;

        let [rows, columns] = loops.map(|axis| cursor.extent(axis));
        let subgroups = Tiling::share(cores, subgroups, [rows, columns], &arrangement).ok_or_else(|| {
            let whole = if arrangement.needs_whole_rows() {
                format!(" along `{}`", nest.axes[loops[0]].var)
            } else {
                String::new()
            };
            Diagnostic::schedule(span, format!("{subgroups} subgroups can't share the tile of `{name}` evenly"))
                .hint(format!("each takes a multiple of {SIDE} steps{whole}"))
        })?;
        let tiling = Tiling { cores, rows, columns, rows_are_inner: loops[0] == inner, subgroups, depth, rounds_held };
        let setup = Self { trace, arrangement, tiling, loops, dimensions };
        setup.check_limits(cx, name, span).map(|()| setup)
    }

    fn check_limits(&self, cx: &Context, name: &str, span: Span) -> Result<(), Diagnostic> {
        let [down, along] = self.tiling.fragments();
        let nested = self.arrangement.passes.iter().flat_map(|pass| &pass.nested);
        let across =
            along * self.arrangement.products().count() as i64 + nested.map(|it| it.1.fragments()).sum::<i64>();
        if down.saturating_mul(across) > MAX_FRAGMENTS {
            let message = format!("a subgroup's share of the tile of `{name}` doesn't fit in its registers");
            return Err(Diagnostic::limit(span, message).hint("use a smaller tile, or more subgroups"));
        }
        let (bytes, limit) = (self.tiling.workgroup_bytes(&self.arrangement) as u64, cx.target.limits.workgroup_bytes);
        if bytes > limit.into() {
            let [bytes, limit] = [bytes, limit.into()].map(byte_size);
            let message =
                format!("the operands of `{name}` take {bytes} of workgroup memory, and the limit is {limit}");
            return Err(Diagnostic::limit(span, message).hint("use a smaller tile, less depth, or fewer rounds"));
        }
        Ok(())
    }
}

fn check_range(span: Span, what: &str, value: i64, allowed: std::ops::RangeInclusive<i64>) -> Result<(), Diagnostic> {
    if allowed.contains(&value) {
        return Ok(());
    }
    Err(Diagnostic::schedule(
        span,
        format!("`{what}` must be from {} to {}, and this is {value}", allowed.start(), allowed.end()),
    ))
}

/// The two loops inside the block loops, innermost first.
fn tile_loops(cx: &Context, cursor: &Cursor, span: Span) -> Result<[AxisId; 2], Diagnostic> {
    let (nest, name) = (cursor.nest, cx.schedule.name(cursor.func));
    let in_kernel = &nest.loops[..nest.loops.len() - nest.dispatched];
    let mut sites =
        in_kernel.iter().copied().map(Some).chain([None]).filter_map(|axis| cx.placed.sites.get(&cursor.site(axis)));
    let in_workgroup = |&&func: &&_| !cx.placed.placement(func).has_kernels();
    if let Some(&producer) = sites.find_map(|site| site.computed.iter().find(in_workgroup)) {
        let producer = cx.schedule.name(producer);
        return Err(Diagnostic::schedule(
            span,
            format!("`{producer}` is computed in the loops of `{name}`, which has tensor cores"),
        )
        .hint(format!("inline `{producer}`, or compute it at the root: operands are staged unasked")));
    }
    let is = |kind: LoopKind| move |&axis: &AxisId| nest.axes[axis].kind == kind;
    match *in_kernel {
        [inner, outer, ref blocks @ ..]
            if [inner, outer].iter().all(is(LoopKind::Serial)) && blocks.iter().all(is(LoopKind::GpuBlocks)) =>
        {
            Ok([inner, outer])
        }
        _ => {
            Err(Diagnostic::schedule(span, format!("`{name}` must have just two serial loops inside its block loops"))
                .hint("as after `tile(x, y, xo, yo, xi, yi, 128, 128).gpu_blocks(xo, yo)`"))
        }
    }
}

/// The dimensions that a loop moves along.
fn dimensions_of(nest: &LoopNest, axis: AxisId) -> Vec<usize> {
    let mut sources = vec![axis];
    for &transform in nest.transforms.iter().rev() {
        match transform {
            Transform::Split { whole, outer, inner, .. } if sources.contains(&outer) || sources.contains(&inner) => {
                sources.push(whole)
            }
            Transform::Fuse { inner, outer, fused } if sources.contains(&fused) => sources.extend([inner, outer]),
            _ => {}
        }
    }
    let dimension = |&(domain, axis): &(Domain, AxisId)| match domain {
        Domain::Dimension(dimension) if sources.contains(&axis) => Some(dimension),
        _ => None,
    };
    nest.domains.iter().filter_map(dimension).collect()
}

fn refusal(cx: &Context, cursor: &Cursor, span: Span, obstacle: Obstacle) -> Diagnostic {
    let name = cx.schedule.name(cursor.func);
    let refuse = |why: String| Diagnostic::schedule(span, format!("`{name}` can't use tensor cores: {why}"));
    match obstacle {
        Obstacle::NoProduct => refuse("no sum of products of two `f16` values is inlined in it".into())
            .hint("an `f32` is never narrowed unasked: round each operand with `f16(...)`"),
        Obstacle::TooLarge => refuse("it inlines too much".into()).hint("store some of the Funcs that it calls with `compute_root`"),
        Obstacle::Reports(func) => refuse(format!("`{}` has a `print`, a `require` or a `for` block", cx.schedule.name(func))),
        Obstacle::Misplaced(func) => refuse(format!("a sum in `{}` doesn't suit its tile", cx.schedule.name(func)))
            .label(cx.schedule.func(func).span, "in this Func")
            .hint("one factor may vary with each of the tile's loops, and not with the other; or else store that Func with `compute_root`"),
    }
}
