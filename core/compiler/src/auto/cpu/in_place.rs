//! The kernels of a Func that is updated in its buffer, one for each stage.

use smallvec::smallvec;

use super::choices::{Form, Kernel, Level, Member};
use super::costs::{Layout, Pricer};
use super::group::Group;
use super::mapping::{Mapping, even_part};
use super::search::{Priced, Search};
use super::tiling::with_idle_cores;

/// About how long a task should take.
const TASK_CYCLES: f32 = 100_000.0;
/// The bounds on a row's lanes. Lanes that lie in different rows of the buffer keep to the first, to stay in the cache.
const WIDTHS: [i64; 2] = [64, 1024];

impl Search<'_> {
    /// `group` has no tiles but the root's.
    pub fn in_place_kernels(&mut self, group: &Group) -> Priced {
        let (dag, func) = (self.dag, group.tiles[0].func);
        let (node, unrollings, weights) = (dag.node(func), self.unrollings(func), &self.weights);
        let pricer =
            Pricer { dag, weights, func, form: Form::InPlace, layout: Layout::Buffer, layout_of: &|_| Layout::Buffer };
        let buffers = group.buffers.iter().map(|buffer| dag.node(buffer.func));
        let mut cycles: f32 = buffers.map(|buffer| buffer.bytes() * weights.buffer_byte(buffer, dag.l2_bytes())).sum();
        let (mut all_loops, mut all_size) = (Vec::new(), 0.0);
        for (stage, Mapping { mut loops, rate, size, .. }) in node.stages.iter().zip(pricer.choose(&unrollings, &[])) {
            let total = rate.cycles(&loops, stage.extents.iter().map(|&extent| extent as f32));
            // Other atomics on a buffer would depend on the order of the tasks.
            let may_divide = |variable: usize| match loops.is_atomic {
                true => node.has_exact_atomics,
                false => stage.is_parallel(variable),
            };
            let wanted = (total / TASK_CYCLES).clamp(1.0, 1e6);
            let (mut tile, mut tasks) = (smallvec![0; stage.extents.len()], 1.0);
            let variables = node.order.iter().copied().chain(node.extents.len()..stage.extents.len()).rev();
            for variable in variables.filter(|&it| loops.lane != Some(it)).chain(loops.lane) {
                let (all, unrolled) = (stage.extents[variable], loops.unrolled.get(variable).copied().unwrap_or(1));
                let mut part = (all as f32 * tasks / wanted).ceil().min(all as f32) as i64;
                if loops.lane == Some(variable) {
                    let is_along_rows = loops.is_atomic
                        || stage
                            .place
                            .get(node.order.first().copied().unwrap_or(0))
                            .is_some_and(|it| it.slope(variable) != 0.0);
                    let enough = (all as f32 * tasks / dag.cpu().cores as f32) as i64;
                    part = if is_along_rows {
                        part.max(enough).clamp(dag.cpu().row_lanes.into(), WIDTHS[1])
                    } else {
                        WIDTHS[0]
                    };
                    part = even_part(all, part, WIDTHS[0]);
                    loops.width = if part < all && !may_divide(variable) { part } else { 0 };
                }
                let part = even_part(all, part, if loops.lane == Some(variable) { WIDTHS[0] } else { unrolled });
                if may_divide(variable) && part < all {
                    tile[variable] = part;
                    tasks *= (all as f32 / part as f32).ceil();
                }
            }
            let passes = if all_loops.is_empty() { 1.0 } else { 2.0 };
            cycles += with_idle_cores(dag, total, tasks) + weights.kernel;
            cycles += passes * node.bytes() * weights.buffer_byte(node, dag.l2_bytes());
            loops.tile = tile;
            all_loops.push(loops);
            all_size += size;
        }
        let members = vec![Member { func, form: Form::InPlace, level: Level::Root, inner: None, loops: all_loops }];
        Priced { cycles: cycles * node.runs + weights.code * all_size, kernel: Kernel { members, window: None } }
    }
}
