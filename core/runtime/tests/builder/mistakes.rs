//! Mistakes come back as errors that name their cause.

use tintype_runtime::builder::*;
use tintype_runtime::{Array, Type};

use crate::{I, X, Y};

/// The error from a sound pipeline, to which `mistake` adds something.
#[track_caller]
fn refusal(mistake: impl FnOnce(&Builder, Func)) -> String {
    let builder = Builder::new();
    mistake(&builder, builder.func("f", X, X).output(4));
    builder.build().unwrap_err().to_string()
}

#[track_caller]
fn refusal_of(value: impl Into<Expr>) -> String {
    refusal(|builder, _| _ = builder.func("g", X, value))
}

#[test]
fn the_rules_of_the_language_hold() {
    assert_eq!(refusal_of(Y), "`y` is not defined");
    assert_eq!(refusal_of(X.lt(1) + 1), "`+` takes numbers, and this is a `bool`");
    assert_eq!(refusal_of(Expr::from((X, X)).part(2)), "a tuple of 2 parts has no part 2");
    assert_eq!(refusal(|b, f| _ = b.func("g", X, f.at((X, X)))), "`f` has 1 dimension, and is given 2 arguments");
    assert_eq!(refusal(|_, f| _ = f.assign(X, 0.5)), "`f` is `i32`, and its new value is `f32`");
    assert_eq!(refusal(|_, f| _ = f.update(0).atomic()), "`f` has no update 0");
    assert_eq!(refusal(|_, f| _ = f.reduction(0)), "`f` has no reduction 0");
    assert_eq!(
        refusal(|b, f| _ = f.assign(X, b.func("g", X, f.at(X)).at(X))),
        "`f` can't be updated once `g` has used it"
    );
    assert_eq!(Builder::new().build().unwrap_err().to_string(), "the pipeline has no output");
}

#[test]
fn a_name_must_be_one_name() {
    let long = "n".repeat(300).leak();
    for name in ["", " ", "two words", " padded", "1st", "for", "a#b", "a\nb", "g(x) = 1; h", "a.b.", long] {
        let var = Var::new(name);
        let refusals = [
            refusal(|b, _| _ = b.func(name, X, 0)),
            refusal(|b, _| _ = b.input(name, Type::U8, 1)),
            refusal(|b, _| _ = b.param(name, Type::U8, 1)),
            refusal(|b, _| _ = b.table(name, Type::U8, [1])),
            refusal(|b, _| _ = b.size(name)),
            refusal(|b, _| _ = b.func("g", var, 0)),
            refusal(|_, f| _ = f.output_as(name, 1)),
            refusal(|_, f| _ = f.with_boundary_outside(name, Boundary::RepeatEdge, [range(0, 1)])),
            refusal(|_, f| _ = f.assign(0, 0).over(var, 0..1)),
            refusal(|_, f| _ = f.split(X, X, var, 2)),
            refusal_of(sum(1, over(var, 0..1))),
        ];
        assert!(refusals.iter().all(|it| it.contains("can't be a name") && !it.contains('\n')), "{refusals:?}");
    }
    assert_eq!(refusal(|b, _| _ = b.input("input", Type::U8, 1)), "`input` can't be a name: it is a keyword");
}

#[test]
fn a_name_means_one_thing() {
    assert_eq!(refusal(|b, _| _ = b.func("f", X, 1)), "`f` is already defined, as a Func");
    let stray = refusal(|b, _| _ = b.func("g", X, b.param("i", Type::I32, 1) + I));
    assert_eq!(stray, "`i` names both a Var and a param");
}

#[test]
fn handles_of_another_builder_are_refused() {
    let other = Builder::new();
    let (namesake, param) = (other.func("f", X, X), other.param("p", Type::I32, 1));
    let returned = namesake.compute_root().compute_root().in_all();
    let refusals = [
        refusal_of(namesake.at(X)),
        refusal_of(sum(X, over(I, range(0, param)))),
        refusal(|b, f| _ = b.func("g", X, f.at(param))),
        refusal(|b, _| _ = b.input("img", Type::U8, other.size("N"))),
        refusal(|_, f| _ = f.assign(X, 0).when(param.gt(0))),
        refusal(|_, f| _ = f.unroll_by(X, param)),
        refusal(|_, f| _ = f.compute_at(namesake, X)),
        refusal(|_, f| _ = f.in_(returned)),
    ];
    assert!(refusals.iter().all(|it| it.ends_with("of one builder is used in another")), "{refusals:?}");
}

#[test]
fn odd_values_are_refused() {
    assert_eq!(refusal_of(saturating_cast(Type::F32, X)), "a saturating cast gives an integer type, not `f32`");
    assert_eq!(refusal_of(X + u64::MAX), "18446744073709551615 doesn't fit `i32`");
    assert_eq!(refusal_of(()), "expected a value, found `)`");
    assert_eq!(refusal_of(mux(X, ())), "`mux` takes at least 2 arguments, and is given 1");
    let empty = Array::from_bytes(Type::U8, vec![0, 2], vec![]).unwrap();
    assert_eq!(refusal(|b, _| _ = b.table("t", Type::U8, &empty)), "expected a list with at least one value");
    let few = refusal(|_, f| _ = f.gpu_tile([X], [X], [I], ()));
    assert_eq!(few, "`gpu_tile` takes as many sizes as loops to split: 1, not 0");
    assert!(refusal(|_, f| _ = f.update(usize::MAX).atomic()).contains("has no update"));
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
fn expressions_past_the_limits_are_refused() {
    assert!(refusal_of(repeated(1999, |it| it + 1)).contains("limit of 1000 operations that each need"));
    assert!(refusal_of(repeated(200_000, |it| &it * &it)).contains("more than 2000 operations that each need"));
    let vars: Vec<Var> = (0..300).map(|n| Var::new(format!("r{n}").leak())).collect();
    let nest = |vars: &[Var], step: fn(Expr, Var) -> Expr| {
        let innermost = vars.iter().fold(Expr::from(X), |total, &var| total + var);
        vars.iter().fold(innermost, |inner, &var| step(inner, var))
    };
    assert!(refusal_of(nest(&vars, |inner, var| sum(inner, over(var, 0..1)))).contains("levels of nesting"));
    // Each level doubles the reductions, which no `let` can share.
    let doubling = nest(&vars[..30], |inner, var| sum(&inner, over(var, 0..1)) + sum(inner, over(var, 1..2)));
    assert!(refusal_of(doubling).contains("limit of 500000 operations"));
    let rows = repeated(12, |it| vec![it; 8].into());
    assert!(refusal(|b, _| _ = b.table("t", Type::U8, rows)).contains("limit of 4194304 bytes"));
}
