//! A plan's inputs and outputs, in the pipeline's order. A plan in tiles may have several buffers for each.

use super::{BufferId, Layout, Plan, Role};

impl Plan {
    pub fn inputs(&self) -> Vec<(BufferId, Layout)> {
        self.in_order(|role| match role {
            Role::Input { func, layout } => Some((func.index(), layout)),
            _ => None,
        })
    }

    pub fn outputs(&self) -> Vec<(BufferId, Layout)> {
        self.in_order(|role| match role {
            Role::Output { index, layout } => Some((*index, layout)),
            _ => None,
        })
    }

    /// The buffers to which `rank` gives a rank, in that order.
    fn in_order(&self, rank: impl Fn(&Role) -> Option<(usize, &Layout)>) -> Vec<(BufferId, Layout)> {
        let ranked = self.buffers.iter().filter_map(|(id, buffer)| Some((rank(&buffer.role)?, id)));
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_by_key(|&((rank, _), _)| rank);
        ranked.into_iter().map(|((_, layout), id)| (id, layout.clone())).collect()
    }
}
