//! Every value that a random expression takes lies in its inferred interval.

use fastrand::Rng;
use tintype_cpu::reference;
use tintype_ir::bounds::IntervalAnalysis;
use tintype_ir::interval::Interval;
use tintype_ir::normalize::normalize;

use crate::{at_sizes, func};

const TYPES: &str = "u8; i8; u16; i16; u32; i32; i32; i32; i64";

/// `$` is an integer of the type `T`, `@` one of any type, `?` a float, and `N` a small number.
const INTEGER_FORMS: &str = "($ + $); ($ - $); ($ * $); ($ / $); ($ % $); ($ & $); ($ | $); ($ ^ $); min($, $); \
    max($, $); (-$); (~$); abs($ | 1); T(absd($, $)); ($ << ($ & 3)); ($ >> ($ & 7)); popcount($); \
    count_leading_zeros($); count_trailing_zeros($); T(@); T_sat(@); T(? * N); T($ < $); T($ == $); T(? <= ?); \
    T(bool($) ^ !bool(@)); select($ > $, $, $); mux(i32(@), $, $, $); { let v = $ ;v * v }; \
    sum($ + T(i) for i in -1..N); product($ for i in 0..3 if i != x); maximum($ - T(i) for i in 0..=N); \
    T(argmin($ ^ T(i) for i in 1..=N + 1)[0])";

/// These avoid NaN and infinity, which are in no interval.
const FLOAT_FORMS: &str = "(? + ?); (? - ?); (? * ?); (? / (abs(?) + 0.5)); (? % 3); min(?, ?); absd(?, ?); (-?); \
    floor(?); round(?); fract(?); sqrt(abs(?)); log(abs(?) + 0.1); exp(min(?, 5)); sin(?); tanh(?); atan2(?, ?); \
    acos(clamp(?, -1, 1)); cosh(clamp(?, -3, 3)); tan(clamp(?, -1, 1)); pow(clamp(?, -9, 9), 2); \
    pow(clamp(?, -9, 9), 3); pow(abs(?) + 0.5, clamp(?, -2, 2)); f32(f16(clamp(?, -99, 99)))";

fn pick<'a>(random: &mut Rng, choices: &'a str) -> &'a str {
    random.choice(choices.split("; ").collect::<Vec<_>>()).unwrap()
}

fn expression(random: &mut Rng, ty: &str, depth: u32) -> String {
    let form = match (depth, ty) {
        (0, _) => pick(random, "T(x); T(y); T(x + N); T(y - N); T(N)"),
        (_, "f32") => pick(random, FLOAT_FORMS),
        _ => pick(random, INTEGER_FORMS),
    };
    let expand = |symbol: char| {
        let below = random.u32(..depth.max(1));
        match symbol {
            '$' => expression(random, ty, below),
            '?' => format!("({} * 0.7)", expression(random, "f32", below)),
            '@' => {
                let other = pick(random, TYPES);
                expression(random, other, below)
            }
            'T' => ty.into(),
            'N' => random.u32(0..20).to_string(),
            _ => symbol.into(),
        }
    };
    form.chars().map(expand).collect()
}

#[test]
fn sampled_values_lie_in_the_inferred_interval() {
    let random = &mut Rng::with_seed(1);
    let mut narrower_than_the_type = 0;
    for _ in 0..4000 {
        let ty = pick(random, TYPES);
        let [xs, ys] = [(); 2].map(|_| {
            let reach = random.choice([5, 20, 300]).unwrap();
            Interval::from_extent(random.i64(-reach..reach), random.i64(1..12))
        });
        let value = expression(random, ty, 3);
        let (x, y, width, height) = (xs.lo, ys.lo, xs.extent(), ys.extent());
        let source = format!("f(x, y) = {ty}({value})\nout(x, y) = f(x + {x}, y + {y})\noutput out[{width}, {height}]");
        let (pipeline, arguments) = at_sizes(&source, &[]);
        let pipeline = normalize(&pipeline, &arguments).unwrap().0;
        let f = &pipeline.funcs[func(&pipeline, "f")];
        let interval =
            IntervalAnalysis::new(&pipeline, &arguments).of(f.stages[0].values[0], &[(f.vars[0], xs), (f.vars[1], ys)]);
        let values = reference::run(&pipeline, &arguments, &[]).unwrap().outputs.remove(0);
        for value in values.scalars().map(|value| value.to_i64()) {
            assert!(interval.contains(Interval::point(value)), "{value} is outside {interval:?} in\n{source}");
        }
        narrower_than_the_type += usize::from(interval != Interval::of_type(f.types[0]));
    }
    assert!(narrower_than_the_type > 2000, "{narrower_than_the_type}");
}
