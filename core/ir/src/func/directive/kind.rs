//! [`DirectiveKind`] and its specs, generated from the table.

use std::vec::IntoIter;

use super::{ArgKind, DirectiveArg, DirectiveSpec, Effect, Expansion, FuncRef, LoopName, Number};

/// The type of a field for each [`ArgKind`].
mod field {
    pub use crate::{FuncRef as Func, FuncRef as Host};
    pub use crate::{LoopName as HostLoop, LoopName as Loop, LoopName as NewLoop};
    pub use crate::{Number, Number as OutputIndex, Number as ReductionIndex};
    pub type Loops = Vec<super::LoopName>;
}

macro_rules! define_directives {
    ($(
        $(#[doc = $doc:literal])+
        $variant:ident = $method:ident($($($field:ident: $kind:ident),+)?) $(-> $returned:ident)?,
        $effect:ident, $name:literal($example:literal);
    )+) => {
        /// A primitive directive with its arguments. Lists of loops are innermost first.
        #[derive(Clone, Debug, PartialEq)]
        pub enum DirectiveKind {
            $($(#[doc = $doc])+ $variant $({ $($field: field::$kind),+ })?,)+
        }

        /// A primitive directive without its arguments.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Primitive {
            $($variant,)+
        }

        /// In the order of [`Primitive`].
        pub(super) static PRIMITIVES: &[DirectiveSpec] = &[$(DirectiveSpec {
            name: $name,
            description: concat!($($doc),+).trim_ascii_start(),
            parameters: &[$($(ArgKind::$kind),+)?],
            examples: &[$example],
            expansion: Expansion::Primitive {
                effect: Effect::$effect,
                returns_func: matches!(&[$(ArgKind::$returned)?] as &[ArgKind], [ArgKind::Func]),
                build: |args| {
                    let args = &mut args.into_iter();
                    let kind = DirectiveKind::$variant $({ $($field: Field::read(args)?),+ })?;
                    args.next().is_none().then_some(kind)
                },
            },
        }),+];

        impl DirectiveKind {
            pub fn primitive(&self) -> Primitive {
                match self {
                    $(Self::$variant { .. } => Primitive::$variant,)+
                }
            }

            /// In the order in which they are written.
            pub fn args(&self) -> Vec<DirectiveArg> {
                let mut args = Vec::new();
                match self {
                    $(Self::$variant $({ $($field),+ })? => { $($($field.write(&mut args);)+)? })+
                }
                args
            }
        }
    };
}

crate::for_each_directive!(define_directives);

impl Primitive {
    pub fn spec(self) -> &'static DirectiveSpec {
        &PRIMITIVES[self as usize]
    }
}

impl DirectiveKind {
    pub fn spec(&self) -> &'static DirectiveSpec {
        self.primitive().spec()
    }

    /// The same directive with each argument replaced by one of the same kind. `None` if `map` gives `None`.
    pub fn map_args(&self, map: impl FnMut(DirectiveArg) -> Option<DirectiveArg>) -> Option<Self> {
        self.spec().build(self.args().into_iter().map(map).collect::<Option<_>>()?)
    }
}

/// Converts between a field and the arguments that spell it.
trait Field: Sized {
    fn read(args: &mut IntoIter<DirectiveArg>) -> Option<Self>;
    fn write(&self, args: &mut Vec<DirectiveArg>);
}

impl Field for FuncRef {
    fn read(args: &mut IntoIter<DirectiveArg>) -> Option<Self> {
        if let DirectiveArg::Func(func) = args.next()? { Some(func) } else { None }
    }

    fn write(&self, args: &mut Vec<DirectiveArg>) {
        args.push(DirectiveArg::Func(*self));
    }
}

impl Field for Number {
    fn read(args: &mut IntoIter<DirectiveArg>) -> Option<Self> {
        if let DirectiveArg::Number(number) = args.next()? { Some(number) } else { None }
    }

    fn write(&self, args: &mut Vec<DirectiveArg>) {
        args.push(DirectiveArg::Number(*self));
    }
}

impl Field for LoopName {
    fn read(args: &mut IntoIter<DirectiveArg>) -> Option<Self> {
        if let DirectiveArg::Loop(name) = args.next()? { Some(name) } else { None }
    }

    fn write(&self, args: &mut Vec<DirectiveArg>) {
        args.push(DirectiveArg::Loop(self.clone()));
    }
}

impl Field for Vec<LoopName> {
    fn read(args: &mut IntoIter<DirectiveArg>) -> Option<Self> {
        (0..args.len()).map(|_| LoopName::read(args)).collect()
    }

    fn write(&self, args: &mut Vec<DirectiveArg>) {
        self.iter().for_each(|name| name.write(args));
    }
}
