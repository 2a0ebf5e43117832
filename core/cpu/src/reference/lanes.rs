//! Vector registers, with one lane for each point of a batch, and the language's operations on them.

use tintype_ir::evaluate;
use tintype_ir::{BinaryOp, Scalar, Type, UnaryOp, word};

/// The lanes `first`, `first + step`, and so on, wrapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ramp {
    pub first: u32,
    pub step: u32,
}

impl Ramp {
    pub fn uniform(value: u32) -> Self {
        Self { first: value, step: 0 }
    }

    fn at(self, lane: usize) -> u32 {
        self.first.wrapping_add(self.step.wrapping_mul(lane as u32))
    }

    /// The result of an operation on `i32`s, if it is again a ramp.
    fn combine(self, op: BinaryOp, other: Ramp) -> Option<Ramp> {
        let apply = |a, b| word::binary(op, Type::I32, a, b);
        let step = match op {
            BinaryOp::Add | BinaryOp::Sub => apply(self.step, other.step),
            BinaryOp::Mul if other.step == 0 => apply(self.step, other.first),
            BinaryOp::Mul if self.step == 0 => apply(self.first, other.step),
            _ => return None,
        };
        Some(Ramp { first: apply(self.first, other.first), step })
    }
}

/// A vector register. Coordinates and constants stay symbolic ramps, which cost the same for any number of lanes and
/// let a read copy a whole row.
#[derive(Debug, Default)]
pub struct Lanes {
    ramp: Option<Ramp>,
    /// Each lane's bits. For a ramp, as many as have been asked for.
    bits: Vec<u32>,
    /// Each lane's second word: the high half of a 64-bit integer, or the residual of a compensated sum. The last entry
    /// also stands for all later lanes; if there is none, all are 0.
    second: Vec<u32>,
    /// If it holds a local array: both words of each element, lane after lane.
    elements: Vec<[u32; 2]>,
}

/// Runs `$body` with `$name` as a constant for each listed value, so that its loop is compiled for that one case.
macro_rules! specialise {
    ($name:ident in [$($value:path),*] => $body:expr) => {
        match $name {
            $($value => { let $name = $value; $body })*
            _ => $body,
        }
    };
}

impl Lanes {
    pub fn ramp(&self) -> Option<Ramp> {
        self.ramp
    }

    pub fn uniform(&self) -> Option<u32> {
        self.ramp.filter(|ramp| ramp.step == 0).map(|ramp| ramp.first)
    }

    pub fn at(&self, lane: usize) -> u32 {
        self.ramp.map_or_else(|| self.bits[lane], |ramp| ramp.at(lane))
    }

    pub fn second_at(&self, lane: usize) -> u32 {
        self.second.get(lane).or(self.second.last()).copied().unwrap_or(0)
    }

    pub fn scalar(&self, ty: Type, lane: usize) -> Scalar {
        Scalar::from_words(ty, &mut [self.at(lane), self.second_at(lane)].into_iter())
    }

    pub fn set_second(&mut self, words: impl IntoIterator<Item = u32>) {
        self.second.clear();
        self.second.extend(words);
    }

    pub fn set_constant(&mut self, value: Scalar) {
        self.set_uniform(value.word());
        self.set_second(value.words().skip(1));
    }

    /// Sets both words of `count` lanes.
    pub fn fill(&mut self, count: usize, words: impl Fn(usize) -> [u32; 2]) {
        self.overwrite(count);
        self.second.resize(count, 0);
        for (lane, (first, second)) in self.bits.iter_mut().zip(&mut self.second).enumerate() {
            [*first, *second] = words(lane);
        }
    }

    pub fn fill_scalars(&mut self, count: usize, value: impl Fn(usize) -> Scalar) {
        self.fill(count, |lane| {
            let bits = value(lane).bits;
            [bits as u32, (bits >> 32) as u32]
        });
    }

    /// Expands a ramp, so that [`Self::bits`] has `count` lanes.
    fn expand(&mut self, count: usize) {
        if let Some(ramp) = self.ramp {
            self.bits.extend((self.bits.len()..count).map(|lane| ramp.at(lane)));
        }
    }

    pub fn bits(&self, count: usize) -> &[u32] {
        &self.bits[..count]
    }

    pub fn set_ramp(&mut self, ramp: Ramp) {
        if self.ramp.replace(ramp) != Some(ramp) {
            self.bits.clear();
        }
    }

    pub fn set_uniform(&mut self, value: u32) {
        self.set_ramp(Ramp::uniform(value));
    }

    /// Room for `count` lanes, all of which the caller must write.
    pub fn overwrite(&mut self, count: usize) -> &mut [u32] {
        self.ramp = None;
        self.bits.resize(count, 0);
        &mut self.bits
    }

    pub fn copy_from(&mut self, other: &Lanes, count: usize) {
        self.second.clone_from(&other.second);
        match other.ramp {
            Some(ramp) => self.set_ramp(ramp),
            None => self.overwrite(count).copy_from_slice(other.bits(count)),
        }
    }
}

/// An index into a routine's registers.
pub type Register = usize;

/// The registers of one routine, for a batch of `count` points.
pub struct Batch<'a> {
    pub registers: &'a mut [Lanes],
    pub count: usize,
}

impl Batch<'_> {
    pub fn cast(&mut self, from: Type, to: Type, operand: Register, result: &mut Lanes) {
        use Type::{F32, I32, U8};
        if from.is_64_bit() || to.is_64_bit() {
            result.fill_scalars(self.count, |lane| self.registers[operand].scalar(from, lane).cast(to));
            return result.second.truncate(if to.is_64_bit() { self.count } else { 0 });
        }
        if let Some(value) = self.registers[operand].uniform() {
            return result.set_uniform(word::cast(from, to, value));
        }
        let (result, [operand]) = (result.overwrite(self.count), self.expand([operand]));
        specialise!(from in [F32, U8, I32] => specialise!(to in [F32, U8, I32] => {
            for (result, &bits) in result.iter_mut().zip(operand) {
                *result = word::cast(from, to, bits);
            }
        }));
    }

    pub fn unary(&mut self, op: UnaryOp, ty: Type, operand: Register, result: &mut Lanes) {
        if ty.is_64_bit() {
            return result.fill_scalars(self.count, |lane| self.registers[operand].scalar(ty, lane).unary(op));
        }
        if let Some(value) = self.registers[operand].uniform() {
            return result.set_uniform(word::unary(op, ty, value));
        }
        let (result, [operand]) = (result.overwrite(self.count), self.expand([operand]));
        for (result, &bits) in result.iter_mut().zip(operand) {
            *result = word::unary(op, ty, bits);
        }
    }

    pub fn binary(&mut self, op: BinaryOp, ty: Type, operands: [Register; 2], result: &mut Lanes) {
        use BinaryOp::{Add, Div, Lt, Max, Min, Mul, Sub};
        if ty.is_64_bit() {
            let [left, right] = operands.map(|operand| &self.registers[operand]);
            return result.fill_scalars(self.count, |lane| left.scalar(ty, lane).binary(op, right.scalar(ty, lane)));
        }
        if let [Some(a), Some(b)] = operands.map(|operand| self.registers[operand].ramp) {
            if a.step == 0 && b.step == 0 {
                return result.set_uniform(word::binary(op, ty, a.first, b.first));
            }
            if let (Type::I32, Some(ramp)) = (ty, a.combine(op, b)) {
                return result.set_ramp(ramp);
            }
        }
        let (result, [left, right]) = (result.overwrite(self.count), self.expand(operands));
        specialise!(ty in [Type::F32, Type::I32, Type::U16] => specialise!(op in [Add, Sub, Mul, Div, Min, Max, Lt] => {
            for (result, (&left, &right)) in result.iter_mut().zip(left.iter().zip(right)) {
                *result = word::binary(op, ty, left, right);
            }
        }));
    }

    pub fn mux(&mut self, index: Register, arms: &[Register], result: &mut Lanes) {
        let count = self.count;
        if let Some(index) = self.registers[index].uniform() {
            return result.copy_from(&self.registers[arms[evaluate::mux_arm(index, arms.len())]], count);
        }
        arms.iter().chain([&index]).for_each(|&operand| self.registers[operand].expand(count));
        let indices = self.registers[index].bits(count);
        for (lane, (result, &index)) in result.overwrite(count).iter_mut().zip(indices).enumerate() {
            *result = self.registers[arms[evaluate::mux_arm(index, arms.len())]].bits[lane];
        }
        let has_second = arms.iter().any(|&arm| !self.registers[arm].second.is_empty());
        let taken = indices.iter().filter(|_| has_second).map(|&index| arms[evaluate::mux_arm(index, arms.len())]);
        result.set_second(taken.enumerate().map(|(lane, arm)| self.registers[arm].second_at(lane)));
    }

    pub fn array(&self, length: usize, result: &mut Lanes) {
        result.elements.resize(length * self.count, [0; 2]);
    }

    /// Where a lane's element is. The index is in range, except in a lane whose values nothing needs.
    fn position(&self, length: usize, index: Register, lane: usize) -> usize {
        lane * length + (self.registers[index].at(lane) as usize).min(length - 1)
    }

    pub fn element(&self, array: Register, index: Register, result: &mut Lanes) {
        let elements = &self.registers[array].elements;
        result.fill(self.count, |lane| elements[self.position(elements.len() / self.count, index, lane)]);
    }

    pub fn store(&mut self, array: Register, [index, value, when, mask]: [Register; 4]) {
        let length = self.registers[array].elements.len() / self.count;
        for lane in 0..self.count {
            if self.registers[when].at(lane) & self.registers[mask].at(lane) != 0 {
                let (position, value) = (self.position(length, index, lane), &self.registers[value]);
                self.registers[array].elements[position] = [value.at(lane), value.second_at(lane)];
            }
        }
    }

    pub fn copy_array(&mut self, array: Register, from: Register, mask: Register) {
        let mut elements = std::mem::take(&mut self.registers[array].elements);
        let length = elements.len() / self.count;
        let lanes = elements.chunks_mut(length).zip(self.registers[from].elements.chunks(length)).enumerate();
        lanes
            .filter(|&(lane, _)| self.registers[mask].at(lane) != 0)
            .for_each(|(_, (to, from))| to.copy_from_slice(from));
        self.registers[array].elements = elements;
    }

    /// Adds floats in double precision, and keeps the residual that an `f32` can't hold as the second word.
    pub fn compensated_sum(&mut self, addends: &[(Register, f64)], result: &mut Lanes) {
        result.fill(self.count, |lane| {
            let addend = |&(register, sign): &(Register, f64)| {
                let lanes = &self.registers[register];
                sign * (f64::from(f32::from_bits(lanes.at(lane))) + f64::from(f32::from_bits(lanes.second_at(lane))))
            };
            let exact: f64 = addends.iter().map(addend).sum();
            let rounded = exact as f32;
            let residual = if rounded.is_finite() { (exact - f64::from(rounded)) as f32 } else { 0.0 };
            [rounded.to_bits(), residual.to_bits()]
        });
    }

    pub fn expand<const N: usize>(&mut self, operands: [Register; N]) -> [&[u32]; N] {
        operands.iter().for_each(|&operand| self.registers[operand].expand(self.count));
        operands.map(|operand| self.registers[operand].bits(self.count))
    }
}
