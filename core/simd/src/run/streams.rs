//! Runs a segment: resolves its streams to addresses, and splits its lanes into the interior and the borders.
//!
//! In the interior every load is direct. At a border, where a clamp acts or a block would read outside its buffer, the
//! stream is *staged*: copied to scratch as it would lie if the buffer went on. So one code serves for both.

use std::ops::{Range, RangeInclusive};

use super::block::{Context, Cursor};
use super::{Machine, accumulator};
use crate::code::{STAGING, Segment, Stream};
use crate::instruction_set::with_token;
use crate::memory::Span;

#[derive(Default)]
pub struct Streams<'a> {
    cursors: Vec<Cursor<'a>>,
    borders: Vec<Border>,
}

/// A stream that has a border among the lanes in hand.
struct Border {
    stream: usize,
    bias: u32,
    /// The byte at which the stream's coordinate is 0.
    origin: i64,
    /// The lanes at which a direct block may start.
    direct: RangeInclusive<i64>,
}

/// A stream with the values of its registers. Its *coordinate* is `(start + slope * lane) >> shift`.
struct Resolved<'a> {
    stream: &'a Stream,
    base: i32,
    start: i64,
    low: i64,
    high: i64,
}

impl<'a> Resolved<'a> {
    #[inline(always)]
    fn new(stream: &'a Stream, registers: &[u32]) -> Self {
        let get = |index: usize| registers[stream.registers[index] as usize] as i32;
        Self { stream, base: get(0), start: get(1).into(), low: get(2).into(), high: get(3).into() }
    }

    #[inline(always)]
    fn coordinate(&self, lane: u32) -> i64 {
        (self.start + i64::from(self.stream.pattern.slope) * i64::from(lane)) >> self.stream.pattern.shift
    }

    /// The bytes from one coordinate to the next.
    #[inline(always)]
    fn unit(&self) -> i64 {
        i64::from(self.stream.pattern.scale) * i64::from(self.stream.pattern.size)
    }

    /// The index wraps as the kernel's does.
    #[inline(always)]
    fn address(&self, coordinate: i64) -> i64 {
        let pattern = self.stream.pattern;
        let index = self.base.wrapping_add(pattern.offset).wrapping_add(pattern.scale.wrapping_mul(coordinate as i32));
        i64::from(index) * i64::from(pattern.size)
    }

    /// The first lane whose coordinate is at least this.
    #[inline]
    fn first_lane_from(&self, coordinate: i64) -> i64 {
        let distance = (coordinate << self.stream.pattern.shift) - self.start;
        match self.stream.pattern.slope {
            1 => distance,
            slope => (distance - 1).div_euclid(slope.into()) + 1,
        }
    }
}

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn run_segment(&mut self, segment: &Segment, registers: &[u32], lanes: Range<u32>) {
        let block = self.code.geometry.block_lanes;
        self.resolve(segment, registers, &lanes);
        if self.streams.borders.is_empty() {
            return self.run_blocks(segment, registers, lanes);
        }
        let (mut first, mut last) = (0, i64::from(lanes.end));
        for Border { direct, .. } in &self.streams.borders {
            (first, last) = (first.max(*direct.start()), last.min(*direct.end()));
        }
        let mut lane = lanes.start;
        while lane < lanes.end {
            let is_interior = (first..=last).contains(&lane.into());
            let blocks = if is_interior { (last as u32 - lane) / block + 1 } else { 1 };
            let part = lane..lanes.end.min(lane + blocks * block);
            lane = part.end;
            for border in &self.streams.borders {
                let stream = &segment.streams[border.stream];
                let mut cursor = Cursor { span: self.memories[usize::from(stream.pattern.memory)], bias: border.bias };
                if !border.direct.contains(&part.start.into()) {
                    let staging = self.memories[usize::from(STAGING)];
                    cursor = stage(&Resolved::new(stream, registers), border, cursor.span, staging, &part);
                }
                self.streams.cursors[border.stream] = cursor;
            }
            self.run_blocks(segment, registers, part);
        }
    }

    #[inline(always)]
    fn resolve(&mut self, segment: &Segment, registers: &[u32], lanes: &Range<u32>) {
        self.streams.borders.clear();
        if self.streams.cursors.len() < segment.streams.len() {
            self.streams.cursors.resize(segment.streams.len(), Cursor { span: self.all_rows, bias: 0 });
        }
        for (index, stream) in segment.streams.iter().enumerate() {
            let (pattern, span) = (stream.pattern, self.memories[usize::from(stream.pattern.memory)]);
            let mut element = registers[stream.registers[0] as usize].wrapping_add(pattern.offset as u32);
            let mut is_direct = pattern.shift == 0;
            if pattern.is_clamped {
                let resolved = Resolved::new(stream, registers);
                element = element.wrapping_add((resolved.start as u32).wrapping_mul(pattern.scale as u32));
                is_direct &= resolved.low <= resolved.coordinate(lanes.start)
                    && resolved.coordinate(lanes.end - 1) <= resolved.high;
            }
            let bias = element.wrapping_mul(pattern.size.into());
            self.streams.cursors[index] = Cursor { span, bias };
            if stream.staging.is_some() {
                let step = pattern.step() as u32;
                let first = i64::from(bias.wrapping_add(step * lanes.start));
                let end = first + i64::from(step * (lanes.end - 1 - lanes.start)) + i64::from(stream.reach.end);
                if !is_direct || first + i64::from(stream.reach.start) < 0 || end > span.len().into() {
                    self.find_border(index, stream, registers, lanes);
                }
            }
        }
    }

    /// Resolves a stream that may have a border.
    #[inline(never)]
    fn find_border(&mut self, index: usize, stream: &Stream, registers: &[u32], lanes: &Range<u32>) {
        let (pattern, span) = (stream.pattern, self.streams.cursors[index].span);
        let resolved = Resolved::new(stream, registers);
        let (first, last) = (resolved.coordinate(lanes.start), resolved.coordinate(lanes.end - 1));
        let (unit, reach) = (resolved.unit(), i64::from(stream.reach.start)..i64::from(stream.reach.end));
        let origin = resolved.address(first) - first * unit;
        // With a shift the coordinate isn't linear, and the load adds all of it.
        let bias = (origin + if pattern.shift == 0 { resolved.start * unit } else { 0 }) as u32;
        self.streams.cursors[index].bias = bias;

        let (mut from, mut to) = (i64::MIN, i64::MAX);
        if origin + first * unit + reach.start < 0 {
            from = resolved.first_lane_from((-origin - reach.start - 1).div_euclid(unit) + 1);
        }
        let room = i64::from(span.len()) - origin - reach.end;
        if last * unit > room {
            to = resolved.first_lane_from(room.div_euclid(unit) + 1) - 1;
        }
        if pattern.is_clamped && first < resolved.low {
            from = from.max(resolved.first_lane_from(resolved.low));
        }
        if pattern.is_clamped && last > resolved.high {
            to = to.min(resolved.first_lane_from(resolved.high + 1) - i64::from(self.code.geometry.block_lanes));
        }
        if (from, to) != (i64::MIN, i64::MAX) {
            self.streams.borders.push(Border { stream: index, bias, origin, direct: from..=to });
        }
    }

    fn run_blocks(&mut self, segment: &Segment, registers: &[u32], lanes: Range<u32>) {
        let (cursors, locations) = (&mut self.streams.cursors[..], &self.code.memories[..]);
        let mut context = Context { segment, cursors, registers, locations, is_shared: self.is_shared };
        with_token!(self.instruction_set, simd => accumulator::run(simd, &mut context, lanes));
    }
}

/// Copies what one block reads of a stream, and gives a cursor for the copy.
fn stage<'a>(resolved: &Resolved, border: &Border, memory: Span, staging: Span<'a>, lanes: &Range<u32>) -> Cursor<'a> {
    let Stream { pattern, ref reach, staging: place, .. } = *resolved.stream;
    let (staging, unit) = (staging.rest(place.unwrap_or(0)), resolved.unit());
    let first = resolved.coordinate(lanes.start);
    let start = border.origin + first * unit + i64::from(reach.start);
    let (from, to) = (start.max(0), (start + reach.len() as i64).min(memory.len().into()));
    if from < to {
        staging.rest((from - start) as u32).copy_from(memory.slice(from as u32, (to - from) as u32));
    }
    if pattern.is_clamped {
        let (size, end) = (pattern.size.into(), resolved.coordinate(lanes.end - 1) + 1);
        let sides = [(first..resolved.low.min(end), resolved.low), (first.max(resolved.high + 1)..end, resolved.high)];
        for (coordinates, edge) in sides {
            let element = memory.get(resolved.address(edge) as u32, size);
            coordinates.for_each(|coordinate| staging.set(((coordinate - first) * unit) as u32, size, element));
        }
    }
    Cursor { span: staging, bias: border.bias.wrapping_sub(start as u32) }
}
