//! Random expressions whose values the language specifies, so that any difference is a fault.
//!
//! Floats come in two kinds. An `f16` is a multiple of 1/16 within ±16, an infinity or NaN, and only exact
//! operations touch it, so it may decide an index or a comparison. An `f32` stays near ±1, goes through smooth operations, and decides nothing.

use tintype_ir::Type;

use super::case::Node;
use super::random::Random;

const INTEGERS: [Type; 10] = {
    use Type::*;
    [U8, U8, I8, U16, I16, U32, I32, I32, U64, I64]
};

/// A Func, an input or a table that expressions may call.
#[derive(Clone)]
pub struct Callee {
    pub name: String,
    pub types: Vec<Type>,
    /// For each dimension, the extent that an index must stay inside, if there is one.
    pub extents: Vec<Option<String>>,
}

/// `name in range`.
#[derive(Clone)]
pub struct Loop {
    pub name: String,
    pub range: String,
    /// An expression for one of its values, and one for at least its number of steps.
    pub some_value: String,
    pub max_steps: String,
}

pub struct Expressions<'a> {
    pub random: &'a mut Random,
    pub callees: Vec<Callee>,
    pub params: Vec<(String, Type)>,
    /// The variables in scope: the Func's free ones, each in its own dimension, and those of loops.
    pub free: Vec<Option<String>>,
    pub loops: Vec<String>,
    /// Numbers the loops' names, so that none hides another.
    pub loop_count: usize,
}

impl Expressions<'_> {
    pub fn any_type(&mut self) -> Type {
        match self.random.below(20) {
            0 => Type::Bool,
            1 => Type::F16,
            2..=6 => Type::F32,
            _ => self.random.pick(&INTEGERS),
        }
    }

    fn exact_type(&mut self) -> Type {
        if self.random.percent(12) { Type::F16 } else { self.random.pick(&INTEGERS) }
    }

    pub fn value(&mut self, ty: Type, depth: usize) -> Node {
        if depth == 0 {
            return self.leaf(ty);
        }
        match self.random.below(20) {
            0 | 1 => self.leaf(ty),
            2 => Node::typed(ty, "select($, $, $)", [Type::Bool, ty, ty].map(|ty| self.value(ty, depth - 1))),
            3 => {
                let index = self.small_index();
                let arms = (0..2 + self.random.below(2)).map(|_| self.value(ty, depth - 1)).collect();
                Node::typed(ty, "mux($, $)", [index, Node::list(arms)])
            }
            4..=6 if ty != Type::Bool && self.loops.len() < 3 => self.reduction(ty, depth - 1),
            7 => {
                let from = if ty == Type::F32 { self.any_type() } else { self.exact_type() };
                let operand = self.value(from, depth - 1);
                self.convert(operand, ty)
            }
            8 if ty == Type::Bool && self.random.percent(30) => {
                let test = self.random.pick(&["is_nan($)", "is_inf($)", "is_finite($)"]);
                Node::typed(ty, test, [self.value(Type::F16, depth - 1)])
            }
            8 | 9 if ty == Type::Bool => self.comparison(depth - 1),
            10 if self.loops.len() < 2 && self.random.percent(40) => self.block(ty, depth - 1),
            _ => self.operation(ty, depth - 1),
        }
    }

    pub fn comparison(&mut self, depth: usize) -> Node {
        let (ty, op) = (self.exact_type(), self.random.pick(&["<", "<=", ">", ">=", "==", "!="]));
        Node::typed(Type::Bool, format!("($ {op} $)"), [ty, ty].map(|ty| self.value(ty, depth)))
    }

    fn operation(&mut self, ty: Type, depth: usize) -> Node {
        let template = if self.random.percent(65) { self.combiner(ty).into() } else { self.special_operation(ty) };
        let operands: Vec<Node> = template.matches('$').map(|_| self.value(ty, depth)).collect();
        Node::typed(ty, template, operands)
    }

    /// A template with two operands, which tends to keep what both of them hold.
    pub fn combiner(&mut self, ty: Type) -> &'static str {
        self.random.pick(match ty {
            Type::Bool => &["($ ^ $)", "($ != $)", "($ == $)"][..],
            Type::F16 => &["clamp($ + $, -16, 16)", "clamp(max($, -16) - min($, 16), -16, 16)", "max($, $)"],
            Type::F32 => &["(($ + $) * 0.5)", "(($ - $) / 2)", "lerp($, $, 0.3)"],
            _ => &["($ + $)", "($ + $)", "($ - $)", "($ ^ $)", "($ * 3 + $)"],
        })
    }

    fn special_operation(&mut self, ty: Type) -> String {
        let (shift, divisor) = (self.random.below(ty.bits() as usize), self.random.pick(&[2, 3, 4, 7, 16, 100]));
        let templates = match ty {
            Type::Bool => "($ && $); ($ || $); (!$); min($, $); any(($, $)); all(($, ($, $)))",
            Type::F16 => {
                "min($, $); abs($); (-$); floor($); ceil($); round($); trunc($); fract($); ($ % 4); sign($); step($, $)"
            }
            Type::F32 => {
                "min($, $); max($, $); abs($); (-$); absd($, 0.25); ($ * clamp($, -1, 1)); ($ / (2 + abs($))); sin($); \
                 cos($); tanh($); atan($); exp(-abs($)); log(1 + abs($)); (sqrt(1 + abs($)) - 1); atan2($, 2 + abs($)); \
                 (pow(1 + abs($), 0.75) - 1); (hypot($, 1) - 1); erf($); exp2(-abs($)); log2(1 + abs($)); \
                 log10(2 + abs($)); smoothstep(-1, 1, $); (length(($, $, 1)) - 1); normalize(($, 2))[0]; \
                 dot(($, $), (0.5, -0.5)); cross(($, $, 1), (0.5, 0.5, 0))[2]; from_bits(to_bits($) ^ 0x80000000)"
            }
            _ => {
                "($ * $); ($ / $); ($ % $); ($ / N); ($ % N); ($ & $); ($ | $); min($, $); max($, $); clamp($, 2, 90); \
                 (~$); (-$); abs($ | 1); T(absd($, $)); ($ << S); ($ >> S); ($ >> ($ & 7)); ($ << ($ & 7)); \
                 popcount($); count_leading_zeros($); count_trailing_zeros($); sign($ | 1); \
                 T(random_bits(T($), T($))); (($, $) & (7, 9))[i32($ & 3)]"
            }
        };
        let template = self.random.pick(&templates.split("; ").collect::<Vec<_>>());
        template.replace('N', &divisor.to_string()).replace('S', &shift.to_string()).replace('T', ty.name())
    }

    /// `operand` must not be an `f32` unless `to` is.
    pub fn convert(&mut self, operand: Node, to: Type) -> Node {
        let template = match (operand.ty.expect("an expression has a type"), to) {
            (from, _) if from == to => return operand,
            (Type::Bool, _) => format!("{to}($)"),
            (Type::F16, Type::Bool) => "($ > 0)".into(),
            (Type::F16, Type::F32) => "(clamp(f32($), -16, 16) / 16)".into(),
            (Type::F16, _) => {
                format!("{to}(f32($) * {})", self.random.pick(&["1", "16", "4096", "536870912.0", "1e18"]))
            }
            (_, Type::Bool) => "bool($ & 1)".into(),
            (_, Type::F16) => "(f16(i8($)) / 16)".into(),
            (Type::I64 | Type::U64, Type::F32) if self.random.percent(30) => "(f32($) / 1e19)".into(),
            (_, Type::F32) => "(f32(i8($)) / 128)".into(),
            _ if self.random.percent(15) => format!("{to}_sat($)"),
            _ => format!("{to}($)"),
        };
        Node::typed(to, template, [operand])
    }

    fn leaf(&mut self, ty: Type) -> Node {
        let operand = match self.random.below(20) {
            0 => None,
            1 | 2 => self.any_var().map(|var| Node::typed(Type::I32, var, [])),
            3 if !self.params.is_empty() => {
                let (name, param_type) = self.random.pick(&self.params);
                (param_type != Type::F32 || ty == Type::F32).then(|| Node::typed(param_type, name, []))
            }
            _ => {
                let recent = self.random.below(self.callees.len()).max(self.random.below(self.callees.len()));
                (0..=recent).rev().find_map(|callee| self.call(callee, ty))
            }
        };
        match operand {
            Some(operand) => self.convert(operand, ty),
            None if ty == Type::F16 && self.random.percent(20) => {
                Node::typed(ty, self.random.pick(&["f16(nan)", "f16(inf)", "f16(-inf)"]), [])
            }
            None => Node::typed(ty, format!("{ty}({})", self.literal(ty)), []),
        }
    }

    pub fn literal(&mut self, ty: Type) -> String {
        match ty {
            Type::Bool => self.random.percent(50).to_string(),
            Type::F16 | Type::F32 => format!("{:?}", self.random.between(-16, 16) as f32 / 16.0),
            _ => {
                let (lo, hi) = ty.integer_range();
                let choices = [lo, hi, self.random.integer(ty), self.random.between(lo.max(-9) as i64, 9).into(), 1, 5];
                self.random.pick(&choices).to_string()
            }
        }
    }

    /// A call whose value can be converted to `ty`, if the callee has one.
    pub fn call(&mut self, callee: usize, ty: Type) -> Option<Node> {
        let Callee { name, types, extents } = self.callees[callee].clone();
        let part = self.random.below(types.len());
        if types[part] == Type::F32 && ty != Type::F32 {
            return None;
        }
        let mut dimensions: Vec<usize> = (0..extents.len()).collect();
        if self.random.percent(8) {
            self.random.shuffle(&mut dimensions);
        }
        let args = dimensions.into_iter().zip(extents).map(|(dimension, extent)| {
            let index = self.index(dimension);
            match extent {
                None => index,
                Some(extent) if self.random.percent(70) => Node::fixed(format!("clamp($, 0, {extent} - 1)"), [index]),
                Some(extent) => Node::fixed(format!("$ % {extent}"), [index]),
            }
        });
        let args = Node::list(args.collect());
        let template = if types.len() > 1 { format!("{name}($)[{part}]") } else { format!("{name}($)") };
        Some(Node::typed(types[part], template, [args]))
    }

    fn any_var(&mut self) -> Option<String> {
        let vars: Vec<String> = self.free.iter().flatten().chain(&self.loops).cloned().collect();
        (!vars.is_empty()).then(|| self.random.pick(&vars))
    }

    fn index(&mut self, dimension: usize) -> Node {
        let var = |name: String| Node::typed(Type::I32, name, []);
        let own = self.free.get(dimension).cloned().flatten();
        let Some(base) = own.or_else(|| self.any_var()).map(var) else {
            return var(self.random.between(-1, 3).to_string());
        };
        let offset = self.random.pick(&["- 2", "- 1", "- 1", "+ 1", "+ 1", "+ 3"]);
        let template = match self.random.below(40) {
            0..=17 if !self.loops.is_empty() => format!("($ + {})", self.random.pick(&self.loops)),
            0..=23 => return base,
            24..=32 => format!("($ {offset})"),
            33 => self.random.pick(&["($ * 2)", "($ * 2 + 1)", "(3 * $ - 1)"]).into(),
            34 => self.random.pick(&["($ / 2)", "(($ + 1) / 2)", "(($ - 1) / 3)", "($ >> 1)"]).into(),
            35 => self.random.pick(&["(W - 1 - $)", "(-$)", "($ % 3)", "($ ^ 1)", "min($, 5)", "abs($ - 2)"]).into(),
            36 => format!("($ + {})", self.any_var().unwrap_or_default()),
            37 => return self.small_index(),
            _ => return Node::typed(Type::I32, "($ + $)", [base, self.small_index()]),
        };
        Node::typed(Type::I32, template, [base])
    }

    /// An `i32` within a few of 0, which may depend on data.
    pub fn small_index(&mut self) -> Node {
        let ty = self.exact_type();
        let template = match ty {
            Type::F16 => "i32(clamp(f32($), -1, 1) * 2 + 0.5)",
            _ => self.random.pick(&["i32($ % 5)", "i32($ & 3)", "clamp(i32(i8($)), -2, 2)", "i32(u8($) >> 6)"]),
        };
        Node::typed(Type::I32, template, [self.leaf(ty)])
    }

    /// A loop with a new name, which runs at least once. It may run across a whole size if `long`.
    pub fn new_loop(&mut self, long: bool) -> Loop {
        self.loop_count += 1;
        let (start, count) = (self.random.between(-2, 1), self.random.between(1, 5));
        let (range, some_value, max_steps) = if long {
            let size = self.random.pick(&["W", "H"]);
            (format!("0..{size}"), "0".into(), size.into())
        } else {
            (format!("{start}..{}", start + count), start.to_string(), count.to_string())
        };
        let range = if self.random.percent(12) { format!("rev({range})") } else { range };
        Loop { name: format!("r{}", self.loop_count), range, some_value, max_steps }
    }

    fn reduction(&mut self, ty: Type, depth: usize) -> Node {
        let long_percent = if self.free.is_empty() { 70 } else { 12 };
        let count = 1 + usize::from(self.random.percent(25));
        let mut loops = Vec::new();
        for _ in 0..count {
            let long = self.random.percent(long_percent);
            loops.push(self.new_loop(long));
        }
        let outer = self.loops.len();
        self.loops.extend(loops.iter().map(|each| each.name.clone()));
        let kind = self.random.pick(match ty {
            Type::F16 => &["minimum", "maximum", "argmax", "median"][..],
            Type::F32 => &["sum", "sum", "sum", "minimum", "maximum", "mean", "median"],
            _ => &["sum", "sum", "sum", "sum", "product", "minimum", "maximum", "argmin", "argmax", "median"],
        });
        let mut parts = vec![self.value(ty, depth)];
        let mut clauses = for_list(&loops);
        if self.random.percent(25) {
            parts.push(self.comparison(0));
            // Only a sum and a product are specified over nothing.
            let Loop { name, some_value, .. } = &loops[0];
            let keep_one =
                if matches!(kind, "sum" | "product") { "".into() } else { format!(" || {name} == {some_value}") };
            clauses += &format!(" if ${keep_one}");
        }
        self.loops.truncate(outer);
        match kind {
            "median" if self.random.percent(50) => {
                parts.insert(0, self.small_index());
                Node::typed(ty, format!("nth_smallest(abs($), ${clauses})"), parts)
            }
            "sum" if ty == Type::F32 => Node::typed(ty, format!("(sum(${clauses}) / {})", max_steps(&loops)), parts),
            "argmin" | "argmax" => {
                let part = self.random.below(count + 1);
                let part_type = if part == count { ty } else { Type::I32 };
                self.convert(Node::typed(part_type, format!("{kind}(${clauses})[{part}]"), parts), ty)
            }
            _ => Node::typed(ty, format!("{kind}(${clauses})"), parts),
        }
    }
}

pub fn for_list(loops: &[Loop]) -> String {
    let each: Vec<String> = loops.iter().map(|each| format!("{} in {}", each.name, each.range)).collect();
    if each.is_empty() { String::new() } else { format!(" for {}", each.join(", ")) }
}

pub fn max_steps(loops: &[Loop]) -> String {
    format!("({})", loops.iter().map(|each| each.max_steps.as_str()).collect::<Vec<_>>().join(" * "))
}
