//! The table of built-in functions. Name lookup, arity checks, hints, the printer and editors all read it.
//!
//! The math functions' rows come from [`tintype_ir::math`]. A function that is only syntactic sugar is one row here
//! and one function in `sugar`.

mod bits;
mod sugar;
mod vectors;

use std::sync::LazyLock;

use tintype_ir::diagnostic::Span;
use tintype_ir::{BinaryMath, BinaryOp, BitCount, ReductionKind, Type, UnaryMath, UnaryOp};

use crate::typeck::{Boundary, Components, Function, IrBuilder, Summary, TypeResult};

/// One row of the table.
#[derive(Clone)]
pub struct Builtin {
    pub name: &'static str,
    /// The required arguments, as a hint shows them.
    pub(crate) params: &'static [&'static str],
    /// Whether more arguments may follow those.
    pub(crate) is_variadic: bool,
    pub(crate) kind: Kind,
    /// A sentence or two for an editor, with code in backquotes.
    pub summary: &'static str,
}

/// How a call is checked and expanded.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// A function from scalars to a scalar, which applies to tuples component by component.
    Function(Function),
    /// A function of whole tuples of numbers.
    Vector(fn(&mut IrBuilder, &[Components], Span) -> TypeResult<Components>),
    Reduction(ReductionKind),
    Summary(Summary),
    Len,
    Dimensions,
    Extent,
    Extended,
    Boundary(Boundary),
    Grad,
    Select,
    Mux,
    Print,
    PrintWhen,
    Require,
    Rev,
    Iterate,
    IterateUntil,
}

impl Kind {
    pub(crate) fn takes_for(self) -> bool {
        matches!(self, Self::Reduction(_) | Self::Summary(_))
    }

    /// Whether it is a reduction that the IR has only for scalars, but that suits a tuple's components.
    pub(crate) fn takes_one_component(self) -> bool {
        matches!(self, Self::Reduction(kind) if kind.picks_a_term())
    }
}

type Str = &'static str;

const fn row(name: Str, params: &'static [Str], kind: Kind, summary: Str) -> Builtin {
    Builtin { name, params, is_variadic: false, kind, summary }
}

const fn variadic(name: Str, params: &'static [Str], kind: Kind, summary: Str) -> Builtin {
    Builtin { is_variadic: true, ..row(name, params, kind, summary) }
}

const fn function(name: Str, params: &'static [Str], function: Function, summary: Str) -> Builtin {
    row(name, params, Kind::Function(function), summary)
}

const fn saturating_cast(name: Str, ty: Type) -> Builtin {
    let summary = "Converts to this type, stopping at its ends instead of wrapping.";
    function(name, &["v"], Function::SaturatingCast(ty), summary)
}

const fn reduction(name: Str, kind: ReductionKind, summary: Str) -> Builtin {
    row(name, &["e for i in a..b"], Kind::Reduction(kind), summary)
}

#[rustfmt::skip]
const ROWS: &[Builtin] = &[
    saturating_cast("u8_sat", Type::U8),
    saturating_cast("i8_sat", Type::I8),
    saturating_cast("u16_sat", Type::U16),
    saturating_cast("i16_sat", Type::I16),
    saturating_cast("u32_sat", Type::U32),
    saturating_cast("i32_sat", Type::I32),
    saturating_cast("u64_sat", Type::U64),
    saturating_cast("i64_sat", Type::I64),

    variadic("min", &["a", "b"], Kind::Function(Function::MinMax(BinaryOp::Min)),
        "The least of two or more values, skipping NaN. To search a range, use `minimum`."),
    variadic("max", &["a", "b"], Kind::Function(Function::MinMax(BinaryOp::Max)),
        "The greatest of two or more values, skipping NaN. To search a range, use `maximum`."),
    function("clamp", &["v", "lo", "hi"], Function::NumberSugar(sugar::clamp),
        "`v`, kept from `lo` to `hi` inclusive. It also gives an index a bound."),
    function("abs", &["v"], Function::Abs,
        "The magnitude, in the same type."),
    function("absd", &["a", "b"], Function::Absd,
        "The distance between two numbers. For integers it is unsigned, so it can't overflow."),
    function("hypot", &["a", "b"], Function::FloatSugar(sugar::hypot),
        "The length of the vector `(a, b)`."),
    function("lerp", &["a", "b", "t"], Function::FloatSugar(sugar::lerp),
        "`a` where `t` is 0, `b` where it is 1, and a straight line between and beyond."),
    function("is_nan", &["v"], Function::FloatSugar(sugar::is_nan),
        "Whether `v` is not a number."),
    function("is_inf", &["v"], Function::FloatSugar(sugar::is_inf),
        "Whether `v` is an infinity, of either sign."),
    function("is_finite", &["v"], Function::FloatSugar(sugar::is_finite),
        "Whether `v` is neither infinite nor NaN."),
    function("fract", &["v"], Function::OfFloat(UnaryOp::Fract),
        "`v - trunc(v)`, which keeps the sign. For a result from 0 to 1, write `v % 1.0`."),
    function("sign", &["v"], Function::NumberSugar(sugar::sign),
        "-1, 0 or 1, in the type of `v`."),
    function("step", &["edge", "v"], Function::FloatSugar(sugar::step),
        "1.0 where `v` is at least `edge`, and elsewhere 0.0."),
    function("smoothstep", &["lo", "hi", "v"], Function::FloatSugar(sugar::smoothstep),
        "0.0 where `v` is at or before `lo`, 1.0 from `hi` on, and an S-shaped cubic between."),
    function("to_bits", &["v"], Function::NumberSugar(bits::to_bits),
        "The bits of an `f32`, as a `u32`."),
    function("from_bits", &["bits"], Function::NumberSugar(bits::from_bits),
        "The `f32` that has the bits of a `u32`."),
    variadic("random", &["i"], Kind::Function(Function::NumberSugar(bits::random)),
        "A hash of the integers, as an `f32` from 0 up to but not including 1. It is the same on every device."),
    variadic("random_bits", &["i"], Kind::Function(Function::NumberSugar(bits::random_bits)),
        "A hash of the integers, as a `u32`. It is the same on every device."),

    row("dot", &["a", "b"], Kind::Vector(vectors::dot),
        "The sum of the products of two tuples' parts."),
    row("cross", &["a", "b"], Kind::Vector(vectors::cross),
        "The cross product of two tuples of 3."),
    row("length", &["v"], Kind::Vector(vectors::length),
        "The Euclidean length of a tuple."),
    row("normalize", &["v"], Kind::Vector(vectors::normalize),
        "A tuple divided by its length, which must not be 0."),
    row("len", &["v"], Kind::Len,
        "The number of a tuple's parts, as a constant. For a single value it is 1."),
    row("dimensions", &["img"], Kind::Dimensions,
        "The number of a Func's dimensions, as a constant."),
    row("extent", &["img", "dimension"], Kind::Extent,
        "The size of an input, a table or a Func that has ranges, in a dimension that counts from 0."),

    variadic("iterate", &["step", "first", "rounds"], Kind::Iterate,
        "The Func that `rounds` calls of the `def` `step(u)` or `step(u, round)` make of `first`. Ranges follow, one for each dimension."),
    variadic("iterate_until", &["done", "step", "first", "rounds"], Kind::IterateUntil,
        "Like `iterate`, and ends with the first round for which the `def` `done(old, new)` is true."),

    reduction("sum", ReductionKind::Sum,
        "The exact total of `e` over the loops, of the type of `e`. It may end in `if c`."),
    reduction("product", ReductionKind::Product,
        "Multiplies `e` over the loops, in the type of `e`. It may end in `if c`. Over nothing it is 1."),
    reduction("minimum", ReductionKind::Minimum,
        "The least `e` over the loops. It may end in `if c`."),
    reduction("maximum", ReductionKind::Maximum,
        "The greatest `e` over the loops. It may end in `if c`."),
    reduction("argmin", ReductionKind::ArgMin,
        "A tuple of each loop's variable where `e` is least, and then that value. The first wins a tie."),
    reduction("argmax", ReductionKind::ArgMax,
        "A tuple of each loop's variable where `e` is greatest, and then that value. The first wins a tie."),
    reduction("median", ReductionKind::Median,
        "The middle `e` over the loops, or the upper of the two. NaN sorts last. It may end in `if c`."),
    row("nth_smallest", &["k", "e for i in a..b"], Kind::Reduction(ReductionKind::NthSmallest),
        "The `e` at position `k`, from 0, in ascending order. NaN sorts last. It may end in `if c`."),
    row("mean", &["e for i in a..b"], Kind::Summary(Summary::Mean),
        "The average of `e` over the loops, which for integers is an `f32`. It may end in `if c`."),
    row("any", &["c for i in a..b"], Kind::Summary(Summary::Any),
        "Whether `c` holds at some step of the loops. With no `for`, whether it holds of some part of a tuple."),
    row("all", &["c for i in a..b"], Kind::Summary(Summary::All),
        "Whether `c` holds at every step of the loops. With no `for`, whether it holds of every part of a tuple."),

    variadic("repeat_edge", &["img"], Kind::Boundary(Boundary::RepeatEdge),
        "Reads `1 2 3` as `1 1 1 2 3 3 3`. A Func needs ranges: `repeat_edge(f, 0..W, 0..H)`."),
    variadic("repeat_image", &["img"], Kind::Boundary(Boundary::RepeatImage),
        "Reads `1 2 3` as `2 3 1 2 3 1 2`. A Func needs ranges: `repeat_image(f, 0..W, 0..H)`."),
    variadic("mirror_image", &["img"], Kind::Boundary(Boundary::MirrorImage),
        "Reads `1 2 3` as `2 1 1 2 3 3 2`. A Func needs ranges: `mirror_image(f, 0..W, 0..H)`."),
    variadic("mirror_interior", &["img"], Kind::Boundary(Boundary::MirrorInterior),
        "Reads `1 2 3` as `3 2 1 2 3 2 1`. A Func needs ranges: `mirror_interior(f, 0..W, 0..H)`."),
    variadic("constant_exterior", &["img", "value"], Kind::Boundary(Boundary::ConstantExterior),
        "Gives `value` outside the edges. A Func needs ranges after the value."),
    row("extended", &["img"], Kind::Extended,
        "`img` itself if it is a boundary condition, and otherwise `repeat_edge(img)`."),

    row("grad", &["loss", "w"], Kind::Grad,
        "The slope of the Func `loss` by each point of `w`, an input, table, param or Func. It is a Func like `w`."),

    variadic("select", &["condition", "a", "b"], Kind::Select,
        "`a` if the condition holds, or else `b`. More pairs may come first: `select(c1, a, c2, b, z)`."),
    variadic("mux", &["index", "a"], Kind::Mux,
        "The argument that `index` counts to, from 0, or the last if there is none such."),
    variadic("print", &["value"], Kind::Print,
        "Gives `value`, and prints it and the values and strings after it as one line."),
    variadic("print_when", &["condition", "value"], Kind::PrintWhen,
        "Gives `value`, and where the condition holds prints it and what follows it."),
    variadic("require", &["condition", "value"], Kind::Require,
        "Gives `value`. Where the condition is false the run fails, with the rest as its message."),
    row("rev", &["a..b"], Kind::Rev,
        "The range, counting down."),
];

/// A name for an untyped float.
pub struct NamedConstant {
    pub name: &'static str,
    pub value: f64,
    pub summary: &'static str,
}

pub const CONSTANTS: &[NamedConstant] = &[
    NamedConstant {
        name: "pi",
        value: std::f64::consts::PI,
        summary: "3.14159…, a constant that takes the type of what it meets.",
    },
    NamedConstant { name: "inf", value: f64::INFINITY, summary: "Infinity, which is greater than every other float." },
    NamedConstant {
        name: "nan",
        value: f64::NAN,
        summary: "Not a number. It equals nothing, so test for it with `is_nan`.",
    },
];

fn cast(ty: Type) -> Builtin {
    let summary = match ty {
        Type::Bool => "Whether `v` is not 0.",
        _ if ty.is_float() => "Converts to this float type.",
        _ => "Converts to this type. An integer wraps; a float is truncated, and stops at the type's ends.",
    };
    function(ty.name(), &["v"], Function::Cast(ty), summary)
}

/// Every built-in function, in the order in which an editor offers them.
pub fn all() -> &'static [Builtin] {
    static ALL: LazyLock<Vec<Builtin>> = LazyLock::new(|| {
        let unary =
            |&it: &UnaryMath| function(it.name(), &["v"], Function::OfFloat(UnaryOp::Math(it)), it.info().summary);
        let binary = |&it: &BinaryMath| {
            function(it.name(), &it.info().params, Function::OfTwoFloats(BinaryOp::Math(it)), it.info().summary)
        };
        let count =
            |&it: &BitCount| function(it.name(), &["v"], Function::OfInteger(UnaryOp::Count(it)), it.info().summary);
        let mut all: Vec<Builtin> = Type::ALL.map(cast).into();
        all.extend_from_slice(ROWS);
        all.extend(UnaryMath::ALL.iter().map(unary));
        all.extend(BinaryMath::ALL.iter().map(binary));
        all.extend(BitCount::ALL.iter().map(count));
        all
    });
    &ALL
}

pub fn find(name: &str) -> Option<&'static Builtin> {
    all().iter().find(|builtin| builtin.name == name)
}

/// The name of the saturating cast to `ty`, which only integer types have.
pub fn saturating_cast_name(ty: Type) -> Option<&'static str> {
    name_where(|kind| matches!(kind, Kind::Function(Function::SaturatingCast(to)) if to == ty))
}

pub(crate) fn reduction_name(reduction: ReductionKind) -> &'static str {
    name_where(|kind| matches!(kind, Kind::Reduction(it) if it == reduction)).expect("every reduction has a row")
}

fn name_where(is_wanted: impl Fn(Kind) -> bool) -> Option<&'static str> {
    ROWS.iter().find(|builtin| is_wanted(builtin.kind)).map(|builtin| builtin.name)
}

pub fn constant(name: &str) -> Option<&'static NamedConstant> {
    CONSTANTS.iter().find(|constant| constant.name == name)
}

impl Builtin {
    /// A call with the parameters' names, such as `min(a, b, ...)`.
    pub fn usage(&self) -> String {
        format!("{}({}{})", self.name, self.params.join(", "), if self.is_variadic { ", ..." } else { "" })
    }
}
