//! Copies, on the device, between resident arrays and the corners that they fill in a plan for a capacity.

use tintype_plan::Layout;

use crate::allocation::Allocation;
use crate::backend::{Command, RowCopy, Strided};
use crate::executor::Executor;

/// Each plane takes a command to prepare and to run.
const MAX_PLANES: usize = 256;

/// Whether a resident array with the layout `corner` can be copied to and from a port with the layout `whole`.
pub fn can_stage_resident(whole: &Layout, corner: &Layout) -> bool {
    whole.planes(corner).is_some_and(|(_, planes)| planes.len() <= MAX_PLANES)
}

#[derive(Default)]
pub(crate) struct CornerCopies {
    inputs: Vec<RowCopy>,
    outputs: Vec<RowCopy>,
}

impl CornerCopies {
    /// The layouts must pass [`can_stage_resident`].
    pub fn add(
        &mut self,
        executor: &Executor,
        (resident, corner): (&Allocation, &Layout),
        (staging, whole): (&Allocation, &Layout),
        is_input: bool,
    ) {
        let (rows, planes) = whole.planes(corner).expect("the caller has checked the layouts");
        let stride = corner.padded_row_bytes();
        for (plane, start) in (0..).zip(planes) {
            let own = Strided { memory: resident.memory(), start: plane * rows * stride, stride };
            let staged = Strided { memory: staging.memory(), start: start as u64, stride: whole.padded_row_bytes() };
            let (copies, from, to) =
                if is_input { (&mut self.inputs, own, staged) } else { (&mut self.outputs, staged, own) };
            copies.push(executor.backend().prepare_row_copy(from, to, corner.row_bytes(), rows));
        }
    }

    pub fn before_run(&self) -> impl Iterator<Item = Command<'_>> {
        self.inputs.iter().map(Command::CopyRows)
    }

    pub fn after_run(&self) -> impl Iterator<Item = Command<'_>> {
        self.outputs.iter().map(Command::CopyRows)
    }
}
