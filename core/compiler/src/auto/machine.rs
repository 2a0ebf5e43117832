//! How long a kernel takes, from a count of what it does. The constants were fitted to kernels timed on an H100.

use super::piece::Span;
use tintype_plan::Target;

/// The threads that keep one core busy.
const THREADS_PER_CORE: f32 = 496.0;
const CORE_THREADS: f32 = 2048.0;
const CORE_REGISTERS: f32 = 65_536.0;
/// Less than a core has, since what workgroups take is lost to its cache.
const CORE_SHARED_BYTES: f32 = 56.0 * 1024.0;
const MOST_REGISTERS: f32 = 240.0;
/// The cycles that an instruction takes to reach a core for the first time.
const FIRST_FETCH: f32 = 7.0;
const CYCLE: f32 = 1.0 / 1.75e9;
const LINE_BYTES: f32 = 128.0;
/// Past this many operations a kernel no longer fits the instruction cache, and drivers are slow to compile it.
const LARGE_CODE: f32 = 4500.0;

const CODE: f32 = 3e-5;

/// What one workgroup of a kernel does.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub workgroups: f32,
    pub threads: f32,
    /// Instructions, each for a whole warp.
    pub issued: f32,
    /// Cycles of the load and store unit, for buffers and for workgroup memory.
    pub transfers: f32,
    pub shared_transfers: f32,
    /// Bytes through the device's cache.
    pub cached_bytes: f32,
    /// Bytes to and from device memory, for the whole kernel.
    pub memory_bytes: f32,
    /// One thread's instructions, and how often it waits for memory and at a barrier.
    pub path: f32,
    pub waits: f32,
    pub barriers: f32,
    /// The cycles of its loads from buffers, those in loops counting more, since a round starts its loads late.
    pub loads_awaited: f32,
    pub registers: f32,
    pub shared_bytes: f32,
    pub code: f32,
    pub buffers: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    cores: f32,
    bindings: f32,
    /// Cycles of a core, for each unit of the tally's fields of these names.
    pub issued: f32,
    pub transfers: f32,
    pub shared_transfers: f32,
    pub cached_bytes: f32,
    pub memory_bytes: f32,
    pub waits: f32,
    pub barriers: f32,
    /// Registers for each value that is kept.
    pub registers: f32,
    /// What each operation adds to the share of the time that is worth giving for smaller code, which compiles sooner.
    pub code: f32,
    /// Seconds between dependent kernels.
    pub dispatch: f32,
}

impl Machine {
    pub fn new(target: &Target) -> Self {
        Self {
            cores: target.speed.saturating_threads as f32 / THREADS_PER_CORE,
            bindings: target.limits.storage_bindings as f32,
            issued: 0.19,
            transfers: 1.15,
            shared_transfers: 0.87,
            waits: 720.0,
            cached_bytes: 1.0 / 55.0,
            memory_bytes: 1.0 / 13.5,
            barriers: 40.0,
            registers: 0.45,
            code: CODE,
            dispatch: 2.2e-6,
        }
    }

    /// The same machine, with each constant off by a factor of up to 2.5.
    pub fn astray(mut self, seed: u32) -> Self {
        let mut state = seed;
        for constant in [
            &mut self.issued,
            &mut self.transfers,
            &mut self.shared_transfers,
            &mut self.cached_bytes,
            &mut self.memory_bytes,
            &mut self.waits,
            &mut self.barriers,
            &mut self.registers,
            &mut self.code,
            &mut self.dispatch,
        ] {
            state = state.wrapping_mul(0x2c92_77b5).wrapping_add(0xac56_4b05).rotate_left(15);
            *constant *= 2.5f32.powf((state >> 8) as f32 / (1 << 23) as f32 - 1.0);
        }
        // Tuning is for those who will wait for the compiler, but not for ever.
        self.code = self.code.max(0.7 * CODE);
        self
    }

    pub fn seconds(&self, tally: &Tally) -> f32 {
        let warps = (tally.threads / 32.0).ceil();
        let wanted = 24.0 + self.registers * tally.registers + (tally.code / 50.0).min(60.0);
        let granted = wanted.min(MOST_REGISTERS).min(CORE_REGISTERS / (32.0 * warps));
        let fitting = (CORE_THREADS / (32.0 * warps))
            .min(CORE_REGISTERS / (32.0 * warps * granted))
            .min(CORE_SHARED_BYTES / (tally.shared_bytes + 1024.0))
            .clamp(1.0, 32.0)
            .floor();
        let each_core = tally.workgroups / self.cores;
        let busiest = if each_core < 8.0 { each_core.ceil() } else { each_core + 0.5 };
        let spills = 1.0 + (wanted - granted) / 45.0;
        let fetching = (tally.code / LARGE_CODE).max(1.0);

        let stalls = self.waits * (tally.waits + tally.loads_awaited / 48.0) + self.barriers * tally.barriers;
        let limits = [
            busiest * (tally.issued * self.issued * spills * fetching + 0.4 * self.barriers * tally.barriers),
            busiest * (tally.transfers * self.transfers + tally.shared_transfers * self.shared_transfers) * spills,
            each_core * tally.cached_bytes * self.cached_bytes,
            tally.memory_bytes * self.memory_bytes / self.cores,
            busiest / fitting.min(busiest) * (1.7 * tally.path * fetching + stalls),
        ];
        // They overlap, but never perfectly, and less so where few workgroups share a core.
        let crowding = if tally.barriers > 0.0 { 0.25 } else { 0.08 } / fitting;
        let extremeness = 0.02 * ((tally.threads / 200.0).log2().abs() - 0.65).max(0.0);
        let longest = limits.into_iter().fold(1.0, f32::max);
        let overlapped = longest * limits.into_iter().map(|limit| (limit / longest).powi(3)).sum::<f32>().cbrt();
        let cycles = overlapped * (1.0 + tally.shared_bytes / 5e5 + crowding + extremeness)
            + FIRST_FETCH * (tally.code - 400.0).max(0.0);

        let copies = (tally.buffers - self.bindings).max(0.0);
        // The longer a kernel runs, the more compiling it is worth.
        let bulk = self.code * tally.code / (cycles * CYCLE / 2e-4).max(1.0).sqrt();
        (cycles * CYCLE + self.dispatch) * (1.0 + 0.3 * copies) * (1.0 + bulk + (5.0 * bulk).powi(3))
    }
}

/// How a Func lies in memory.
pub struct Rows<'a> {
    /// The first coordinate and the extent of each dimension, innermost first, with its place among the spans.
    pub dimensions: &'a [(usize, i64, i64)],
    pub element_bytes: f32,
    pub is_global: bool,
    /// Rows start on 16 bytes.
    pub is_padded: bool,
}

/// The instructions with which a thread moves `count` points of a box, and the cycles that each takes for a warp.
pub fn accesses(spans: &[Span], count: f32, rows: &Rows) -> (f32, f32) {
    let Some((&(first, origin, extent), mut outer)) = rows.dimensions.split_first() else { return (count, 1.0) };
    let mut row = spans[first];
    (row.own.0, row.own.1) = (row.own.0 - origin, row.own.1 - origin);
    // Interleaved channels share a row with the next dimension.
    if let Some((&(next, origin, _), rest)) = outer.split_first().filter(|_| rows.is_global && extent <= 8) {
        let next = &spans[next];
        (row.own.0, row.own.1) =
            (row.own.0 + (next.own.0 - origin) * extent, row.own.1 + (next.own.1 - origin) * extent);
        row.alignment = row.alignment.min(next.alignment + extent.trailing_zeros());
        row.pitch = if row.lanes > 1.0 { row.pitch } else { next.pitch * extent as f32 };
        (row.lanes, row.is_scattered, outer) = (row.lanes * next.lanes, row.is_scattered || next.is_scattered, rest);
    }
    let aligned_bytes = (1u32 << row.alignment.min(8)) as f32 * rows.element_bytes;
    let unit_bytes = if aligned_bytes >= 16.0 && rows.is_padded {
        16.0
    } else if aligned_bytes >= 4.0 {
        4.0
    } else {
        rows.element_bytes
    };
    let per_unit = (unit_bytes / rows.element_bytes).max(1.0) as i64;
    let units = (row.own.1.div_euclid(per_unit) - row.own.0.div_euclid(per_unit) + 1) as f32;
    let all_rows: f32 = outer.iter().map(|&(place, ..)| spans[place].extent()).product();
    // In a sparse box, short runs straddle their units.
    let instructions = (units * all_rows).min(count / (per_unit as f32).sqrt().min(row.extent())).max(count.min(1.0));

    let (mut distinct_rows, mut stride, mut row_words, mut is_scattered) = (1.0, (extent + 3) / 4 * 4, 0, false);
    for &(place, _, extent) in outer {
        let span = &spans[place];
        distinct_rows *= (span.lanes * span.pitch.min(1.0)).max(1.0);
        row_words += if span.lanes > 1.0 { span.pitch.max(1.0) as i64 * (stride % 32) } else { 0 };
        (stride, is_scattered) = (stride.wrapping_mul(extent) % 32, is_scattered || span.is_scattered);
    }
    let row_bytes = (row.lanes * (row.pitch * rows.element_bytes).min(LINE_BYTES)).max(unit_bytes);
    let lines = distinct_rows * (row_bytes / LINE_BYTES).ceil();
    let cycles = match (rows.is_global, is_scattered || row.is_scattered) {
        (true, true) => 1.0 + lines.min(32.0) / 3.0,
        (false, true) => lines.min(3.0),
        (false, false) if row_words % 32 != 0 => (distinct_rows * row_bytes / LINE_BYTES).ceil(),
        _ => lines,
    };
    (instructions, cycles.clamp(if unit_bytes > 4.0 && rows.is_global { 2.0 } else { 1.0 }, 32.0))
}
