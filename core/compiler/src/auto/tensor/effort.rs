//! What it takes to evaluate a fusion's operands, steps and epilogue at one point. No tiling changes that.

use tintype_ir::{BinaryOp, ExprKind, UnaryOp};

use super::fusion::Fusion;
use crate::contraction::{Across, Axes, Level, Operand, Pass, Sweep, TermId};

/// The instructions that a call of a math function counts as.
const MATH_OPERATIONS: f32 = 4.0;

#[derive(Clone, Copy, Default)]
pub struct Effort {
    /// Apart from those on indices.
    pub operations: f32,
    pub loads: f32,
    pub bytes: f32,
    /// Its loads are no whole vectors.
    pub gathers: bool,
}

impl Fusion {
    /// `sweep` is that of the operand's product.
    pub fn operand_effort(&self, pass: &Pass, operand: &Operand, across: Across, sweep: &Sweep) -> Effort {
        let along = match (operand.runs_in_depth, across) {
            (true, _) => sweep.innermost(),
            (false, Across::Round) => pass.sweep.innermost(),
            (false, side) => self.first_dimension(usize::from(side == Across::Columns)),
        };
        let effort = self.effort(operand.terms(), along);
        Effort { gathers: effort.gathers || operand.runs_in_depth && !sweep.has_whole_vectors(), ..effort }
    }

    /// For one step of all the folds that read a pass's nested products.
    pub fn step_effort(&self, pass: &Pass) -> Effort {
        let operands = pass.products.iter().flat_map(|product| product.left.terms());
        let values = pass.row_folds.iter().flat_map(|&fold| self.trace.folds[fold].terms());
        self.effort(operands.chain(values), Axes::loops(Level::Outer))
    }

    pub fn epilogue_effort(&self) -> Effort {
        self.effort(self.trace.results.iter().copied(), self.first_dimension(usize::from(!self.rows_are_inner)))
    }

    fn first_dimension(&self, side: usize) -> Axes {
        Axes::dimensions(&self.dimensions[side][..1])
    }

    /// For points that follow each other `along` an axis. They share what doesn't vary with it.
    fn effort(&self, roots: impl IntoIterator<Item = TermId>, along: Axes) -> Effort {
        let (terms, mut effort) = (&self.trace.terms, Effort::default());
        for term in self.trace.reachable(roots).into_iter().map(|id| &terms[id]).filter(|term| term.axes.meets(along)) {
            if let Some(load) = term.load {
                // A stencil's offset along the row spoils the alignment.
                let is_aligned =
                    |axes: Axes| axes.meets(along) && !axes.without(along).meets(Axes::loops(Level::Outer));
                effort.gathers |= !load.along_row.is_some_and(|index| is_aligned(terms[index].axes));
                effort.loads += 1.0;
                effort.bytes += term.ty.bytes() as f32;
            }
            effort.operations += match term.kind {
                _ if !term.ty.is_float() || term.operands.is_empty() => 0.0,
                ExprKind::Cast(_) if terms[term.operands[0]].is_half => 0.0,
                ExprKind::Select { .. } if term.is_half => 0.0,
                ExprKind::Call { .. } => 0.0,
                ExprKind::Unary(UnaryOp::Math(_), _) | ExprKind::Binary(BinaryOp::Math(_), ..) => MATH_OPERATIONS,
                _ => 1.0,
            };
        }
        effort
    }
}
