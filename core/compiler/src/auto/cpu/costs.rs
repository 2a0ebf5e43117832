//! The cost model of one stage: the cycles that the executor takes for each row of lanes, and for each block in it.

use tintype_ir::FuncId;

use super::body::Body;
use super::choices::{Form, Loops};
use super::dag::{Dag, Node, Stage};
use super::span::Span;

/// Lanes in a block, with AVX2. With AVX-512 it has twice as many.
const BLOCK_LANES: f32 = 64.0;
/// The code size to which a reduction's steps are unrolled, and the most steps.
const UNROLLED_SIZE: f32 = 48.0;
const MAX_UNROLLED_STEPS: f32 = 8.0;
/// For a block, in the microkernel.
const MULTIPLY_ADD_CYCLES: f32 = 4.5;
/// The microkernel takes some cycles to start, so it needs this many steps.
const MIN_CONTRACTION_STEPS: f32 = 8.0;

/// What is the same in every row is hoisted, and so done about once a task.
const INVARIANT_SHARE: f32 = 0.1;

/// In cycles of one core.
#[derive(Clone, Copy)]
pub struct Weights {
    /// For a block of lanes: an operation, a contiguous load and store, and one with a small stride or any other.
    pub operation: f32,
    load: f32,
    store: f32,
    strided: f32,
    gather: f32,
    /// What a scattered store takes on top of that.
    scatter: f32,
    atomic: f32,
    /// An operation that is the same in all lanes.
    scalar: f32,
    row: f32,
    /// For each clamped load in a row.
    clamp: f32,
    pub task: f32,
    pub kernel: f32,
    /// For each byte to or from main memory, with all cores at work, and for each from the last-level cache.
    pub memory_byte: f32,
    pub cached_byte: f32,
    /// For each byte of a tile, once a task's tiles have well outgrown the first-level cache, and the second.
    pub past_l1: f32,
    pub past_l2: f32,
    /// For each operation in the code, since that takes time to compile.
    pub code: f32,
}

impl Weights {
    pub const TYPICAL: Self = Self {
        operation: 9.0,
        load: 3.0,
        store: 14.0,
        strided: 35.0,
        gather: 130.0,
        scatter: 100.0,
        atomic: 400.0,
        scalar: 8.0,
        row: 60.0,
        clamp: 40.0,
        task: 300.0,
        kernel: 8000.0,
        memory_byte: 0.3,
        cached_byte: 0.05,
        past_l1: 0.05,
        past_l2: 0.3,
        code: 50.0,
    };

    /// Each main weight scaled by a pseudo-random factor, unless the seed is 0.
    pub fn perturbed(mut self, seed: u32) -> Self {
        let Self { operation, store, gather, scalar, row, memory_byte, cached_byte, past_l1, past_l2, .. } = &mut self;
        if seed != 0 {
            crate::auto::cost_model::perturb(
                seed,
                &mut [operation, store, gather, scalar, row, memory_byte, cached_byte, past_l1, past_l2],
            );
        }
        self
    }

    /// For each byte of a Func's buffer. An intermediate is dearer than a port, since it also takes memory.
    pub fn buffer_byte(&self, node: &Node, l2_bytes: f32) -> f32 {
        match node.is_port {
            true => self.memory_byte,
            false if node.is_all_pairs || !node.fits_a_buffer => 100.0 * self.memory_byte,
            false if node.bytes() < l2_bytes / 4.0 => 2.0 * self.cached_byte,
            false => 1.3 * self.memory_byte,
        }
    }
}

/// The cycles for one step of a stage.
#[derive(Clone, Copy, Default)]
pub struct Rate {
    row: f32,
    block: f32,
}

impl Rate {
    /// For a stage whose variables have these extents.
    pub fn cycles(&self, loops: &Loops, extents: impl Iterator<Item = f32>) -> f32 {
        let (mut rows, mut blocks) = (1.0, 0.0);
        for (variable, extent) in extents.enumerate() {
            let steps = loops.unrolled.get(variable).map_or(extent, |&size| (extent / size as f32).ceil());
            match loops.lane == Some(variable) {
                true => blocks = 0.7 * (steps / BLOCK_LANES).ceil() + 0.6 * (steps / (2.0 * BLOCK_LANES)).ceil(),
                false => rows *= steps,
            }
        }
        rows * (self.row + blocks * self.block)
    }
}

/// How the lanes of a load or a store lie in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pattern {
    Uniform,
    Contiguous,
    Strided,
    Scattered,
    /// Each lane is in a row of its own.
    Columns,
}

/// How an array's dimensions are ordered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// As in its buffer.
    Buffer,
    /// It is a tile with this dimension innermost, or with whichever suits if that is still open.
    Tile(Option<usize>),
}

/// The one dimension along which `lane` moves, if it moves along just one, and by a slope.
pub fn lane_dimension(dims: &[Span], lane: usize) -> Option<usize> {
    let mut moved = (0..dims.len()).filter(|&dimension| dims[dimension].varies_with() >> lane & 1 == 1);
    moved.next().filter(|&only| moved.next().is_none() && dims[only].irregular >> lane & 1 == 0)
}

/// `scale` multiplies the slopes.
fn pattern(node: &Node, layout: Layout, dims: &[Span], lane: Option<usize>, scale: f32) -> Pattern {
    let Some(lane) = lane.filter(|&lane| dims.iter().any(|span| span.varies_with() >> lane & 1 == 1)) else {
        return Pattern::Uniform;
    };
    let Some(along) = lane_dimension(dims, lane) else { return Pattern::Scattered };
    let inside = node.order.iter().take_while(|&&dimension| dimension != along);
    let stride = match layout {
        Layout::Buffer => inside.map(|&dimension| node.extents[dimension] as f32).product(),
        Layout::Tile(inner) if inner.is_none_or(|inner| inner == along) => 1.0,
        Layout::Tile(_) => return Pattern::Columns,
    };
    match stride * dims[along].slope(lane) * scale {
        1.0 => Pattern::Contiguous,
        step if step == 0.5 || [1.0, 2.0, 3.0, 4.0].contains(&step.abs()) => Pattern::Strided,
        step if step.abs() * node.profile.point_bytes > 128.0 => Pattern::Columns,
        _ => Pattern::Scattered,
    }
}

/// Prices the stages of one Func.
pub struct Pricer<'a> {
    pub dag: &'a Dag,
    pub weights: &'a Weights,
    pub func: FuncId,
    pub form: Form,
    /// Where it stores, and where each Func that it reads is.
    pub layout: Layout,
    pub layout_of: &'a dyn Fn(FuncId) -> Layout,
}

impl Pricer<'_> {
    /// Also sets how far the steps are unrolled.
    pub fn rate(&self, index: usize, body: &Body, loops: &mut Loops) -> Rate {
        let (node, weights, lane) = (self.dag.node(self.func), self.weights, loops.lane);
        let (stage, points) = (&node.stages[index], loops.unrolled.iter().product::<i64>() as f32);
        let (mut rate, mut operations) = (Rate { row: weights.row, block: 0.0 }, 0.0);
        for &(varies, count) in &body.work {
            match lane.is_some_and(|lane| varies >> lane & 1 == 1) {
                true => operations += count,
                false => rate.row += count * weights.scalar * if varies == 0 { INVARIANT_SHARE } else { 1.0 },
            }
        }
        rate.block += operations * weights.operation;
        let add = |rate: &mut Rate, pattern: Pattern, count: f32, contiguous: f32| {
            rate.row += count * weights.scalar * if pattern == Pattern::Uniform { 1.5 } else { 0.5 };
            rate.block += count
                * match pattern {
                    Pattern::Uniform => 0.0,
                    Pattern::Contiguous => contiguous,
                    Pattern::Strided => contiguous + weights.strided,
                    Pattern::Scattered => contiguous + weights.gather,
                    Pattern::Columns => contiguous + 2.8 * weights.gather,
                };
        };
        for read in &body.reads {
            let (callee, layout) = (self.dag.node(read.func), (self.layout_of)(read.func));
            if read.times == 1.0 && read.dims.iter().all(Span::is_constant) {
                rate.row += read.count * weights.scalar * INVARIANT_SHARE;
                continue;
            }
            rate.row += if read.is_clamped { read.count * read.times * weights.clamp } else { 0.0 };
            let widening = if callee.is_narrow && layout == Layout::Buffer { weights.operation } else { 0.0 };
            add(
                &mut rate,
                pattern(callee, layout, &read.dims, lane, 1.0),
                read.count * read.times * callee.profile.words,
                weights.load + widening,
            );
        }

        let words = points * node.profile.words;
        if self.form == Form::Registers && index > 0 {
            let is_plain = operations <= 2.0 * points && stage.count(false) >= MIN_CONTRACTION_STEPS;
            if let Some(block) = self.microkernel(stage, body, lane, points).filter(|_| is_plain) {
                loops.unrolled_steps = 1;
                return Rate { row: 0.0, block: block + points * MULTIPLY_ADD_CYCLES };
            }
            let steps = (UNROLLED_SIZE / body.size).clamp(1.0, MAX_UNROLLED_STEPS).floor();
            loops.unrolled_steps = steps as i64;
            rate.block += words * (weights.load + weights.store) / steps;
            rate.row -= weights.row * (1.0 - 1.0 / steps);
        } else if loops.is_atomic {
            // A float sum is compensated, and other cores contend for a buffer.
            let factors = [!node.has_exact_atomics, self.layout == Layout::Buffer].map(|it| if it { 3.5 } else { 1.0 });
            rate.block += words * weights.atomic * factors[0] * factors[1];
        } else {
            let scale = lane.and_then(|lane| loops.unrolled.get(lane)).map_or(1.0, |&size| size as f32);
            let stored = pattern(node, self.layout, &stage.place, lane, scale);
            let is_scattered = matches!(stored, Pattern::Scattered | Pattern::Columns);
            add(&mut rate, stored, words, weights.store + if is_scattered { weights.scatter } else { 0.0 });
            add(&mut rate, stored, if index > 0 { words } else { 0.0 }, weights.load);
        }
        rate
    }

    /// The cycles for a block's loads, if the stage multiplies a vector by a scalar, and both are just loaded.
    fn microkernel(&self, stage: &Stage, body: &Body, lane: Option<usize>, points: f32) -> Option<f32> {
        let ([first, second], true) = (&body.reads[..], stage.is_contraction) else { return None };
        let (mut cycles, mut vectors) = (0.0, 0);
        for read in [first, second] {
            let (callee, layout) = (self.dag.node(read.func), (self.layout_of)(read.func));
            let is_vector = match pattern(callee, layout, &read.dims, lane, 1.0) {
                Pattern::Uniform if read.times == 1.0 => false,
                Pattern::Contiguous if read.times == 1.0 => true,
                _ => return None,
            };
            (cycles, vectors) =
                (cycles + read.count * if is_vector { 4.0 } else { 0.1 }, vectors + u32::from(is_vector));
            if layout == Layout::Buffer {
                // A narrow operand rules the microkernel out. Its cost is priced apart, so that staging either one gains.
                cycles += if callee.is_narrow { 20.0 * read.count + 12.0 * points } else { 0.0 };
                // Steps down a buffer's columns meet in a few sets of the cache, so such an operand is packed.
                let innermost_loop = self.dag.node(self.func).extents.len();
                let is_column = callee.order.first().is_some_and(|&it| read.dims[it].slope(innermost_loop) == 0.0);
                cycles += if is_column && callee.bytes() > self.dag.l2_bytes() / 2.0 { 24.0 } else { 0.0 };
            }
        }
        (vectors == 1).then_some(cycles)
    }
}
