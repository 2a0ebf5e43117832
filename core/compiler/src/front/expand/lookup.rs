//! Binds and finds names, and explains those that aren't found.

use super::Expander;
use super::built_in::{self, BUILT_INS};
use super::scope::{Env, Key, ScopeId};
use super::value::{Found, Value};
use crate::diagnostic::{Diagnostic, Span};
use crate::front::faults::{Fallible, Fault};
use crate::front::suggest::{closest, did_you_mean, foreign_type, hinted, listed};
use crate::front::syntax::tree::{Name, Statement};
use crate::front::typed::{Constant, Operand};

/// What a binding counts as against the limit on steps, in proportion to its memory.
const BINDING_STEPS: usize = 4;

/// A name's keys, with the one that its use suggests first.
pub fn keys(name: &str, is_indexed: bool) -> [Key<'_>; 2] {
    if is_indexed { [Key::Family(name), Key::Plain(name)] } else { [Key::Plain(name), Key::Family(name)] }
}

pub fn defined_twice(name: &str, span: Span, first: Span) -> Diagnostic {
    let error = Diagnostic::error(span, format!("`{name}` is already defined"));
    if span == first {
        return error.hint(format!("`repeat` defines it in every round; give it an index, as in `{name}[j]`"));
    }
    error.label(first, "first defined here").hint("a name is defined once, so choose another")
}

impl<'s> Expander<'s> {
    /// Binds a name that must be new in `scope`.
    pub(super) fn bind(&mut self, scope: ScopeId, name: Name<'s>, value: Value<'s>) -> Fallible<()> {
        self.spend(BINDING_STEPS, name.span)?;
        if let Some(first) = self.scopes.own(scope, Key::Plain(name.text)) {
            return Err(defined_twice(name.text, name.span, first.span).into());
        }
        self.scopes.set(scope, Key::Plain(name.text), value, name.span);
        Ok(())
    }

    pub(super) fn look_up(&mut self, name: Name<'s>, is_indexed: bool, env: Env) -> Fallible<Value<'s>> {
        if let Some(binding) = self.scopes.find(env.scope, &keys(name.text, is_indexed)) {
            self.source_order.place(binding.unplaced.take());
            return Ok(binding.value.clone());
        }
        if name.text == "pi" {
            return Ok(Operand::constant(Constant::Float(std::f64::consts::PI), name.span).into());
        }
        built_in::find(name.text).map(Value::BuiltIn).ok_or_else(|| self.undefined(name, env))
    }

    /// Whether a failed statement might have defined `name`.
    pub(super) fn is_in_doubt(&self, name: &str) -> bool {
        self.failed.contains(name) || self.program.damaged.contains(name)
    }

    fn undefined(&mut self, name: Name<'s>, env: Env) -> Fault {
        let Name { text, span } = name;
        if let Some(error) = self.recursion(name).or_else(|| self.unfree_variable(name)) {
            return error.into();
        }
        if self.is_in_doubt(text) {
            return Fault::Reported;
        }
        let error = Diagnostic::error(span, format!("`{text}` is not defined"));
        let candidates = self.scopes.visible_names(env.scope).chain(BUILT_INS.iter().map(|built_in| built_in.name));
        let hint = foreign_name_hint(text).or_else(|| closest(text, candidates).map(did_you_mean));
        let mut elsewhere = self.program.statements.iter().flat_map(Statement::defined_names);
        let error = match elsewhere.find(|other| other.text == text) {
            Some(other) if other.span.start > span.start => {
                error.label(other.span, "it is defined later, here").hint("a name is defined before it is used")
            }
            Some(other) => error.label(other.span, "this definition doesn't reach the use"),
            None => hinted(error, hint),
        };
        // The search is too slow to repeat in every round of a `repeat`.
        self.failed.insert(text);
        error.into()
    }

    fn recursion(&self, Name { text, span }: Name) -> Option<Diagnostic> {
        if self.calls.iter().any(|(def, _)| def.text == text) {
            let error = Diagnostic::error(span, format!("`{text}` can't call itself: a `def` has no recursion"));
            return Some(error.hint("repeat the work with `repeat`, a reduction, or an update with `for`"));
        }
        self.defining.as_ref().filter(|defining| defining.name == text && !self.is_in_doubt(text)).map(|_| {
            Diagnostic::error(span, format!("`{text}` can't be used in its own first definition"))
                .hint(format!("give it a first value, then update it: `{text}(i) += {text}(i - 1) for i in 1..n`"))
        })
    }

    /// `owner.name`: something defined in the `def` that returned `owner`.
    pub(super) fn member(&mut self, owner: &Found<'s>, name: Name<'s>, is_indexed: bool) -> Fallible<Value<'s>> {
        let scopes = match owner.value {
            Value::Func(func) => self.members.get(&func).map_or(&[][..], Vec::as_slice),
            Value::Stage(..) => &[],
            _ => return Err(self.mismatch(owner, "a Func before the `.`", None)),
        };
        let keys = keys(name.text, is_indexed);
        let own = |&scope| keys.iter().find_map(|&key| self.scopes.own(scope, key));
        if let Some(binding) = scopes.iter().rev().find_map(own) {
            return Ok(binding.value.clone());
        }
        if self.is_in_doubt(name.text) {
            return Err(Fault::Reported);
        }
        let names = scopes.last().into_iter().flat_map(|&scope| self.scopes.all_own(scope));
        Err(self.no_such_member(owner.span, name, &names.map(|(key, _)| key.text()).collect::<Vec<_>>()).into())
    }

    fn no_such_member(&self, owner: Span, Name { text, span }: Name, members: &[&str]) -> Diagnostic {
        let owner = self.written(owner);
        if let Some(error) = self.misused_directive(Name { text, span }, members) {
            return error;
        }
        let hint = match closest(text, members.iter().copied()) {
            Some(near) => Some(did_you_mean(near)),
            None if matches!(text, "width" | "height" | "channels" | "dim" | "shape") => {
                Some("an input's extents have the names that its declaration gives them".to_owned())
            }
            None => (!members.is_empty()).then(|| format!("its `def` defines {}", listed(members))),
        };
        hinted(Diagnostic::error(span, format!("`{owner}` has nothing named `{text}` in it")), hint)
    }
}

fn foreign_name_hint(name: &str) -> Option<String> {
    let instead = match name {
        "True" => "true",
        "False" => "false",
        "PI" | "M_PI" => "pi",
        "not" => "!",
        "ln" => "log",
        "mix" => "lerp",
        "where" => "select(c, a, b)",
        "range" => "a..b",
        "_" => "...",
        "hl" | "np" | "math" | "Halide" => return Some("built-in functions need no prefix".to_owned()),
        "Func" | "Var" => {
            return Some("a Func and its variables need no declaration: write `f(x, y) = ...`".to_owned());
        }
        "cast" => "f32(e)",
        _ => foreign_type(name)?.name(),
    };
    Some(format!("write `{instead}` instead"))
}
