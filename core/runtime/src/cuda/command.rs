//! Puts work in the stream: command by command, or as a graph when a run repeats the one before it.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::CUmemorytype::CU_MEMORYTYPE_DEVICE;
use cudarc::driver::{CudaEvent, DriverError, result, sys};

use super::graph::Graph;
use super::{Cuda, Kernel, Memory};
use crate::lock;

#[derive(PartialEq)]
pub(super) enum Command {
    Launch(Launch),
    Clear { address: u64, bytes: u64 },
    Copy { from: u64, to: u64, bytes: u64 },
    Timestamp(Timestamp),
}

/// An event that notes when the stream got to it.
#[derive(Clone)]
pub(crate) struct Timestamp(pub Arc<CudaEvent>);

pub(super) struct Launch {
    pub kernel: Arc<Kernel>,
    pub grid: [u32; 3],
    pointers: Arc<[u64]>,
    /// At least as long as the kernel's struct, or empty if it has none.
    params: Vec<u8>,
}

/// What a kernel is launched on.
pub(crate) struct Arguments {
    pointers: Arc<[u64]>,
    params: Option<Arc<Mutex<Vec<u8>>>>,
}

/// The last run on one set of buffers, and its graph once it has been repeated.
#[derive(Default)]
pub(crate) struct Replay(Mutex<(Option<Graph>, Vec<Command>)>);

pub(crate) struct Recorder<'a> {
    pub cuda: &'a Cuda,
    /// Within [`begin_run`](Self::begin_run) and [`end_run`](Self::end_run), the commands that are held back.
    run: Option<Vec<Command>>,
}

impl Arguments {
    pub fn new<'a>(memories: impl Iterator<Item = &'a Memory>) -> Self {
        let (params, arrays): (Vec<_>, Vec<_>) = memories.partition(|memory| memory.params().is_some());
        let params = params.first().and_then(|memory| memory.params().cloned());
        Self { pointers: arrays.iter().map(|memory| memory.address).collect(), params }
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

impl Command {
    fn issue(&self, stream: sys::CUstream) -> Result<(), DriverError> {
        // SAFETY: the addresses are those of live memories, which wait for the stream before they are freed. Sizes
        // were checked against them, and a verified plan's kernels stay inside their buffers.
        unsafe {
            match *self {
                Self::Launch(ref launch) => {
                    let Kernel { function, block, dynamic_shared_bytes, .. } = *launch.kernel;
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

    pub fn launch(&mut self, kernel: &Arc<Kernel>, arguments: &Arguments, grid: [u32; 3]) {
        // CUDA refuses an empty grid, which wgpu takes.
        if !grid.contains(&0) {
            let params = arguments.params.as_ref().map(|params| lock(params).clone()).unwrap_or_default();
            let (kernel, pointers) = (Arc::clone(kernel), Arc::clone(&arguments.pointers));
            self.add(Command::Launch(Launch { kernel, grid, pointers, params }));
        }
    }

    pub fn clear(&mut self, memory: &Memory, bytes: u64) {
        assert!(bytes <= memory.bytes);
        self.add(Command::Clear { address: memory.address, bytes });
    }

    pub fn copy(&mut self, from: &Memory, to: &Memory, offset: u64, bytes: u64) {
        assert!(bytes <= from.bytes && offset + bytes <= to.bytes);
        self.add(Command::Copy { from: from.address, to: to.address + offset, bytes });
    }

    /// Each memory comes with the bytes from one of its rows to the next. This is no part of a run.
    pub fn copy_rows(&mut self, from: (&Memory, u64), to: (&Memory, u64), row_bytes: u64, rows: u64) {
        assert!(self.run.is_none());
        assert!([from, to].iter().all(|&(memory, stride)| row_bytes <= stride && rows * stride <= memory.bytes));
        let copy = copy_between((from.0.address, from.1), (to.0.address, to.1), row_bytes, rows);
        // SAFETY: as for any command.
        self.cuda.call(|stream| unsafe { sys::cuMemcpy3DAsync_v2(&copy, stream) }.result());
    }

    pub fn timestamp(&mut self) -> Option<Timestamp> {
        let event =
            self.cuda.call(|_| self.cuda.stream.context().new_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT)))?;
        let timestamp = Timestamp(Arc::new(event));
        self.add(Command::Timestamp(timestamp.clone()));
        Some(timestamp)
    }

    pub fn begin_run(&mut self) {
        self.run = Some(Vec::new());
    }

    /// A graph holds its params, and is dearer to make or to update than its kernels are to launch. So a run that
    /// happens once, or whose params keep changing, goes without.
    pub fn end_run(&mut self, replay: &Replay) {
        let (commands, (graph, last)) = (self.run.take().unwrap_or_default(), &mut *lock(&replay.0));
        if commands != *last || commands.is_empty() {
            self.cuda.call(|stream| commands.iter().try_for_each(|command| command.issue(stream)));
            (*graph, *last) = (None, commands);
            return;
        }
        if graph.is_none() {
            *graph = self.cuda.call(|_| Graph::new(self.cuda, last));
        }
        graph.iter().for_each(|graph| _ = self.cuda.call(|stream| graph.launch(stream)));
    }

    /// Ends the run as a graph whatever it costs, so that the device never waits for the host within it, and waits.
    pub fn end_timed_run(&mut self) {
        let commands = self.run.take().unwrap_or_default();
        self.cuda.call(|stream| {
            let graph = Graph::new(self.cuda, &commands)?;
            graph.launch(stream).and_then(|()| self.cuda.stream.synchronize())
        });
    }

    fn add(&mut self, command: Command) {
        match &mut self.run {
            Some(run) => run.push(command),
            None => _ = self.cuda.call(|stream| command.issue(stream)),
        }
    }
}

/// A copy of rows within the device. Each side is an address and a stride.
pub(super) fn copy_between(from: (u64, u64), to: (u64, u64), row_bytes: u64, rows: u64) -> sys::CUDA_MEMCPY3D {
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
