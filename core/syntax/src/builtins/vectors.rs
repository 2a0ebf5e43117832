//! The built-in functions that treat a tuple as a vector.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{Type, UnaryMath, UnaryOp};

use crate::operator::Operator;
use crate::typeck::{Components, Function, IrBuilder, Shape, TypeResult};

pub fn dot(builder: &mut IrBuilder, args: &[Components], span: Span) -> TypeResult<Components> {
    args[1].expect_shape_of(&args[0])?;
    let (left, right) = (widened(builder, &args[0]), widened(builder, &args[1]));
    let products = builder.binary_componentwise(Operator::Mul, &left, &right, span)?;
    Ok(builder.fold_operands(Operator::Add, &products.operands, span)?.into())
}

pub fn cross(builder: &mut IrBuilder, args: &[Components], span: Span) -> TypeResult<Components> {
    if let Some(other) = args.iter().find(|arg| arg.shape != Shape::flat(3)) {
        let message = format!("`cross` takes tuples of 3 numbers, and this is {}", other.describe());
        return Err(Diagnostic::typing(other.span, message).hint("in a plane, write `a[0] * b[1] - a[1] * b[0]`"));
    }
    let (left, right) = (widened(builder, &args[0]).operands, widened(builder, &args[1]).operands);
    let determinants = [(1, 2), (2, 0), (0, 1)].into_iter().map(|(i, j)| {
        let forward = builder.binary(Operator::Mul, left[i], right[j], span)?;
        let backward = builder.binary(Operator::Mul, left[j], right[i], span)?;
        builder.binary(Operator::Sub, forward, backward, span)
    });
    Components::collect(span, determinants)
}

pub fn length(builder: &mut IrBuilder, args: &[Components], span: Span) -> TypeResult<Components> {
    let (mut vector, float) = (args[0].clone(), builder.float_type(&args[0].operands));
    for operand in &mut vector.operands {
        if builder.type_of(*operand).is_integer() {
            *operand = builder.converted(*operand, float);
        }
    }
    let square = dot(builder, &[vector.clone(), vector], span)?;
    Ok(builder.apply(Function::OfFloat(UnaryOp::Math(UnaryMath::Sqrt)), "length", &square.operands, span)?.into())
}

pub fn normalize(builder: &mut IrBuilder, args: &[Components], span: Span) -> TypeResult<Components> {
    let length = length(builder, args, span)?;
    builder.binary_componentwise(Operator::Div, &args[0], &length, span)
}

/// Converts integers of 8 and 16 bits to `i32`, since their products would nearly always wrap.
fn widened(builder: &mut IrBuilder, vector: &Components) -> Components {
    let mut vector = vector.clone();
    for operand in &mut vector.operands {
        let ty = builder.type_of(*operand);
        if ty.is_integer() && ty.bits() < 32 {
            *operand = builder.converted(*operand, Type::I32);
        }
    }
    vector
}
