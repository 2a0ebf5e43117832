//! Transitions: the functions from state to state that runs of a recurrence's steps make, and their composition.
//!
//! A float matrix is kept as entries below 1 and an exponent. A long product of coefficients may leave the range of
//! floats where no state does, and would then make NaN of a state of 0, or of an infinite one. Coefficients that
//! only decay need no exponent: it is enough that a run of them leaves an infinite state alone.

use tintype_ir::interval::Interval;
use tintype_ir::{BinaryOp, Scalar, Type};
use tintype_plan::{Binary, ValueId, Word};

use crate::lower::builder::{Builder, Values};
use crate::schedule::recurrence::Algebra;

const EXPONENT_BIAS: i64 = 127;
const MANTISSA_BITS: i64 = 23;
/// Two exponents up to this size can be added.
const MAX_EXPONENT: i64 = 1 << 29;
/// A power of two that is a normal float, and stays one when it is halved. Two of them span nearly all floats.
const MAX_SCALING: i64 = 125;

/// The parts are those of its [`Algebra`].
#[derive(Clone)]
pub struct Transition {
    /// Unless it holds, the other parts apply to the [initial](Monoid::initial) state and not to the one given.
    pub keeps: Option<ValueId>,
    pub matrix: Vec<ValueId>,
    /// The power of two by which the matrix is scaled. A single step has none.
    pub exponent: Option<ValueId>,
    /// It is of a single step, whose matrix is just as the update has it.
    pub is_step: bool,
    /// By link.
    pub operands: Vec<Values>,
}

impl Transition {
    /// In the order of [`Algebra::transition_types`].
    pub fn numbers(&self) -> Vec<ValueId> {
        self.keeps
            .iter()
            .chain(&self.matrix)
            .chain(&self.exponent)
            .chain(self.operands.iter().flatten())
            .copied()
            .collect()
    }

    pub fn select(build: &mut Builder, condition: ValueId, then: &Self, otherwise: &Self) -> Self {
        let mut pick = |(&a, &b): (&ValueId, &ValueId)| build.select(condition, a, b);
        Self {
            keeps: then.keeps.as_ref().zip(otherwise.keeps.as_ref()).map(&mut pick),
            matrix: then.matrix.iter().zip(&otherwise.matrix).map(&mut pick).collect(),
            is_step: then.is_step && otherwise.is_step,
            exponent: then.exponent.as_ref().zip(otherwise.exponent.as_ref()).map(&mut pick),
            operands: (then.operands.iter().zip(&otherwise.operands))
                .map(|(a, b)| a.iter().zip(b).map(&mut pick).collect())
                .collect(),
        }
    }
}

/// The transitions of one recurrence.
#[derive(Clone, Copy)]
pub struct Monoid<'a> {
    pub algebra: &'a Algebra,
}

impl Monoid<'_> {
    pub fn state_types(self) -> Vec<Type> {
        vec![self.algebra.ty; self.algebra.size]
    }

    /// The reverse of [`Transition::numbers`].
    pub fn transition(self, numbers: &[ValueId]) -> Transition {
        let (algebra, mut numbers) = (self.algebra, numbers.iter().copied());
        Transition {
            keeps: algebra.reset.and_then(|_| numbers.next()),
            matrix: numbers.by_ref().take(algebra.matrix.len()).collect(),
            exponent: if algebra.has_exponent() { numbers.next() } else { None },
            is_step: false,
            operands: algebra.links.iter().map(|_| numbers.by_ref().take(algebra.size).collect()).collect(),
        }
    }

    /// How many of a transition's first numbers are the same for all runs of one length.
    pub fn constant_numbers(self) -> usize {
        if self.algebra.has_constant_matrix { 1 + usize::from(self.algebra.has_exponent()) } else { 0 }
    }

    /// The state before the seed. The last link then gives its own operand, or with no link, the matrix its entry.
    pub fn initial(self, build: &mut Builder) -> Values {
        let number = self.algebra.links.last().map_or(Scalar::from_i64(self.algebra.ty, 1), |link| link.neutral);
        Values::from_elem(build.scalar(number), self.algebra.size)
    }

    /// A single step that changes nothing.
    pub fn idle_step(self, build: &mut Builder) -> Transition {
        let Algebra { ty, size, .. } = *self.algebra;
        let entry = |index: usize| Scalar::from_i64(ty, (index / size == index % size).into());
        Transition {
            keeps: self.algebra.reset.map(|_| build.boolean(true)),
            matrix: (0..self.algebra.matrix.len()).map(|index| build.scalar(entry(index))).collect(),
            exponent: None,
            is_step: true,
            operands: self
                .algebra
                .links
                .iter()
                .map(|link| Values::from_elem(build.scalar(link.neutral), size))
                .collect(),
        }
    }

    pub fn identity(self, build: &mut Builder) -> Transition {
        Transition {
            exponent: self.algebra.has_exponent().then(|| build.int(0)),
            is_step: false,
            ..self.idle_step(build)
        }
    }

    /// A single step that gives `value`, from the initial state or by a reset. The state must be one number.
    pub fn constant_step(self, build: &mut Builder, value: ValueId) -> Transition {
        let mut step = self.idle_step(build);
        *step.operands.last_mut().map_or_else(|| &mut step.matrix[0], |last| &mut last[0]) = value;
        Transition { keeps: step.keeps.map(|_| build.boolean(false)), ..step }
    }

    /// The transition of a run of single steps, of which there is at least one.
    pub fn fold_steps(self, build: &mut Builder, steps: &[Transition]) -> Transition {
        let mut first = Transition { is_step: false, ..steps[0].clone() };
        if self.algebra.has_exponent() {
            first.exponent = Some(normalize(build, &mut first.matrix));
        }
        steps[1..].iter().fold(first, |so_far, step| self.compose(build, &so_far, step))
    }

    /// `first`, and then `second`, which may be a single step.
    pub fn compose(self, build: &mut Builder, first: &Transition, second: &Transition) -> Transition {
        let (size, mut both) = (self.algebra.size, first.clone());
        for (index, entry) in both.matrix.iter_mut().enumerate() {
            let column: Values = first.matrix.iter().skip(index % size).step_by(size).copied().collect();
            *entry = self.dot(build, &second.matrix[index / size * size..][..size], &column);
        }
        if let Some(exponent) = &mut both.exponent {
            let shift = normalize(build, &mut both.matrix);
            *exponent = build.binary(Binary::Add, *exponent, shift);
            if let Some(other) = second.exponent {
                let sum = build.binary(Binary::Add, *exponent, other);
                *exponent = build.clamp(sum, Interval::new(-MAX_EXPONENT, MAX_EXPONENT));
            }
        }
        for (link, operands) in both.operands.iter_mut().enumerate() {
            *operands = self.apply_links(build, second, operands, link + 1);
        }
        let Some(keeps) = second.keeps else { return both };
        let mut alone = second.clone();
        if both.exponent.is_some() && alone.exponent.is_none() {
            alone.exponent = Some(normalize(build, &mut alone.matrix));
        }
        Transition::select(build, keeps, &both, &alone)
    }

    pub fn apply(self, build: &mut Builder, transition: &Transition, state: &[ValueId]) -> Values {
        let mut state = Values::from_slice(state);
        if let Some(keeps) = transition.keeps {
            let initial = self.initial(build);
            state.iter_mut().zip(initial).for_each(|(own, initial)| *own = build.select(keeps, *own, initial));
        }
        self.apply_links(build, transition, &state, transition.operands.len())
    }

    /// The types that carry a state or a transition of these `types`. A float sum has a residual too.
    pub fn carried_types(self, mut types: Vec<Type>) -> Vec<Type> {
        types.extend(self.algebra.is_float_sum().then_some(Type::F32));
        types
    }

    pub fn start_carrying(self, build: &mut Builder, numbers: &[ValueId]) -> Vec<ValueId> {
        numbers.iter().copied().chain(self.algebra.is_float_sum().then(|| build.float(0.0))).collect()
    }

    /// For a float sum, whose states and transitions both end in a total: what is `carried`, after `transition`.
    pub fn add_compensated(
        self,
        build: &mut Builder,
        carried: &[ValueId],
        transition: &Transition,
    ) -> Option<Vec<ValueId>> {
        let (kept, &total) = carried.split_last_chunk().filter(|_| self.algebra.is_float_sum())?;
        let (term, zero) = (transition.operands[0][0], build.float(0.0));
        let [value, residual] = build.add_compensated(total, term);
        let (keeps, total) =
            (transition.keeps.unwrap_or_else(|| build.boolean(true)), build.fast_two_sum(value, residual));
        let mut next: Vec<ValueId> = kept.iter().map(|&so_far| build.and(so_far, keeps)).collect();
        next.extend([(total[0], term), (total[1], zero)].map(|(sum, alone)| build.select(keeps, sum, alone)));
        Some(next)
    }

    /// `state`, after a transition's matrix and its first `links` links.
    fn apply_links(self, build: &mut Builder, transition: &Transition, state: &[ValueId], links: usize) -> Values {
        let mut state: Values = match &transition.matrix[..] {
            [] => state.into(),
            &[factor] if self.algebra.decays && !transition.is_step => {
                let (decayed, is_finite) =
                    (build.apply_binary(BinaryOp::Mul, factor, state[0], self.algebra.ty), build.is_finite(state[0]));
                Values::from_elem(build.select(is_finite, decayed, state[0]), 1)
            }
            matrix => matrix.chunks(state.len()).map(|row| self.dot(build, row, state)).collect(),
        };
        if let Some(exponent) = transition.exponent {
            state.iter_mut().for_each(|number| *number = scale(build, *number, exponent));
        }
        for (link, operands) in self.algebra.links.iter().zip(&transition.operands).take(links) {
            for (number, &operand) in state.iter_mut().zip(operands) {
                let mut result = build.apply_binary(link.op, *number, operand, self.algebra.ty);
                if self.algebra.keeps_nan && link.op != BinaryOp::Add {
                    result = [operand, *number].into_iter().fold(result, |it, own| build.propagate_nan(own, it));
                }
                *number = result;
            }
        }
        state
    }

    fn dot(self, build: &mut Builder, row: &[ValueId], column: &[ValueId]) -> ValueId {
        let ty = self.algebra.ty;
        let products: Values =
            row.iter().zip(column).map(|(&a, &b)| build.apply_binary(BinaryOp::Mul, a, b, ty)).collect();
        products[1..].iter().fold(products[0], |sum, &product| build.apply_binary(BinaryOp::Add, sum, product, ty))
    }
}

/// Divides floats by the power of two that brings the largest to between 1/2 and 1, and gives its exponent.
fn normalize(build: &mut Builder, entries: &mut [ValueId]) -> ValueId {
    let mut biased = build.int(1);
    for &entry in entries.iter() {
        let bits = build.bitcast(entry, Word::U32);
        let shifted = build.binary_imm(Binary::Shr, bits, MANTISSA_BITS);
        let own = build.binary_imm(Binary::And, shifted, 0xff);
        let own = build.bitcast(own, Word::I32);
        biased = build.binary(Binary::Max, biased, own);
    }
    let biased = build.binary_imm(Binary::Min, biased, 2 * EXPONENT_BIAS - 2);
    let inverse = build.scale_and_offset(biased, -1, EXPONENT_BIAS - 1);
    let factor = power_of_two(build, inverse);
    entries.iter_mut().for_each(|entry| *entry = build.binary(Binary::Mul, *entry, factor));
    build.offset(biased, 1 - EXPONENT_BIAS)
}

/// `number * 2^exponent`, by two factors that are neither 0 nor infinite.
fn scale(build: &mut Builder, number: ValueId, exponent: ValueId) -> ValueId {
    let limits = Interval::new(-MAX_SCALING, MAX_SCALING);
    let first = build.clamp(exponent, limits);
    let rest = build.binary(Binary::Sub, exponent, first);
    let rest = build.clamp(rest, limits);
    let [first_factor, second_factor] = [first, rest].map(|exponent| power_of_two(build, exponent));
    let mut scaled = build.binary(Binary::Mul, number, first_factor);
    if build.const_int(rest) != Some(0) {
        let halfway = build.opaque(scaled);
        scaled = build.binary(Binary::Mul, halfway, second_factor);
    }
    // A driver may multiply a constant factor by that of the next transition, and so leave the range of floats.
    let is_extreme = build.const_int(exponent).is_some_and(|exponent| exponent.abs() > MAX_SCALING / 2);
    if is_extreme { build.opaque(scaled) } else { scaled }
}

fn power_of_two(build: &mut Builder, exponent: ValueId) -> ValueId {
    let bits = build.scale_and_offset(exponent, 1 << MANTISSA_BITS, EXPONENT_BIAS << MANTISSA_BITS);
    build.bitcast(bits, Word::F32)
}
