//! Copies rows between buffers with different strides. wgpu's copy commands move only whole, aligned words.

use tintype_plan::Layout;

use super::buffer::{Buffer, Usage};
use super::kernels::Bindings;
use super::{Api, Gpu, Kernel, Recorder};

const LABEL: &str = "repack rows";
/// As in the shader.
const THREADS: u64 = 128;
const MOST_GROUPS_ACROSS: u64 = 32_768;

/// A buffer, and the bytes from one of its rows to the next.
pub(super) type Strided<'a> = (&'a Buffer, u64);

pub(super) enum Repack {
    Dispatch {
        kernel: Kernel,
        bindings: Bindings,
        grid: [u32; 3],
    },
    #[cfg(cuda)]
    Copy {
        sides: Box<[(Buffer, u64); 2]>,
        row_bytes: u64,
        rows: u64,
    },
}

impl Repack {
    /// For the rows of `layout`, which isn't empty.
    pub fn new(gpu: &Gpu, layout: &Layout, source: Strided, destination: Strided) -> Self {
        match &gpu.api {
            Api::Wgpu(device, _) => {
                let kernel =
                    gpu.repack.get_or_init(|| Kernel::from_wgsl(device, tintype_shaders::device::REPACK, "repack"));
                Self::by_kernel(gpu, kernel.clone(), layout, source, destination)
            }
            #[cfg(cuda)]
            Api::Cuda(_) => {
                let sides = Box::new([source, destination].map(|(buffer, stride)| (buffer.view(), stride)));
                Self::Copy { sides, row_bytes: layout.row_bytes(), rows: layout.rows() }
            }
        }
    }

    fn by_kernel(gpu: &Gpu, kernel: Kernel, layout: &Layout, source: Strided, destination: Strided) -> Self {
        let shape = Buffer::new(gpu, LABEL, 16, Usage::Uniform);
        let numbers = [layout.row_bytes(), layout.rows(), source.1, destination.1].map(|number| number as u32);
        shape.write(gpu, bytemuck::cast_slice(&numbers));
        shape.lend();

        let words = |(_, stride): Strided| (stride * layout.rows()).div_ceil(4);
        let buffers = [(source.0, words(source) * 4), (destination.0, words(destination) * 4), (&shape, shape.bytes())];
        let bindings = kernel.bind(gpu, LABEL, (0..).zip(buffers));
        let groups = words(destination).div_ceil(THREADS);
        let grid = [groups.min(MOST_GROUPS_ACROSS), groups.div_ceil(MOST_GROUPS_ACROSS), 1].map(|count| count as u32);
        Self::Dispatch { kernel, bindings, grid }
    }

    pub fn record(&self, recorder: &mut Recorder) {
        match (self, recorder) {
            (Self::Dispatch { kernel, bindings, grid }, recorder) => recorder.dispatch(kernel, bindings, *grid),
            #[cfg(cuda)]
            (Self::Copy { sides, row_bytes, rows }, Recorder::Cuda(recorder)) => {
                let [from, to] = &**sides;
                recorder.copy_rows((from.0.on_cuda(), from.1), (to.0.on_cuda(), to.1), *row_bytes, *rows);
            }
            #[cfg(cuda)]
            _ => unreachable!("a device copies only its own memory"),
        }
    }
}
