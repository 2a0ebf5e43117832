//! Lays out a directed graph in layers, from the top down, with few crossings and straight edges where it can.
//!
//! The edges that leave a node share one trunk through the layers that they skip, which keeps a much-read input tidy.

use egui::{Pos2, Rangef, Rect, Vec2, pos2};

const SWEEPS: usize = 12;
const RELAXATIONS: usize = 60;
const STRAIGHTENINGS: usize = 4;
/// How hard an edge pulls its ends into line, by how many of them are on a trunk.
const PULL: [f32; 3] = [1.0, 0.2, 8.0];
/// How hard a node is pulled to the middle, which keeps a long chain from drifting sideways.
const GRAVITY: f32 = 0.8;

pub struct Layers {
    /// The nodes, then the places where trunks cross layers.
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
    /// How far from its middle it keeps others away. Lines may run closer together than boxes.
    fn reach(&self, gap: f32) -> f32 {
        self.size.x / 2.0 + if self.size.x == 0.0 { gap / 5.0 } else { gap / 2.0 }
    }
}

impl Layers {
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

    /// Points to join with curves that start and end downwards. `entry` turns where the edge comes from into where
    /// it meets the top of `to`.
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

    /// Puts each node as low as it can go, next to its first reader.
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
            for (place, layer) in (slots[from].layer + 1..slots[to].layer).enumerate() {
                if trunks[from].len() == place {
                    let added = slots.len();
                    trunks[from].push(added);
                    slots.push(Slot { layer, ..Slot::default() });
                    join(&mut slots, above, added);
                }
                above = trunks[from][place];
            }
            join(&mut slots, above, to);
        }
        let mut rows = vec![Vec::new(); depth + 1];
        slots.iter().enumerate().for_each(|(index, slot)| rows[slot.layer].push(index));
        Self { slots, rows, bands: Vec::new(), trunks, size: Vec2::ZERO }
    }

    /// Sorts each layer by its neighbours' mean place, down and up in turn, and keeps the best order seen.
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
                    let places = neighbours[side].iter().map(|&other| self.slots[other].x);
                    if places.len() == 0 { *x } else { places.sum::<f32>() / neighbours[side].len() as f32 }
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

    /// While the order is being found, `x` is a slot's place in its layer.
    fn number(&mut self, layer: usize) {
        for (place, &slot) in self.rows[layer].iter().enumerate() {
            self.slots[slot].x = place as f32 - self.rows[layer].len() as f32 / 2.0;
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

    /// Makes a trunk upright in stretches that are as long as its neighbours allow.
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
        let place = row.iter().position(|&other| other == index).expect("a slot is in its layer");
        let limit = |other: Option<&usize>, side: f32| {
            let other = other.map(|&other| &self.slots[other]);
            other.map_or(side * f32::INFINITY, |other| other.x - side * (other.reach(gap) + slot.reach(gap)))
        };
        Rangef::new(limit(row[..place].last(), -1.0), limit(row.get(place + 1), 1.0))
    }

    /// Slots that would overlap are pooled, and move as one.
    fn relax(&mut self, layer: usize, gap: f32) {
        struct Pool {
            moment: f32,
            pull: f32,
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
            let mut pool = Pool { moment: -gravity * offset, pull: gravity, members: 1 };
            for &other in slot.neighbours.iter().flatten() {
                let pull = PULL[usize::from(is_trunk(index)) + usize::from(is_trunk(other))];
                (pool.moment, pool.pull) = (pool.moment + pull * (self.slots[other].x - offset), pool.pull + pull);
            }
            while let Some(last) = pools.pop_if(|last| last.moment / last.pull > pool.moment / pool.pull) {
                pool = Pool {
                    moment: pool.moment + last.moment,
                    pull: pool.pull + last.pull,
                    members: pool.members + last.members,
                };
            }
            pools.push(pool);
        }
        let starts = pools.iter().flat_map(|pool| std::iter::repeat_n(pool.moment / pool.pull, pool.members));
        for ((&slot, offset), start) in self.rows[layer].iter().zip(offsets).zip(starts) {
            self.slots[slot].x = start + offset;
        }
    }
}
