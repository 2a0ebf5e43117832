//! The params that the host function takes: their types in C++, their checks, and how they are stored in `Params`.

use tintype_ir::{Scalar, Type};
use tintype_plan::{Op, ParamSpec, Plan, Uniform, Word};

use super::names::CudaNamer;
use super::{expression, member_names, type_name};

/// A param that the host function takes as an argument.
pub struct Argument {
    name: String,
    ty: Type,
    extremes: [Scalar; 2],
    /// Its first member of `Params`.
    first_word: usize,
}

/// Those that some kernel reads, and whose values the plan doesn't depend on.
pub fn arguments(plan: &Plan, uniforms: &[Uniform], namer: &mut CudaNamer) -> Vec<Argument> {
    let (mut arguments, mut first_word) = (Vec::new(), 0);
    for &ParamSpec { ref declared, value: Scalar { ty, .. }, is_fixed } in &plan.signature.params {
        let words = first_word..(first_word + ty.words()).min(uniforms.len());
        let mut values = plan.kernels.iter().flat_map(|kernel| &kernel.values);
        if !is_fixed && values.any(|value| matches!(value.op, Op::Param(word) if words.contains(&(word as usize)))) {
            arguments.push(Argument {
                name: namer.fresh(&declared.name),
                ty,
                extremes: declared.extremes(),
                first_word,
            });
        }
        first_word += ty.words();
    }
    arguments
}

impl Argument {
    /// The type that it is passed as.
    fn passed_type(&self, uniforms: &[Uniform]) -> Type {
        if self.ty.is_64_bit() { self.ty } else { type_of(uniforms[self.first_word].ty) }
    }

    pub fn declaration(&self, uniforms: &[Uniform]) -> String {
        format!("{} {}", super::host::element_type(self.passed_type(uniforms)), self.name)
    }

    /// Statements that refuse a value outside the param's range, and store any other.
    pub fn lines(&self, uniforms: &[Uniform]) -> Vec<String> {
        let (name, passed_type, mut lines) = (&self.name, self.passed_type(uniforms), Vec::new());
        if self.ty == Type::F16 {
            let exponent = format!("(::ilogbf(::fmaxf(::fminf(::fabsf({name}), 65536.0f), 6.1035156e-5f)) - 10)");
            lines.push(format!("{name} = ::ldexpf(::rintf(::ldexpf({name}, -{exponent})), {exponent});  // To f16."));
        }
        // A comparison that can't fail would draw a warning. Those on floats are all kept, since they also refuse NaN.
        let ends = self.extremes.map(|end| end.cast(passed_type));
        let tests = [(ends[0], Scalar::lowest(passed_type), ">="), (ends[1], Scalar::highest(passed_type), "<=")];
        let tests = tests.into_iter().filter(|(end, widest, _)| passed_type.is_float() || end != widest);
        let tests: Vec<_> = tests.map(|(end, _, order)| format!("{name} {order} {}", literal(end))).collect();
        if !tests.is_empty() {
            lines.push(format!("if (!({})) return cudaErrorInvalidValue;", tests.join(" && ")));
        }
        let members = member_names(uniforms);
        if self.ty == Type::F64 {
            let bytes = format!("(const char*)&{name}");
            let copy =
                |(word, offset): (usize, u8)| format!("::memcpy(&params.{}, {bytes} + {offset}, 4);", members[word]);
            lines.extend((self.first_word..).zip([0, 4]).map(copy));
            return lines;
        }
        for (word, shift) in (self.first_word..).zip(["", " >> 32"]).take(self.ty.words()) {
            let value = match self.ty.is_64_bit() {
                true => format!("({})({name}{shift})", type_name(uniforms[word].ty)),
                false => name.clone(),
            };
            lines.push(format!("params.{} = {value};", members[word]));
        }
        lines
    }
}

fn type_of(word: Word) -> Type {
    match word {
        Word::F32 => Type::F32,
        Word::F64 => Type::F64,
        Word::I32 => Type::I32,
        Word::U32 | Word::Bool => Type::U32,
    }
}

fn literal(value: Scalar) -> String {
    match value.ty {
        Type::U64 => format!("{value}ull"),
        Type::I64 if value == Scalar::lowest(Type::I64) => format!("({}ll - 1)", -i64::MAX),
        Type::I64 => format!("{value}ll"),
        Type::F64 => value.to_string(),
        Type::F32 => expression::literal(Word::F32, value.word()),
        Type::I32 => expression::literal(Word::I32, value.word()),
        _ => expression::literal(Word::U32, value.word()),
    }
}
