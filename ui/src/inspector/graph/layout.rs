//! Sugiyama layout of a directed acyclic graph: assign layers, reduce crossings by barycentre sweeps, then assign x by
//! relaxation.
//!
//! The long edges that leave a node share one chain of dummy nodes, its trunk, which keeps an input with many consumers
//! tidy.

use egui::{Pos2, Rangef, Rect, Vec2, pos2};

const SWEEPS: usize = 12;
const RELAXATIONS: usize = 60;
const STRAIGHTENINGS: usize = 4;
/// An edge's weight, by how many of its ends are dummy nodes.
const EDGE_WEIGHTS: [f32; 3] = [1.0, 0.2, 8.0];
/// The weight that pulls a node to the middle, which keeps a long chain from drifting sideways.
const GRAVITY: f32 = 0.8;

pub struct LayeredLayout {
    /// The nodes, and then the dummy nodes.
    slots: Vec<Slot>,
    rows: Vec<Vec<usize>>,
    bands: Vec<Rangef>,
    /// For each node, its trunk's slot in each layer below it.
    trunks: Vec<Vec<usize>>,
    pub size: Vec2,
}

#[derive(Default)]
struct Slot {
    size: Vec2,
    layer: usize,
    x: f32,
    /// Its neighbours in the layer above, and in the layer below.
    neighbours: [Vec<usize>; 2],
}

impl Slot {
    /// Half of the width that it reserves. Lines may run closer together than boxes.
    fn reach(&self, gap: f32) -> f32 {
        self.size.x / 2.0 + if self.size.x == 0.0 { gap / 5.0 } else { gap / 2.0 }
    }
}

impl LayeredLayout {
    /// Each edge goes from an earlier node to a later one. The first `fixed` nodes make up the top layer, in order.
    pub fn new(sizes: &[Vec2], edges: &[(usize, usize)], fixed: usize, gap: Vec2) -> Self {
        let mut layers = Self::connect(sizes, edges, fixed);
        layers.order(fixed > 0);
        layers.spread(gap.x);
        let mut top = 0.0;
        for row in &layers.rows {
            let height = row.iter().map(|&slot| layers.slots[slot].size.y).fold(0.0, f32::max);
            layers.bands.push(Rangef::new(top, top + height));
            (layers.size.y, top) = (top + height, top + height + gap.y);
        }
        layers
    }

    pub fn rect(&self, node: usize) -> Rect {
        let slot = &self.slots[node];
        Rect::from_center_size(pos2(slot.x, self.bands[slot.layer].center()), slot.size)
    }

    /// The control points of an edge, to be joined by curves with vertical tangents. `entry` maps the x that the edge
    /// comes from to the x at which it meets the top of `to`.
    pub fn route(&self, from: usize, to: usize, entry: impl FnOnce(f32) -> f32) -> Vec<Pos2> {
        let (first, last) = (self.slots[from].layer, self.slots[to].layer);
        let mut points = vec![self.rect(from).center_bottom(), pos2(self.slots[from].x, self.bands[first].max)];
        for slot in self.trunks[from][..last - first - 1].iter().map(|&slot| &self.slots[slot]) {
            points.extend([pos2(slot.x, self.bands[slot.layer].min), pos2(slot.x, self.bands[slot.layer].max)]);
        }
        let x = entry(points[points.len() - 1].x);
        points.extend([pos2(x, self.bands[last].min), pos2(x, self.rect(to).top())]);
        points
    }

    /// Assigns each node to the lowest layer that it can have, just above its first consumer.
    fn connect(sizes: &[Vec2], edges: &[(usize, usize)], fixed: usize) -> Self {
        let mut sorted = edges.to_vec();
        sorted.sort_unstable();
        let mut heights = vec![0; sizes.len()];
        for &(from, to) in sorted.iter().rev() {
            heights[from] = heights[from].max(heights[to] + 1);
        }
        let depth = heights[fixed..].iter().max().map_or(0, |&most| most + usize::from(fixed > 0));
        let slot = |(node, &size)| Slot {
            size,
            layer: if node < fixed { 0 } else { depth - heights[node] },
            ..Slot::default()
        };
        let mut slots: Vec<Slot> = sizes.iter().enumerate().map(slot).collect();
        let mut trunks = vec![Vec::new(); sizes.len()];
        let join = |slots: &mut [Slot], above: usize, below: usize| {
            slots[above].neighbours[1].push(below);
            slots[below].neighbours[0].push(above);
        };
        for (from, to) in sorted {
            let mut above = from;
            for (rank, layer) in (slots[from].layer + 1..slots[to].layer).enumerate() {
                if trunks[from].len() == rank {
                    let added = slots.len();
                    trunks[from].push(added);
                    slots.push(Slot { layer, ..Slot::default() });
                    join(&mut slots, above, added);
                }
                above = trunks[from][rank];
            }
            join(&mut slots, above, to);
        }
        let mut rows = vec![Vec::new(); depth + 1];
        slots.iter().enumerate().for_each(|(index, slot)| rows[slot.layer].push(index));
        Self { slots, rows, bands: Vec::new(), trunks, size: Vec2::ZERO }
    }

    /// The barycentre heuristic: sorts each layer by its neighbours' mean position, down and up in turn, and keeps the
    /// order with the fewest crossings.
    fn order(&mut self, keeps_top: bool) {
        (0..self.rows.len()).for_each(|layer| self.number(layer));
        let mut best = (self.crossings(), self.rows.clone());
        for side in (0..SWEEPS).map(|sweep| sweep % 2) {
            let mut layers: Vec<usize> = (usize::from(keeps_top)..self.rows.len()).collect();
            if side == 1 {
                layers.reverse();
            }
            for layer in layers {
                let mean = |slot: &usize| {
                    let Slot { x, neighbours, .. } = &self.slots[*slot];
                    let xs = neighbours[side].iter().map(|&other| self.slots[other].x);
                    if xs.len() == 0 { *x } else { xs.sum::<f32>() / neighbours[side].len() as f32 }
                };
                self.rows[layer].sort_by(|a, b| mean(a).total_cmp(&mean(b)));
                self.number(layer);
            }
            let crossings = self.crossings();
            if crossings < best.0 {
                best = (crossings, self.rows.clone());
            }
        }
        self.rows = best.1;
    }

    /// While ordering, `x` is a slot's index in its layer.
    fn number(&mut self, layer: usize) {
        for (rank, &slot) in self.rows[layer].iter().enumerate() {
            self.slots[slot].x = rank as f32 - self.rows[layer].len() as f32 / 2.0;
        }
    }

    fn crossings(&self) -> usize {
        let in_row = |row: &Vec<usize>| {
            let (mut ends, mut count) = (Vec::<f32>::new(), 0);
            for below in row.iter().map(|&slot| &self.slots[slot].neighbours[1]) {
                let own = below.iter().map(|&other| self.slots[other].x);
                count += own.clone().map(|x| ends.len() - ends.partition_point(|&end| end <= x)).sum::<usize>();
                own.for_each(|x| ends.insert(ends.partition_point(|&end| end <= x), x));
            }
            count
        };
        self.rows.iter().map(in_row).sum()
    }

    /// Moves each layer in turn as near to its neighbours as its order and the gaps allow.
    fn spread(&mut self, gap: f32) {
        self.slots.iter_mut().for_each(|slot| slot.x = 0.0);
        for _ in 0..RELAXATIONS {
            for layer in (0..self.rows.len()).chain((0..self.rows.len()).rev()) {
                self.relax(layer, gap);
            }
        }
        for _ in 0..STRAIGHTENINGS {
            (0..self.trunks.len()).for_each(|node| self.straighten(node, gap));
        }
        let edge = |side: f32| self.slots.iter().map(|slot| side * slot.x + slot.size.x / 2.0).fold(f32::MIN, f32::max);
        let (left, right) = (-edge(-1.0), edge(1.0));
        self.slots.iter_mut().for_each(|slot| slot.x -= left);
        self.size.x = right - left;
    }

    /// Makes a trunk vertical, in runs that are as long as its neighbours allow.
    fn straighten(&mut self, node: usize, gap: f32) {
        let trunk = self.trunks[node].clone();
        let mut rest = trunk.as_slice();
        while let Some(&first) = rest.first() {
            let mut shared = self.room(first, gap);
            let narrows = |&&slot: &&usize| {
                let narrower = shared.intersection(self.room(slot, gap));
                let fits = narrower.span() > -0.01;
                if fits {
                    shared = narrower;
                }
                fits
            };
            let (stretch, after) = rest.split_at(1 + rest[1..].iter().take_while(narrows).count());
            let mean = stretch.iter().map(|&slot| self.slots[slot].x).sum::<f32>() / stretch.len() as f32;
            stretch.iter().for_each(|&slot| self.slots[slot].x = mean.max(shared.min).min(shared.max));
            rest = after;
        }
    }

    /// Where a slot can be without moving those beside it.
    fn room(&self, index: usize, gap: f32) -> Rangef {
        let (slot, row) = (&self.slots[index], &self.rows[self.slots[index].layer]);
        let rank = row.iter().position(|&other| other == index).expect("a slot is in its layer");
        let limit = |other: Option<&usize>, side: f32| {
            let other = other.map(|&other| &self.slots[other]);
            other.map_or(side * f32::INFINITY, |other| other.x - side * (other.reach(gap) + slot.reach(gap)))
        };
        Rangef::new(limit(row[..rank].last(), -1.0), limit(row.get(rank + 1), 1.0))
    }

    /// Isotonic regression by pool-adjacent-violators: slots that would overlap are pooled, and move as one.
    fn relax(&mut self, layer: usize, gap: f32) {
        struct Pool {
            moment: f32,
            weight: f32,
            members: usize,
        }
        let is_trunk = |slot: usize| slot >= self.trunks.len();
        let (mut pools, mut offsets, mut end) = (Vec::<Pool>::new(), Vec::new(), 0.0);
        for &index in &self.rows[layer] {
            let slot = &self.slots[index];
            let half = slot.reach(gap);
            let offset = end + half;
            offsets.push(offset);
            end = offset + half;
            let gravity = if is_trunk(index) { 0.001 } else { GRAVITY };
            let mut pool = Pool { moment: -gravity * offset, weight: gravity, members: 1 };
            for &other in slot.neighbours.iter().flatten() {
                let weight = EDGE_WEIGHTS[usize::from(is_trunk(index)) + usize::from(is_trunk(other))];
                (pool.moment, pool.weight) =
                    (pool.moment + weight * (self.slots[other].x - offset), pool.weight + weight);
            }
            while let Some(last) = pools.pop_if(|last| last.moment / last.weight > pool.moment / pool.weight) {
                pool = Pool {
                    moment: pool.moment + last.moment,
                    weight: pool.weight + last.weight,
                    members: pool.members + last.members,
                };
            }
            pools.push(pool);
        }
        let starts = pools.iter().flat_map(|pool| std::iter::repeat_n(pool.moment / pool.weight, pool.members));
        for ((&slot, offset), start) in self.rows[layer].iter().zip(offsets).zip(starts) {
            self.slots[slot].x = start + offset;
        }
    }
}
