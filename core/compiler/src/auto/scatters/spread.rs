//! The extent of the bins that a workgroup reaches, as a function of its tile.

use tintype_ir::bounds::IntervalAnalysis;
use tintype_ir::interval::Interval;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, UnaryOp, VarId};

use crate::auto::constants::ConstantFolder;
use crate::schedule::Schedule;
use crate::schedule::dependence::is_data_free;

const MAX_INDEX_DEPTH: u32 = 12;

/// How far an index moves within one workgroup.
pub enum Spread {
    Fixed(i64),
    /// With the loop at this position.
    Loop(usize),
    Sum(Box<[Spread; 2]>),
    /// Times the first number, and over the second.
    Scaled(Box<Spread>, i64, i64),
}

impl Spread {
    /// The greatest value less the least, over a tile with these extents.
    pub fn over(&self, tile: &[i64]) -> i64 {
        match self {
            Self::Fixed(distance) => *distance,
            Self::Loop(position) => tile[*position] - 1,
            Self::Sum(both) => both[0].over(tile).saturating_add(both[1].over(tile)),
            Self::Scaled(inner, times, over) => inner.over(tile).saturating_mul(*times).saturating_add(over - 1) / over,
        }
    }
}

pub struct Spreads<'a> {
    exprs: &'a Exprs,
    /// By loop.
    vars: Vec<(VarId, Interval)>,
    folder: ConstantFolder<'a>,
    intervals: IntervalAnalysis<'a>,
}

impl<'a> Spreads<'a> {
    pub fn new(schedule: &'a Schedule, vars: Vec<(VarId, Interval)>) -> Self {
        let intervals = IntervalAnalysis::new(&schedule.pipeline, &schedule.arguments);
        Self { exprs: &schedule.pipeline.exprs, vars, folder: ConstantFolder::new(schedule), intervals }
    }

    /// It is never less than the footprint that lowering will find.
    pub fn of(&mut self, index: ExprId, depth: u32) -> Spread {
        let range = self.intervals.of(index, &self.vars);
        let whole = if range.is_bounded() { range.extent() - 1 } else { i64::MAX };
        let structured = (depth < MAX_INDEX_DEPTH).then(|| self.by_structure(index, depth + 1)).flatten();
        structured.filter(|spread| spread.over(&vec![1; self.vars.len()]) < whole).unwrap_or(Spread::Fixed(whole))
    }

    fn by_structure(&mut self, index: ExprId, depth: u32) -> Option<Spread> {
        use BinaryOp::{Add, Div, Max, Min, Mul, Shr, Sub};
        let (op, a, b) = match self.exprs[index].kind {
            ExprKind::Var(var) => return self.vars.iter().position(|own| own.0 == var).map(Spread::Loop),
            ExprKind::Unary(UnaryOp::Neg, operand) => return Some(self.of(operand, depth)),
            ExprKind::Binary(op, a, b) if !self.exprs[index].free_vars.is_empty() => (op, a, b),
            _ => return None,
        };
        let numbers = [a, b].map(|operand| {
            self.folder.value(operand, &[]).filter(|_| is_data_free(self.exprs, [operand])).map(|value| value.to_i64())
        });
        let mut scaled =
            |operand, times: i64, over| Some(Spread::Scaled(Box::new(self.of(operand, depth)), times.abs(), over));
        match (op, numbers) {
            (Mul, [_, Some(factor)]) => scaled(a, factor, 1),
            (Mul, [Some(factor), _]) => scaled(b, factor, 1),
            (Div, [_, Some(divisor @ 1..)]) => scaled(a, 1, divisor),
            (Shr, [_, Some(count @ 0..31)]) => scaled(a, 1, 1 << count),
            (Min | Max, [_, Some(_)]) => scaled(a, 1, 1),
            (Add | Sub, _) => Some(Spread::Sum(Box::new([a, b].map(|operand| self.of(operand, depth))))),
            _ => None,
        }
    }
}
