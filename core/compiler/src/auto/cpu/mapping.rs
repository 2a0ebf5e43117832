//! Chooses a stage's lanes and its register tile.

use smallvec::smallvec;
use tintype_ir::FuncId;

use super::body::Body;
use super::choices::{Location, Loops};
use super::costs::{Pricer, Rate};
use super::dag::{Dag, MIN_LANES, Node};
use crate::auto::choices::Sizes;

/// Channels, and the fields of a cell: dimensions this short may be unrolled whole, up to so many points.
const WHOLE_DIMENSIONS: [(i64, i64); 2] = [(4, 16), (16, 32)];
/// A reduction's register tile along one dimension, best first.
const REGISTER_ROWS: [i64; 7] = [8, 6, 10, 7, 5, 12, 4];
const MAX_BLOCK: i64 = 8;
/// Unrolling has to gain more than this, since it also costs registers and cache.
const UNROLLING_PENALTY: f32 = 1.06;
/// A longer row is cut into several.
const MAX_WIDTH: i64 = 2048;

/// A register tile for some stages, with their bodies.
pub struct Unrolling {
    pub first_stage: usize,
    pub sizes: Sizes,
    pub bodies: Vec<Body>,
}

/// A stage's loops, with what they cost.
#[derive(Clone)]
pub struct Mapping {
    pub loops: Loops,
    pub rate: Rate,
    /// The size of its code.
    pub size: f32,
    /// Its position among the Func's [`Unrolling`]s.
    pub unrolling: usize,
}

impl Unrolling {
    pub fn is_rolled(&self) -> bool {
        self.sizes.iter().all(|&size| size == 1)
    }

    /// The candidates for `func`. The stages of a pointwise Func share one, and any others have their own.
    pub fn all(dag: &Dag, locations: &[Location], func: FuncId) -> Vec<Self> {
        let (node, mut all) = (dag.node(func), Vec::<Self>::new());
        let together = if node.profile.is_pointwise { node.stages.len() } else { 1 };
        for first_stage in (0..node.stages.len()).step_by(together) {
            let new = |sizes: Sizes| {
                let body = |stage| Body::new(dag, locations, (func, stage), &sizes);
                Self { first_stage, bodies: (first_stage..first_stage + together).map(body).collect(), sizes }
            };
            let rolled = new(smallvec![1; node.extents.len()]);
            let others = register_tiles(node, &rolled);
            all.push(rolled);
            all.extend(others.into_iter().map(new));
        }
        all
    }

    /// The candidates for the wrapper that copies `func`.
    pub fn of_copy(node: &Node, func: FuncId) -> Vec<Self> {
        let new = |sizes: Sizes| Self { first_stage: 0, bodies: vec![Body::copy(func, &sizes)], sizes };
        vec![new(smallvec![1; node.extents.len()])]
    }
}

/// The register tiles whose points may share work.
fn register_tiles(node: &Node, rolled: &Unrolling) -> Vec<Sizes> {
    let (stage, mut tiles) = (&node.stages[rolled.first_stage], Vec::<Sizes>::new());
    if rolled.bodies.iter().any(|body| body.size.is_infinite()) {
        return tiles;
    }
    let mut offer = |tile: &Sizes| tiles.extend((*tile != rolled.sizes && !tiles.contains(tile)).then(|| tile.clone()));
    let dimensions = || node.order.iter().copied().filter(|&it| stage.is_parallel(it) && node.extents[it] > 1);
    let mut whole = [rolled.sizes.clone(), rolled.sizes.clone()];
    for (tile, (longest, most)) in whole.iter_mut().zip(WHOLE_DIMENSIONS) {
        for dimension in dimensions().filter(|&dimension| node.extents[dimension] <= longest) {
            if tile.iter().product::<i64>() * node.extents[dimension] <= most {
                tile[dimension] = node.extents[dimension];
            }
        }
        offer(tile);
    }
    if !node.profile.is_pointwise {
        return tiles;
    }
    // In an upsampling, two neighbours read the same point, and their parities are then constants.
    let reads = || rolled.bodies.iter().flat_map(|body| &body.reads);
    let [channels, _] = &whole;
    for mut tile in [rolled.sizes.clone(), channels.clone()] {
        for dimension in dimensions().rev().filter(|&dimension| node.extents[dimension] >= MIN_LANES) {
            if reads().flat_map(|read| &read.dims).any(|span| span.slope(dimension) == 0.5) {
                tile[dimension] = 2;
                offer(&tile);
            }
        }
    }
    // The same goes for the points of a block, as in `x / 8`.
    for dimension in dimensions().filter(|&dimension| node.extents[dimension] >= MIN_LANES) {
        let is_block =
            |&size: &i64| reads().flat_map(|read| &read.dims).any(|it| it.slope(dimension) == 1.0 / size as f32);
        if let Some(size) = (3..=MAX_BLOCK).find(is_block) {
            let mut tile = rolled.sizes.clone();
            tile[dimension] = size;
            offer(&tile);
        }
    }
    let is_separable = node.profile.stages[0].operations.iter().any(|operations| operations.rows > 2.0);
    if is_separable && dimensions().any(|dimension| dimension == 1) {
        let mut tile = rolled.sizes.clone();
        tile[1] = node.extents[1].min(4);
        offer(&tile);
    }
    // In a reduction, the points along a dimension share each load that doesn't vary with it.
    for dimension in dimensions().filter(|&dimension| node.has_updates() && node.extents[dimension] > 4).take(4) {
        if reads().any(|read| read.dims.iter().all(|span| span.varies_with() >> dimension & 1 == 0)) {
            let (mut tile, extent) = (rolled.sizes.clone(), node.extents[dimension]);
            tile[dimension] = REGISTER_ROWS.into_iter().find(|rows| extent % rows == 0).unwrap_or(REGISTER_ROWS[0]);
            offer(&tile);
        }
    }
    tiles
}

/// The extents of a stage's variables, in a tile with these along the Func's dimensions.
pub fn variable_extents<'a>(node: &'a Node, stage: usize, tile: &'a [f32]) -> impl Iterator<Item = f32> + 'a {
    let all = node.stages[stage].extents.iter().enumerate();
    all.map(|(variable, &all)| tile.get(variable).map_or(all as f32, |own| own.min(all as f32)))
}

impl Pricer<'_> {
    /// By stage: the cheapest mapping for a tile of these extents.
    pub fn choose(&self, unrollings: &[Unrolling], tile: &[f32]) -> Vec<Mapping> {
        let (node, mut chosen) = (self.dag.node(self.func), Vec::new());
        let mut least = 0.0;
        for (position, unrolling) in unrollings.iter().enumerate() {
            let (first, stage) = (unrolling.first_stage, &node.stages[unrolling.first_stage]);
            let extents = Vec::from_iter(variable_extents(node, first, tile));
            let variables = node.order.iter().copied().chain(node.extents.len()..extents.len().min(31));
            let may_be_lane = |&variable: &usize| {
                let is_whole = unrolling.sizes.get(variable).is_some_and(|&size| size >= stage.extents[variable]);
                extents[variable] > 1.0 && !is_whole && (stage.is_parallel(variable) || stage.may_be_atomic)
            };
            for lane in variables.filter(may_be_lane).map(Some).chain([None]) {
                let is_atomic = lane.is_some_and(|lane| !stage.is_parallel(lane));
                let mut loops = Loops { lane, unrolled: unrolling.sizes.clone(), is_atomic, ..Loops::default() };
                let mut mappings = Vec::new();
                let mut cycles = 0.0;
                for (stage, body) in (first..).zip(&unrolling.bodies) {
                    let rate = self.rate(stage, body, &mut loops);
                    cycles += rate.cycles(&loops, variable_extents(node, stage, tile)) + self.weights.code * body.size;
                    mappings.push(Mapping { loops: loops.clone(), rate, size: body.size, unrolling: position });
                }
                cycles *= if unrolling.is_rolled() { 1.0 } else { UNROLLING_PENALTY };
                if chosen.len() == first || cycles < 0.98 * least {
                    chosen.truncate(first);
                    chosen.append(&mut mappings);
                    least = cycles;
                }
            }
        }
        chosen
    }
}

impl Mapping {
    /// Its loops for a tile of these extents, with long rows cut into equal parts.
    pub fn finish(&self, node: &Node, stage: usize, tile: &[f32]) -> Loops {
        let mut loops = self.loops.clone();
        if let Some((lane, extent)) =
            loops.lane.and_then(|lane| Some((lane, variable_extents(node, stage, tile).nth(lane)?)))
        {
            let lanes = extent as i64 / loops.unrolled.get(lane).unwrap_or(&1);
            loops.width = if lanes > MAX_WIDTH + MAX_WIDTH / 8 { even_part(lanes, MAX_WIDTH, 128) } else { 0 };
        }
        loops
    }
}

/// The size of the fewest equal parts of about `limit` that cover `extent`, as a multiple of `unit`.
pub fn even_part(extent: i64, limit: i64, unit: i64) -> i64 {
    let part = (extent - 1) / ((extent - 1) / limit + 1) + 1;
    (part + unit - 1) / unit * unit
}
