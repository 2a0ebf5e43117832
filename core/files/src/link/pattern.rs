//! Generated data for an input of any shape. Links name it, so its values are part of their format.

use std::collections::BTreeMap;

use tintype_ir::arguments::{self, NamedArguments, ParamValue};
use tintype_ir::array::Array;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{Extent, Pipeline, Port, Scalar, Type, ValueRange, evaluate};

const MAX_VALUES: usize = 1 << 26;
const CHECKER_SIDE: usize = 16;

/// Each spans the input's declared range, or else 0 to 1 for floats and the whole type for integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    /// Uniform, and different for each input.
    Noise,
    /// Rises from the first element to the last, along the diagonal.
    Gradient,
    Checkers,
    /// The highest value in the middle, and the lowest everywhere else.
    Impulse,
    /// Zero, whatever the range.
    Zeros,
}

impl Pattern {
    /// Data for the input at this index. `known` has the data of other inputs, whose sizes it then agrees with.
    pub fn generate(
        self,
        pipeline: &impl AsRef<Pipeline>,
        input: usize,
        known: &[(usize, &Array)],
        params: &BTreeMap<String, ParamValue>,
    ) -> Result<Array, Diagnostic> {
        let (ir, ports) = (pipeline.as_ref(), pipeline.as_ref().input_ports());
        let port = &ports[input];
        let inputs: Vec<_> = ir.inputs().collect();
        let declared = inputs[input].1;
        let is_declared = |name: &String| ir.params.iter().any(|param| param.name == *name);
        let given = NamedArguments {
            shapes: known.iter().map(|&(index, data)| (inputs[index].0, data.ty(), data.extents().to_vec())).collect(),
            sizes: free_sizes(&ports, known),
            params: params.clone().into_iter().filter(|(name, _)| is_declared(name)).collect(),
        };
        let extents = evaluate::extents(ir, &arguments::bind(ir, &given)?, &declared.extents)?;
        if extents.iter().fold(1, |count: usize, &extent| count.saturating_mul(extent.max(1))) > MAX_VALUES {
            let message = format!("`{}` is too large for generated data, at {extents:?}", port.name);
            return Err(Diagnostic::limit(port.span, message).hint(format!("the limit is {MAX_VALUES} values")));
        }
        Ok(Array::from_fn(port.ty, extents.clone(), |index| match self.unit(input, index, &extents) {
            Some(unit) => scale_to_range(port.ty, declared.range, unit),
            None => Scalar::from_f64(port.ty, 0.0),
        }))
    }

    /// The value of the element at this index, from 0 to 1 within the range. `None` for a literal zero.
    fn unit(self, input: usize, index: usize, extents: &[usize]) -> Option<f64> {
        let coordinates = extents.iter().scan(index, |rest, &extent| {
            let coordinate = *rest % extent;
            *rest /= extent;
            Some((coordinate, extent))
        });
        // A short dimension holds channels, which all get the same value.
        let has_long = extents.iter().any(|&extent| extent > 4);
        let mut coordinates = coordinates.filter(|&(_, extent)| extent > 4 || !has_long);
        Some(match self {
            Self::Noise => f64::from(hash(index as u32 ^ hash(input as u32 + 1))) / 2f64.powi(32),
            Self::Gradient => {
                let (far, end) =
                    coordinates.fold((0, 0), |(far, end), (coordinate, extent)| (far + coordinate, end + extent - 1));
                far as f64 / end.max(1) as f64
            }
            Self::Checkers => (coordinates.map(|(coordinate, _)| coordinate / CHECKER_SIDE).sum::<usize>() % 2) as f64,
            Self::Impulse => coordinates.all(|(coordinate, extent)| coordinate == extent / 2).into(),
            Self::Zeros => return None,
        })
    }
}

/// A value for each size that neither `known` nor a default binds, chosen by the first input that has it.
fn free_sizes(inputs: &[Port], known: &[(usize, &Array)]) -> Vec<(String, i32)> {
    let mut sizes = BTreeMap::new();
    for (index, port) in inputs.iter().enumerate() {
        let is_settled = port.has_default || known.iter().any(|&(other, _)| other == index);
        let named = port.extents.iter().filter_map(|extent| match extent {
            Extent::Size(name) => Some(name),
            _ => None,
        });
        for (position, name) in named.enumerate() {
            let default = match (port.extents.len(), position) {
                (4.., _) => 16,
                (_, 2) => 3,
                _ => 256,
            };
            let size = sizes.entry(name.clone()).or_insert(Some(default));
            *size = size.filter(|_| !is_settled);
        }
    }
    sizes.into_iter().filter_map(|(name, size)| Some((name, size?))).collect()
}

fn scale_to_range(ty: Type, range: Option<ValueRange>, unit: f64) -> Scalar {
    if ty.is_float() {
        let range = range.unwrap_or(ValueRange { low: 0.0, high: 1.0, includes_high: true });
        // Far enough from an open end that rounding to `f16` doesn't reach it.
        let unit = if range.includes_high { unit } else { unit * 0.999 };
        return Scalar::from_f64(ty, range.low + unit * (range.high - range.low));
    }
    let (low, high) = range.map_or(ty.integer_range(), ValueRange::integer_ends);
    Scalar::from_i128(ty, (low + (unit * (high - low + 1) as f64) as i128).min(high))
}

/// MurmurHash3's finaliser.
fn hash(mut bits: u32) -> u32 {
    bits = (bits ^ bits >> 16).wrapping_mul(0x85eb_ca6b);
    bits = (bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35);
    bits ^ bits >> 16
}
