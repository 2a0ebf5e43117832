//! Random gradients. Their losses are smooth, since at a kink two evaluators may round to different slopes.

use super::case::{Case, Node};
use super::instance::FINITE_PREFIX;
use super::random::Random;

/// `F` is the Func before, behind a boundary condition, and `N` is the new one.
const STAGES: [&str; 8] = [
    "N(x, y) = tanh(F(x - 1, y) * p + F(x, y + 2) * F(y, x))",
    "N(x, y) = sum(F(2 * x + i, y - j) * F(i, j) for i in -1..2, j in 0..2 if i != j) / 4",
    "N(x, y) = F(x / 2, (y + 1) / 3) * F(x % 2, 1)",
    "N(x, y) = mean(F(i, y) * F(x, i) for i in 0..W)",
    "N(x, y) = F(x + shift(x, y), y) * p",
    "N(x, y) = F(x, y); N(x, y) += 0.5 * N(x - 1, y) * sin(F(x, 0)) for x in 1..W",
    "N(x, y) = p; N(shift(i, y), y) += F(i, y) / W for i in 0..W",
    "def N_step(u) { e = repeat_edge(u); n(x, y) = sin(e(x + 1, y) + F(x, y)); return n }; N = iterate(N_step, F, 2, 0..W, 0..H)",
];
const BOUNDARIES: [&str; 4] = ["repeat_edge(N,", "repeat_image(N,", "mirror_interior(N,", "constant_exterior(N, p,"];

pub fn generate(random: &mut Random) -> Case {
    let data = format!("{FINITE_PREFIX}0");
    let mut lines = vec![
        format!("input {data}: f32[W, H]"),
        "param p: f32 = 0.5".into(),
        "shift(x, y) = (x * 7 + y * y) % 5".into(),
    ];
    let (first, count) = (format!("N(x, y) = tanh({data}(x, y))"), 1 + random.below(3));
    for index in 0..=count {
        let stage = if index == 0 { first.as_str() } else { random.pick(&STAGES) };
        let text = format!("{stage}; e{index} = {} 0..W, 0..H)", random.pick(&BOUNDARIES));
        lines.push(text.replace('N', &format!("f{index}")).replace('F', &format!("e{}", index.saturating_sub(1))));
    }
    lines.push(format!("loss() = sum(e{count}(x + 1, y) * cos(x + y) for x in 0..W, y in 0..H) / 8"));
    lines.push(format!("by_data = grad(loss, {data}); output by_data[W, H]"));
    lines.push("by_p = grad(loss, p); output by_p[]".into());

    let run = [("W", 20), ("H", 12)].map(|(name, most)| (name.into(), random.between(1, most))).into();
    let flags = random.pick(&[None, Some("--limits webgpu"), Some("--schedule naive")]).into_iter().collect();
    Case { run, flags, statements: lines.into_iter().map(|line| Node::fixed(line, [])).collect(), ..Case::default() }
}
