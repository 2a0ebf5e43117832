//! How much of a plan one run uses. That is all of it, unless the plan was made for a capacity.

use serde::{Deserialize, Serialize};

use crate::{Layout, Plan};

/// A run's arrays lie in the corners of the plan's, at the plan's strides. The rest is padding, and may hold anything.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunShape {
    /// The run's own inputs, and then its outputs. Each of the plan's ports [holds](Layout::holds) its one.
    pub ports: Vec<Layout>,
    /// By kernel: the workgroups that have work to do, which are the first along each axis of its grid.
    pub grids: Vec<[u32; 3]>,
}

impl RunShape {
    pub fn whole(plan: &Plan) -> Self {
        let grids = plan.kernels.iter().map(|kernel| kernel.grid).collect();
        Self { ports: plan.signature.port_layouts().cloned().collect(), grids }
    }

    /// Whether it is part of `plan`. The verifier's proofs hold for any such part.
    pub fn is_within(&self, plan: &Plan) -> bool {
        let whole = Self::whole(plan);
        let mut axes = self.grids.iter().flatten().zip(whole.grids.iter().flatten());
        (self.ports.len(), self.grids.len()) == (whole.ports.len(), whole.grids.len())
            && whole.ports.iter().zip(&self.ports).all(|(whole, own)| whole.holds(own))
            && axes.all(|(own, whole)| own <= whole)
    }
}
