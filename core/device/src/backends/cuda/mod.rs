//! The back end for NVIDIA's driver API. One stream orders everything.

mod adapter;
mod driver;
mod graph;
#[cfg(target_os = "linux")]
pub(crate) mod import;
mod kernel;
mod memory;
mod nvrtc;
mod recorder;
pub mod stream;

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::CudaStream;
use tintype_codegen::cuda as codegen;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{self as plan, Verified};

use crate::backend::{
    Backend, Bindings, BufferBinding, Command, CompiledKernel, Handle, Health, Kernel, Memory, Pending, RowCopy,
    Source, Strided, Usage, compile_action, guard,
};
use crate::store::{Key, Store};
use crate::sync::compile_in_parallel;
use driver::{Cuda, Failure};
use kernel::Function;
use memory::raw;
use recorder::{Arguments, PitchedCopy, Recorder};

pub(crate) use adapter::CudaAdapter;
pub use adapter::adopt;
pub use cudarc;
pub use memory::CudaMemory;

pub struct CudaBackend {
    pub(crate) cuda: Cuda,
    health: Health,
    shared: stream::Shared,
}

impl CudaBackend {
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.cuda.stream
    }

    /// Whether `address` is in this GPU's memory.
    pub fn owns_address(&self, address: u64) -> bool {
        memory::is_on_device(&self.cuda, address)
    }

    /// Reports this thread's first failed call since it last asked.
    fn verdict(&self, action: &str) -> Result<(), Diagnostic> {
        match Cuda::take_failure() {
            None => self.health.check(action),
            Some(Failure::OutOfMemory) => Err(self.health.out_of_memory(action)),
            Some(Failure::Recoverable(cause)) => Err(self.health.error(action, &cause)),
            Some(Failure::Sticky(cause)) => {
                self.health.mark_lost(cause);
                self.health.check(action)
            }
        }
    }
}

impl Backend for CudaBackend {
    fn health(&self) -> &Health {
        &self.health
    }

    fn capture_errors<'a>(&'a self, action: &'a str, work: &mut dyn FnMut()) -> Pending<'a, ()> {
        work();
        Box::pin(std::future::ready(self.verdict(action)))
    }

    fn allocate(&self, _label: &str, bytes: u64, usage: Usage) -> Box<dyn Memory> {
        Box::new(match usage {
            Usage::Storage => CudaMemory::on_device(&self.cuda, bytes),
            Usage::Uniform => CudaMemory::for_params(bytes),
            Usage::Readback => CudaMemory::pinned(&self.cuda, bytes),
        })
    }

    fn write(&self, memory: &dyn Memory, contents: &[u8]) {
        raw(memory).write(&self.cuda, contents);
    }

    fn read<'a>(
        &'a self,
        action: &'a str,
        memory: &'a dyn Memory,
        bytes: u64,
        inspect: &'a mut (dyn FnMut(&[u8]) + Send),
    ) -> Pending<'a, ()> {
        self.capture_errors(action, &mut || raw(memory).read(&self.cuda, bytes, &mut *inspect))
    }

    /// The generated code depends on the grid, from which it knows which arithmetic can't overflow.
    fn hash_environment(&self, kernel: &plan::Kernel, mut hasher: &mut dyn Hasher) {
        kernel.grid.hash(&mut hasher);
    }

    fn compile<'a>(
        &'a self,
        plan: &'a Verified,
        kernels: &'a [(usize, Key)],
        store: Option<Arc<dyn Store>>,
    ) -> Pending<'a, Vec<CompiledKernel>> {
        Box::pin(async move {
            let units: Vec<_> = kernels.iter().map(|&(index, _)| codegen::kernel(plan, index)).collect();
            // NVRTC takes tens of milliseconds for the smallest kernel.
            let sources = units.iter().map(|unit| unit.code.as_str()).collect();
            let cubins = compile_in_parallel(sources, |source| self.cuda.compile(source, store.as_deref()));
            let mut compiled = Vec::new();
            for ((&(index, _), unit), cubin) in kernels.iter().zip(&units).zip(cubins) {
                let (kernel, action) = (&plan.kernels[index], compile_action(&plan.kernels[index]));
                let cubin = cubin.map_err(|log| self.health.error(&action, &log))?;
                let shared_bytes = codegen::dynamic_shared_bytes(kernel) as u32;
                let load =
                    || Function::load(&self.cuda, &cubin, &unit.entry_point, kernel.workgroup_size, shared_bytes);
                let function = Arc::new(guard(self, &action, load).await?);
                compiled.push(CompiledKernel { kernel: Handle::new(function), is_disk_hit: cubin.is_disk_hit });
            }
            Ok(compiled)
        })
    }

    fn bind(&self, _kernel: &Kernel, _label: &str, buffers: &[BufferBinding]) -> Bindings {
        Handle::new(Arguments::new(buffers.iter().map(|buffer| raw(buffer.memory))))
    }

    fn prepare_row_copy(&self, from: Strided, to: Strided, row_bytes: u64, rows: u64) -> RowCopy {
        Handle::new(PitchedCopy::new(from, to, row_bytes, rows))
    }

    fn submit(&self, commands: &[Command]) {
        Recorder::new(&self.cuda).record(commands);
    }

    fn finish<'a>(&'a self, action: &'a str) -> Pending<'a, ()> {
        self.capture_errors(action, &mut || self.cuda.synchronize())
    }

    /// CUDA's watchdog times only single kernels, so all the submissions go in one graph.
    fn time_dispatches<'a>(
        &'a self,
        action: &'a str,
        submissions: &'a [Vec<Command<'a>>],
    ) -> Pending<'a, Vec<Range<Duration>>> {
        Box::pin(guard(self, action, move || Recorder::new(&self.cuda).time(submissions.iter().flatten())))
    }

    fn compile_source<'a>(
        &'a self,
        action: &'a str,
        source: Source<'a>,
        entry_point: &'a str,
        threads: u32,
    ) -> Pending<'a, Kernel> {
        Box::pin(async move {
            let cubin = self.cuda.compile(source.cuda, None).map_err(|log| self.health.error(action, &log))?;
            let load = || Function::load(&self.cuda, &cubin, entry_point, [threads, 1, 1], 0);
            Ok(Handle::new(Arc::new(guard(self, action, load).await?)))
        })
    }
}
