//! Random sums of `f16` products, for tensor cores. The general generator hardly ever makes one.

use super::case::{Case, Node, Schedule};
use super::instance::FINITE_PREFIX;
use super::random::Random;

/// Its output is `out(x, y, z)`, or `out(y, x, z)`.
pub fn generate(random: &mut Random) -> Case {
    let mut writer = Writer { random, lines: Vec::new() };
    let is_nested = writer.random.percent(40);
    let value = if is_nested { writer.nested() } else { writer.plain() };
    let value = match writer.random.below(4) {
        0 => format!("f16(max({value} + {}, 0))", writer.load(&[("x", "X")])),
        1 => format!("f16({value} - {})", writer.load(&[("x", "X"), ("y", "Y"), ("z", "Z")])),
        _ => value,
    };
    let Writer { random, mut lines } = writer;
    let (vars, extents) = random.pick(&[("x, y, z", "X, Y, Z"), ("y, x, z", "Y, X, Z"), ("x, z, y", "X, Z, Y")]);
    lines.extend([format!("out({vars}) = {value}"), format!("output out[{extents}]")]);

    let mut size =
        |most: i64| if random.percent(40) { 8 * random.between(1, most / 8) } else { random.between(1, most) };
    let run = [("X", size(if is_nested { 24 } else { 72 })), ("Y", size(48)), ("K", size(72))];
    let run = run.into_iter().chain([("Z", random.between(1, 2))]).map(|(name, size)| (name.into(), size)).collect();
    let flags = vec![random.pick(&["--backend cuda", "--backend cuda", "--backend vulkan"])];
    let schedule = random.percent(75).then(|| schedule(random, is_nested));
    Case {
        run,
        flags,
        statements: lines.into_iter().map(|line| Node::fixed(line, [])).collect(),
        schedule,
        is_double: false,
    }
}

fn schedule(random: &mut Random, is_nested: bool) -> Schedule {
    let (down, along) = (random.pick(&[1, 1, 2, 3, 4, 4]), if is_nested { 1 } else { random.pick(&[1, 2]) });
    let [columns, rows] = [along * random.pick(&[16, 32, 64]), down * random.pick(&[16, 16, 32])];
    let (depth, rounds) = (random.pick(&[16, 16, 32, 48, 64]), random.between(2, 4));
    let tile = match random.percent(70) {
        true => format!("tile(x, y, xo, yo, xi, yi, {columns}, {rows}).reorder(xi, yi, xo, yo, z)"),
        false => format!("tile(y, x, yo, xo, yi, xi, {rows}, {columns}).reorder(yi, xi, xo, yo, z)"),
    };
    let cores = format!("gpu_tensor_cores({}, {depth}, {rounds})", down * along);
    Schedule { auto: random.percent(15), directives: vec![format!("out.{tile}.gpu_blocks(xo, yo, z).{cores}")] }
}

/// A variable and its extent.
type Index<'a> = (&'a str, &'a str);

struct Writer<'a> {
    random: &'a mut Random,
    lines: Vec<String>,
}

impl Writer<'_> {
    /// A call of a new input, whose dimensions are in any order.
    fn load(&mut self, indices: &[Index]) -> String {
        let (name, mut indices) = (format!("{FINITE_PREFIX}{}", self.lines.len()), indices.to_vec());
        let shuffled = if self.random.percent(80) { indices.len().min(2) } else { indices.len() };
        self.random.shuffle(&mut indices[..shuffled]);
        let (vars, extents): (Vec<&str>, Vec<&str>) = indices.into_iter().unzip();
        self.lines.push(format!("input {name}: f16[{}]", extents.join(", ")));
        format!("{name}({})", vars.join(", "))
    }

    /// An `f16` that is loaded, padded or computed.
    fn operand(&mut self, indices: &[Index]) -> String {
        let load = self.load(indices);
        let (name, arguments) = load.split_once('(').expect("it is a call");
        match self.random.below(8) {
            0 => format!("f16({load} * 0.75 + 0.125)"),
            1 => format!("select({} % 3 == 0, f16(0), {load})", self.random.pick(indices).0),
            2 => {
                let boundary =
                    self.random.pick(&[format!("constant_exterior({name}, 0)"), format!("repeat_edge({name})")]);
                self.lines.push(format!("{name}_padded = {boundary}"));
                format!("{name}_padded({} + {arguments}", self.random.pick(&[-8, -1, 2]))
            }
            _ => load,
        }
    }

    /// Defines `name(vars)` as a sum of `term` over `loops`, in one of its spellings.
    fn sum(&mut self, name: &str, vars: &str, term: &str, loops: &str) -> String {
        let call = format!("{name}({vars})");
        match self.random.below(3) {
            0 => self.lines.extend([format!("{call} = 0.0"), format!("{call} += {term} for {loops}")]),
            1 if let Some((inner, outer)) = loops.split_once(", ").filter(|_| !loops.contains(" if ")) => {
                self.lines.push(format!("{call} = sum(sum({term} for {inner}) for {outer})"));
            }
            _ => self.lines.push(format!("{call} = sum({term} for {loops})")),
        }
        call
    }

    fn plain(&mut self) -> String {
        let has_taps = self.random.percent(30);
        let taps: &[Index] = if has_taps { &[("t", "2")] } else { &[] };
        let left = self.operand(&[&[("k", "K"), ("y", "Y"), ("z", "Z")], taps].concat());
        let right = self.operand(&[&[("k", "K"), ("x", "X")], taps].concat());
        let loops =
            if has_taps { self.random.pick(&["k in 0..K, t in 0..2", "t in 0..2, k in 0..K"]) } else { "k in 0..K" };
        let filter = self.random.pick(&["", "", "", " if k <= y", " if k % 4 != 1 && k > x - 9"]);
        let scale = self.random.pick(&["", "", " * 0.5", " / (y + 1)"]);
        let first = self.sum("product", "x, y, z", &format!("{left} * {right}{scale}"), &format!("{loops}{filter}"));
        if self.random.percent(75) {
            return first;
        }
        let other = self.operand(&[&[("k", "K"), ("x", "X")], taps].concat());
        format!("{first} * {}", self.sum("gate", "x, y, z", &format!("{left} * {other}"), loops))
    }

    /// A product whose left operand comes from another, as in attention.
    fn nested(&mut self) -> String {
        let depth = self.random.pick(&["5", "16", "24", "64"]);
        let queries = self.operand(&[("d", depth), ("y", "Y"), ("z", "Z")]);
        let keys = self.operand(&[("d", depth), ("k", "K"), ("z", "Z")]);
        let dot = self.sum("dot", "k, y, z", &format!("{queries} * {keys}"), &format!("d in 0..{depth}"));
        let values = self.operand(&[("k", "K"), ("x", "X"), ("z", "Z")]);
        let bias = if self.random.percent(25) {
            format!(" + {}", self.load(&[("k", "K"), ("y", "Y")]))
        } else {
            String::new()
        };
        let mask = self.random.pick(&[
            "k <= y",
            "k < y + 3 && k > y - 9",
            "k < 20 || k == y",
            "k >= y - 5",
            "abs(k - y + 3) <= 4",
        ]);
        let (score, filter) = match self.random.below(4) {
            0 => (format!("select({mask}, {dot} / 4{bias}, {})", self.random.pick(&["-1e30", "-3.0"])), String::new()),
            1 => (format!("{dot} / 4{bias}"), format!(" if {mask}")),
            _ => (format!("{dot} / 4{bias}"), String::new()),
        };
        let loops = format!("k in 0..K{filter}");
        self.lines.push(format!("score(k, y, z) = {score}"));
        if self.random.percent(20) {
            return self.sum("mixed", "x, y, z", &format!("f16(max(score(k, y, z), 0) / 8) * {values}"), &loops);
        }
        self.lines.push(format!("peak(y, z) = max(-1e30, maximum(score(k, y, z) for {loops}))"));
        self.lines.push("odds(k, y, z) = f16(exp(score(k, y, z) - peak(y, z)))".into());
        let total = format!("max({}, 1)", self.sum("total", "y, z", "odds(k, y, z)", &loops));
        match self.random.percent(30) {
            true => self.sum("mixed", "x, y, z", &format!("f16(odds(k, y, z) / {total}) * {values}"), &loops),
            false => {
                format!("{} / {total}", self.sum("mixed", "x, y, z", &format!("odds(k, y, z) * {values}"), &loops))
            }
        }
    }
}
