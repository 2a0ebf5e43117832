//! Launches of `strided_copy.cu`. The driver's own copies take no negative stride, and no gap within a row.

use std::sync::Arc;

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::limits::MAX_DIMENSIONS;

use super::super::CudaBackend;
use super::super::kernel::Function;
use super::super::recorder::{Launch, Operation};
use super::view::CudaView;
use crate::executor::Executor;

/// An element's bytes count as one more dimension.
const MAX_RANK: usize = MAX_DIMENSIONS.max + 1;
const UNROLL: u64 = 8;
const THREADS: u64 = 256;
const MAX_UNIT: u64 = 16;
const MAX_GRID_Y: u64 = 65_535;

const _: () = assert!(MAX_RANK == 17, "the kernel's struct has this many of each");

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Dimension {
    extent: u64,
    to: i64,
    from: i64,
}

pub(super) fn load_kernel(backend: &CudaBackend, executor: &Executor) -> Result<(), Diagnostic> {
    const ACTION: &str = "compile the kernel that copies strided arrays";
    if backend.shared.copy_kernel.get().is_none() {
        let cubin = backend.cuda.compile(tintype_shaders::device::STRIDED_COPY, executor.cache.store().as_deref());
        let cubin = cubin.map_err(|log| backend.health.error(ACTION, &log))?;
        let kernel = Function::load(&backend.cuda, &cubin, "strided_copy", [THREADS as u32, 1, 1], 0);
        backend.verdict(ACTION)?;
        backend.shared.copy_kernel.get_or_init(|| Arc::new(kernel));
    }
    Ok(())
}

/// The two have the same type and extents, and at least one element. Either fits one of a plan's buffers.
pub(super) fn operation(backend: &CudaBackend, from: &CudaView, to: &CudaView) -> Operation {
    let (unit, mut dimensions) = simplified(from, to);
    let (rank, length) = (dimensions.len() as u64, dimensions[0].extent);
    let rows: u64 = dimensions[1..].iter().map(|it| it.extent).product();
    let lanes = length.div_ceil(UNROLL).next_power_of_two().max(length.next_power_of_two().min(32)).min(THREADS);
    dimensions.resize(MAX_RANK, Dimension::default());

    let strides = dimensions.iter().map(|it| it.to).chain(dimensions.iter().map(|it| it.from));
    let wide = [to.address, from.address].into_iter().chain(strides.map(|stride| stride as u64));
    let narrow = dimensions.iter().map(|it| it.extent).chain([rank, rows, unit, lanes.ilog2().into()]);
    let mut params: Vec<u8> = wide.flat_map(u64::to_le_bytes).collect();
    params.extend(narrow.flat_map(|number| (number as u32).to_le_bytes()));
    params.resize(params.len().next_multiple_of(8), 0);

    let grid = [rows.div_ceil(THREADS / lanes) as u32, length.div_ceil(lanes * UNROLL).min(MAX_GRID_Y) as u32, 1];
    let kernel = Arc::clone(backend.shared.copy_kernel.get().expect("making a plan loads it"));
    Operation::Launch(Launch { kernel, grid, pointers: Arc::default(), params })
}

/// The widest unit that can move at a time, and the fewest dimensions, at least one, that count those.
fn simplified(from: &CudaView, to: &CudaView) -> (u64, Vec<Dimension>) {
    let mut dimensions = vec![Dimension { extent: from.ty.bytes() as u64, to: 1, from: 1 }];
    for ((&extent, &to), &from) in from.extents.iter().zip(&to.strides).zip(&from.strides).filter(|it| *it.0.0 > 1) {
        match dimensions.last_mut() {
            Some(last) if [last.to, last.from].map(|it| it * last.extent as i64) == [to, from] => last.extent *= extent,
            _ => dimensions.push(Dimension { extent, to, from }),
        }
    }
    let all_bits = MAX_UNIT | dimensions[0].extent | from.address | to.address;
    let unit = 1 << dimensions[1..].iter().fold(all_bits, |bits, it| bits | (it.to | it.from) as u64).trailing_zeros();
    dimensions[0] = Dimension { extent: dimensions[0].extent / unit, to: unit as i64, from: unit as i64 };
    if dimensions[0].extent == 1 && dimensions.len() > 1 {
        dimensions.remove(0);
    }
    (unit, dimensions)
}

#[cfg(test)]
mod tests {
    use tintype_ir::Type;

    use super::*;

    #[test]
    fn a_copy_moves_the_widest_unit_that_every_address_allows() {
        let simplify = |address, strides: [i64; 2]| {
            let to = CudaView::dense(1024, Type::F32, vec![8, 5]);
            let (unit, dimensions) = simplified(&CudaView { address, strides: strides.into(), ..to.clone() }, &to);
            (unit, dimensions.iter().map(|it| (it.extent, it.from)).collect::<Vec<_>>())
        };
        assert_eq!(simplify(256, [4, 32]), (16, vec![(10, 16)]));
        assert_eq!(simplify(260, [4, 32]), (4, vec![(40, 4)]));
        assert_eq!(simplify(256, [4, -40]), (8, vec![(4, 8), (5, -40)]));
        assert_eq!(simplify(256, [20, 4]), (4, vec![(8, 20), (5, 4)]));
        assert_eq!(simplify(257, [-4, 0]), (1, vec![(4, 1), (8, -4), (5, 0)]));
    }
}
