//! Misuse of the builder gives errors of the right kind that name their cause.

use tintype_runtime::builder::*;
use tintype_runtime::{Array, DiagnosticKind, Error, Type};

use crate::{I, X, Y};

/// The error from a valid pipeline after `misuse` has added to it.
#[track_caller]
fn error(misuse: impl FnOnce(&Builder, Func)) -> Error {
    let builder = Builder::new();
    misuse(&builder, builder.func("f", X, X).output(4));
    builder.build().unwrap_err()
}

#[track_caller]
fn error_of(value: impl Into<Expr>) -> Error {
    error(|builder, _| _ = builder.func("g", X, value))
}

/// `cause` is the words that tell it from other errors of its kind.
#[track_caller]
fn check(error: Error, kind: DiagnosticKind, cause: &str) {
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(cause), "{error}");
}

#[test]
fn the_rules_of_the_language_hold() {
    check(error_of(Y), DiagnosticKind::Name, "`y` is not defined");
    check(error_of(X.lt(1) + 1), DiagnosticKind::Type, "`+` takes numbers, and this is a `bool`");
    check(error_of(Expr::from((X, X)).part(2)), DiagnosticKind::Type, "a tuple of 2 parts has no part 2");
    check(
        error(|b, f| _ = b.func("g", X, f.at((X, X)))),
        DiagnosticKind::Type,
        "`f` has 1 dimension, and is given 2 arguments",
    );
    check(error(|_, f| _ = f.assign(X, 0.5)), DiagnosticKind::Type, "`f` is `i32`, and its new value is `f32`");
    check(error(|_, f| _ = f.update(0).atomic()), DiagnosticKind::Schedule, "`f` has no update 0");
    check(error(|_, f| _ = f.reduction(0)), DiagnosticKind::Schedule, "`f` has no reduction 0");
    check(
        error(|b, f| _ = f.assign(X, b.func("g", X, f.at(X)).at(X))),
        DiagnosticKind::Definition,
        "`f` can't be updated once `g` has used it",
    );
    check(Builder::new().build().unwrap_err(), DiagnosticKind::Definition, "the pipeline has no output");
}

#[test]
fn a_name_must_be_one_name() {
    let long = "n".repeat(300).leak();
    for name in ["", " ", "two words", " padded", "1st", "for", "a#b", "a\nb", "g(x) = 1; h", "a.b.", long] {
        let var = Var::new(name);
        let errors = [
            error(|b, _| _ = b.func(name, X, 0)),
            error(|b, _| _ = b.input(name, Type::U8, 1)),
            error(|b, _| _ = b.param(name, Type::U8, 1)),
            error(|b, _| _ = b.table(name, Type::U8, [1])),
            error(|b, _| _ = b.size(name)),
            error(|b, _| _ = b.func("g", var, 0)),
            error(|_, f| _ = f.output_as(name, 1)),
            error(|_, f| _ = f.with_boundary_outside(name, Boundary::RepeatEdge, [range(0, 1)])),
            error(|_, f| _ = f.assign(0, 0).over(var, 0..1)),
            error(|_, f| _ = f.split(X, X, var, 2)),
            error_of(sum(1, over(var, 0..1))),
        ];
        for error in errors {
            assert!(!error.to_string().contains('\n'), "{error}");
            check(error, DiagnosticKind::Name, "can't be a name");
        }
    }
    check(
        error(|b, _| _ = b.input("input", Type::U8, 1)),
        DiagnosticKind::Name,
        "`input` can't be a name: it is a keyword",
    );
}

#[test]
fn a_name_means_one_thing() {
    check(error(|b, _| _ = b.func("f", X, 1)), DiagnosticKind::Name, "`f` is already defined, as a Func");
    let stray = error(|b, _| _ = b.func("g", X, b.param("i", Type::I32, 1) + I));
    check(stray, DiagnosticKind::Name, "`i` names both a Var and a param");
}

#[test]
fn handles_of_another_builder_are_rejected() {
    let other = Builder::new();
    let (namesake, param) = (other.func("f", X, X), other.param("p", Type::I32, 1));
    let returned = namesake.compute_root().compute_root().in_all();
    let errors = [
        error_of(namesake.at(X)),
        error_of(sum(X, over(I, range(0, param)))),
        error(|b, f| _ = b.func("g", X, f.at(param))),
        error(|b, _| _ = b.input("img", Type::U8, other.size("N"))),
        error(|_, f| _ = f.assign(X, 0).when(param.gt(0))),
        error(|_, f| _ = f.unroll_by(X, param)),
        error(|_, f| _ = f.compute_at(namesake, X)),
        error(|_, f| _ = f.in_(returned)),
    ];
    for error in errors {
        check(error, DiagnosticKind::Argument, "of one builder is used in another");
    }
}

#[test]
fn invalid_values_are_rejected() {
    check(
        error_of(saturating_cast(Type::F32, X)),
        DiagnosticKind::Type,
        "a saturating cast gives an integer type, not `f32`",
    );
    check(error_of(X + u64::MAX), DiagnosticKind::Overflow, "18446744073709551615 doesn't fit `i32`");
    check(error_of(()), DiagnosticKind::Syntax, "expected a value, found `)`");
    check(error_of(mux(X, ())), DiagnosticKind::Type, "`mux` takes at least 2 arguments, and is given 1");
    let empty = Array::from_bytes(Type::U8, vec![0, 2], vec![]).unwrap();
    check(
        error(|b, _| _ = b.table("t", Type::U8, &empty)),
        DiagnosticKind::Definition,
        "expected a list with at least one value",
    );
    let few = error(|_, f| _ = f.gpu_tile([X], [X], [I], ()));
    check(few, DiagnosticKind::Schedule, "`gpu_tile` takes as many sizes as loops to split: 1, not 0");
    check(error(|_, f| _ = f.update(usize::MAX).atomic()), DiagnosticKind::Schedule, "has no update");
}

fn repeated(times: usize, step: impl Fn(Expr) -> Expr) -> Expr {
    (0..times).fold(X.into(), |value, _| step(value))
}

#[test]
fn deep_and_shared_expressions_build_up_to_the_limit_of_the_language() {
    for value in [repeated(990, |it| 1 - it), repeated(990, |it| &it + &it), repeated(990, abs)] {
        let builder = Builder::new();
        builder.func("f", X, value).output(4);
        assert!(builder.source().unwrap().len() < 30_000);
        assert!(builder.build().unwrap().to_tin().unwrap().len() < 30_000);
    }
}

#[test]
fn expressions_past_the_limits_are_rejected() {
    check(error_of(repeated(1999, |it| it + 1)), DiagnosticKind::Limit, "limit of 1000 operations that each need");
    check(
        error_of(repeated(200_000, |it| &it * &it)),
        DiagnosticKind::Limit,
        "more than 2000 operations that each need",
    );
    let vars: Vec<Var> = (0..300).map(|n| Var::new(format!("r{n}").leak())).collect();
    let nest = |vars: &[Var], step: fn(Expr, Var) -> Expr| {
        let innermost = vars.iter().fold(Expr::from(X), |total, &var| total + var);
        vars.iter().fold(innermost, |inner, &var| step(inner, var))
    };
    check(error_of(nest(&vars, |inner, var| sum(inner, over(var, 0..1)))), DiagnosticKind::Limit, "levels of nesting");
    // Each level doubles the reductions, which no `let` can share.
    let doubling = nest(&vars[..30], |inner, var| sum(&inner, over(var, 0..1)) + sum(inner, over(var, 1..2)));
    check(error_of(doubling), DiagnosticKind::Limit, "limit of 500000 operations");
    let rows = repeated(12, |it| vec![it; 8].into());
    check(error(|b, _| _ = b.table("t", Type::U8, rows)), DiagnosticKind::Limit, "limit of 4194304 bytes");
}
