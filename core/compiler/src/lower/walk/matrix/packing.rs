//! Makes a vector of 8 values that are `f16`s.
//!
//! Where they turn out to be one vector of a buffer, or zeros in its place, that vector is taken as it is.

use tintype_plan::{Binary, Op, TensorCores, Unary, ValueId, Word};

use crate::contraction::VECTOR;
use crate::lower::builder::Builder;
use crate::lower::purity::is_read_only;

pub enum Contents {
    Words([ValueId; 4]),
    /// The first so many halves of a buffer's vector.
    Copy {
        vector: ValueId,
        halves: ValueId,
    },
}

/// An operand's value at a step, which counts as 0 unless the step exists.
#[derive(Clone, Copy)]
pub struct Element {
    pub exists: ValueId,
    pub value: ValueId,
}

/// If the elements `run_in_depth`, those that exist come first.
pub fn contents(build: &mut Builder, elements: &[Element], cores: TensorCores, run_in_depth: bool) -> Contents {
    let found: Vec<_> = elements.iter().map(|element| source(build, element.value)).collect();
    let exist_alike = elements.iter().all(|element| element.exists == elements[0].exists);
    if let Some((vector, 0, condition)) = found[0]
        && (0..).zip(&found).all(|(position, found)| *found == Some((vector, position, condition)))
    {
        let [zero, one, all] = [0, 1, VECTOR].map(|number| build.int(number));
        let is_copied = cores >= TensorCores::Mma
            && matches!(build.op(vector), Op::LoadVector { memory, .. } if is_read_only(build.memory(memory)));
        if exist_alike {
            let is_kept = build.and(condition, elements[0].exists);
            if is_copied {
                return Contents::Copy { vector, halves: build.select(is_kept, all, zero) };
            }
            return Contents::Words([0, 1, 2, 3].map(|lane| {
                let (word, nothing) = (build.lane_of(vector, lane), build.uint(0));
                build.select(is_kept, word, nothing)
            }));
        }
        if is_copied && run_in_depth {
            let count = elements.iter().fold(zero, |count, element| {
                let one = build.select(element.exists, one, zero);
                build.binary(Binary::Add, count, one)
            });
            return Contents::Copy { vector, halves: build.select(condition, count, zero) };
        }
    }
    let nothing = build.float(0.0);
    let values: Vec<_> = elements.iter().map(|element| build.select(element.exists, element.value, nothing)).collect();
    Contents::Words(pack(build, &values))
}

/// The `LoadVector` that `value` is one half of, which half that is, and the condition without which it is 0 instead.
fn source(build: &mut Builder, value: ValueId) -> Option<(ValueId, i64, ValueId)> {
    let (inner, condition) = match build.op(value) {
        Op::Select { condition, then, otherwise } if build.const_bits(otherwise) == Some(0) => (then, condition),
        Op::Select { condition, then, otherwise } if build.const_bits(then) == Some(0) => {
            (otherwise, build.unary(Unary::Not, condition))
        }
        // Rounding changes neither a half nor a zero.
        Op::Unary(Unary::UnpackHalf, bits) if let Op::Unary(Unary::PackHalf, rounded) = build.op(bits) => {
            return source(build, rounded);
        }
        Op::Unary(Unary::UnpackHalf, bits) => {
            return half_of_vector(build, bits).map(|(it, at)| (it, at, build.boolean(true)));
        }
        _ => return None,
    };
    source(build, inner).map(|(vector, position, also)| (vector, position, build.and(condition, also)))
}

fn half_of_vector(build: &Builder, bits: ValueId) -> Option<(ValueId, i64)> {
    match build.op(bits) {
        Op::Lane { vector, lane } => Some((vector, 2 * i64::from(lane))),
        Op::Binary(Binary::And, word, mask) if build.const_bits(mask) == Some(0xffff) => half_of_vector(build, word),
        Op::Binary(Binary::Shr, word, count) if build.const_bits(count) == Some(16) => match build.op(word) {
            Op::Lane { vector, lane } => Some((vector, 2 * i64::from(lane) + 1)),
            _ => None,
        },
        _ => None,
    }
}

/// Eight floats that are `f16`s' values, as four words.
pub fn pack(build: &mut Builder, values: &[ValueId]) -> [ValueId; 4] {
    std::array::from_fn(|word| {
        let (low, high) = (half_bits(build, values[2 * word]), half_bits(build, values[2 * word + 1]));
        let high = build.binary_imm(Binary::Shl, high, 16);
        build.binary(Binary::Or, low, high)
    })
}

/// Chooses among the bits of `f16`s, where a float would be chosen and then rounded again.
fn half_bits(build: &mut Builder, value: ValueId) -> ValueId {
    match build.op(value) {
        Op::Select { condition, then, otherwise } if build.is_const(then) || build.is_const(otherwise) => {
            let (then, otherwise) = (half_bits(build, then), half_bits(build, otherwise));
            build.select(condition, then, otherwise)
        }
        Op::Unary(Unary::UnpackHalf, bits) if let Op::Unary(Unary::PackHalf, rounded) = build.op(bits) => {
            half_bits(build, rounded)
        }
        _ => build.convert(Unary::PackHalf, value, Word::U32),
    }
}
