//! A row of the table of directives, as data for the parser, the printers and the editor.

use super::kind::PRIMITIVES;
use super::{DirectiveArg, DirectiveKind};

/// One overload of a directive.
#[derive(Debug)]
pub struct DirectiveSpec {
    pub name: &'static str,
    /// A sentence or two, with code in backquotes.
    pub description: &'static str,
    /// For a shorthand, only the leading parameters that all of its forms share.
    pub parameters: &'static [ArgKind],
    pub(super) examples: &'static [&'static str],
    pub expansion: Expansion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgKind {
    Func,
    /// The Func in whose loop another is placed.
    Host,
    /// A loop of the host.
    HostLoop,
    /// An existing loop or variable of the stage being scheduled.
    Loop,
    /// One or more of those. It is the last parameter.
    Loops,
    /// The name of a loop or variable that the directive creates.
    NewLoop,
    Number,
    OutputIndex,
    /// A constant, which defaults to 0.
    ReductionIndex,
}

/// What the front end makes of a call.
#[derive(Clone, Copy, Debug)]
pub enum Expansion {
    /// One [`DirectiveKind`].
    Primitive { effect: Effect, returns_func: bool, build: fn(Vec<DirectiveArg>) -> Option<DirectiveKind> },
    /// Splits and a reorder; on a GPU, also `gpu_blocks` and `gpu_threads`.
    Tile { on_gpu: bool, arities: &'static [usize] },
    /// No directive: it selects the stage for the rest of the chain.
    Update,
}

/// What a primitive directive changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Where the Func is computed or stored.
    Placement,
    /// The loop nest of one stage.
    Loops,
    /// The Func's region or its layout in memory.
    Storage,
    /// Nothing until lowering: it is kept with the Func as written.
    Attribute,
    /// The pipeline itself.
    Rewrite,
}

impl DirectiveSpec {
    pub fn all() -> impl Iterator<Item = &'static Self> + Clone {
        PRIMITIVES.iter().chain(Self::SHORTHANDS)
    }

    /// The first overload of each directive.
    pub fn distinct() -> impl Iterator<Item = &'static Self> + Clone {
        Self::all().enumerate().filter_map(|(index, spec)| {
            Self::all().take(index).all(|earlier| earlier.name != spec.name).then_some(spec)
        })
    }

    /// The first overload of the directive with this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|spec| spec.name == name)
    }

    /// All the rows with this one's name.
    pub fn overloads(&self) -> impl Iterator<Item = &'static Self> + use<> {
        let name = self.name;
        Self::all().filter(move |spec| spec.name == name)
    }

    /// Example calls of all its overloads.
    pub fn usages(&self) -> impl Iterator<Item = String> + use<> {
        self.overloads().flat_map(|spec| spec.examples.iter().map(|args| format!("{}({args})", spec.name)))
    }

    pub fn accepts_count(&self, count: usize) -> bool {
        match (self.expansion, self.parameters) {
            (Expansion::Tile { arities, .. }, _) => arities.contains(&count),
            (Expansion::Update, _) | (_, [ArgKind::ReductionIndex]) => count <= 1,
            (_, [.., ArgKind::Loops]) => count >= self.parameters.len(),
            _ => count == self.parameters.len(),
        }
    }

    /// The kind of the argument at `position`.
    pub fn parameter(&self, position: usize) -> Option<ArgKind> {
        self.parameters.get(position).or(self.parameters.last().filter(|&&last| last == ArgKind::Loops)).copied()
    }

    /// `None` for a shorthand.
    pub fn effect(&self) -> Option<Effect> {
        if let Expansion::Primitive { effect, .. } = self.expansion { Some(effect) } else { None }
    }

    pub fn returns_func(&self) -> bool {
        matches!(self.expansion, Expansion::Primitive { returns_func: true, .. })
    }

    /// `None` for a shorthand, or if `args` don't match the parameters.
    pub fn build(&self, args: Vec<DirectiveArg>) -> Option<DirectiveKind> {
        if let Expansion::Primitive { build, .. } = self.expansion { build(args) } else { None }
    }
}
