//! The built-in functions: their names, and the arguments that each takes.

use std::rc::Rc;

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::pluralize;
use tintype_ir::{BinaryOp, ReductionKind, ReportKind, Type, UnaryOp};

use super::Expander;
use super::value::{Evaluated, Value};
use crate::constant::Constant;
use crate::diagnostics::Fallible;
use crate::lexer::string;
use crate::operator::Prefix;
use crate::typeck::{Boundary, Elements, Function, MessageArg, Operand, Range};

pub struct Builtin {
    pub name: &'static str,
    pub kind: Kind,
    /// As a hint shows them. It takes this many, or more if the last is `...`.
    params: &'static str,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Function(Function),
    Reduction(ReductionKind),
    Boundary(Boundary),
    Select,
    Mux,
    Print,
    PrintWhen,
    Require,
    Rev,
}

const fn entry(name: &'static str, params: &'static str, kind: Kind) -> Builtin {
    Builtin { name, kind, params }
}

const fn function(name: &'static str, params: &'static str, function: Function) -> Builtin {
    entry(name, params, Kind::Function(function))
}

const fn of_float(name: &'static str, op: UnaryOp) -> Builtin {
    function(name, "v", Function::OfFloat(op))
}

const fn reduction(name: &'static str, kind: ReductionKind) -> Builtin {
    entry(name, "e for i in a..b", Kind::Reduction(kind))
}

pub static BUILTINS: &[Builtin] = &[
    function("bool", "v", Function::Cast(Type::Bool)),
    function("u8", "v", Function::Cast(Type::U8)),
    function("i8", "v", Function::Cast(Type::I8)),
    function("u16", "v", Function::Cast(Type::U16)),
    function("i16", "v", Function::Cast(Type::I16)),
    function("u32", "v", Function::Cast(Type::U32)),
    function("i32", "v", Function::Cast(Type::I32)),
    function("u64", "v", Function::Cast(Type::U64)),
    function("i64", "v", Function::Cast(Type::I64)),
    function("f16", "v", Function::Cast(Type::F16)),
    function("f32", "v", Function::Cast(Type::F32)),
    function("u8_sat", "v", Function::SaturatingCast(Type::U8)),
    function("i8_sat", "v", Function::SaturatingCast(Type::I8)),
    function("u16_sat", "v", Function::SaturatingCast(Type::U16)),
    function("i16_sat", "v", Function::SaturatingCast(Type::I16)),
    function("u32_sat", "v", Function::SaturatingCast(Type::U32)),
    function("i32_sat", "v", Function::SaturatingCast(Type::I32)),
    function("u64_sat", "v", Function::SaturatingCast(Type::U64)),
    function("i64_sat", "v", Function::SaturatingCast(Type::I64)),
    function("min", "a, b, ...", Function::Extreme(BinaryOp::Min)),
    function("max", "a, b, ...", Function::Extreme(BinaryOp::Max)),
    function("clamp", "v, lo, hi", Function::Clamp),
    function("abs", "v", Function::Abs),
    function("absd", "a, b", Function::Absd),
    function("popcount", "v", Function::OfBits(UnaryOp::Popcount)),
    function("count_leading_zeros", "v", Function::OfBits(UnaryOp::LeadingZeros)),
    function("count_trailing_zeros", "v", Function::OfBits(UnaryOp::TrailingZeros)),
    function("pow", "base, exponent", Function::OfTwoFloats(BinaryOp::Pow)),
    function("atan2", "y, x", Function::OfTwoFloats(BinaryOp::Atan2)),
    function("hypot", "a, b", Function::Hypot),
    function("lerp", "a, b, t", Function::Lerp),
    function("is_nan", "v", Function::IsNan),
    function("is_inf", "v", Function::IsInfinite),
    function("is_finite", "v", Function::IsFinite),
    of_float("floor", UnaryOp::Floor),
    of_float("ceil", UnaryOp::Ceil),
    of_float("round", UnaryOp::Round),
    of_float("trunc", UnaryOp::Trunc),
    of_float("fract", UnaryOp::Fract),
    of_float("sqrt", UnaryOp::Sqrt),
    of_float("exp", UnaryOp::Exp),
    of_float("log", UnaryOp::Log),
    of_float("sin", UnaryOp::Sin),
    of_float("cos", UnaryOp::Cos),
    of_float("tan", UnaryOp::Tan),
    of_float("asin", UnaryOp::Asin),
    of_float("acos", UnaryOp::Acos),
    of_float("atan", UnaryOp::Atan),
    of_float("sinh", UnaryOp::Sinh),
    of_float("cosh", UnaryOp::Cosh),
    of_float("tanh", UnaryOp::Tanh),
    reduction("sum", ReductionKind::Sum),
    reduction("product", ReductionKind::Product),
    reduction("minimum", ReductionKind::Minimum),
    reduction("maximum", ReductionKind::Maximum),
    reduction("argmin", ReductionKind::ArgMin),
    reduction("argmax", ReductionKind::ArgMax),
    entry("repeat_edge", "img, ...", Kind::Boundary(Boundary::RepeatEdge)),
    entry("repeat_image", "img, ...", Kind::Boundary(Boundary::RepeatImage)),
    entry("mirror_image", "img, ...", Kind::Boundary(Boundary::MirrorImage)),
    entry("mirror_interior", "img, ...", Kind::Boundary(Boundary::MirrorInterior)),
    entry("constant_exterior", "img, value, ...", Kind::Boundary(Boundary::ConstantExterior)),
    entry("select", "condition, a, b, ...", Kind::Select),
    entry("mux", "index, a, ...", Kind::Mux),
    entry("print", "value, ...", Kind::Print),
    entry("print_when", "condition, value, ...", Kind::PrintWhen),
    entry("require", "condition, value, ...", Kind::Require),
    entry("rev", "a..b", Kind::Rev),
];

/// The named constants, which take the type of what they meet.
const CONSTANTS: [(&str, f64); 3] = [("pi", std::f64::consts::PI), ("inf", f64::INFINITY), ("nan", f64::NAN)];

pub fn constant(name: &str) -> Option<f64> {
    CONSTANTS.iter().find(|constant| constant.0 == name).map(|constant| constant.1)
}

pub fn find(name: &str) -> Option<&'static Builtin> {
    BUILTINS.iter().find(|builtin| builtin.name == name)
}

impl Builtin {
    pub fn usage(&self) -> String {
        format!("{}({})", self.name, self.params)
    }

    fn check_count(&self, given: usize, call: Span) -> Result<(), Diagnostic> {
        let takes_more = self.params.ends_with("...");
        let least = self.params.split(',').count() - usize::from(takes_more);
        let wanted = match self.kind {
            Kind::Select if given < least || given.is_multiple_of(2) => {
                "pairs of a condition and a value, then a last value".to_owned()
            }
            _ if given == least || (takes_more && given > least) => return Ok(()),
            _ => format!("{}{}", if takes_more { "at least " } else { "" }, pluralize(least, "argument")),
        };
        Err(self.misused(&format!("takes {wanted}, and is given {given}"), call))
    }

    fn misused(&self, complaint: &str, call: Span) -> Diagnostic {
        Diagnostic::typing(call, format!("`{}` {complaint}", self.name)).hint(format!("write `{}`", self.usage()))
    }
}

impl<'s> Expander<'s> {
    pub(super) fn call_builtin(
        &mut self,
        builtin: &Builtin,
        args: &[Evaluated<'s>],
        span: Span,
    ) -> Fallible<Value<'s>> {
        if !matches!(builtin.kind, Kind::Reduction(_)) {
            builtin.check_count(args.len(), span)?;
        }
        let elements = match builtin.kind {
            Kind::Reduction(_) => return Err(builtin.misused("needs a `for`", span).into()),
            Kind::Boundary(boundary) => return self.boundary(builtin.name, boundary, args, span),
            Kind::Rev => {
                let range = self.as_range(&args[0])?;
                return Ok(Value::Range(Rc::new(Range { reversed: !range.reversed, ..range })));
            }
            Kind::Function(function) => {
                self.builder.apply(function, builtin.name, &self.as_operands(args)?, span)?.into()
            }
            Kind::Select => self.select(args, span)?,
            Kind::Mux => {
                let arms = args[1..].iter().map(|arm| self.as_elements(arm)).collect::<Fallible<Vec<_>>>()?;
                self.builder.mux(self.as_operand(&args[0])?, &arms, span)?
            }
            Kind::Print => self.print(Operand::constant(Constant::Bool(true), span), args, span)?,
            Kind::PrintWhen => self.print(self.as_operand(&args[0])?, &args[1..], span)?,
            Kind::Require => self.require(args, span)?,
        };
        Ok(Value::Elements(elements))
    }

    fn select(&mut self, args: &[Evaluated<'s>], span: Span) -> Fallible<Elements> {
        let (pairs, last) = args.as_chunks::<2>();
        let conditions = pairs.iter().map(|[condition, _]| self.as_operand(condition)).collect::<Fallible<Vec<_>>>()?;
        let arms = pairs.iter().map(|[_, arm]| arm).chain(last).map(|arm| self.as_elements(arm));
        Ok(self.builder.select(&conditions, &arms.collect::<Fallible<Vec<_>>>()?, span)?)
    }

    fn shown(&self, args: &[Evaluated<'s>]) -> Fallible<Vec<MessageArg<'s>>> {
        let shown = args.iter().map(|arg| match arg.value {
            Value::String(text) => Ok(MessageArg::Text(string::value(text))),
            _ => self.as_elements(arg).map(MessageArg::Elements),
        });
        shown.collect()
    }

    /// The value that a `print` or a `require` gives.
    fn passed_on(&self, arg: &Evaluated) -> Fallible<Elements> {
        let Value::String(_) = arg.value else { return self.as_elements(arg) };
        Err(self.mismatch(arg, "the value to give", Some("the value comes first, and the strings after it".into())))
    }

    fn print(&mut self, when: Operand, args: &[Evaluated<'s>], span: Span) -> Fallible<Elements> {
        Ok(self.builder.report(ReportKind::Print, when, &self.passed_on(&args[0])?, &self.shown(args)?, span)?)
    }

    fn require(&mut self, args: &[Evaluated<'s>], span: Span) -> Fallible<Elements> {
        let holds = self.as_operand(&args[0])?;
        self.builder.expect_bool(holds, "a condition")?;
        let fails = self.builder.prefix(Prefix::Not, holds, holds.span)?;
        let message = match &args[2..] {
            [] => vec![MessageArg::Text(self.source_text(holds.span).into()), MessageArg::Text("is false".into())],
            message => self.shown(message)?,
        };
        Ok(self.builder.report(ReportKind::Failure, fails, &self.passed_on(&args[1])?, &message, span)?)
    }

    fn boundary(&mut self, name: &str, boundary: Boundary, args: &[Evaluated<'s>], span: Span) -> Fallible<Value<'s>> {
        let (source, written) = (self.as_func(&args[0])?, self.source_text(args[0].span));
        let exterior = (boundary == Boundary::ConstantExterior).then(|| self.as_elements(&args[1])).transpose()?;
        let given = &args[1 + usize::from(exterior.is_some())..];
        let ranges = match given {
            [] => self.builder.buffer_ranges(source, span).ok_or_else(|| {
                let value = if exterior.is_some() { " 0," } else { "" };
                Diagnostic::typing(span, format!("`{written}` is a Func, which has no edges, so `{name}` needs ranges"))
                    .hint(format!("give one for each leading dimension: `{name}({written},{value} 0..W, 0..H)`"))
            })?,
            [leading @ .., Evaluated { value: Value::Ellipsis, .. }] | leading => {
                let is_bounded = |arg: &Evaluated| !matches!(arg.value, Value::Unbounded);
                leading
                    .iter()
                    .map(|arg| is_bounded(arg).then(|| self.as_range(arg)).transpose())
                    .collect::<Fallible<_>>()?
            }
        };
        if ranges.len() > self.builder.pipeline.funcs[source].vars.len() {
            self.builder.expect_dimensions(source, written, ranges.len(), "range", span)?;
        }
        let func = self.builder.boundary_condition((name, boundary), source, &ranges, exterior, span)?;
        self.record_origin(func);
        Ok(Value::Func(func))
    }
}
