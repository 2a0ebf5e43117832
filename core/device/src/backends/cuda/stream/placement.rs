//! Decides which of a run's arrays the kernels use in place, and which go through the workspace.

use tintype_ir::Scalar;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{PortBuffer, RunShape, Signature};

use super::{Address, CudaView, StreamPlan, reserve};
use crate::backend::uniform_bytes;

/// Kernels load and store this many bytes at a time.
const VECTOR_BYTES: u64 = 16;

/// One run, which lacks only its workspace and its stream.
pub struct Placement<'a> {
    pub(super) plan: &'a StreamPlan,
    pub(super) grids: &'a [[u32; 3]],
    pub(super) params: Vec<u8>,
    /// By buffer.
    pub(super) addresses: Vec<Address>,
    /// The inputs first.
    pub(super) staged: Vec<Staged>,
    workspace_bytes: u64,
}

/// A box of the caller's array that is copied to or from a buffer in the workspace.
pub(super) struct Staged {
    pub own: CudaView,
    /// An index into the plan's `ports`.
    pub port_buffer: usize,
    pub is_input: bool,
}

impl StreamPlan {
    /// `views` are the inputs, with `None` for a default, and then the outputs.
    pub fn place<'a>(
        &'a self,
        shape: &'a RunShape,
        params: &[Scalar],
        views: &[Option<CudaView>],
    ) -> Result<Placement<'a>, Diagnostic> {
        let views = self.checked(shape, views)?;
        self.plan.signature.check_params(params)?;
        let mut within = shape.grids.iter().flatten().zip(self.plan.kernels.iter().flat_map(|kernel| &kernel.grid));
        assert!(within.all(|(own, whole)| own <= whole), "kernels are safe only within their verified grids");

        let (mut addresses, mut staged, mut workspace_bytes) = (self.addresses.clone(), Vec::new(), self.scratch_bytes);
        for (index, (PortBuffer { port, buffer, part, .. }, strides)) in self.ports.iter().enumerate() {
            let (view, is_input) = (views[*port], *port < self.defaults.len());
            let is_corner = self.plan.signature.port_layouts().nth(*port) != Some(&shape.ports[*port]);
            assert!(!is_corner || part.layout.holds(&shape.ports[*port]), "a run lies within its plan's buffers");
            let extents = if is_corner { &view.extents } else { part.layout.extents() };
            let (address, is_empty) = (view.address_of(&part.origin), extents.contains(&0));

            let mut pairs = extents.iter().zip(view.strides.iter().zip(strides));
            let is_laid_out =
                address.is_multiple_of(VECTOR_BYTES) && pairs.all(|(&it, (own, due))| it == 1 || own == due);
            // Kernels touch a row's padding. Reading it is harmless, since it shares an aligned vector with the row.
            let may_write = || {
                part.layout.bytes() == part.layout.elements() * view.ty.bytes() as u64
                    && views.iter().enumerate().all(|(other, it)| other == *port || !it.may_overlap(view))
            };
            if is_laid_out && !is_corner && !is_empty && (is_input || may_write()) {
                addresses[buffer.index()] = Address::Absolute(address);
                continue;
            }
            addresses[buffer.index()] = reserve(&mut workspace_bytes, self.plan.buffers[*buffer].bytes);
            if !is_empty {
                let own = CudaView { address, extents: extents.to_vec(), ..view.clone() };
                staged.push(Staged { own, port_buffer: index, is_input });
            }
        }
        let mut bytes = Vec::from_iter(Signature::uniform_words(params).flat_map(u32::to_le_bytes));
        bytes.resize(uniform_bytes(bytes.len() / 4) as usize, 0);
        Ok(Placement { plan: self, grids: &shape.grids, params: bytes, addresses, staged, workspace_bytes })
    }

    /// With the defaults filled in.
    fn checked<'a>(&'a self, shape: &RunShape, views: &'a [Option<CudaView>]) -> Result<Vec<&'a CudaView>, Diagnostic> {
        let Signature { inputs, outputs, .. } = &self.plan.signature;
        let names = inputs.iter().map(|input| &input.name).chain(outputs.iter().map(|output| &output.name));
        let check = |(port, name): (usize, &String)| {
            let refuse = |problem: String| Diagnostic::argument(None, format!("the array for `{name}` {problem}"));
            let [given, default] = [views, &self.defaults].map(|views| views.get(port).and_then(Option::as_ref));
            let (view, layout) = (given.or(default).ok_or_else(|| refuse("is missing".into()))?, &shape.ports[port]);
            if !view.has_shape_of(layout) || view.strides.len() != view.extents.len() {
                let (ty, extents) = (layout.ty(), layout.extents());
                return Err(refuse(format!("is {}{:?}, and must be {ty}{extents:?}", view.ty, view.extents)));
            }
            if port >= inputs.len() && view.is_broadcast() {
                return Err(refuse("is broadcast, so its elements share their memory".into()));
            }
            Ok(view)
        };
        names.enumerate().map(check).collect()
    }
}

impl Placement<'_> {
    pub fn workspace_bytes(&self) -> u64 {
        self.workspace_bytes
    }
}
