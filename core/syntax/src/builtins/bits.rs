//! The built-in functions that work on bits: bit casts, and the hash behind `random`.
//!
//! Users' pictures depend on the hash, so it may never change. docs/language.md spells it out.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{BinaryOp, ExprId, Scalar, Type, UnaryOp};

use crate::operator::Operator;
use crate::typeck::{IrBuilder, Operand, TypeResult};

/// 2^32 over the golden ratio. Its multiples set the arguments' positions far apart.
const SALT: u32 = 0x9e37_79b9;
const SIGNIFICAND_BITS: i32 = 24;

pub fn to_bits(builder: &mut IrBuilder, args: &[Operand], span: Span) -> TypeResult<Operand> {
    let ty = builder.type_of(args[0]);
    let is_float = ty.is_float() || args[0].as_constant().is_some();
    let from = builder.float_type(args);
    bitcast(builder, "to_bits", args[0], (from, is_float), span)
}

pub fn from_bits(builder: &mut IrBuilder, args: &[Operand], span: Span) -> TypeResult<Operand> {
    let ty = builder.type_of(args[0]);
    let from = if ty == Type::U64 { ty } else { Type::U32 };
    bitcast(builder, "from_bits", args[0], (from, ty.is_integer() && ty.bits() == from.bits()), span)
}

fn bitcast(
    builder: &mut IrBuilder,
    name: &str,
    operand: Operand,
    (from, is_accepted): (Type, bool),
    span: Span,
) -> TypeResult<Operand> {
    if !is_accepted {
        let message = format!("`{name}` takes `{from}`, and this is `{}`", builder.type_of(operand));
        return Err(Diagnostic::typing(operand.span, message).hint(format!("cast it: `{name}({from}(...))`")));
    }
    let converted = builder.converted(operand, from);
    let converted = builder.materialize(converted)?;
    Ok(Operand::typed(builder.push_unary(UnaryOp::Bitcast, converted, span), span))
}

/// The top bits of the hash, which convert exactly.
pub fn random(builder: &mut IrBuilder, args: &[Operand], span: Span) -> TypeResult<Operand> {
    let bits = random_bits(builder, args, span)?;
    let top = builder.binary(Operator::Shr, bits, Operand::int(32 - SIGNIFICAND_BITS, span), span)?;
    let top = builder.converted(top, Type::F32);
    let scale = builder.push_scalar(Scalar::from_f64(Type::F32, 0.5f64.powi(SIGNIFICAND_BITS)), span);
    builder.binary(Operator::Mul, top, Operand::typed(scale, span), span)
}

/// Mixes each argument alone, and then their sum. Chaining them would make some rows shifted copies of others.
pub fn random_bits(builder: &mut IrBuilder, args: &[Operand], span: Span) -> TypeResult<Operand> {
    builder.consume_fuel(args.len(), span)?;
    let (mut terms, mut salt) = (Vec::new(), 0u32);
    for &arg in args {
        builder.expect_integer(arg, "what `random` hashes")?;
        salt = salt.wrapping_add(SALT);
        let word = word(builder, arg, span)?;
        let salted = builder.binary(Operator::Add, word, Operand::int(salt, span), span)?;
        terms.push(mix(builder, salted, span)?);
    }
    let sum = builder.fold_operands(Operator::Add, &terms, span)?;
    mix(builder, sum, span)
}

/// An integer as a `u32`. What a 64-bit one has beyond an `i32` is mixed in, so small numbers hash alike in any type.
fn word(builder: &mut IrBuilder, integer: Operand, span: Span) -> TypeResult<Operand> {
    let signed = builder.converted(integer, Type::I32);
    let low = builder.converted(signed, Type::U32);
    if !builder.type_of(integer).is_64_bit() {
        return Ok(low);
    }
    let rest = builder.binary(Operator::Sub, integer, signed, span)?;
    let high = builder.binary(Operator::Shr, rest, Operand::int(32, span), span)?;
    let high = builder.converted(high, Type::U32);
    let mixed = mix(builder, high, span)?;
    builder.binary(Operator::Add, low, mixed, span)
}

/// A bijection of `u32` in which each bit changes each other about half of the time: Chris Wellons's `lowbias32`.
fn mix(builder: &mut IrBuilder, word: Operand, span: Span) -> TypeResult<Operand> {
    let xor_shift = |builder: &mut IrBuilder, bits: ExprId, count: i32| {
        let count = builder.push_scalar(Scalar::i32(count), span);
        let shifted = builder.push_binary(BinaryOp::Shr, bits, count, span);
        builder.push_binary(BinaryOp::Xor, bits, shifted, span)
    };
    let mut bits = builder.materialize(word)?;
    for (count, factor) in [(16, 0x7feb_352d), (15, 0x846c_a68b)] {
        let folded = xor_shift(builder, bits, count);
        let factor = builder.push_scalar(Scalar::from_word(Type::U32, factor), span);
        bits = builder.push_binary(BinaryOp::Mul, folded, factor, span);
    }
    Ok(Operand::typed(xor_shift(builder, bits, 16), span))
}
