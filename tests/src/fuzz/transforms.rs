//! Random transforms whose coefficients are computed, for `hoist`. The general generator hardly ever makes one.

use super::case::{Case, Node, Schedule};
use super::instance::FINITE_PREFIX;
use super::random::Random;

const COEFFICIENTS: [&str; 5] = [
    "cos(x * k * 0.1)",
    "exp(-f32(abs(x - k)) / 8)",
    "sqrt(phase(k, x) + 1)",
    "i32(sqrt(k * k + x) + 0.001) % 3",
    "select(k == 0, 1.0, sin(k * 0.5) / k)",
];

pub fn generate(random: &mut Random) -> Case {
    let data = format!("{FINITE_PREFIX}0");
    let term = format!("{data}({}, y) * ({})", random.pick(&["k", "(k + x) % K"]), random.pick(&COEFFICIENTS));
    let loops = format!("for k in {}{}", random.pick(&["0..K", "rev(0..K)"]), random.pick(&["", "", " if k != y"]));
    let (definition, stage) = match random.percent(50) {
        true => (format!("out(x, y) = sum({term} {loops})"), "out"),
        false => (format!("out(x, y) = 0.0\nout(x, y) += {term} {loops}"), "out.update(0)"),
    };
    let lines = [
        "param X: i32 = 1".into(),
        format!("input {data}: f32[K, Y]"),
        "phase(i, j) = i * j % 7".into(),
        definition,
        "output out[X, Y]".into(),
    ];

    let run = [("X", 20), ("Y", 48), ("K", 80)].map(|(name, most)| (name.into(), random.between(1, most))).into();
    let placement = random.pick(&["", ".compute_root()", ".compute_root().vectorize(k, 4)"]);
    let directives = vec![format!("{stage}.hoist(0){placement}")];
    let schedule = random.percent(60).then(|| Schedule { auto: random.percent(50), directives });
    Case {
        run,
        flags: vec![],
        statements: lines.into_iter().map(|line| Node::fixed(line, [])).collect(),
        schedule,
        is_double: false,
    }
}
