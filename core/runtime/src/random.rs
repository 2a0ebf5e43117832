//! Uniform random inputs, the same on every run.

use std::borrow::Cow;
use std::sync::Arc;

use fastrand::Rng;
use tintype_ir::{ValueRange, evaluate};

use crate::call::BoundCall;
use crate::{Array, Binding, Diagnostic, Type, f16};

/// The data of each input on the host, with random values for those that have none.
pub(crate) async fn fill_inputs<'a>(bound: &BoundCall<'a>) -> Result<Vec<Cow<'a, Array>>, Diagnostic> {
    let mut inputs = Vec::new();
    for (index, (array, buffer)) in bound.ports.arrays.iter().zip(&bound.ports.buffers).enumerate() {
        inputs.push(match (*array, buffer) {
            (Some(array), _) => array.to_array()?,
            (None, Some(buffer)) => Cow::Owned(Arc::unwrap_or_clone(buffer.0.on_host().await?)),
            (None, None) => Cow::Owned(input(&bound.binding, index)?),
        });
    }
    Ok(inputs)
}

impl Binding {
    /// The uniform random values that the input at this index starts an animation with, if it has no data.
    pub fn random_input(&self, index: usize) -> Result<Array, crate::Error> {
        if index >= self.pipeline().inputs().len() {
            return Err(Diagnostic::argument(None, format!("the pipeline has no input at the index {index}")).into());
        }
        Ok(input(self, index)?)
    }
}

/// Random values in the range of the input at this index.
pub(crate) fn input(binding: &Binding, index: usize) -> Result<Array, Diagnostic> {
    let pipeline = binding.pipeline().ir();
    let (id, input) = pipeline.inputs().nth(index).expect("the index is an input's");
    let func = &pipeline.funcs[id];
    let extents = evaluate::extents(pipeline, binding.arguments(), &input.extents)?;
    array(func.types[0], extents, binding.pipeline().data_range(index), id.index() as u64).ok_or_else(|| {
        Diagnostic::out_of_memory(func.span, format!("there is not enough memory for `{}` at these sizes", func.name))
    })
}

/// With no `range`, floats are from 0 to 1 and integers take any value. `None` if it doesn't fit in memory.
fn array(ty: Type, extents: Vec<usize>, range: Option<ValueRange>, seed: u64) -> Option<Array> {
    let mut array = Array::zeros(ty, extents).ok()?;
    let bytes = array.bytes_mut();
    let mut random = Rng::with_seed(seed);
    if ty.is_float() {
        fill_floats(bytes, ty, range.unwrap_or(ValueRange { low: 0.0, high: 1.0, includes_high: true }), &mut random);
    } else {
        let (low, high) = range.map_or(ty.integer_range(), ValueRange::integer_ends);
        let count = (high - low + 1).max(1);
        let mut next = || (low as u32).wrapping_add(((u64::from(random.u32(..)) * count as u64) >> 32) as u32);
        match ty.bytes() {
            1 => fill(bytes, || [next() as u8]),
            2 => fill(bytes, || (next() as u16).to_le_bytes()),
            4 => fill(bytes, || next().to_le_bytes()),
            _ => fill(bytes, || (random.i128(low..low + count) as u64).to_le_bytes()),
        }
    }
    Some(array)
}

fn fill_floats(bytes: &mut [u8], ty: Type, range: ValueRange, random: &mut Rng) {
    let step = (range.high - range.low) / 2f64.powi(32);
    if ty == Type::F64 {
        return fill(bytes, || (range.low + (range.high - range.low) * random.f64()).to_le_bytes());
    }
    let mut next = || (range.low + step * f64::from(random.u32(..))) as f32;
    // Rounding may reach an end that the range leaves out.
    let (low, high) = (range.low as f32, range.high as f32);
    let inside = |value: f32| if value < high || range.includes_high { value } else { low };
    match ty {
        Type::F16 => fill(bytes, || f16::from_f32(inside(f16::from_f32(next()).to_f32())).to_le_bytes()),
        _ => fill(bytes, || inside(next()).to_le_bytes()),
    }
}

fn fill<const N: usize>(bytes: &mut [u8], element: impl FnMut() -> [u8; N]) {
    bytes.as_chunks_mut().0.fill_with(element);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The least, the greatest and the mean of many values.
    fn spread(ty: Type, range: Option<(f64, f64, bool)>) -> (f64, f64, f64) {
        let range = range.map(|(low, high, includes_high)| ValueRange { low, high, includes_high });
        let array = array(ty, vec![200, 100], range, 1).unwrap();
        let values = || (0..array.len()).map(|index| array.get(index).to_f64());
        (values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max), values().sum::<f64>() / 20_000.0)
    }

    #[test]
    fn integers_reach_both_ends_of_their_range() {
        let ends = |ty, range| (spread(ty, range).0, spread(ty, range).1);
        assert_eq!(ends(Type::U16, Some((0.0, 1023.0, true))), (0.0, 1023.0));
        assert_eq!(ends(Type::I32, Some((-5.0, 5.0, false))), (-5.0, 4.0));
        assert_eq!(ends(Type::I8, None), (-128.0, 127.0));
        assert_eq!(ends(Type::Bool, None), (0.0, 1.0));
        assert!(ends(Type::U32, None).1 > 4e9);
    }

    #[test]
    fn floats_are_uniform_in_their_range() {
        let (low, high, mean) = spread(Type::F32, None);
        assert!((0.0..0.01).contains(&low) && (0.99..=1.0).contains(&high) && (mean - 0.5).abs() < 0.01);
        let (low, high, mean) = spread(Type::F16, Some((-2.0, 4.0, false)));
        assert!((-2.0..-1.9).contains(&low) && (3.9..4.0).contains(&high) && (mean - 1.0).abs() < 0.05);
    }

    #[test]
    fn an_absurd_size_is_refused() {
        assert_eq!(array(Type::F32, vec![1 << 30, 1 << 30], None, 0), None);
    }
}
