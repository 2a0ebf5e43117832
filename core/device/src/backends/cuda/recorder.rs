//! Puts commands in the stream: one by one, or as a graph when a run repeats the one before it.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cudarc::driver::sys::CUmemorytype::CU_MEMORYTYPE_DEVICE;
use cudarc::driver::{CudaEvent, DriverError, result, sys};

use super::driver::Cuda;
use super::graph::Graph;
use super::kernel::Function;
use super::memory::{CudaMemory, raw};
use crate::backend::{Command, Handle, Strided};
use crate::sync::lock;

/// A command in the form that the driver takes, which can be compared with an earlier one.
#[derive(PartialEq)]
pub(super) enum Operation {
    Launch(Launch),
    Clear { address: u64, bytes: u64 },
    Copy { from: u64, to: u64, bytes: u64 },
    Timestamp(Timestamp),
}

/// An event that records when the stream reaches it.
#[derive(Clone)]
pub(super) struct Timestamp(pub Arc<CudaEvent>);

pub(super) struct Launch {
    pub kernel: Arc<Function>,
    pub grid: [u32; 3],
    pub pointers: Arc<[u64]>,
    /// At least as long as the kernel's struct, or empty if it has none.
    pub params: Vec<u8>,
}

/// What a kernel is launched on.
pub(super) struct Arguments {
    pointers: Arc<[u64]>,
    params: Option<Arc<Mutex<Vec<u8>>>>,
}

/// The last run on one set of buffers, and its graph once it has been repeated.
#[derive(Default)]
struct Replay(Mutex<(Option<Graph>, Vec<Operation>)>);

/// A copy of rows within the device. Each side is an address and a stride.
pub(super) struct PitchedCopy {
    from: (u64, u64),
    to: (u64, u64),
    row_bytes: u64,
    rows: u64,
}

pub(super) struct Recorder<'a> {
    cuda: &'a Cuda,
    /// The operations that are held back, while a run is being recorded.
    run: Option<Vec<Operation>>,
}

impl Arguments {
    pub fn new<'a>(memories: impl Iterator<Item = &'a CudaMemory>) -> Self {
        let (params, arrays): (Vec<_>, Vec<_>) = memories.partition(|memory| memory.params().is_some());
        let params = params.first().and_then(|memory| memory.params().cloned());
        Self { pointers: arrays.iter().map(|memory| memory.address).collect(), params }
    }
}

impl PitchedCopy {
    /// Each memory must outlive the copy's uses.
    pub fn new(from: Strided, to: Strided, row_bytes: u64, rows: u64) -> Self {
        let [from, to] = [from, to].map(|Strided { memory, start, stride }| {
            assert!(row_bytes <= stride && start + rows * stride <= memory.bytes());
            (raw(memory).address + start, stride)
        });
        Self { from, to, row_bytes, rows }
    }
}

impl Launch {
    /// A pointer to each argument, as the driver takes them. It only reads through them.
    pub fn arguments(&self) -> Vec<*mut c_void> {
        let pointers = self.pointers.iter().map(|pointer| std::ptr::from_ref(pointer).cast_mut().cast());
        pointers.chain([self.params.as_ptr().cast_mut().cast()]).collect()
    }
}

impl PartialEq for Launch {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.kernel, &other.kernel)
            && (self.grid, &self.pointers, &self.params) == (other.grid, &other.pointers, &other.params)
    }
}

impl PartialEq for Timestamp {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Operation {
    pub fn issue(&self, stream: sys::CUstream) -> Result<(), DriverError> {
        // SAFETY: the addresses are those of live memories, which wait for the stream before they are freed. Sizes
        // were checked against them, and a verified plan's kernels stay inside their buffers.
        unsafe {
            match *self {
                Self::Launch(ref launch) => {
                    let Function { function, block, dynamic_shared_bytes, .. } = *launch.kernel;
                    let (grid, arguments) = (launch.grid.into(), &mut launch.arguments());
                    result::launch_kernel(function, grid, block.into(), dynamic_shared_bytes, stream, arguments)
                }
                Self::Clear { address, bytes } => result::memset_d8_async(address, 0, bytes as usize, stream),
                Self::Copy { from, to, bytes } => sys::cuMemcpyAsync(to, from, bytes as usize, stream).result(),
                Self::Timestamp(Timestamp(ref event)) => result::event::record(event.cu_event(), stream),
            }
        }
    }
}

impl<'a> Recorder<'a> {
    pub fn new(cuda: &'a Cuda) -> Self {
        Self { cuda, run: None }
    }

    pub fn record(&mut self, commands: &[Command]) {
        for command in commands {
            match *command {
                Command::Dispatch { kernel, bindings, grid, debug_name: _ } => {
                    self.launch(kernel.get(), bindings.get(), grid);
                }
                Command::Clear { memory, bytes } => self.clear(raw(memory), bytes),
                Command::Copy { from, to, offset, bytes } => self.copy(raw(from), raw(to), offset, bytes),
                Command::CopyRows(copy) => self.copy_rows(copy.get()),
                Command::Run { ref commands, replay } => {
                    self.begin_run();
                    self.record(commands);
                    self.end_run(replay.get_or_init(|| Handle::new(Replay::default())).get());
                }
            }
        }
    }

    /// Runs the commands with an event on each side of each dispatch, waits, and gives the spans between those.
    pub fn time<'c>(&mut self, commands: impl Iterator<Item = &'c Command<'c>>) -> Vec<Range<Duration>> {
        let mut events = Vec::new();
        self.begin_run();
        for command in commands {
            let start = matches!(command, Command::Dispatch { .. }).then(|| self.timestamp()).flatten();
            self.record(std::slice::from_ref(command));
            events.extend(start.and_then(|start| Some((start, self.timestamp()?))));
        }
        self.end_timed_run();
        let between = |start: &Timestamp, end: &Timestamp| {
            let milliseconds = self.cuda.call(|_| start.0.elapsed_ms(&end.0))?;
            Some(Duration::from_secs_f32(milliseconds.max(0.0) / 1e3))
        };
        let spans = events.iter().map_while(|(start, end)| {
            let offset = between(&events[0].0, start)?;
            Some(offset..offset + between(start, end)?)
        });
        spans.collect()
    }

    fn launch(&mut self, kernel: &Arc<Function>, arguments: &Arguments, grid: [u32; 3]) {
        // CUDA refuses an empty grid, which wgpu takes.
        if !grid.contains(&0) {
            let params = arguments.params.as_ref().map(|params| lock(params).clone()).unwrap_or_default();
            let (kernel, pointers) = (Arc::clone(kernel), Arc::clone(&arguments.pointers));
            self.add(Operation::Launch(Launch { kernel, grid, pointers, params }));
        }
    }

    fn clear(&mut self, memory: &CudaMemory, bytes: u64) {
        assert!(bytes <= memory.bytes);
        self.add(Operation::Clear { address: memory.address, bytes });
    }

    fn copy(&mut self, from: &CudaMemory, to: &CudaMemory, offset: u64, bytes: u64) {
        assert!(bytes <= from.bytes && offset + bytes <= to.bytes);
        self.add(Operation::Copy { from: from.address, to: to.address + offset, bytes });
    }

    /// This is never part of a run.
    fn copy_rows(&mut self, &PitchedCopy { from, to, row_bytes, rows }: &PitchedCopy) {
        assert!(self.run.is_none());
        let copy = pitched_copy(from, to, row_bytes, rows);
        // SAFETY: as for any operation.
        self.cuda.call(|stream| unsafe { sys::cuMemcpy3DAsync_v2(&copy, stream) }.result());
    }

    fn timestamp(&mut self) -> Option<Timestamp> {
        let event =
            self.cuda.call(|_| self.cuda.stream.context().new_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT)))?;
        let timestamp = Timestamp(Arc::new(event));
        self.add(Operation::Timestamp(timestamp.clone()));
        Some(timestamp)
    }

    fn begin_run(&mut self) {
        self.run = Some(Vec::new());
    }

    /// A graph holds its params, and costs more to make or to update than its kernels do to launch. So a run that
    /// happens once, or whose params keep changing, is launched directly.
    fn end_run(&mut self, replay: &Replay) {
        let (operations, (graph, last)) = (self.run.take().unwrap_or_default(), &mut *lock(&replay.0));
        if operations != *last || operations.is_empty() {
            self.cuda.call(|stream| operations.iter().try_for_each(|operation| operation.issue(stream)));
            (*graph, *last) = (None, operations);
            return;
        }
        if graph.is_none() {
            *graph = self.cuda.call(|_| Graph::new(self.cuda, last));
        }
        graph.iter().for_each(|graph| _ = self.cuda.call(|stream| graph.launch(stream)));
    }

    /// Ends the run as a graph whatever it costs, so that the device never waits for the host within it, and waits.
    fn end_timed_run(&mut self) {
        let operations = self.run.take().unwrap_or_default();
        self.cuda.call(|stream| {
            let graph = Graph::new(self.cuda, &operations)?;
            graph.launch(stream).and_then(|()| self.cuda.stream.synchronize())
        });
    }

    fn add(&mut self, operation: Operation) {
        match &mut self.run {
            Some(run) => run.push(operation),
            None => _ = self.cuda.call(|stream| operation.issue(stream)),
        }
    }
}

/// The driver's description of a [`PitchedCopy`].
pub(super) fn pitched_copy(from: (u64, u64), to: (u64, u64), row_bytes: u64, rows: u64) -> sys::CUDA_MEMCPY3D {
    use std::ptr::{null, null_mut};
    sys::CUDA_MEMCPY3D {
        srcMemoryType: CU_MEMORYTYPE_DEVICE,
        srcDevice: from.0,
        srcPitch: from.1 as usize,
        srcHeight: rows as usize,
        dstMemoryType: CU_MEMORYTYPE_DEVICE,
        dstDevice: to.0,
        dstPitch: to.1 as usize,
        dstHeight: rows as usize,
        WidthInBytes: row_bytes as usize,
        Height: rows as usize,
        Depth: 1,
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcHost: null(),
        srcArray: null_mut(),
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstHost: null_mut(),
        dstArray: null_mut(),
        reserved0: null_mut(),
        reserved1: null_mut(),
    }
}
