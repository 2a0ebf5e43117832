//! Runs bytecode.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `scalar` | The scalar machine, which has the control flow |
//! | `streams` | A segment's addresses, and the blocks at a border |
//! | `accumulator` | The vector machine |
//! | `calls`, `math`, `accesses` | Its longer operations |
//! | `block` | What they all see of a segment |
//! | `contraction` | The microkernel for sums of products |
//! | `atomic` | Atomic operations |

mod accesses;
mod accumulator;
mod atomic;
mod block;
mod calls;
mod contraction;
mod math;
mod scalar;
mod streams;

use std::ops::Range;

use crate::code::{Code, IOTA, Location, ROWS, STRIP_LANES, THREAD_ID, WORKGROUP_ID};
use crate::memory::Span;
use crate::{Error, InstructionSet};

/// Of each memory in scratch: a cache line.
pub const ALIGNMENT: u64 = 64;
/// Scratch goes on for this many bytes a lane of a block, so that the widest load may start at its last element.
const SLACK: u64 = 32;
/// The instructions between two polls of whether to stop.
const FUEL: i64 = 50_000;

pub struct Machine<'a> {
    code: &'a Code,
    instruction_set: InstructionSet,
    memories: Vec<Span<'a>>,
    /// [`ROWS`] for all the strips that take turns.
    all_rows: Span<'a>,
    /// Whether other threads write the buffers too.
    is_shared: bool,
    streams: streams::Streams<'a>,
    fuel: i64,
    should_stop: &'a dyn Fn() -> bool,
}

/// The bytes of scratch that `code` takes, and its copies of the registers.
pub fn scratch_needs(code: &Code) -> (u64, u64) {
    let bytes: u64 = (0..code.memories.len()).map(|memory| scratch_bytes(code, memory)).sum();
    (bytes + SLACK * u64::from(code.geometry.block_lanes), live_strips(code))
}

fn live_strips(code: &Code) -> u64 {
    if code.geometry.takes_turns { strips(code).count() as u64 } else { 1 }
}

fn scratch_bytes(code: &Code, memory: usize) -> u64 {
    let Location::Scratch(bytes) = code.memories[memory] else { return 0 };
    u64::from(bytes).next_multiple_of(ALIGNMENT) * if memory == ROWS.into() { live_strips(code) } else { 1 }
}

/// The first thread of each strip that the driver starts.
fn strips(code: &Code) -> impl Iterator<Item = [u32; 3]> + use<> {
    let geometry = code.geometry;
    let mut counts = if geometry.takes_turns { geometry.workgroup_size } else { [1; 3] };
    counts[geometry.lane_axis] = geometry.workgroup_size[geometry.lane_axis].div_ceil(geometry.strip_lanes);
    (0..counts.iter().product::<u32>()).map(move |index| {
        let mut thread = position(index.into(), counts);
        thread[geometry.lane_axis] *= geometry.strip_lanes;
        thread
    })
}

fn position(index: u64, extents: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = extents.map(u64::from);
    [index % width, index / width % height, index / width / height].map(|coordinate| coordinate as u32)
}

impl<'a> Machine<'a> {
    pub fn new(
        code: &'a Code,
        instruction_set: InstructionSet,
        buffers: &[Span<'a>],
        mut scratch: Span<'a>,
        is_shared: bool,
        should_stop: &'a dyn Fn() -> bool,
    ) -> Self {
        let (mut buffers, mut memories) = (buffers.iter(), Vec::with_capacity(code.memories.len()));
        for (memory, location) in code.memories.iter().enumerate() {
            memories.push(match location {
                Location::Buffer { .. } => *buffers.next().expect("binding has counted the buffers"),
                // It runs on to the end of scratch, since a block reads past the last lane.
                Location::Scratch(_) => scratch,
            });
            scratch = scratch.rest(scratch_bytes(code, memory) as u32);
        }
        let iota = memories[usize::from(IOTA)];
        (0..scratch_bytes(code, IOTA.into()) as u32 / 4).for_each(|lane| iota.set(4 * lane, 4, lane));
        let (all_rows, streams) = (memories[usize::from(ROWS)], streams::Streams::default());
        Self { code, instruction_set, memories, all_rows, is_shared, streams, fuel: 0, should_stop }
    }

    /// `registers` starts with the program's first values, and has room for a copy for each strip that takes turns.
    pub fn run_workgroups(
        &mut self,
        workgroups: Range<u64>,
        grid: [u32; 3],
        registers: &mut [u32],
    ) -> Result<(), Error> {
        let (code, count) = (self.code, self.code.registers.len());
        let (geometry, strips) = (code.geometry, Vec::from_iter(strips(code)));
        let copies = if geometry.takes_turns { strips.len() } else { 1 };
        let row_bytes = scratch_bytes(code, ROWS.into()) as u32 / copies as u32;
        for workgroup in workgroups {
            registers[WORKGROUP_ID..][..3].copy_from_slice(&position(workgroup, grid));
            let mut start = self.run_scalar(0, &mut registers[..count])?;
            (1..copies).for_each(|copy| registers.copy_within(..count, copy * count));
            while start < code.scalar.len() {
                self.spend(code.scalar.len() * strips.len())?;
                let mut end = start;
                for (strip, thread) in strips.iter().enumerate() {
                    let copy = strip.min(copies - 1);
                    let registers = &mut registers[copy * count..][..count];
                    let lanes = geometry.workgroup_size[geometry.lane_axis] - thread[geometry.lane_axis];
                    registers[THREAD_ID..][..3].copy_from_slice(thread);
                    registers[STRIP_LANES] = lanes.min(geometry.strip_lanes);
                    self.memories[usize::from(ROWS)] = self.all_rows.rest(copy as u32 * row_bytes);
                    // Barriers are in uniform control flow, so all strips stop at the same one.
                    end = self.run_scalar(start, registers)?;
                }
                start = end;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn spend(&mut self, instructions: usize) -> Result<(), Error> {
        self.fuel -= instructions as i64;
        if self.fuel < 0 {
            self.fuel = FUEL;
            if (self.should_stop)() {
                return Err(Error::Stopped);
            }
        }
        Ok(())
    }

    /// Whether an atomic operation on `memory` has to be atomic.
    #[inline]
    fn is_contended(&self, memory: u16) -> bool {
        self.is_shared && matches!(self.code.memories[usize::from(memory)], Location::Buffer { .. })
    }
}
