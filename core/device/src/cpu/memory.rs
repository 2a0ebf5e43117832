//! Where a plan's buffers lie on the host: in the caller's arrays if they can, and otherwise in blocks of its own.

use std::ops::Range;

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::suggest::byte_size;
use tintype_plan::{BufferId, Layout, Part, Plan, PortBuffer, Role, RunShape, slots};
use tintype_simd::Binding;

const CACHE_LINE_BYTES: usize = 64;
/// Kernels may update an output with atomics.
const OUTPUT_ALIGNMENT: usize = 4;

/// The memory that a plan's runs share. None is allocated until a run needs it, and none is cleared between runs.
pub(super) struct Memory {
    /// By buffer: an index into `blocks`, which intermediates share where their lives allow.
    locations: Vec<usize>,
    blocks: Vec<Block>,
}

struct Block {
    bytes: u64,
    /// Empty, or long enough to start the block on a cache line.
    storage: Vec<u8>,
}

/// The memory of one run.
pub(super) struct Buffers<'a> {
    plan: &'a Plan,
    shape: &'a RunShape,
    locations: &'a [usize],
    inputs: &'a [&'a [u8]],
    /// For each output that is staged, the caller's array.
    staged_outputs: Vec<Option<&'a mut [u8]>>,
    /// The blocks, and then by buffer the memory that is used in place of its block.
    bindings: Vec<Option<Binding<'a>>>,
}

impl Memory {
    pub fn new(plan: &Plan) -> Self {
        let (mut locations, mut blocks) = (vec![None; plan.buffers.len()], Vec::new());
        let mut add = |bytes| {
            blocks.push(Block { bytes, storage: Vec::new() });
            blocks.len() - 1
        };
        for slot in slots::assign(plan) {
            let block = add(slot.bytes);
            slot.buffers.iter().for_each(|id| locations[id.index()] = Some(block));
        }
        let locations =
            locations.into_iter().zip(&plan.buffers).map(|(slot, it)| slot.unwrap_or_else(|| add(it.bytes)));
        Self { locations: locations.collect(), blocks }
    }

    pub fn free(&mut self) {
        self.blocks.iter_mut().for_each(|block| block.storage = Vec::new());
    }

    /// The arrays must have the lengths that `shape` gives. `used` are the buffers that need memory.
    pub fn bind<'a>(
        &'a mut self,
        (plan, shape, ports): (&'a Plan, &'a RunShape, &[PortBuffer]),
        used: &[BufferId],
        inputs: &'a [&'a [u8]],
        outputs: &'a mut [&mut [u8]],
    ) -> Result<Buffers<'a>, Diagnostic> {
        let mut in_place: Vec<_> = (plan.buffers.iter())
            .map(|buffer| if let Role::Constant(table) = &buffer.role { Some(Binding::Read(table)) } else { None })
            .collect();
        let range_of = |it: &PortBuffer| contiguous_range(plan, shape, it);
        for buffer in ports.iter().filter(|it| it.port < inputs.len()) {
            in_place[buffer.buffer.index()] = range_of(buffer).map(|range| Binding::Read(&inputs[buffer.port][range]));
        }
        let mut staged_outputs = Vec::new();
        for (port, array) in (inputs.len()..).zip(outputs) {
            let parts = ports.iter().filter(|it| it.port == port).map(|it| Some((it.buffer, range_of(it)?)));
            staged_outputs.push(split_among(parts.collect(), array, &mut in_place));
        }
        for id in used.iter().filter(|id| in_place[id.index()].is_none()) {
            self.blocks[self.locations[id.index()]].allocate(&plan.buffers[*id].name)?;
        }
        let bindings =
            self.blocks.iter_mut().map(|block| Some(Binding::Write(block.aligned()))).chain(in_place).collect();
        Ok(Buffers { plan, shape, locations: &self.locations, inputs, staged_outputs, bindings })
    }
}

impl Block {
    /// The system's zeros cost nothing until they are touched.
    fn allocate(&mut self, name: &str) -> Result<(), Diagnostic> {
        if self.storage.is_empty() {
            let length = usize::try_from(self.bytes).ok().and_then(|bytes| bytes.checked_add(CACHE_LINE_BYTES));
            self.storage = length.and_then(|it| bytemuck::allocation::try_zeroed_vec(it).ok()).ok_or_else(|| {
                let message = format!("there is not enough memory for `{name}`, which takes {}", byte_size(self.bytes));
                Diagnostic::out_of_memory(None, message)
                    .hint("with a smaller memory budget (`--memory`), the run would go in tiles")
            })?;
        }
        Ok(())
    }

    fn aligned(&mut self) -> &mut [u8] {
        let start = self.storage.as_ptr().addr().wrapping_neg() % CACHE_LINE_BYTES;
        self.storage.get_mut(start..).unwrap_or_default()
    }
}

/// The bytes of the caller's array that are exactly a port's buffer, if any are.
fn contiguous_range(plan: &Plan, shape: &RunShape, it: &PortBuffer) -> Option<Range<usize>> {
    let first = it.part.runs(&extents(&shape.ports[it.port])).next().filter(|_| corner(plan, shape, it).is_none())?;
    (first.len() as u64 == plan.buffers[it.buffer].bytes && it.part.layout.elements() > 0).then_some(first)
}

/// The layout of the caller's array, if it fills only a corner of the buffer in a plan for a capacity.
fn corner<'a>(plan: &Plan, shape: &'a RunShape, it: &PortBuffer) -> Option<&'a Layout> {
    let own = &shape.ports[it.port];
    (plan.signature.port_layouts().nth(it.port)?.extents() != own.extents()).then_some(own)
}

fn extents(layout: &Layout) -> Vec<usize> {
    layout.extents().iter().map(|&extent| extent as usize).collect()
}

/// Gives each of an output's buffers its range of the caller's array, or else gives the array back.
fn split_among<'a>(
    parts: Option<Vec<(BufferId, Range<usize>)>>,
    mut array: &'a mut [u8],
    in_place: &mut [Option<Binding<'a>>],
) -> Option<&'a mut [u8]> {
    let Some(mut parts) = parts else { return Some(array) };
    tintype_ir::sort::by_key(&mut parts, |(_, range)| range.start);
    let is_aligned = |start: usize| (array.as_ptr().addr() + start).is_multiple_of(OUTPUT_ALIGNMENT);
    let end = parts.iter().try_fold(0, |end, (_, range)| (range.start == end && is_aligned(end)).then_some(range.end));
    if end != Some(array.len()) {
        return Some(array);
    }
    for (buffer, range) in parts {
        let (part, rest) = array.split_at_mut(range.len());
        (in_place[buffer.index()], array) = (Some(Binding::Write(part)), rest);
    }
    None
}

impl Buffers<'_> {
    /// Lends out the buffers, which must be those of one step, each with whether it is written.
    pub fn lend(&mut self, wanted: impl Iterator<Item = (BufferId, bool)>) -> Vec<Binding<'_>> {
        let wanted: Vec<_> = wanted.map(|(id, is_written)| (self.location(id), is_written)).collect();
        let mut all: Vec<_> = self.bindings.iter_mut().map(Option::as_mut).collect();
        let lend = |(location, is_written): (usize, bool)| match all[location].take() {
            Some(Binding::Write(bytes)) => {
                if is_written {
                    Binding::Write(bytes)
                } else {
                    Binding::Read(bytes)
                }
            }
            Some(Binding::Read(bytes)) => Binding::Read(bytes),
            None => unreachable!("the buffers of one step share no memory"),
        };
        wanted.into_iter().map(lend).collect()
    }

    pub fn read(&self, id: BufferId) -> &[u8] {
        match &self.bindings[self.location(id)] {
            Some(Binding::Write(bytes)) => bytes,
            Some(Binding::Read(bytes)) => bytes,
            None => &[],
        }
    }

    /// Its block, which is not where a buffer that is used in place lies.
    pub fn block(&mut self, id: BufferId) -> &mut [u8] {
        block(&mut self.bindings, self.locations[id.index()])
    }

    pub fn copy(&mut self, from: BufferId, to: BufferId, offset: usize) {
        let length = self.plan.buffers[from].bytes as usize;
        if let [Binding::Read(from), Binding::Write(to)] = &mut self.lend([(from, false), (to, true)].into_iter())[..] {
            to[offset..][..length].copy_from_slice(&from[..length]);
        }
    }

    /// Copies an input into its block, or an output out of it, unless it is used in place.
    pub fn transfer(&mut self, it: &PortBuffer) {
        if self.location(it.buffer) != self.locations[it.buffer.index()] || self.shape.ports[it.port].elements() == 0 {
            return;
        }
        // One side is a box of the other, and so is filled in order.
        let corner = corner(self.plan, self.shape, it);
        let runs = match corner {
            Some(corner) => Part::whole(corner).runs(&extents(&it.part.layout)),
            None => it.part.runs(&extents(&self.shape.ports[it.port])),
        };
        let block = block(&mut self.bindings, self.locations[it.buffer.index()]);
        for (index, run) in runs.enumerate() {
            let packed = index * run.len()..(index + 1) * run.len();
            let (in_block, in_array) = if corner.is_some() { (run, packed) } else { (packed, run) };
            match it.port.checked_sub(self.inputs.len()).and_then(|output| self.staged_outputs[output].as_mut()) {
                Some(array) => array[in_array].copy_from_slice(&block[in_block]),
                None => block[in_block].copy_from_slice(&self.inputs[it.port][in_array]),
            }
        }
    }

    fn location(&self, id: BufferId) -> usize {
        let in_place = self.bindings.len() - self.locations.len() + id.index();
        if self.bindings[in_place].is_some() { in_place } else { self.locations[id.index()] }
    }
}

fn block<'a>(bindings: &'a mut [Option<Binding>], location: usize) -> &'a mut [u8] {
    if let Some(Binding::Write(bytes)) = &mut bindings[location] { bytes } else { &mut [] }
}
