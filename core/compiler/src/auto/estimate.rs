//! Follows one workgroup of a kernel from its root Func upstream, and counts what it would do.
//!
//! It counts distinct points, as lowering's value numbering will, so it sees how much a tile's neighbours share.

use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::design::{Place, Shape, Sharing, Sizes};
use super::graph::{Freedom, Graph};
use super::machine::{Rows, Tally, accesses};
use super::piece::{Ends, Piece, Span, Spans, volume, workgroup_box};
use super::profile::{INTEGER, Work};
use tintype_ir::FuncId;
use tintype_ir::interval::Interval;

/// Inlining deeper than this would overflow a browser's stack in lowering.
const MOST_DEPTH: u32 = 700;
/// Bounds the search, and the kernels of a long chain on a small image, where nothing else would.
const MOST_SHARED_TILES: usize = 5;
const MOST_SHARED_POINTS: i64 = 64;
/// An update of at most this many steps is unrolled, like a short reduction.
const SHORT_UPDATE: f32 = 32.0;
/// A workgroup finds this much of what it has read in its core's cache.
const NEAR_BYTES: f32 = 48.0 * 1024.0;
/// A buffer this small is still in the device's cache when the next kernel reads it.
const WARM_BYTES: f32 = 12e6;

/// An accumulator is sure to take a register, and its operands more, where other values only may.
const ACCUMULATOR: f32 = 3.2;
/// So is a word that is loaded a round ahead, though it saves the registers of a load under way.
const PREFETCHED: f32 = 1.5;

/// The loop that a stretch of code is the body of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    /// The thread loop of the kernel's root, or of a Func in workgroup memory.
    Threads(FuncId),
    /// The innermost rolled loop of a stage of a Func that has a register tile.
    Loop(FuncId, usize),
}

/// A stretch of straight code, within which values are shared.
#[derive(Clone, Copy)]
struct Group {
    anchor: Option<Anchor>,
    threads: f32,
    /// How often a thread runs it.
    runs: f32,
    /// The group of the loop that it is in, if a tile can be shared for each round of that.
    round: Option<usize>,
    /// The values that it keeps, and those that are kept around it.
    live: f32,
    outer: Option<usize>,
    reads_memory: bool,
    /// It computes a tile for each round, from loads that the round before started.
    is_prefetched: bool,
}

impl Group {
    /// How often a warp of the workgroup runs it.
    fn executions(&self) -> f32 {
        self.runs * (self.threads / 32.0).ceil()
    }
}

/// What the estimate settled that the design leaves open.
#[derive(Clone, Debug)]
pub enum Detail {
    /// A Func with updates, inside threads: where its register tile is, if it has one, and each stage's unrolled steps.
    Registers {
        func: FuncId,
        anchor: Option<Anchor>,
        unrolled: Vec<Sizes>,
    },
    /// A Func in workgroup memory, or a buffer's copy there. With no anchor it is outside the thread loops.
    Shared {
        func: FuncId,
        anchor: Option<Anchor>,
        tile: Sizes,
        /// The dimension that its rows run along.
        leading: usize,
    },
    Buffer(FuncId),
    Inline(FuncId),
}

impl Detail {
    pub fn func(&self) -> FuncId {
        let (Self::Registers { func, .. } | Self::Shared { func, .. } | Self::Buffer(func) | Self::Inline(func)) =
            *self;
        func
    }
}

pub struct Estimator<'a> {
    graph: &'a Graph,
    /// By Func.
    needs: Vec<Vec<Piece>>,
    pending: BinaryHeap<(usize, FuncId)>,
    groups: Vec<Group>,
    tally: Tally,
    is_careful: bool,
    /// A tile is shared for each round of a loop, so every thread runs that loop.
    shares_rounds: bool,
    fits: bool,
    /// Filled only if it is `Some`.
    pub details: Option<Vec<Detail>>,
}

impl<'a> Estimator<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let (pending, groups, tally) = Default::default();
        let needs = vec![Vec::new(); graph.nodes.len()];
        Self {
            graph,
            needs,
            pending,
            groups,
            tally,
            is_careful: false,
            shares_rounds: false,
            fits: true,
            details: None,
        }
    }

    /// `None` if the kernel can't be made.
    pub fn tally(&mut self, root: FuncId, shape: &Shape, places: &[Place]) -> Option<Tally> {
        self.groups.clear();
        (self.tally, self.is_careful, self.shares_rounds, self.fits) = (Tally::default(), false, false, true);
        match self.graph.node(root).freedom {
            Freedom::Fixed => self.fixed_root(root, shape),
            _ => self.tiled_root(root, shape),
        }
        while let Some((_, func)) = self.pending.pop() {
            let mut pieces = std::mem::take(&mut self.needs[func.index()]);
            match places[func.index()] {
                _ if !self.fits => {}
                Place::Inline => self.inline(func, &pieces, shape),
                Place::Workgroup(sharing) => {
                    self.fits &= !self.graph.profile(func).is_careful || !sharing.each_round;
                    self.share(func, &pieces, sharing, shape).into_iter().for_each(|own| self.evaluate(func, 0, &own));
                }
                Place::Root => match shape.staged.iter().find(|staged| staged.0 == func) {
                    Some(&(_, sharing)) => {
                        self.share(func, &pieces, sharing, shape).into_iter().for_each(|own| self.read(func, &[own]))
                    }
                    None => self.read(func, &pieces),
                },
            }
            pieces.clear();
            self.needs[func.index()] = pieces;
        }
        for group in &self.groups {
            let around = std::iter::successors(Some(group), |inner| Some(&self.groups[inner.outer?]));
            self.tally.registers = self.tally.registers.max(around.map(|group| group.live).sum());
            let later = if group.is_prefetched { 0.0 } else { 0.5 * (group.runs - 1.0) };
            self.tally.waits += if group.reads_memory { 1.0 + later } else { 0.0 };
        }
        if self.graph.node(root).freedom == Freedom::Fixed {
            // Its indices may be too tangled to follow, but its loops were made to read memory in order.
            self.tally = Tally { transfers: self.tally.transfers / 4.0, waits: 1.0, loads_awaited: 0.0, ..self.tally };
        }
        let target = &self.graph.target;
        let is_flat = self.tally.shared_bytes == 0.0
            || self.tally.threads <= target.limits.workgroup_size[0].min(target.limits.workgroup_threads) as f32;
        let has_room = self.tally.shared_bytes <= target.limits.workgroup_bytes as f32 && self.tally.registers < 1500.0;
        (self.fits && is_flat && has_room && !(self.is_careful && self.shares_rounds)).then_some(self.tally)
    }

    fn note(&mut self, detail: impl FnOnce() -> Detail) {
        self.details.iter_mut().zip([detail]).for_each(|(details, detail)| details.push(detail()));
    }

    fn open(&mut self, anchor: Option<Anchor>, threads: f32, runs: f32, outer: Option<usize>) -> usize {
        let round = outer.and_then(|outer| self.groups[outer].round);
        self.groups.push(Group {
            anchor,
            threads,
            runs,
            round,
            live: 0.0,
            outer,
            reads_memory: false,
            is_prefetched: false,
        });
        self.groups.len() - 1
    }

    fn spend(&mut self, group: usize, instructions: f32) {
        self.tally.issued += instructions * self.groups[group].executions();
        self.tally.path += instructions * self.groups[group].runs;
        self.tally.code += instructions;
    }

    fn tiled_root(&mut self, root: FuncId, shape: &Shape) {
        let (profile, node) = (self.graph.profile(root), self.graph.node(root));
        let (mut spans, mut warp) = (Spans::from_elem(Span::default(), node.layout.len()), 32);
        self.tally.workgroups = 1.0;
        for &(dimension, lo, extent) in &node.layout {
            let (size, threads, symbol) = (shape.tile[dimension], shape.threads[dimension], symbol(root, dimension));
            let (workgroups, lanes) = ((extent - 1) / (size * threads) + 1, threads.min(warp));
            let mut span = Span::constant(Ends(lo, lo + size * threads - 1));
            if workgroups > 1 {
                span.symbols = [symbol; 3];
            }
            spans[dimension] = span.shared_out(size, lanes, symbol);
            if workgroups > 1 {
                spans[dimension].alignment = size.trailing_zeros();
            }
            (self.tally.workgroups, warp) = (self.tally.workgroups * workgroups as f32, (warp / lanes).max(1));
        }
        self.tally.threads = shape.threads.iter().product::<i64>() as f32;
        let group = self.open(Some(Anchor::Threads(root)), self.tally.threads, 1.0, None);
        let own = Piece::dense(group, spans);
        self.spend(group, 12.0);
        self.access(root, &own, &self.buffer_rows(root), true);
        let bytes = profile.volume * profile.point_bytes;
        self.tally.cached_bytes += bytes / self.tally.workgroups;
        // Memory is fastest in whole sectors and long runs, with few rows in use at once.
        let along_row = node.layout.iter().take(1 + usize::from(node.layout.first().is_some_and(|first| first.2 <= 8)));
        let [thread_row, threads] = [&shape.tile, &shape.threads]
            .map(|sizes| along_row.clone().map(|along| sizes[along.0] as f32).product::<f32>());
        let (thread_bytes, rows) = (thread_row * profile.point_bytes / profile.parts, own.count / thread_row);
        let waste = 0.04 * rows.max(1.0).log2()
            + 24.0 / (thread_bytes * threads).max(24.0)
            + if thread_bytes > 16.0 { 0.3 } else { 0.0 };
        self.tally.memory_bytes += bytes * (waste + if bytes <= WARM_BYTES { 0.5 } else { 1.0 });
        self.tally.buffers += 1.0;
        self.inline(root, &[own], shape);
    }

    /// Takes each stage as a thread for each point and step, unless its steps depend on each other.
    fn fixed_root(&mut self, root: FuncId, shape: &Shape) {
        let (profile, busy) = (self.graph.profile(root), self.graph.target.speed.saturating_threads as f32);
        (self.tally.workgroups, self.tally.threads) = (4.0 * busy / 128.0, 128.0);
        for (stage, work) in profile.stages.iter().enumerate() {
            let used = work.accesses.iter().flat_map(|access| &access.indices).flat_map(|index| &index.terms);
            let (used, dimensions) = (used.fold(0u32, |all, term| all | 1 << term.0.min(31)), profile.region.len());
            let is_used =
                |&(place, _): &(usize, _)| stage == 0 || place >= dimensions || used >> place.min(31) & 1 == 1;
            let ranges = || profile.region.iter().chain(&work.loops).enumerate();
            let across = ranges().filter(is_used).find(|(_, range)| range.extent() >= 16).map(|(place, _)| place);
            let span = |(place, range): (usize, &Interval)| {
                let (size, lanes) = if Some(place) == across { (4, 32) } else { (1, 1) };
                let span = Span {
                    symbols: [symbol(root, place); 3],
                    ..Span::constant(Ends(range.lo, range.lo + size * lanes - 1))
                };
                Span { alignment: size.trailing_zeros(), ..span.shared_out(size, lanes, symbol(root, place)) }
            };
            let spans: Spans = ranges().map(span).collect();
            let points: f32 = ranges().filter(is_used).map(|(_, range)| range.extent() as f32).product();
            let runs = (points / volume(&spans) / (4.0 * busy)) * shape.slowness as f32;
            let group = self.open(None, 128.0, runs, None);
            self.evaluate(root, stage, &Piece::dense(group, spans));
        }
    }

    /// Counts a stage's own work for `piece`, whose spans are those of its variables, and passes its needs on.
    fn evaluate(&mut self, func: FuncId, stage: usize, piece: &Piece) {
        let profile = self.graph.profile(func);
        let work = &profile.stages[stage];
        self.is_careful |= profile.is_careful;
        self.fits &= piece.depth < MOST_DEPTH;
        if !(profile.is_foldable && piece.is_constant()) {
            let height = piece.spans.get(1).map_or(1.0, Span::extent);
            let each = work.operations.iter().map(|operations| {
                let unshared = (height + operations.rows - 1.0) / (height * operations.rows);
                operations.count * piece.distinct(operations.depends_on) * unshared
            });
            self.spend(piece.group, each.sum::<f32>() * piece.copies);
        }
        for access in &work.accesses {
            let mut need = piece.follow(access);
            need.depth += work.depth + 5;
            let needs = &mut self.needs[access.callee.index()];
            if needs.is_empty() {
                self.pending.push((self.graph.node(access.callee).rank, access.callee));
            }
            if !needs.iter_mut().any(|earlier| earlier.absorb(&need)) {
                self.fits &= needs.len() < 64;
                needs.push(need);
            }
        }
    }

    /// Points that are read more than once stay in registers, a window of rows at a time.
    fn keep(&mut self, piece: &Piece, words: f32) {
        if piece.uses > 1.2 * piece.count {
            let down = piece.spans.iter().skip(1).filter(|span| span.pitch > 0.0).max_by_key(|span| span.own.extent());
            let window = down.map_or(1.0, |span| (span.extent() - span.pitch + 1.0).max(1.0) / span.extent());
            self.groups[piece.group].live += piece.count * window.min(1.0) * words;
        }
    }

    fn inline(&mut self, func: FuncId, pieces: &[Piece], shape: &Shape) {
        let profile = self.graph.profile(func);
        if profile.stages.len() == 1 {
            self.note(|| Detail::Inline(func));
            for piece in pieces {
                self.keep(piece, if profile.is_foldable && piece.is_constant() { 0.0 } else { profile.parts });
                self.evaluate(func, 0, piece);
            }
            return;
        }
        let is_compact = |piece: &Piece| piece.copies == 1.0 && piece.count >= volume(&piece.spans);
        let anchor = match pieces {
            [only] if is_compact(only) && self.graph.node(func).freedom != Freedom::Pinned => {
                self.groups[only.group].anchor
            }
            _ => None,
        };
        let unrolled = |work: &Work| {
            let counts = work.loops.iter().map(|range| range.extent());
            let is_short = work.steps() <= SHORT_UPDATE && work.steps() * work.size() * pieces[0].count <= 2000.0;
            if is_short { counts.collect() } else { shape.unrolled(counts) }
        };
        self.note(|| Detail::Registers { func, anchor, unrolled: profile.stages.iter().map(unrolled).collect() });
        for piece in pieces {
            let mut own = piece.clone();
            if anchor.is_none() {
                own.spans.iter_mut().for_each(|span| span.own.1 = span.own.0);
                (own.count, own.copies) = (1.0, piece.points());
            }
            self.groups[own.group].live += own.count * profile.parts * ACCUMULATOR;
            for (stage, work) in profile.stages.iter().enumerate() {
                self.steps(func, stage, own.clone(), &unrolled(work), anchor.is_some());
            }
        }
    }

    /// One stage of a Func in registers, with so many steps of each loop unrolled.
    fn steps(&mut self, func: FuncId, stage: usize, mut piece: Piece, unrolled: &[i64], has_tile: bool) {
        let (work, mut rounds) = (&self.graph.profile(func).stages[stage], 1.0);
        let Group { threads, runs, round, .. } = self.groups[piece.group];
        let is_outermost = has_tile && piece.group == 0;
        for (place, (range, &steps)) in work.loops.iter().zip(unrolled).enumerate() {
            let mut span = Span::constant((*range).into());
            if steps < range.extent() {
                let symbol = symbol(func, 8 + 8 * stage + place);
                (span.own.1, span.symbols[0], span.alignment) = (range.lo + steps - 1, symbol, steps.trailing_zeros());
                if is_outermost {
                    (span.round, span.symbols[1]) = (span.own, symbol);
                }
            }
            piece.spans.push(span);
            (piece.count, rounds) = (piece.count * steps as f32, rounds * range.extent() as f32 / steps as f32);
        }
        if rounds > 1.0 {
            piece.group =
                self.open(has_tile.then_some(Anchor::Loop(func, stage)), threads, runs * rounds, Some(piece.group));
            self.groups[piece.group].round = if is_outermost { Some(piece.group) } else { round };
            self.spend(piece.group, 6.0 * piece.copies);
        }
        self.evaluate(func, stage, &piece);
    }

    /// Counts the loads or the stores of a piece.
    fn access(&mut self, func: FuncId, piece: &Piece, rows: &Rows, is_store: bool) {
        let profile = self.graph.profile(func);
        let (instructions, cycles) = accesses(&piece.spans, piece.count, rows);
        let (instructions, is_packed) = (instructions * profile.parts * piece.copies, rows.element_bytes < 4.0);
        if rows.is_global && !is_store && !self.groups[piece.group].is_prefetched {
            let Group { runs, anchor, .. } = self.groups[piece.group];
            let is_in_loop = runs > 1.0 && !matches!(anchor, Some(Anchor::Threads(_)));
            self.tally.loads_awaited += instructions * cycles * runs * if is_in_loop { 4.5 } else { 1.0 };
        }
        let unpacking = if is_packed { piece.points() * INTEGER } else { 0.0 };
        let is_worked_out = piece.copies > 1.0 || piece.spans.iter().any(|span| span.is_scattered);
        let addressing = if is_worked_out { 4.0 * piece.copies } else { 2.0 };
        self.spend(piece.group, instructions + unpacking + addressing);
        let transfers = instructions * cycles * self.groups[piece.group].executions();
        *if rows.is_global { &mut self.tally.transfers } else { &mut self.tally.shared_transfers } += transfers;
    }

    fn buffer_rows(&self, func: FuncId) -> Rows<'a> {
        let (profile, dimensions) = (self.graph.profile(func), &self.graph.node(func).layout);
        Rows { dimensions, element_bytes: profile.point_bytes / profile.parts, is_global: true, is_padded: true }
    }

    fn read(&mut self, func: FuncId, pieces: &[Piece]) {
        let (profile, rows) = (self.graph.profile(func), self.buffer_rows(func));
        let is_table = profile.is_foldable && profile.stages.is_empty();
        if pieces.iter().all(|piece| piece.count == 0.0 || (is_table && piece.is_constant())) {
            return;
        }
        self.note(|| Detail::Buffer(func));
        // Memory comes in sectors of 32 bytes.
        let slack = (24.0 / rows.element_bytes) as i64;
        let bytes_of = |spans: &[Span], ends: fn(&Span) -> Ends| {
            let along = |(place, &(dimension, _, all)): (usize, &(usize, i64, i64))| {
                (ends(&spans[dimension]).extent() + if place == 0 { slack } else { 0 }).min(all) as f32
            };
            profile.point_bytes * rows.dimensions.iter().enumerate().map(along).product::<f32>()
        };
        let mut separately = 0.0;
        for piece in pieces {
            self.access(func, piece, &rows, false);
            self.keep(piece, profile.point_bytes.max(2.0) / 4.0);
            let point_bytes =
                if piece.spans.iter().any(|span| span.is_scattered) { 32.0 } else { 1.5 * profile.point_bytes };
            let group = &mut self.groups[piece.group];
            group.reads_memory = true;
            // Loads under way have their registers.
            group.live += (0.4 * piece.points() * profile.point_bytes / 4.0).min(80.0);
            // Drivers load what is the same in every round before the loop, and keep it.
            if group.round.is_some() && piece.spans.iter().all(|span| span.symbols[1] == span.symbols[2]) {
                group.live += piece.points();
            }
            separately += group.runs
                * bytes_of(&piece.spans, |span| span.round).min(point_bytes * piece.points() * group.threads);
            if let Some(round) = group.outer.filter(|_| group.is_prefetched) {
                self.groups[round].live += PREFETCHED * piece.points() * profile.point_bytes / 4.0;
            }
        }
        let together = bytes_of(&workgroup_box(pieces, &profile.region, false), |span| span.whole);
        let is_repeated = pieces.iter().any(|piece| self.groups[piece.group].runs > 1.0);
        let fetched = if together <= NEAR_BYTES || !is_repeated { together.min(separately) } else { separately };
        let bytes = (profile.volume * profile.point_bytes).min(fetched * self.tally.workgroups);
        self.tally.cached_bytes += fetched;
        self.tally.memory_bytes += if bytes <= WARM_BYTES && !profile.stages.is_empty() { 0.2 * bytes } else { bytes };
        self.tally.buffers += 1.0;
    }

    /// Counts the reads and the stores of a tile in workgroup memory, and gives the part that one thread computes.
    fn share(&mut self, func: FuncId, pieces: &[Piece], sharing: Sharing, shape: &Shape) -> Option<Piece> {
        let (profile, main) = (self.graph.profile(func), self.groups[0]);
        let round = self.groups[pieces[0].group].round.filter(|_| sharing.each_round);
        let is_in_round = pieces.iter().all(|piece| self.groups[piece.group].round == round);
        let block = workgroup_box(pieces, &profile.region, round.is_some());
        let extents: Sizes = block.iter().map(|span| span.round.extent()).collect();
        let most_threads = if sharing.each_round || self.shares_rounds { main.threads } else { main.threads * 1.126 };
        let tiles = self.groups[1..].iter().filter(|group| matches!(group.anchor, Some(Anchor::Threads(_)))).count();
        let is_possible = tiles < MOST_SHARED_TILES
            && main.anchor.is_some()
            && main.threads > 1.0
            && (!sharing.each_round || (round.is_some() && is_in_round));
        let leading = if sharing.is_turned { spread_along(&pieces[0]) } else { Some(0) }.filter(|_| is_possible);
        let tile = leading.and_then(|leading| thread_tile(&extents, sharing.width, leading, most_threads as i64));
        let Some((leading, tile)) = leading.zip(tile) else {
            self.fits = false;
            return None;
        };
        let mut dimensions: SmallVec<[_; 4]> =
            block.iter().enumerate().map(|(place, span)| (place, span.round.0, extents[place])).collect();
        dimensions[..=leading].rotate_right(1);
        let rows = Rows { dimensions: &dimensions, element_bytes: 4.0, is_global: false, is_padded: tile[0] % 4 == 0 };
        for piece in pieces {
            self.access(func, piece, &rows, false);
            self.keep(piece, profile.parts);
        }
        let (mut spans, mut threads, mut warp) = (block, 1, 32);
        for (dimension, span) in spans.iter_mut().enumerate() {
            let along = (extents[dimension] - 1) / tile[dimension] + 1;
            *span = span.shared_out(tile[dimension], along.min(warp), symbol(func, dimension));
            (threads, warp) = (threads * along, (warp + along - 1) / along);
        }
        let runs = round.map_or(1.0, |round| self.groups[round].runs);
        let group = self.open(Some(Anchor::Threads(func)), threads as f32, runs, round);
        self.groups[group].is_prefetched = shape.prefetches && round.is_some();
        let own = Piece::dense(group, spans);
        // With no wait for memory to hide them, a round's indices and barriers count in full.
        self.spend(group, if self.groups[group].is_prefetched { 30.0 } else { 12.0 });
        self.access(func, &own, &rows, true);
        let row = if tile[0] > 1 { (extents[leading] + 3) / 4 * 4 } else { extents[leading] };
        let words = row * dimensions[1..].iter().map(|along| along.2).product::<i64>();
        self.tally.shared_bytes += ((words + 3) / 4 * 16) as f32 * profile.parts;
        self.tally.threads = self.tally.threads.max(threads as f32);
        self.tally.barriers += runs * if round.is_some() { 1.5 } else { 1.0 };
        self.shares_rounds |= round.is_some();
        let anchor = round.and_then(|round| self.groups[round].anchor);
        self.note(|| Detail::Shared { func, anchor, tile, leading });
        Some(own)
    }
}

fn symbol(func: FuncId, place: usize) -> u32 {
    (func.index() as u32 * 64 + place as u32 + 1).wrapping_mul(0x85eb_ca6b).rotate_left(13) | 1
}

/// The dimension along which many of a warp's threads read, unless it is the first.
fn spread_along(piece: &Piece) -> Option<usize> {
    piece.spans.iter().position(|span| span.lanes >= 8.0 && !span.is_scattered).filter(|&dimension| dimension > 0)
}

/// Each thread's part of a tile in workgroup memory: `width` wide in what it reads and in the rows along `leading`
/// that it stores, and as tall as it takes for `threads` to suffice.
fn thread_tile(extents: &[i64], width: i64, leading: usize, threads: i64) -> Option<Sizes> {
    let mut tile: Sizes = extents.iter().map(|_| 1).collect();
    tile[0] = width.min(*extents.first()?);
    tile[leading] = width.min(extents[leading]);
    if extents.iter().map(|&extent| extent as f32).product::<f32>() > (threads * MOST_SHARED_POINTS) as f32 {
        return None;
    }
    let along = |tile: &[i64], dimension: usize| (extents[dimension] - 1) / tile[dimension] + 1;
    while (0..tile.len()).map(|dimension| along(&tile, dimension)).product::<i64>() > threads {
        // Channels first, since they have most in common.
        let open = || (1..tile.len()).filter(|&dimension| along(&tile, dimension) > 1);
        match open()
            .rfind(|&dimension| extents[dimension] <= 4)
            .or_else(|| open().max_by_key(|&dimension| extents[dimension]))
        {
            Some(dimension) if dimension == leading => tile[dimension] += width,
            Some(dimension) => tile[dimension] = (extents[dimension] - 1) / (along(&tile, dimension) - 1) + 1,
            None => tile[0] += width,
        }
    }
    (tile.iter().product::<i64>() <= MOST_SHARED_POINTS).then_some(tile)
}
