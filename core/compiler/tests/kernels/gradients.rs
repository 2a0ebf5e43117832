//! `grad` against finite differences, on written and on generated pipelines, and the plans that it leads to.

use std::fmt::Write;

use fastrand::Rng;
use tintype_compiler::capacity;
use tintype_compiler::compile::{Options, ScheduleChoice};
use tintype_cpu::{interpret, reference};
use tintype_ir::array::Array;
use tintype_ir::interval::Interval;
use tintype_ir::{Scalar, Type};
use tintype_plan::Target;

use crate::cases::{CaseRun, check_each, message};
use crate::conformance::{agrees, is_as_on_the_reference};

const HEADER: &str = "#! tolerance 1e-3\ninput a: f32[W, H]\ninput b: f32[W, H]\nparam p: f32 = 0.7\n";
const GRADIENTS: &str = "by_a = grad(loss, a); by_b = grad(loss, b); by_p = grad(loss, p)
    output by_a[W, H]; output by_b[W, H]; output by_p[]";
const STEP: f32 = 1.0 / 512.0;

/// `body` defines `loss()`, or else `f(x, y)`, each of whose points then gets another weight.
fn with_loss(body: &str, rest: &str, sizes: &str) -> CaseRun {
    let loss = "loss() = sum(f(x, y) * sin(x + 3 * y + 1) for x in 0..W, y in 0..H)";
    CaseRun::new(body, &format!("{HEADER}{body}\n{}\n{rest}", if body.contains("loss()") { "" } else { loss }), sizes)
}

fn outputs(run: &CaseRun, inputs: &[Array]) -> Result<Vec<Vec<f64>>, String> {
    let outcome = reference::run(&run.pipeline, &run.arguments, &inputs.iter().collect::<Vec<_>>()).map_err(message)?;
    assert!(outcome.messages.failure.is_none());
    Ok(outcome.outputs.iter().map(|output| output.scalars().map(Scalar::to_f64).collect()).collect())
}

/// Each slope must lie between the differences on its two sides, which also holds at a kink.
fn matches_differences(body: &str, sizes: &str) -> Result<CaseRun, String> {
    let (value, gradient) = (with_loss(body, "output loss[]", sizes), with_loss(body, GRADIENTS, sizes));
    let inputs = value.inputs();
    let loss = outputs(&value, &inputs)?[0][0];
    for (variable, slopes) in outputs(&gradient, &inputs)?.into_iter().enumerate() {
        for (index, slope) in slopes.into_iter().enumerate() {
            let [left, right] = [-STEP, STEP].map(|step| {
                let (mut moved, mut inputs) = (value.clone(), inputs.clone());
                match inputs.get_mut(variable) {
                    Some(input) => input.as_mut_slice::<f32>().unwrap()[index] += step,
                    None => moved.arguments.params[0] = Scalar::from_f64(Type::F32, (0.7 + step).into()),
                }
                (outputs(&moved, &inputs).unwrap()[0][0] - loss) / f64::from(step)
            });
            let slack = 2e-3 * (1.0 + slope.abs()) + 3e-4 * loss.abs();
            if !(left.min(right) - slack..=left.max(right) + slack).contains(&slope) {
                let name = ["a", "b", "p"][variable];
                return Err(format!("the slope by {name}[{index}] is {slope}, and the differences {left} and {right}"));
            }
        }
    }
    Ok(gradient)
}

#[track_caller]
fn check_at(sizes: &str, bodies: &[&str]) {
    let fault = |body: &&str| {
        let checked = matches_differences(body, sizes).and_then(|run| agrees(&run, &run.compile()?));
        checked.err().map(|fault| format!("{body}\n  => {fault}"))
    };
    let faults: Vec<String> = bodies.iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n\n"));
}

#[track_caller]
fn check(bodies: &[&str]) {
    check_at("W=5,H=3", bodies);
}

/// The values of the outputs, where `a` and `b` are rows of these numbers.
fn slopes(body: &str, a: &[f32], b: &[f32]) -> Vec<Vec<f64>> {
    let run = with_loss(body, GRADIENTS, &format!("W={},H=1", a.len()));
    outputs(&run, &[a, b].map(|row| Array::from_slice([row.len(), 1], row).unwrap())).unwrap()
}

#[test]
fn every_math_function() {
    let unary = tintype_ir::UnaryMath::ALL.iter().map(|it| format!("{}(0.1 + 0.8 * a(x, y)) * b(x, y)", it.name()));
    let binary = tintype_ir::BinaryMath::ALL.iter().map(|it| format!("{}(a(x, y) + 0.3, b(x, y) - p)", it.name()));
    let bodies: Vec<String> = unary.chain(binary).map(|value| format!("f(x, y) = {value}")).collect();
    check_at("W=2,H=2", &bodies.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn operators_and_choices() {
    check(&[
        "f(x, y) = -a(x, y) / (b(x, y) + p) + (3 * a(x, y)) % (b(x, y) + 1) + fract(p * 3 * b(x, y))",
        "f(x, y) = abs(a(x, y) - p) + absd(a(x, y), b(x, y)) + min(a(x, y), b(x, y), p) + max(0.5, b(x, y))",
        "f(x, y) = clamp(a(x, y), b(x, y) - 0.3, p) + clamp(b(x, y), 0.2, 0.8) + pow(a(x, y) - p, 3)",
        "f(x, y) = select(a(x, y) > 0.5, a(x, y) * p, x == 1, b(x, y), 2.0) + mux(x - 1, a(x, y), p, b(x, y) * p)",
        "f(x, y) = lerp(a(x, y), b(x, y), p) + hypot(a(x, y), p) + smoothstep(0.1, p, b(x, y)) + f32(i32(a(x, y)))",
        "v(x, y) = (a(x, y), (x, b(x, y) * p)); f(x, y) = length((v(x, y)[0], v(x, y)[1][1])) * v(x, y)[1][0]",
        "f(x, y) = require(a(x, y) >= -1, a(x, y) * p, \"negative\")",
    ]);
}

#[test]
fn indices_that_can_be_inverted() {
    check(&[
        "loss() = sum(a(x + 1, y) * a(x, y) * b(W - 1 - x, y) for x in 0..W - 1, y in 1..H)",
        "g(y, x) = a(x, y) * a(x, y); f(x, y) = g(y, x) * b(x, 0) * b(0, y) * a(2, 1)",
        "loss() = sum(a(2 * x + 1, y) * b(4 - 3 * x, y) for x in 0..2, y in 0..H) + sum(a(i, i) * p for i in 0..3)",
        "g(x, y) = sum(a(2 * x + i, y) * b(i, y) for i in 0..3); loss() = sum(tanh(g(x, y)) for x in 0..W / 2, y in 0..H)",
        "g(x) = sum(a(3 - 2 * x - i, 1) * b(i + 1, 0) for i in -1..2); loss() = sum(g(x) * g(x) for x in 0..W / 2)",
        "g(x, y) = exp(a(x, y)); f(x, y) = g(x / 2, y) * g((x + 1) >> 1, 2 - y / 2) * b(x % 2, x / 2)",
        "loss() = sum(a(x + y, x - y + 1) * b(x * W / 3, y) * p for x in 0..2, y in 0..2)",
        "flat(i) = a(i % W, i / W) * p; f(x, y) = flat(x + W * y) * flat(H * x + y)",
        "g(x, y) = exp(a(x, y)); f(x, y) = g(x / 2 + 2 * (x % 2), y) * g(x & 3, x >> 2) * g(y % 2, (x - 1) % 2)",
        "param n: i32 = 2 in 1..=4\nf(x, y) = sum(a((x + i) / (n + 1), y) * b(i, y) for i in 0..n)",
    ]);
}

#[test]
fn boundary_conditions() {
    let stencil = "f(x, y) = tanh(sum(e(x + i, y - 2 * j) * b(i + 1, j) for i in -1..=1, j in 0..3)) + e(x + 7, y)";
    let boundaries = ["repeat_edge", "repeat_image", "mirror_image", "mirror_interior"];
    let mut bodies = boundaries.map(|name| format!("e = {name}(a)\n{stencil}")).to_vec();
    bodies.push(format!("e = constant_exterior(a, p)\n{stencil}"));
    bodies.push(format!("g(x, y) = a(x, y) * a(x, y); e = mirror_image(g, 1..W - 1, 0..H)\n{stencil}"));
    bodies.push("e = repeat_edge(a); f(x, y) = sin(e(x + 9, y - 9) + 2 * e(x + 8, y - 9))".into());
    bodies.push("f(x, y) = exp(a(clamp(x - 1, 0, W - 1), y) - a(clamp(x + 2, 0, W - 1), max(y - 1, 0)))".into());
    check(&bodies.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn indices_that_data_decides() {
    let sample = "def at(e, u, y) = { let i = i32(floor(u)); lerp(e(i, y), e(i + 1, y), u - i) }";
    let bodies = [
        "e = repeat_edge(a); f(x, y) = at(e, x + 3 * b(x, y) - p, y)",
        "e = constant_exterior(a, 0.5); g(x, y) = e(x, y) * e(x + 1, y); f(x, y) = at(g, x * b(x, y) * 2, y)",
        "g(x, y) = exp(a(x, y)); f(x, y) = at(g, clamp(b(x, y), 0, 1) * (W - 2), y / 2)",
        "g(x, y) = exp(a(x, y)); f(x, y) = at(g, (x + 0.5) * p * 0.7, y)",
        "table t: i32 = [2, 0, 2]\ng(x, y) = a(x, y) * p; f(x, y) = g(t(y), y) * g(argmax(b(i, y) for i in 0..W)[0], 0)",
    ];
    check(&bodies.map(|body| format!("{sample}\n{body}")).each_ref().map(String::as_str));
}

#[test]
fn reductions() {
    check(&[
        "f(x, y) = { let m = maximum(a(i, y) for i in 0..W); exp(a(x, y) - m) / sum(exp(a(i, y) - m) * p for i in 0..W) }",
        "f(x, y) = product(a(i, y) + b(x, y) for i in 0..W if i != x) + minimum(b(x, j) * p for j in 0..H if j != y)",
        "loss() = argmin(a(x, y) * b(x, y) for x in 0..W, y in 0..H)[2] + mean(a(x, 0) * p for x in 0..W if b(x, 0) > 0.4)",
        "f(x, y) = { let s = sum((a(i, y), a(i, y) * b(x, y)) for i in 0..W if i <= x); s[1] / (1 + s[0]) }",
        "f(x, y) = median(a(i, y) * b(x, y) for i in 0..W if i != x) + nth_smallest(y, b(i, y) * p for i in 0..4)",
        "loss() = median(a(x, y) + b(x, y) * p for x in 0..W, y in 0..H)",
        "f(x, y) = sum(b(i, y) * tanh(sum(a(i, j) * a(x, j) for j in 0..H)) for i in 0..W)",
    ]);
}

#[test]
fn accumulations_and_assignments() {
    check(&[
        "f(x, y) = b(x, y); f(x, y) += a(i, y) * a(x, 0) for i in 0..W; f(x, 0) -= p * a(x, 1) if b(x, 0) > 0.3",
        "h(v) = 0.0; h(clamp(i32(b(i, j) * 3), 0, 2)) += a(i, j) * p for i in 0..W, j in 0..H; f(x, y) = h(y) * h(x)",
        "h(v) = (0.0, 1); h(i / 2) += (a(i, j), 1) for i in 0..W, j in 0..H; f(x, y) = h(x)[0] / h(x)[1]",
        "f(x, y) = a(x, y); f(0, y) = b(0, y) * f(2, y); f(x, y) *= f(x, y) + p if x > 1; f(x, 1) = f(x, 0) * f(x, 1)",
        "f(x, y) = a(x, y) * p; f(clamp(i32(b(i, 0) * 4), 0, 3), y) = a(i, y) * a(i, 0) for i in rev(0..W) if i != 2",
        "f(x, y) = a(x, y); f(i / 2, y) = max(f(i / 2, y), b(i, y) * p) for i in 0..W",
        "f(x, y) = a(x, y); f(x, y) = min(b(i, y), f(x, y)) for i in 0..W if i < x",
    ]);
}

#[test]
fn scans_and_folds() {
    check(&[
        "f(x, y) = a(x, y); f(x, y) += f(x - 1, y) for x in 1..W; f(x, y) += f(x, y - 1) for y in 1..H",
        "f(x, y) = a(x, y); f(x, y) = lerp(f(x + 1, y), f(x, y), p * b(x, y)) for x in rev(0..W - 1); f(x, y) *= p",
        "f(x, y) = 0.1; f(x, y) = a(x, y) + p * f(x - 1, y) - b(x, y) * f(x - 2, y) + f(x + 1, y) for x in 0..W",
        "f(x, y) = a(x, y); f(W - 1 - i, y) = tanh(f(W - i, y) * b(i, y) + f(W - 1 - i, y)) for i in 1..W if i != 3",
        "f(x, y) = a(x, y); f(x, y) += min(f(x - 1, y), f(x, y - 1), f(x + 1, y - 1)) * p for x in 1..W - 1, y in 1..H",
        "s(x, y) = (a(x, y), p); s(x, y) = (s(x - 1, y)[1] * b(x, y), s(x - 1, y)[0] + s(x, y)[0]) for x in 1..W
         f(x, y) = s(x, y)[0] + 2 * s(x, y)[1]",
        "f(x, y) = a(x, y); f(x, y) /= 1 + f(0, y) for x in 1..W",
        "f(x, y) = a(x, y); f(x, y) = f(x, y) * b(i, j) + p for i in rev(0..2), j in 1..H if i + j != 2",
        "f(x, y) = a(x, y); f(x, y) += f(x - 1, y) + f(x, y - 1) - f(x - 1, y - 1) for x in 1..W, y in 1..H",
        "m(y) = (-1.0, 0); m(y) = select(a(i, y) > m(y)[0], (a(i, y), i), m(y)) for i in 0..W; f(x, y) = m(y)[0] * p",
        "loss() = p; loss() *= a(i, 0) + 0.5 for i in 0..W",
    ]);
}

#[test]
fn for_blocks() {
    let blocks = [
        "var t = p; for i in 0..W { t += a(i, y) * b(x, 0) }; t * t",
        "var u = a(x, y); var v = p; for i in rev(0..3) { let w = u * v; u = sin(v + b(i, y)); v = w - u }; u + 2 * v",
        "var t = a(x, y); var n = 0; for i in 0..9 { if t > 2 { break }; t = t * (1 + p) + b(x, y); n += 1 }; t / (1 + n)",
        "var t = 1.0; for i in 0..x { if b(i, y) > 0.5 { t *= a(i, y) } else { t += p } }; t",
        "var t = 0.0; for i in rev(max(x - 1, 0)..min(x + 2, W)) { t = t * p + a(i, y); if i == 2 { break } }; t",
        "var t = p; for i in 0..2, j in 0..H { t = tanh(t + a(i, j) * b(x, j)) }; t",
        "var t = a(x, y); for i in 0..3 { t = sum(sin(t * b(j, y)) for j in 0..W) / 4 }; t",
        "var at = x; var t = 0.0; for i in 0..3 { t = t * p + a(at, y); at = clamp(i32(b(at, y) * W), 0, W - 1) }; t",
        "var h = [0.0 for i in 0..3]; for i in 0..W { h[i32(b(i, y) * 3)] += a(i, y) * p }; h[x] * h[0]",
        "var t = a(x, y); for i in 0..i32(clamp(b(x, y), 0, 1) * 4) { t = t * t + p / 4 }; t",
        "let w = [a(i, y) * p for i in 0..4]; w[x] * w[1]",
        "var w = [sum(a(i, j % H) * p for j in 0..99) / 99 for i in 0..3]; w[x] *= w[0]; w[y] * w[2]",
        "var w = [a(i, y) for i in 0..3]; w[x] *= p; w[y] + w[2]",
        "var w = [a(i, y) for i in 0..3]
         for i in 1..3 { for j in rev(0..i) { if w[j] <= w[j + 1] { break }; let t = w[j]; w[j] = w[j + 1]; w[j + 1] = t } }
         w[x] * b(x, y)",
    ];
    let mut bodies = blocks.map(|block| format!("f(x, y) = {{ {block} }}")).to_vec();
    bodies.push(format!("loss() = sum({{ {} }} for x in 0..W, y in 0..H) / 9", blocks[1]));
    bodies.push(format!("inner() = sum({{ {} }} for x in 0..W, y in 0..H); f = grad(inner, a)", blocks[1]));
    check(&bodies.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn iterations() {
    let relax = "def step(u, round) {
          e = repeat_edge(u)
          next(x, y) = tanh(e(x - 1, y) * p + e(x, y + 1) * edge(x + 1, y)) + b(round, 0)
          return next
        }";
    let bodies = [
        "f = iterate(step, a, 3, 0..W, 0..H)",
        "f = iterate(step, a, W - 5, 0..W, 0..H)",
        "g = iterate(step, edge, 2, -1..W, 0..H); f(x, y) = g(x - 1, y) * a(x, y)",
        "def twice(u) { g = iterate(step, u, 2, 0..W, 0..H); h(x, y) = g(x, y) * a(x, y); return h }
         f = iterate(twice, a, 2, 0..W, 0..H)",
        "start(x) = (a(x, 0), x); def hop(u) { n(x) = (u(x)[0] * edge(u(x)[1], 1) + p, u(x)[1] - 1); return n }
         g = iterate(hop, start, 3, 0..W); f(x, y) = g(x)[0]",
        "def descend(w) {
           cost() = sum(pow(w(x, y) * b(x, y) - p, 2) for x in 0..W, y in 0..H)
           g = grad(cost, w)
           next(x, y) = w(x, y) - 0.3 * g(x, y)
           return next
         }
         f = iterate(descend, a, 3, 0..W, 0..H)",
        "g = iterate(step, a, 2, 0..W, 0..H); inner() = sum(g(x, 1) * g(x, 0) for x in 0..W); f = grad(inner, b)",
    ];
    check(&bodies.map(|body| format!("edge = repeat_edge(b)\n{relax}\n{body}")).each_ref().map(String::as_str));
}

#[test]
fn gradients_of_gradients() {
    let outer = "g = grad(inner, a); f(x, y) = g(x, y) * g(x, y)";
    let bodies = [
        "e = mirror_image(a); inner() = sum(tanh(e(x - 1, y) * e(x, y + 1) * p) * b(x, y) for x in 0..W, y in 0..H)",
        "inner() = sum(product(a(i, y) + b(i, y) for i in 0..W) + sqrt(a(y, y) + p) for y in 0..H)",
        "s(x, y) = a(x, y); s(x, y) += s(x - 1, y) * b(x, y) for x in 1..W; inner() = sum(sin(s(W - 1, y)) for y in 0..H)",
        "inner() = sum(exp(a(clamp(i32(b(x, y) * W), 0, W - 1), y) * p) for x in 0..W, y in 0..H)",
    ];
    check(&bodies.map(|body| format!("{body}\n{outer}")).each_ref().map(String::as_str));
    // The first derivative is 0 here, and the second is not.
    let at_zero =
        "inner() = pow(log(a(0, 0)), 2) + product(b(i, 0) for i in 0..1); g = grad(inner, a); loss() = g(0, 0)";
    assert_eq!(slopes(at_zero, &[1.0], &[0.0])[0], [2.0]);
}

#[test]
fn empty_loops_read_nothing() {
    let differences =
        "d(x, y) = a(x + 1, y) - a(x, y); loss() = p + sum(d(x, y) * d(x, y) for x in 0..W - 1, y in 0..H)";
    check_at("W=1,H=2", &[differences, "f(x, y) = a(x, y); f(x, y) += p * b(x, y) * f(x - 1, y) for x in 1..W"]);
}

#[test]
fn no_nan_comes_from_what_the_loss_passes_over() {
    let over = "for x in 0..W";
    for body in [
        format!("loss() = sum(select(a(x, 0) > 0, sqrt(a(x, 0)), 0) {over})"),
        format!("s(x) = sqrt(a(x, 0)); loss() = sum(select(a(x, 0) > 0, s(x), 0) {over})"),
        format!("s(x) = sqrt(a(x, 0)); loss() = sum(max(s(x), 0) {over})"),
        format!("d(x) = a(x, 0) * b(x, 0) * b(x, 0); loss() = sum(d(x) / 4 {over} if is_finite(b(x, 0)))"),
        format!("s(x) = sqrt(a(x, 0)); t(x) = s(x) * s(x) / 4; loss() = sum(max(t(x), 0.1) {over})"),
        format!("d(x) = a(x, 0) * b(x, 0); loss() = sum(d(x) / 4 {over} if x % 3 == 0)"),
        format!(
            "d(x) = sum(a(x, 0) * b(x + i, 0) for i in 0..1); loss() = sum(select(x % 3 == 0, d(x) / 4, 0) {over})"
        ),
        format!("d(x) = a(x, 0) * b(x, 0); loss() = sum(select(b(x, 0) < 2, d(x) / 4, 2) {over})"),
        "d(x) = a(x, 0) * b(x, 0); loss() = (d(0) + d(3)) / 4".into(),
        format!(
            "d(x) = sum(a(x, 0) * b(x + i / 128, 0) for i in 0..128); loss() = sum(d(x) / 512 {over} if x % 3 == 0)"
        ),
        format!("d(x) = sum(a(x, 0) * b(x + i, 0) for i in 0..1); loss() = sum(min(max(d(x), 0), 9) / 4 {over})"),
        format!(
            "p2(x) = a(x, 0) * b(x, 0); d(x) = sum(p2(x + i) * b(x, 0) for i in 0..1)
            loss() = sum(max(d(x), 0) / 4 {over})"
        ),
    ] {
        assert_eq!(
            slopes(&body, &[4.0, -1.0, 0.0, 4.0], &[1.0, f32::NAN, f32::INFINITY, 1.0])[0],
            [0.25, 0.0, 0.0, 0.25],
            "{body}"
        );
    }
}

#[test]
fn nan_that_the_loss_takes_is_not_hidden() {
    let body = "d(x) = sum(a(x, 0) * b(x + i / 100, 0) for i in 0..100)
        loss() = sum(d(x) for x in 0..W if x % 3 == 1)";
    assert!(slopes(body, &[1.0; 4], &[1.0, f32::NAN, 1.0, 1.0])[0][1].is_nan());
}

#[test]
fn a_mean_passes_over_nothing() {
    let body = "d(x) = a(x, 0) * b(x, 0); loss() = mean(d(x) for x in 0..W)";
    let slopes = slopes(body, &[1.0; 2], &[1.0, f32::NAN]).remove(0);
    assert!(slopes[0] == 0.5 && slopes[1].is_nan(), "{slopes:?}");
}

#[test]
fn no_require_fires_where_the_loss_passes_over_it() {
    let body = "s(x) = require(a(x, 0) > 0, sqrt(a(x, 0))); t(x) = s(x) * s(x)
        loss() = sum(select(a(x, 0) > 0, t(x), 0) for x in 0..W)";
    assert_eq!(slopes(body, &[4.0, -1.0], &[0.0; 2])[0], [1.0, 0.0]);
}

#[test]
fn slopes_at_kinks() {
    let at = |value: &str| slopes(&format!("loss() = sum({value} for x in 0..W)"), &[0.0, 1.0], &[0.0, 1.0]);
    assert_eq!(at("max(0, a(x, 0)) + abs(b(x, 0))")[..2], [[0.0, 1.0], [0.0, 1.0]]);
    assert_eq!(at("clamp(a(x, 0), 0, 1) + hypot(b(x, 0), 0)")[..2], [[1.0, 1.0], [0.0, 1.0]]);
    assert_eq!(at("max(a(x, 0), b(x, 0))")[..2], [[0.0, 0.0], [1.0, 1.0]]);
    assert_eq!(slopes("loss() = product(a(x, 0) for x in 0..W)", &[2.0, 0.0, 3.0], &[0.0; 3])[0], [0.0, 6.0, 0.0]);
}

#[test]
fn a_gradient_by_a_func_is_0_outside_what_the_loss_reads() {
    let source = "table t: f32 = [1, 2, 3]; v(x) = (t(x), (x, f16(t(x))))
        loss() = sum(v(x)[0] * v(x)[1][1] for x in 1..3)
        g = grad(loss, v); by_t = grad(loss, t)
        shown(x, c) = mux(c, g(x - 1)[0], g(x - 1)[1][0], g(x - 1)[1][1], by_t(x - 1))
        output shown[5, 4]";
    let rows = [[0.0, 0.0, 2.0, 3.0, 0.0], [0.0; 5], [0.0, 0.0, 2.0, 3.0, 0.0], [0.0, 0.0, 4.0, 6.0, 0.0]];
    assert_eq!(outputs(&CaseRun::new("case", source, ""), &[]).unwrap()[0], rows.concat());
}

#[test]
fn a_table_has_slopes_at_constant_places() {
    let source =
        "table t: f16 = [1, 2, 3]; loss() = t(0) * t(2) + sum(t(i) for i in 0..2); g = grad(loss, t); output g[3]";
    assert_eq!(outputs(&CaseRun::new("case", source, ""), &[]).unwrap()[0], [4.0, 1.0, 1.0]);
}

const FILTER: &str = "e = constant_exterior(a, 0)
    f(x, y) = tanh(p * sum(e(2 * x + i, y + j) * b(i, j) for i in 0..3, j in 0..3))";

#[test]
fn stencils_become_gathers_and_share_their_adjoints() {
    let pipeline = with_loss(FILTER, GRADIENTS, "W=8,H=8").pipeline;
    assert!(pipeline.funcs.iter().all(|func| !func.has_updates()));
    assert_eq!(pipeline.funcs.iter().filter(|func| ["d_f", "d_f#2"].contains(&&*func.name)).count(), 1);
}

#[test]
fn a_gradient_prints_takes_a_schedule_and_serves_a_range_of_sizes() {
    let body = FILTER.replace("constant_exterior(a, 0)", "repeat_edge(a)");
    let run = with_loss(&body, GRADIENTS, "W=9,H=6");
    let printed = CaseRun::new("printed", &tintype_syntax::print(&run.pipeline).unwrap(), "W=9,H=6");
    assert_eq!(outputs(&printed, &run.inputs()), outputs(&run, &run.inputs()));

    let scheduled =
        run.with_schedule("schedule auto { by_a.gpu_tile(_0, _1, xi, yi, 4, 4); \"d_f_term\".compute_root() }");
    assert_eq!(agrees(&scheduled, &scheduled.compile().unwrap()), Ok(()));

    let options = Options { target: Target::WEBGPU, schedule: ScheduleChoice::File };
    let plan = capacity::compile(&run.pipeline, &[Interval::new(3, 12); 2], &run.arguments.params, &options).unwrap();
    let (fit, inputs) = (plan.fit(&run.arguments).unwrap(), run.inputs());
    let inputs: Vec<&Array> = inputs.iter().collect();
    let found = interpret::run_within(&plan.compiled.plan, &fit.shape, &fit.params, &inputs).unwrap();
    assert_eq!(is_as_on_the_reference(&run, &inputs, &found.outcome), Ok(()));
}

#[test]
fn workloads_with_large_tiles() {
    let target = Target::H100_VULKAN.with_saturating_threads(8);
    check_each("../workloads/gradients", |run| agrees(run, &run.compile_for(target)?));
}

/// Templates, in which `F` and `G` are earlier Funcs with boundary conditions, and `N` is the new one.
const STAGES: &[&str] = &[
    "N(x, y) = F(X, Y) * G(X, Y) + p * F(X, Y)",
    "N(x, y) = tanh(F(X, Y) - 2 * G(X, Y)) / (1.5 + sin(F(x, y)))",
    "N(x, y) = select(x + y == 2, F(X, Y), max(G(X, Y), F(X, Y) * p))",
    "N(x, y) = sum(F(X + i, Y - j) * G(i, j) for i in -1..2, j in 0..2 if i != j) / 2",
    "N(x, y) = maximum(F(X + i, Y) * (1 + i) for i in 0..2) + sum(G(i, Y) for i in 0..W) / W",
    "N(x, y) = { let u = x + G(X, Y); let i = i32(floor(u)); lerp(F(i, Y), F(i + 1, Y), u - i) }",
    "N(x, y) = F(X, Y); N(x, y) += 0.5 * N(x - 1, y) * sin(G(X, Y)) for x in 1..W",
    "N(x, y) = F(X, Y); N(x, y) = sin(N(x, y + 1) + N(x, y)) * p for y in rev(0..H)",
    "N(x, y) = F(X, Y); N(i / 2, y) += G(i, Y) / 2 for i in 0..W; N(1, y) = N(0, y) * N(1, y)",
    "N(x, y) = { var t = F(X, Y); for i in 0..min(x, 3) { if i == y { break }; t = sin(t * G(X + i, Y)) + p }; t }",
    "def N_step(u) { e = mirror_image(u); n(x, y) = sin(e(X, Y) + G(X, Y)); return n }
     N = iterate(N_step, F, 2, 0..W, 0..H)",
    "N(x, y) = F(X, Y); N(x, y) = N(x, y) * cos(G(X, i)) + p for i in 0..2",
];
const INDICES: &[&str] = &[
    "v",
    "v",
    "v + 1",
    "v - 2",
    "2 * v",
    "3 - v",
    "v / 2",
    "(v + 1) % 3",
    "v / 2 - 1 + 2 * (v % 2)",
    "v % 2",
    "1",
    "x + y",
    "min(v, 1)",
];
const BOUNDARIES: &[&str] =
    &["repeat_edge(N,", "repeat_image(N,", "mirror_image(N,", "mirror_interior(N,", "constant_exterior(N, 0.5,"];

fn generate(rng: &mut Rng) -> String {
    let (mut body, mut names) = (String::new(), Vec::<String>::new());
    let count = rng.usize(4..7);
    for index in 0..count {
        let name = ["a".into(), "b".into(), format!("s{index}")][index.min(2)].clone();
        let template = if index < 2 { "" } else { STAGES[rng.usize(..STAGES.len())] };
        let boundary = format!("\ne{index} = {} 0..W, 0..H)\n", BOUNDARIES[rng.usize(..BOUNDARIES.len())]);
        for letter in template.chars().chain(boundary.chars()) {
            let mut index_of = |var| {
                let index = INDICES[rng.usize(..INDICES.len())];
                // Not every update leaves both variables free.
                if index == "x + y" && template.contains("; N") { "0".into() } else { index.replace('v', var) }
            };
            body += &match letter {
                'N' => name.clone(),
                'F' => names[index - 1].clone(),
                'X' => index_of("x"),
                'Y' => index_of("y"),
                'G' => names[rng.usize(..index)].clone(),
                _ => letter.into(),
            };
        }
        names.push(format!("e{index}"));
    }
    write!(body, "f(x, y) = e{}(x - 1, y)", count - 1).unwrap();
    body
}

#[test]
fn generated_pipelines() {
    for seed in 0..24 {
        check_seed(seed);
    }
}

fn check_seed(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let (body, sizes) = (generate(&mut rng), format!("W={},H={}", rng.u32(1..6), rng.u32(1..4)));
    println!("seed {seed}, {sizes}");
    check_at(&sizes, &[&body]);
}
