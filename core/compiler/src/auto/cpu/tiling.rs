//! The cost of a fused kernel, and the search for the tile that each of its tasks takes.

use std::rc::Rc;

use smallvec::SmallVec;
use tintype_ir::FuncId;

use super::choices::{Form, Kernel, Level, Location, Member, WINDOW_ROWS};
use super::costs::{Layout, Pricer, Weights, lane_dimension};
use super::dag::{Dag, MIN_LANES, Node};
use super::group::{Footprint, Group};
use super::mapping::{Mapping, Unrolling, even_part, variable_extents};
use super::search::{Priced, Search};
use crate::auto::choices::Sizes;

/// Lanes are first chosen for a tile this long on every side.
const NOMINAL_EXTENT: i64 = 512;
/// The search for a tile starts from so many rows.
const FIRST_ROWS: i64 = 16;
/// Starting a row of a buffer costs as much as this many bytes of it, until the prefetcher has caught up.
const ROW_START_BYTES: f32 = 256.0;
/// A task of fewer cycles than this isn't worth dividing among cores.
const SHORT_TASK_CYCLES: f32 = 60_000.0;
/// The cycles for a round of a window, and for each row that it already holds.
const ROUND_CYCLES: f32 = 100.0;
const HELD_ROW_CYCLES: f32 = 15.0;

type Extents = SmallVec<[f32; 6]>;

/// A group, with the loops of its members.
struct Tiling<'a> {
    dag: &'a Dag,
    weights: Weights,
    group: Group,
    /// By tile of the group, as are the next two.
    unrollings: Vec<Rc<[Unrolling]>>,
    mappings: Vec<Vec<Mapping>>,
    inner: Vec<Option<usize>>,
    /// The root's dimension along which tiles slide.
    window: Option<usize>,
}

/// What a kernel costs if it takes `total` cycles in so many tasks: its work, and how long cores idle at its end.
pub fn with_idle_cores(dag: &Dag, total: f32, tasks: f32) -> f32 {
    total + 0.25 * dag.cpu().cores as f32 * (total / tasks - SHORT_TASK_CYCLES).max(0.0)
}

impl Search<'_> {
    /// The kernel in which each task computes a tile of the root. A `thorough` search tries more tiles.
    pub fn fused_kernel(&mut self, mut group: Group, thorough: bool) -> Priced {
        let (dag, root) = (self.dag, group.tiles[0].func);
        let mut unrollings = Vec::from_iter(group.tiles.iter().map(|tile| self.unrollings(tile.func)));
        if dag.node(root).has_updates() && group.tiles[0].form != Form::Registers {
            group.tiles.iter_mut().skip(1).for_each(|tile| tile.last_reader += 1);
            group.tiles.insert(0, Footprint { form: Form::Copied, ..group.tiles[0].clone() });
            unrollings.insert(0, Unrolling::of_copy(dag.node(root), root).into());
        }
        let mut tiling =
            Tiling { dag, weights: self.weights, group, unrollings, mappings: vec![], inner: vec![], window: None };
        let (last, locations) = (self.tiles[root.index()].take(), &self.locations);
        let (mut best, mut tile) = tiling.optimize(NOMINAL_EXTENT, last.as_ref(), locations, thorough);
        // Unrolled channels share work, but a task must then hold all of them.
        let node = dag.node(root);
        let has_channels = (0..tile.len()).any(|it| node.is_free(it) && (2..=MIN_LANES).contains(&node.extents[it]));
        if has_channels && tiling.mappings.len() > 1 {
            let planes = tiling.optimize(1, None, locations, thorough);
            if planes.0.cycles < best.cycles {
                (best, tile) = planes;
            }
        }
        self.tiles[root.index()] = Some(tile);
        best
    }
}

impl Tiling<'_> {
    /// Chooses lanes for a nominal tile with at most so many `channels`, then the tile, and then lanes again. Also gives
    /// the best tile with no window. Starting from the `last` one too keeps two kernels from being compared by luck.
    fn optimize(
        &mut self,
        channels: i64,
        last: Option<&Sizes>,
        locations: &[Location],
        thorough: bool,
    ) -> (Priced, Sizes) {
        let node = self.dag.node(self.group.tiles[0].func);
        let limited = |limit: &dyn Fn(usize) -> i64| {
            let side = |(dimension, &all): (usize, &i64)| match node.is_free(dimension) {
                true => all.min(if all <= MIN_LANES { channels } else { limit(dimension) }),
                false => all,
            };
            Sizes::from_iter(node.extents.iter().enumerate().map(side))
        };
        self.window = None;
        self.map(&limited(&|_| NOMINAL_EXTENT), locations);
        let (lane, row_lanes) = (self.mappings[0][0].loops.lane, self.dag.cpu().row_lanes.into());
        let mut tile = limited(&|dimension| if lane == Some(dimension) { row_lanes } else { FIRST_ROWS });
        let mut cycles = self.climb(&mut tile, thorough);
        if let Some(mut last) = last.filter(|&last| *last != tile).cloned() {
            let other = self.climb(&mut last, thorough);
            if other < cycles {
                (tile, cycles) = (last, other);
            }
        }
        if self.map(&tile, locations) {
            cycles = self.climb(&mut tile, thorough);
        }
        let mut best = Priced { cycles, kernel: self.kernel(&tile) };
        for dimension in 0..tile.len() {
            self.window = Some(dimension);
            if self.may_slide(dimension) {
                let mut tile = tile.clone();
                let cycles = self.climb(&mut tile, thorough);
                if cycles < best.cycles && tile[dimension] > WINDOW_ROWS {
                    best = Priced { cycles, kernel: self.kernel(&tile) };
                }
            }
        }
        (best, tile)
    }

    fn node(&self, position: usize) -> &Node {
        self.dag.node(self.group.tiles[position].func)
    }

    fn extents(&self, position: usize, tile: &[i64]) -> Extents {
        self.group.tiles[position].extents(self.node(position), tile).collect()
    }

    /// Chooses the members' lanes, consumers first. A tile's innermost dimension is the one that its first reader's
    /// lanes run along. True if any choice has changed.
    fn map(&mut self, tile: &[i64], locations: &[Location]) -> bool {
        let (dag, tiles, before) = (self.dag, &self.group.tiles, std::mem::take(&mut self.mappings));
        let position_of = |func: FuncId| tiles.iter().rposition(|tile| tile.func == func);
        let mut inner = Vec::from_iter(tiles.iter().map(|tile| dag.node(tile.func).inner));
        for (position, &Footprint { func, form, .. }) in tiles.iter().enumerate() {
            let layout_of = |callee: FuncId| match locations[callee.index()].is_tile() || callee == func {
                true => Layout::Tile(position_of(callee).and_then(|it| inner[it])),
                false => Layout::Buffer,
            };
            let layout = if position == 0 { Layout::Buffer } else { Layout::Tile(inner[position]) };
            let pricer = Pricer { dag, weights: &self.weights, func, form, layout, layout_of: &layout_of };
            let mappings = pricer.choose(&self.unrollings[position], &self.extents(position, tile));
            for (stage, mapping) in mappings.iter().enumerate().rev() {
                let (unrolling, Some(lane)) = (&self.unrollings[position][mapping.unrolling], mapping.loops.lane)
                else {
                    continue;
                };
                inner[position] = inner[position].or(lane_dimension(&dag.node(func).stages[stage].place, lane));
                for read in &unrolling.bodies[stage - unrolling.first_stage].reads {
                    if let Some(producer) = position_of(read.func) {
                        inner[producer] = inner[producer].or(lane_dimension(&read.dims, lane));
                    }
                }
            }
            self.mappings.push(mappings);
        }
        self.inner = inner;
        !before.iter().flatten().map(|it| &it.loops).eq(self.mappings.iter().flatten().map(|it| &it.loops))
    }

    /// Coordinate descent on the root's tile. Gives its cycles.
    fn climb(&self, tile: &mut Sizes, thorough: bool) -> f32 {
        let (node, loops) = (self.node(0), &self.mappings[0][0].loops);
        let rounded = |dimension: usize, size: i64| {
            let (all, unrolled) = (node.extents[dimension], loops.unrolled[dimension]);
            let unit = match self.window == Some(dimension) {
                true => WINDOW_ROWS,
                false if loops.lane == Some(dimension) && size >= 64 => 64 * unrolled,
                false => unrolled,
            };
            even_part(all, size.max(1), unit).min(all)
        };
        let dimensions = || node.order.iter().copied().filter(|&it| node.is_free(it) && node.extents[it] > 1);
        dimensions().for_each(|dimension| tile[dimension] = rounded(dimension, tile[dimension]));
        let mut least = self.cycles(tile);
        let mut attempt = |tile: &mut Sizes, changes: &[(usize, i64)]| {
            let mut other = tile.clone();
            changes.iter().for_each(|&(dimension, size)| other[dimension] = size);
            let cycles = if other == *tile { f32::INFINITY } else { self.cycles(&other) };
            let is_better = cycles < 0.998 * least;
            if is_better {
                (*tile, least) = (other, cycles);
            }
            is_better
        };
        for _ in 0..if thorough { 12 } else { 4 } {
            let mut has_gained = false;
            for dimension in dimensions() {
                let size = tile[dimension];
                for size in [2 * size, (size + 1) / 2, 8 * size, size / 8, node.extents[dimension]] {
                    has_gained |= attempt(tile, &[(dimension, rounded(dimension, size))]);
                }
                let is_stuck = !has_gained && self.mappings.len() > 1;
                for other in dimensions().filter(|&other| other != dimension && (thorough || is_stuck)) {
                    let (longer, shorter) =
                        (rounded(dimension, 2 * tile[dimension]), rounded(other, (tile[other] + 1) / 2));
                    has_gained |= attempt(tile, &[(dimension, longer), (other, shorter)]);
                }
            }
            if !has_gained {
                break;
            }
        }
        // A producer's margin may spill into one more block of lanes.
        if let Some((lane, size)) = loops.lane.map(|lane| (lane, tile[lane])).filter(|it| it.1 > 64) {
            for less in [16, 32].map(|less| less * loops.unrolled[lane]) {
                attempt(tile, &[(lane, if size < node.extents[lane] && size > 2 * less { size - less } else { size })]);
            }
        }
        least
    }

    /// The dimension along which a member's tile moves with the window, and whether its rounds then overlap.
    fn movement(&self, position: usize) -> Option<(usize, bool)> {
        let (along, dims) = (self.window?, &self.group.tiles[position].dims);
        let dimension = dims.iter().position(|span| span.slope(along) != 0.0)?;
        Some((dimension, dims[dimension].extent(&[]) > dims[dimension].slope(along).abs().max(1.0)))
    }

    /// Whether some tiles overlap along a dimension of the root, and all of those can skip the rows that they hold.
    fn may_slide(&self, along: usize) -> bool {
        let (root, loops) = (self.node(0), &self.mappings[0][0].loops);
        let mut overlapping =
            (1..self.mappings.len()).filter_map(|it| Some((it, self.movement(it).filter(|it| it.1)?.0))).peekable();
        let can_skip = |(position, dimension): (usize, usize)| {
            let (tile, node, loops) =
                (&self.group.tiles[position], self.node(position), &self.mappings[position][0].loops);
            (tile.form == Form::Registers || !node.has_updates())
                && tile.host.is_none()
                && tile.dims.iter().filter(|span| span.slope(along) != 0.0).count() == 1
                && ![loops.lane, self.inner[position]].contains(&Some(dimension))
                && loops.unrolled[dimension] == 1
        };
        root.extents[along] > 2 * WINDOW_ROWS
            && loops.lane != Some(along)
            && WINDOW_ROWS % loops.unrolled[along] == 0
            && overlapping.peek().is_some()
            && overlapping.all(can_skip)
    }

    fn cycles(&self, tile: &[i64]) -> f32 {
        let (dag, weights, root) = (self.dag, &self.weights, self.node(0));
        // A task at the edge takes only part of the time.
        let (mut tasks, mut whole_tasks, mut held) = (1.0, 1.0, Sizes::from_slice(tile));
        for (&all, &size) in root.extents.iter().zip(tile) {
            let count = all as f32 / size as f32;
            (tasks, whole_tasks) = (tasks * count.ceil(), whole_tasks * (0.6 * count + 0.4 * count.ceil()));
        }
        let rounds = self.window.map_or(1.0, |along| tile[along] as f32 / WINDOW_ROWS as f32);
        self.window.iter().for_each(|&along| held[along] = held[along].min(WINDOW_ROWS));

        let (mut task, mut size, mut bytes, mut written, mut live) = (weights.task, 0.0, Extents::new(), 0.0, 0.0f32);
        for (position, footprint) in self.group.tiles.iter().enumerate() {
            let (node, mut extents) = (self.node(position), self.extents(position, tile));
            let runs = footprint.host.map_or(1.0, |host| dag.node(host).stages[1].count(false));
            for (stage, mapping) in self.mappings[position].iter().enumerate() {
                task += runs * mapping.rate.cycles(&mapping.loops, variable_extents(node, stage, &extents));
                size += mapping.size;
            }
            let point_bytes = if position == 0 { 0.0 } else { 4.0 * node.profile.words };
            let passes = match footprint.form {
                Form::InPlace => node.stages.len() as f32,
                Form::Stepping => node.stages[1].count(false),
                Form::Registers | Form::Copied => 1.0,
            };
            written += runs * passes * extents.iter().product::<f32>() * point_bytes;
            if let Some((dimension, _)) = self.movement(position) {
                extents = self.extents(position, &held);
                task += rounds * (ROUND_CYCLES + HELD_ROW_CYCLES * extents[dimension]);
            }
            bytes.push(extents.iter().product::<f32>() * point_bytes);
        }
        // A tile takes the memory of one that is no longer read, except in a loop.
        let has_loop = self.window.is_some() || self.group.tiles.iter().any(|tile| tile.host.is_some());
        for now in 0..if has_loop { 1 } else { bytes.len() } {
            let tiles = self.group.tiles.iter().zip(&bytes).skip(now);
            live = live.max(tiles.filter(|(tile, _)| has_loop || tile.last_reader <= now).map(|it| it.1).sum());
        }

        let (mut traffic, mut touched) = (0.0, live);
        for footprint in self.group.tiles[..1].iter().chain(&self.group.buffers) {
            let node = dag.node(footprint.func);
            let mut moved = node.bytes();
            if !footprint.dims.iter().any(|span| span.is_loose) {
                let extents = Extents::from_iter(footprint.extents(node, tile));
                let whole = node.order.iter().take_while(|&&it| extents[it] >= node.extents[it] as f32).count();
                let run = node.order.iter().take(whole + 1).map(|&it| extents[it]).product::<f32>()
                    * node.profile.point_bytes;
                let own = extents.iter().product::<f32>() * node.profile.point_bytes;
                moved = moved.min(own * whole_tasks);
                if node.bytes() > dag.l2_bytes() / 4.0 {
                    traffic += own * whole_tasks * (weights.cached_byte + weights.memory_byte * ROW_START_BYTES / run);
                }
                touched += (own / rounds.max(1.0) / 4.0).min(live);
            }
            traffic += moved * weights.buffer_byte(node, dag.l2_bytes());
        }
        let past = |cache: f32| (touched / cache).max(1.0).log2() / 3.0;
        let past_l1 = past(dag.cpu().l1_bytes as f32 / 2.0).min(1.0);
        task += written * (weights.past_l1 * past_l1 + weights.past_l2 * past(dag.l2_bytes() / 2.0));
        let cycles = with_idle_cores(dag, task * whole_tasks, tasks) + traffic + weights.kernel;
        // Reuse needs a dead tile that is large enough, so lowering may take more than is live.
        let needed = bytes.iter().sum::<f32>().min(2.0 * live) * 1.1;
        let excess = needed / (dag.target.limits.workgroup_bytes as f32).max(1.0);
        cycles * root.runs * if excess > 1.0 { 1e6 * excess } else { 1.0 } + weights.code * size
    }

    fn kernel(&self, tile: &Sizes) -> Kernel {
        let member = |(position, footprint): (usize, &Footprint)| {
            let (node, extents) = (self.node(position), self.extents(position, tile));
            let finish = |(stage, mapping): (usize, &Mapping)| mapping.finish(node, stage, &extents);
            let mut loops = Vec::from_iter(self.mappings[position].iter().enumerate().map(finish));
            let level = match (position, footprint.host, self.movement(position)) {
                (0, ..) => Level::Root,
                (_, Some(host), _) => Level::Step(host),
                (_, _, Some((_, slides))) => Level::Round { slides },
                _ => Level::Task,
            };
            if position == 0 {
                loops[0].tile =
                    tile.iter().zip(&node.extents).map(|(&size, &all)| if size < all { size } else { 0 }).collect();
            }
            let inner = self.inner[position].filter(|_| position > 0);
            Member { func: footprint.func, form: footprint.form, level, inner, loops }
        };
        Kernel { members: self.group.tiles.iter().enumerate().map(member).collect(), window: self.window }
    }
}
