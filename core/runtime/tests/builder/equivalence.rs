//! The builder and text give the same Func IR and the same plan.

use tintype_runtime::builder::*;
use tintype_runtime::{Array, Call, Limits, Pipeline, Target, Type};

use crate::{C, I, J, X, Y};

/// The printed IR shows every type, cast and directive, and what is shared.
#[track_caller]
fn assert_same_ir(builder: &Builder, text: &str) -> [Pipeline; 2] {
    let built = builder.build().unwrap_or_else(|error| panic!("{error}\n{}", builder.source().unwrap()));
    let parsed = Pipeline::parse(text).unwrap();
    assert_eq!(built.to_tin().unwrap(), parsed.to_tin().unwrap());
    [built, parsed]
}

#[track_caller]
fn assert_same_plan(builder: &Builder, text: &str) {
    let [built, parsed] = assert_same_ir(builder, text).map(|pipeline| {
        let call = pipeline.sizes().iter().fold(Call::new(), |call, size| call.size(&size.name, 67));
        let planned = pipeline.plan(&call, Limits::WEBGPU).unwrap();
        (planned.loops(), String::from_utf8(planned.source(Target::Wgsl).unwrap()).unwrap())
    });
    assert_eq!(built, parsed);
}

#[test]
fn unsharp() {
    let builder = Builder::new();
    let (width, height) = (builder.size("W"), builder.size("H"));
    let img = builder.input("img", Type::F32, (width, height, 3));
    let sigma = 1.5;
    let bell = exp(-cast(Type::F32, I * I) / (2.0 * sigma * sigma));
    let gauss = builder.func("gauss", I, bell / (sigma * sqrt(std::f64::consts::TAU)));
    let edge = img.with_boundary("edge", Boundary::RepeatEdge);
    let channel = |c: i32| edge.at((X, Y, c));
    let luma = builder.func("luma", (X, Y), 0.299 * channel(0) + 0.587 * channel(1) + 0.114 * channel(2));
    let blur_y = builder.func("blur_y", (X, Y), sum(gauss.at(I) * luma.at((X, Y + I)), over(I, -3..=3)));
    let blur = builder.func("blur", (X, Y), sum(gauss.at(I) * blur_y.at((X + I, Y)), over(I, -3..=3)));
    let gain = builder.func("gain", (X, Y), (2 * luma.at((X, Y)) - blur.at((X, Y))) / max(luma.at((X, Y)), 1e-6));
    builder.func("sharp", (X, Y, C), img.at((X, Y, C)) * gain.at((X, Y))).output((width, height, 3));
    assert_same_plan(&builder, include_str!("../../../../tests/conformance/apps/unsharp.tin"));
}

#[test]
fn vectors_and_order() {
    let builder = Builder::new();
    let v = builder.input("v", Type::F32, builder.size("N"));
    let all = || over(I, range(0, v.extent(0)));
    let ray = normalize((nth_smallest(X, v.at(I), all()), mean(v.at(I), all()), random((X, Y))));
    builder.func("f", (X, Y), (ray * 2).part_at(Y)).output((4, 3));
    let text = "input v: f32[N]
        f(x, y) = (normalize((nth_smallest(x, v(i) for i in 0..N), mean(v(i) for i in 0..N), random(x, y))) * 2)[y]
        output f[4, 3]";
    assert_same_ir(&builder, text);
}

#[test]
fn gradients() {
    let builder = Builder::new();
    let count = builder.size("N");
    let (v, gain) = (builder.input("v", Type::F32, count), builder.param("gain", Type::F32, 0.5));
    let loss = builder.func("loss", (), sum(exp(v.at(X) * gain), over(X, range(0, count))));
    v.gradient("by_v", loss).output(count);
    gain.gradient("by_gain", loss).output(());
    assert_same_ir(
        &builder,
        "input v: f32[N]; param gain: f32 = 0.5; loss() = sum(exp(v(x) * gain) for x in 0..N)
        by_v = grad(loss, v); output by_v[N]; by_gain = grad(loss, gain); output by_gain[]",
    );
}

#[test]
fn histogram_equalisation() {
    let (builder, b) = (Builder::new(), Var::new("b"));
    let (width, height) = (builder.size("W"), builder.size("H"));
    let img = builder.input("img", Type::U8, (width, height, 3));
    let channel = |c: i32| img.at((X, Y, c));
    let luma = builder.func("luma", (X, Y), 0.299 * channel(0) + 0.587 * channel(1) + 0.114 * channel(2));
    let bin = builder.func("bin", (X, Y), cast(Type::U8, luma.at((X, Y))));
    let histogram = builder.func("histogram", b, 0);
    histogram.add_assign(bin.at((X, Y)), 1).over(X, range(0, width)).over(Y, range(0, height));
    let cumulative = builder.func("cumulative", b, histogram.at(b));
    cumulative.add_assign(I, cumulative.at(I - 1)).over(I, 1..256);

    let level = clamp(cumulative.at(bin.at((X, Y))) * (255.0 / (width * height)), 0, 255);
    let cr = 0.713 * (channel(0) - luma.at((X, Y)));
    let cb = 0.564 * (channel(2) - luma.at((X, Y)));
    let colour = mux(C, [&level + 1.4 * &cr, &level - 0.343 * &cb - 0.711 * cr, level + 1.765 * cb]);
    builder.func("equalized", (X, Y, C), cast(Type::U8, colour)).output((width, height, 3));
    assert_same_plan(&builder, include_str!("../../../../tests/conformance/apps/hist.tin"));
}

const EVERY_DIRECTIVE: &str = "
    input img: i32[W, H]
    param rows: i32 = 4
    edge = repeat_edge(img)
    twice(x, y) = edge(x, y) * 2
    slid(x, y) = twice(x, y) + 1
    near(x, y) = slid(x, y) + slid(x, y + 1)
    wide(x, y) = sum(near(x + i, y) for i in 0..3)
    planes(x, y, c) = wide(x, y) + c
    count(x) = 0
    count(img(i, j) & 7) += 1 for i in 0..W, j in 0..H
    total() = 0
    total() += img(i, 0) for i in 0..W
    out(x, y) = planes(x, y, 0) + planes(x, y, 1) + count(x % 8) + total()
    output out[W, H]
    schedule {
      out.gpu_tile(x, y, xo, yo, xi, yi, 16, rows)
      planes.compute_root().store_root().bound(c, 0, 2).reorder_storage(c, x, y).reorder(c, x, y).unroll(c)
      planes.tile(x, y, xi, yi, 8, 8).fuse(xi, yi, lane).gpu_blocks(x, y).gpu_threads(lane)
      wide.compute_root().vectorize(x, 4).gpu_tile(x, xi, 8)
      wide.reduction(0).update(0).unroll(i)
      near.compute_root().split(y, yo, yi, 8).reorder(yi, x, yo).gpu_tile(x, xo, xi, 16).gpu_blocks(yo)
      slid.store_at(near, xi).compute_at(near, yi)
      twice.compute_inline()
      img.in(count).compute_root().split(_0, xo, xi, 4).vectorize(xi).unroll(_1, 2)
      edge.in().compute_root()
      count.compute_root().update(0).atomic().gpu_tile(i, xi, 32)
      total.compute_root().gpu_single_thread()
      total.update(0).split(i, xo, xi, 16).rfactor(xi, lane).compute_root().update(0).gpu_threads(lane)
    }";

#[test]
fn every_directive() {
    let [xo, yo, xi, yi, lane, first, second] = ["xo", "yo", "xi", "yi", "lane", "_0", "_1"].map(Var::new);
    let builder = Builder::new();
    let (width, height) = (builder.size("W"), builder.size("H"));
    let img = builder.input("img", Type::I32, (width, height));
    let rows = builder.param("rows", Type::I32, 4);
    let edge = img.with_boundary("edge", Boundary::RepeatEdge);
    let twice = builder.func("twice", (X, Y), edge.at((X, Y)) * 2);
    let slid = builder.func("slid", (X, Y), twice.at((X, Y)) + 1);
    let near = builder.func("near", (X, Y), slid.at((X, Y)) + slid.at((X, Y + 1)));
    let wide = builder.func("wide", (X, Y), sum(near.at((X + I, Y)), over(I, 0..3)));
    let planes = builder.func("planes", (X, Y, C), wide.at((X, Y)) + C);
    let count = builder.func("count", X, 0);
    count.add_assign(img.at((I, J)) & 7, 1).over(I, range(0, width)).over(J, range(0, height));
    let total = builder.func("total", (), 0);
    total.add_assign((), img.at((I, 0))).over(I, range(0, width));
    let value = planes.at((X, Y, 0)) + planes.at((X, Y, 1)) + count.at(X % 8) + total.at(());
    let out = builder.func("out", (X, Y), value).output((width, height));

    out.gpu_tile([X, Y], [xo, yo], [xi, yi], (16, rows));
    planes.compute_root().store_root().bound(C, 0, 2).reorder_storage([C, X, Y]).reorder([C, X, Y]).unroll(C);
    planes.tile([X, Y], [X, Y], [xi, yi], [8, 8]).fuse(xi, yi, lane).gpu_blocks([X, Y]).gpu_threads([lane]);
    wide.compute_root().vectorize_by(X, 4).gpu_tile([X], [X], [xi], 8);
    wide.reduction(0).update(0).unroll(I);
    near.compute_root().split(Y, yo, yi, 8).reorder([yi, X, yo]).gpu_tile([X], [xo], [xi], 16).gpu_blocks([yo]);
    slid.store_at(near, xi).compute_at(near, yi);
    twice.compute_inline();
    img.in_(count).compute_root().split(first, xo, xi, 4).vectorize(xi).unroll_by(second, 2);
    edge.in_all().compute_root();
    count.compute_root().update(0).atomic().gpu_tile([I], [I], [xi], 32);
    total.compute_root().gpu_single_thread();
    total.update(0).split(I, xo, xi, 16).rfactor(xi, lane).compute_root().update(0).gpu_threads([lane]);
    assert_same_plan(&builder, EVERY_DIRECTIVE);

    builder.schedule_auto();
    assert_same_ir(&builder, &EVERY_DIRECTIVE.replace("schedule", "schedule auto"));
}

#[test]
fn the_directives_that_halide_lacks() {
    let [xo, xi, io, first] = ["xo", "xi", "io", "_0"].map(Var::new);
    let builder = Builder::new();
    let v = builder.input("v", Type::I32, 256);
    let [run, swept] = ["run", "swept"].map(|name| {
        let func = builder.func(name, X, v.at(X));
        func.add_assign(I, func.at(I - 1)).over(I, 1..256);
        func
    });
    let dot = builder.func("dot", X, run.at(X) + swept.at(X)).output(256);
    dot.add_assign(X, v.at(I) * X).over(I, 0..256);
    run.update(0).scan(16).compute_root();
    swept.compute_root().update(0).inline_definition();
    let copy = dot.output_copy(0).gpu_tile([X], [xo], [xi], 8);
    dot.compute_at(copy, xi).update(0).split(I, io, I, 8).reorder([X, I, io]);
    v.in_(dot).compute_at(dot, io).gpu_share().gpu_prefetch().gpu_threads([first]);
    let text = "
        input v: i32[256]
        run(x) = v(x)
        run(i) += run(i - 1) for i in 1..256
        swept(x) = v(x)
        swept(i) += swept(i - 1) for i in 1..256
        dot(x) = run(x) + swept(x)
        dot(x) += v(i) * x for i in 0..256
        output dot[256]
        schedule {
          run.update(0).scan(16).compute_root()
          swept.compute_root().update(0).inline_definition()
          let copy = dot.output(0).gpu_tile(x, xo, xi, 8)
          dot.compute_at(copy, xi).update(0).split(i, io, i, 8).reorder(x, i, io)
          v.in(dot).compute_at(dot, io).gpu_share().gpu_prefetch().gpu_threads(_0)
        }";
    assert_same_plan(&builder, text);
}

/// Each pair is an expression of `x` and its text.
#[track_caller]
fn assert_same_values(pairs: impl IntoIterator<Item = (Expr, impl AsRef<str>)>) {
    for (value, text) in pairs {
        let builder = Builder::new();
        builder.func("f", X, value);
        builder.func("g", (), 0).output(());
        assert_same_ir(&builder, &format!("f(x) = {}\ng() = 0\noutput g[]", text.as_ref()));
    }
}

#[test]
fn operators_and_constants() {
    let mut running = Expr::from(X);
    running += 1;
    running *= X;
    running -= 2;
    running /= 3;
    assert_same_values([
        (running, "((x + 1) * x - 2) / 3"),
        (X - (X - 1) * -X % (3 / X), "x - (x - 1) * -x % (3 / x)"),
        (((X << 2) >> X) & (X | 1) ^ invert(X), "x << 2 >> x & (x | 1) ^ ~x"),
        (!X.lt(1) & X.le(2) | X.gt(3) ^ X.ge(4), "!(x < 1) && x <= 2 || (x > 3) ^ (x >= 4)"),
        (X.eq(1).ne(true), "(x == 1) != true"),
        (cast(Type::U8, X) + 200_u64, "u8(x) + 200"),
        (cast(Type::F16, X) * 0.1_f32, "f16(x) * 0.1"),
        (X * f32::MAX + Expr::from(7) / 2, "x * 3.4028235e38 + (7 / 2)"),
        ((X, 0.5, false).into(), "(x, 0.5, false)"),
        ((Expr::from((X, 1)) * 2).part(1), "((x, 1) * 2)[1]"),
    ]);
}

#[test]
fn built_in_functions() {
    macro_rules! each {
        ($args:tt $text:literal: $($name:ident)*) => {
            assert_same_values([$(($name $args, format!("{}{}", stringify!($name), $text))),*]);
        };
    }
    each!((X) "(x)": abs popcount count_leading_zeros count_trailing_zeros floor ceil round trunc fract sqrt exp log);
    each!((X) "(x)": sin cos tan asin acos atan sinh cosh tanh is_nan is_inf is_finite);
    each!((X, 2) "(x, 2)": min max absd pow atan2 hypot);
    each!((X, 2, 0.5) "(x, 2, 0.5)": clamp lerp);
    each!((X * I, over(I, 0..3).over(J, range(1, 4).rev()).when(I.ne(J)).when(X.gt(0)))
        "(x * i for i in 0..3, j in rev(1..4) if i != j && x > 0)": sum product minimum maximum argmin argmax);
    assert_same_values(Type::ALL.map(|ty| (cast(ty, X), format!("{ty}(x)"))));
    let integers = Type::ALL.into_iter().filter(|ty| ty.is_integer());
    assert_same_values(integers.map(|ty| (saturating_cast(ty, X), format!("{ty}_sat(x)"))));
    assert_same_values([
        (select(X.lt(0), (X, 1), (2, X)), "select(x < 0, (x, 1), (2, x))"),
        (mux(X, vec![1, 2, 3]), "mux(x, 1, 2, 3)"),
        (print(X, ()), "print(x)"),
        (print_when(X.eq(1), X, ("is", 1)), r#"print_when(x == 1, x, "is", 1)"#),
        (require(X.ge(0), X, ()), "require(x >= 0, x)"),
        (require(X.ge(0), X, "a \"bad\" x"), r#"require(x >= 0, x, $"a \"bad\" x")"#),
    ]);
}

#[test]
fn declarations_updates_and_boundaries() {
    let builder = Builder::new();
    let gain = builder.param("gain", Type::F32, 1.5).within(0.0..4.0);
    let matrix = builder.input("matrix", Type::U8, (3, 1)).default([[1, 2, 3]]).within(0..=9);
    let table = builder.table("taps", Type::I8, &Array::from_bytes(Type::I8, vec![1, 2], vec![1, 255]).unwrap());
    matrix.label("the \"matrix\"\n");
    matrix.with_boundary("tiled", Boundary::RepeatImage);
    matrix.with_boundary("mirrored", Boundary::MirrorImage);
    table.with_boundary("padded", Boundary::ConstantExterior(7.into()));
    let pair = builder.func("pair", X, (X, gain));
    pair.assign(X, (pair.at(X).part(0) + 1, 0)).when(gain.gt(1));
    pair.sub_assign(0, 1);
    pair.mul_assign(I, 2).over(I, range(0, 4).rev());
    pair.div_assign(X, (2, 3));
    let inner = pair.with_boundary_outside("inner", Boundary::MirrorInterior, [0..=3]);
    builder.func("out", X, inner.at(X).part(1)).output(8).output_as("start", 2);
    assert_same_plan(
        &builder,
        r#"param gain: f32 = 1.5 in 0.0..4.0
           input matrix: u8[3, 1] = [[1, 2, 3]] in 0..=9
           table taps: i8 = [[1], [-1]]
           label matrix $"the \"matrix\"\n"
           tiled = repeat_image(matrix)
           mirrored = mirror_image(matrix)
           padded = constant_exterior(taps, 7)
           pair(x) = (x, gain)
           pair(x) = (pair(x)[0] + 1, 0) if gain > 1
           pair(0) -= 1
           pair(i) *= 2 for i in rev(0..4)
           pair(x) /= (2, 3)
           inner = mirror_interior(pair, 0..=3)
           out(x) = inner(x)[1]
           output out[8]
           start = out
           output start[2]"#,
    );
}

#[test]
fn a_shared_expression_follows_the_variable_that_binds_it() {
    let shared = X * I;
    let value = sum(&shared * &shared, over(I, 0..2)) + sum(&shared + sum(&shared, over(X, 0..3)), over(I, 5..7));
    let text = "sum({ let v = x * i; v * v } for i in 0..2) + sum(x * i + sum(x * i for x in 0..3) for i in 5..7)";
    assert_same_values([(value, text)]);
}

#[test]
fn reductions_count_in_the_order_written_even_if_one_is_shared() {
    let (builder, most) = (Builder::new(), maximum(X + J, over(J, 0..4)));
    let f = builder.func("f", X, sum(X * I, over(I, 0..3)) + &most * &most).output(4);
    f.reduction(0).update(0).unroll(I);
    f.reduction(1).update(0).unroll(J);
    assert_eq!(builder.build().unwrap().check_schedule(), []);
}

#[test]
fn names_of_built_ins_and_of_temporaries_are_free_to_use() {
    let (builder, t1) = (Builder::new(), Var::new("t1"));
    let least = min(builder.param("min", Type::I32, 3), t1);
    builder.func("größe", t1, &least * &least).output(builder.param("f32", Type::I32, 4));
    let text = "let least = min; param min: i32 = 3; param f32: i32 = 4
                größe(t1) = { let v = least(min, t1); v * v }; output größe[f32]";
    assert_same_plan(&builder, text);
}

#[test]
fn constants_that_are_not_finite() {
    let builder = Builder::new();
    builder.func("f", X, select(is_nan(X * f32::NAN), f64::INFINITY, f32::NEG_INFINITY)).output(4);
    assert_same_plan(&builder, "f(x) = select(is_nan(x * nan), inf, -inf)\noutput f[4]");
}

#[test]
fn iterations() {
    let builder = Builder::new();
    let ramp = builder.func("ramp", X, X);
    let mut inner = None;
    let step = |u: Func, round| {
        let near = *inner.insert(builder.func("near", X, u.at(X) + round));
        near.compute_root();
        builder.func("next", X, near.at(X) * 2)
    };
    ramp.iterate_until("grown", 99, Some(0..4), step, |_, new| new.at(0).gt(100)).output(4);
    inner.unwrap().unroll(X);
    let text = "ramp(x) = x
        def grown_step(grown_state, round) { near(x) = grown_state(x) + round; next(x) = near(x) * 2; return next }
        def grown_done(old, grown_new) { grown_verdict() = grown_new(0) > 100; return grown_verdict }
        grown = iterate_until(grown_done, grown_step, ramp, 99, 0..4)
        output grown[4]
        schedule { grown.near.compute_root().unroll(x) }";
    assert_same_plan(&builder, &text.replace("round", "grown_round"));
}
