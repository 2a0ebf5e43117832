//! The arguments of each directive, and the primitive directives that it stands for.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::pluralize;
use tintype_ir::{DirectiveKind, ExprId, FuncRef, LoopKind, LoopName};

use super::Expander;
use super::scope::Env;
use crate::ast::{Expr, ExprKind};
use crate::diagnostics::Fallible;

pub struct Form {
    pub name: &'static str,
    meaning: Meaning,
    /// The numbers of arguments that it takes; none listed means one or more.
    counts: &'static [usize],
    /// The argument lists to show in a hint.
    examples: &'static [&'static str],
}

#[derive(Clone, Copy)]
enum Meaning {
    Plain(fn() -> DirectiveKind),
    At(fn(FuncRef, LoopName) -> DirectiveKind),
    OfNumber(fn(ExprId) -> DirectiveKind),
    OfLoops(fn(Vec<LoopName>) -> DirectiveKind),
    /// Splits, then a reorder that puts the inner loops inside; on a GPU, as threads inside blocks.
    Tile {
        on_gpu: bool,
    },
    /// Marks one loop, or the lanes split from it.
    Lanes(LoopKind),
    MarkEach(LoopKind),
    Fuse,
    Rfactor,
    Bound,
    In,
    Update,
    Reduction,
}

const fn form(
    name: &'static str,
    meaning: Meaning,
    counts: &'static [usize],
    examples: &'static [&'static str],
) -> Form {
    Form { name, meaning, counts, examples }
}

const TILES: &[&str] = &["x, y, xo, yo, xi, yi, 16, 16", "x, y, xi, yi, 16, 16"];

pub static FORMS: &[Form] = &[
    form("compute_root", Meaning::Plain(|| DirectiveKind::ComputeRoot), &[0], &[""]),
    form("compute_inline", Meaning::Plain(|| DirectiveKind::ComputeInline), &[0], &[""]),
    form("compute_at", Meaning::At(DirectiveKind::ComputeAt), &[2], &["g, x"]),
    form("store_root", Meaning::Plain(|| DirectiveKind::StoreRoot), &[0], &[""]),
    form("store_at", Meaning::At(DirectiveKind::StoreAt), &[2], &["g, x"]),
    form("split", Meaning::Tile { on_gpu: false }, &[4], &["x, xo, xi, 16"]),
    form("tile", Meaning::Tile { on_gpu: false }, &[6, 8, 9, 12], TILES),
    form("fuse", Meaning::Fuse, &[3], &["inner, outer, fused"]),
    form("reorder", Meaning::OfLoops(DirectiveKind::Reorder), &[], &["inner, outer"]),
    form("unroll", Meaning::Lanes(LoopKind::Unrolled), &[1, 2], &["x", "x, 4"]),
    form("vectorize", Meaning::Lanes(LoopKind::Vectorized), &[1, 2], &["x", "x, 4"]),
    form("gpu_blocks", Meaning::MarkEach(LoopKind::GpuBlocks), &[], &["xo, yo"]),
    form("gpu_threads", Meaning::MarkEach(LoopKind::GpuThreads), &[], &["xi, yi"]),
    form("gpu_single_thread", Meaning::Plain(|| DirectiveKind::GpuSingleThread), &[0], &[""]),
    form("gpu_share", Meaning::Plain(|| DirectiveKind::GpuShare), &[0], &[""]),
    form("gpu_prefetch", Meaning::Plain(|| DirectiveKind::GpuPrefetch), &[0], &[""]),
    form("gpu_tile", Meaning::Tile { on_gpu: true }, &[3, 4, 6, 8, 9, 12], TILES),
    form("update", Meaning::Update, &[0, 1], &["0"]),
    form("atomic", Meaning::Plain(|| DirectiveKind::Atomic), &[0], &[""]),
    form("rfactor", Meaning::Rfactor, &[2], &["r, v"]),
    form("scan", Meaning::OfNumber(DirectiveKind::Scan), &[1], &["16"]),
    form("inline_definition", Meaning::Plain(|| DirectiveKind::InlineDefinition), &[0], &[""]),
    form("output", Meaning::OfNumber(DirectiveKind::Output), &[1], &["0"]),
    form("in", Meaning::In, &[0, 1], &["g", ""]),
    form("reduction", Meaning::Reduction, &[0, 1], &["0"]),
    form("bound", Meaning::Bound, &[3], &["c, 0, 3"]),
    form("reorder_storage", Meaning::OfLoops(DirectiveKind::ReorderStorage), &[], &["c, x, y"]),
];

impl Form {
    /// One call for each of its forms.
    pub fn usages(&self) -> impl Iterator<Item = String> {
        self.examples.iter().map(|args| format!("{}({args})", self.name))
    }

    /// How many of its first arguments are loops or variables that exist already.
    pub fn loops_taken(&self) -> usize {
        match self.meaning {
            Meaning::OfLoops(_) | Meaning::MarkEach(_) => usize::MAX,
            Meaning::Tile { .. } if self.name == "split" => 1,
            Meaning::Tile { .. } | Meaning::Fuse => 2,
            Meaning::Lanes(_) | Meaning::Rfactor | Meaning::Bound => 1,
            _ => 0,
        }
    }

    pub fn hint(&self) -> String {
        let calls: Vec<String> = self.usages().map(|usage| format!("`{usage}`")).collect();
        format!("write it like {}", calls.join(" or "))
    }

    pub fn check_count(&self, given: usize, span: Span) -> Result<(), Diagnostic> {
        if self.counts.contains(&given) || (self.counts.is_empty() && given > 0) {
            return Ok(());
        }
        let message = format!("`{}` can't take {}", self.name, pluralize(given, "argument"));
        Err(Diagnostic::schedule(span, message).hint(self.hint()))
    }

    /// A loop is any name, whatever else the program uses it for, or a lane such as `x.lane`.
    fn loop_name(&self, arg: &Expr) -> Result<LoopName, Diagnostic> {
        let text = match &arg.kind {
            ExprKind::Name(name) => name.text.to_owned(),
            ExprKind::Member(owner, name) => format!("{}.{}", self.loop_name(owner)?.text, name.text),
            _ => {
                let message = format!("`{}` needs the name of a loop here", self.name);
                return Err(Diagnostic::schedule(arg.span, message).hint(self.hint()));
            }
        };
        Ok(LoopName { text, span: arg.span })
    }

    fn loop_names(&self, args: &[Expr]) -> Result<Vec<LoopName>, Diagnostic> {
        args.iter().map(|arg| self.loop_name(arg)).collect()
    }
}

impl<'s> Expander<'s> {
    /// What a directive with the right number of arguments does to `stage`.
    pub(super) fn primitives(
        &mut self,
        stage: (FuncRef, usize),
        form: &Form,
        args: &'s [Expr<'s>],
        span: Span,
        env: Env,
    ) -> Fallible<Vec<DirectiveKind>> {
        let name = |at: usize| form.loop_name(&args[at]);
        Ok(match form.meaning {
            Meaning::Update => vec![],
            Meaning::Plain(kind) => vec![kind()],
            Meaning::At(kind) => vec![kind(self.stage(&args[0], env)?.0, name(1)?)],
            Meaning::OfNumber(kind) => vec![kind(self.number(form, &args[0], env)?)],
            Meaning::OfLoops(kind) => vec![kind(form.loop_names(args)?)],
            Meaning::Tile { on_gpu } => self.tile(form, args, on_gpu, env)?,
            Meaning::Lanes(kind) if args.len() == 2 => {
                let (whole, factor) = (name(0)?, self.number(form, &args[1], env)?);
                let inner = self.lane_of(stage, &whole)?;
                let mark = DirectiveKind::Mark(inner.clone(), kind);
                vec![DirectiveKind::Split { outer: whole.clone(), whole, inner, factor }, mark]
            }
            Meaning::Lanes(kind) | Meaning::MarkEach(kind) => marks(&form.loop_names(args)?, kind).collect(),
            Meaning::Fuse => vec![DirectiveKind::Fuse { inner: name(0)?, outer: name(1)?, fused: name(2)? }],
            Meaning::Rfactor => vec![DirectiveKind::Rfactor { kept: name(0)?, var: name(1)? }],
            Meaning::Bound => {
                let (var, min, extent) =
                    (name(0)?, self.number(form, &args[1], env)?, self.number(form, &args[2], env)?);
                vec![DirectiveKind::Bound { var, min, extent }]
            }
            Meaning::In => {
                let reader = args.first().map(|reader| self.stage(reader, env)).transpose()?;
                vec![DirectiveKind::In(reader.map(|(func, _)| func))]
            }
            Meaning::Reduction => {
                vec![DirectiveKind::Reduction(self.ordinal(stage.0, "reduction", args.first(), span, env)?)]
            }
        })
    }

    /// The long form has four arguments for each dimension. The short has three, and its outer loops keep their names.
    fn tile(&mut self, form: &Form, args: &'s [Expr<'s>], on_gpu: bool, env: Env) -> Fallible<Vec<DirectiveKind>> {
        let is_long = args.len().is_multiple_of(4);
        let dimensions = args.len() / if is_long { 4 } else { 3 };
        let (names, factors) = args.split_at(args.len() - dimensions);
        let names = form.loop_names(names)?;
        let (wholes, inners) = (&names[..dimensions], &names[names.len() - dimensions..]);
        let outers = if is_long { &names[dimensions..2 * dimensions] } else { wholes };
        let mut kinds = Vec::new();
        for (at, factor) in factors.iter().enumerate() {
            let [whole, outer, inner] = [wholes, outers, inners].map(|names| names[at].clone());
            kinds.push(DirectiveKind::Split { whole, outer, inner, factor: self.number(form, factor, env)? });
        }
        if dimensions > 1 {
            kinds.push(DirectiveKind::Reorder([inners, outers].concat()));
        }
        if on_gpu {
            kinds.extend(marks(outers, LoopKind::GpuBlocks).chain(marks(inners, LoopKind::GpuThreads)));
        }
        Ok(kinds)
    }

    fn number(&mut self, form: &Form, arg: &'s Expr<'s>, env: Env) -> Fallible<ExprId> {
        let operand = self.operand(arg, env)?;
        Ok(self.builder.uniform(operand, &format!("a number in `{}`", form.name))?)
    }
}

fn marks(loops: &[LoopName], kind: LoopKind) -> impl Iterator<Item = DirectiveKind> {
    loops.iter().map(move |name| DirectiveKind::Mark(name.clone(), kind))
}
