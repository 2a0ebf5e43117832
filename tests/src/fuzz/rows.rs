//! Random reductions along rows, with a map after them. The general generator's rows are too short for row kernels.

use super::case::{Case, Node, Schedule};
use super::random::Random;

/// Every result is exact in any order, so all evaluators must agree to the bit.
pub fn generate(random: &mut Random) -> Case {
    let mut dimensions = [("i", "I"), ("j", "J"), ("n", "N")];
    random.shuffle(&mut dimensions);
    let (vars, extents) = (dimensions.map(|it| it.0).join(", "), dimensions.map(|it| it.1).join(", "));
    let ty = random.pick(&["u8", "i16", "i32", "f16", "f32"]);
    let (is_float, has_rows) = (ty.starts_with('f'), random.percent(75));
    let (row, all) = if has_rows { ("n", "") } else { ("", ", n in 0..N") };
    let order = random.pick(&["i in 0..I, j in 0..J", "j in 0..J, i in 0..I", "i in rev(0..I), j in 0..J"]);
    let filter = random.pick(&["", "", "", " if (i + n) % 3 != 1"]);
    let (value, loops) = (format!("data({vars})"), format!("{order}{all}{filter}"));

    let whole = if is_float { format!("i32({value} * 8)") } else { format!("i32({value})") };
    let fold = |random: &mut Random| match random.below(5) {
        0 => format!("i32(minimum({value} for {loops}))"),
        1 => format!("i32(maximum({value} for {loops}))"),
        2 => format!("i32(sum(i64({whole}) * 1000000007 for {loops}) >> 20)"),
        3 => format!("i32(sum(f32({whole} % 16) for {loops}))"),
        _ => format!("sum({whole} % 1000 for {loops})"),
    };
    let search = format!("{}(({whole} ^ first({row})) % 50 for {loops})", random.pick(&["argmin", "argmax"]));
    let mut lines = vec![
        format!("input data: {ty}[{extents}]"),
        format!("first({row}) = {}", fold(random)),
        format!("second({row}) = {}", fold(random)),
        format!("found({row}) = {search}"),
        format!("summary({row}) = first({row}) ^ second({row}) ^ (found({row})[0] + 64 * found({row})[1])"),
    ];
    let result = random.pick(&["i32", "u8"]);
    lines.extend(match random.percent(60) {
        true => [format!("out({vars}) = {result}({whole} ^ summary({row}))"), format!("output out[{extents}]")],
        false => [format!("out({row}) = {result}(summary({row}))"), format!("output out[{}]", row.to_uppercase())],
    });

    let has_guest = random.percent(40);
    lines.extend(has_guest.then(|| format!("output first[{}]", row.to_uppercase())));

    let length = random.pick(&[9, 70, 70, 600]);
    let sizes = [("I", random.between(1, length)), ("J", random.between(1, 4)), ("N", random.between(1, 12))];
    let flags = vec![random.pick(&["--backend cuda", "--backend vulkan", "--limits webgpu"])];
    let directives = match has_guest && has_rows && random.percent(50) {
        true => vec![
            "copy = first.output(1)".into(),
            "copy.split(n, no, ni, 2).gpu_threads(ni).gpu_blocks(no).compute_with(out)".into(),
            "out.split(n, no, ni, 2).gpu_threads(ni).gpu_blocks(no)".into(),
            "first.compute_inline()".into(),
        ],
        false => vec!["other = second.reduction(0)".into(), "both = first.reduction(0).join(other)".into()],
    };
    let schedule = random.percent(30).then_some(Schedule { auto: true, directives });
    let statements = lines.into_iter().map(|line| Node::fixed(line, [])).collect();
    Case { run: sizes.map(|(name, size)| (name.into(), size)).into(), flags, statements, schedule, is_double: false }
}
