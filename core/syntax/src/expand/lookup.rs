//! Binds and finds names, and explains those that aren't found.

use super::Expander;
use super::built_in::{self, BUILT_INS};
use super::scope::{Env, Key, ScopeId};
use super::value::{Found, Value};
use crate::faults::{Fallible, Fault};
use crate::foreign;
use crate::parser::tree::{Name, Statement};
use crate::resolve::resolve;
use crate::typed::{Constant, Operand};
use tintype_ir::ExprKind;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::{closest, listed, suggesting};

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
        self.notice(name.span, &value);
        self.scopes.set(scope, Key::Plain(name.text), value, name.span);
        Ok(())
    }

    pub(super) fn look_up(&mut self, name: Name<'s>, is_indexed: bool, env: Env) -> Fallible<Value<'s>> {
        if let Some(binding) = self.scopes.find(env.scope, &keys(name.text, is_indexed)) {
            self.source_order.place(binding.unplaced.take());
            return Ok(binding.value.clone());
        }
        if let Some(value) = built_in::constant(name.text) {
            return Ok(Operand::constant(Constant::Float(value), name.span).into());
        }
        built_in::find(name.text).map(Value::BuiltIn).ok_or_else(|| self.undefined(name, env))
    }

    /// Whether a failed statement might have defined `name`.
    pub(super) fn is_in_doubt(&self, name: &str) -> bool {
        self.failed.contains(name) || self.program.damaged.contains(name)
    }

    fn undefined(&mut self, name: Name<'s>, env: Env) -> Fault {
        if let Some(error) = self.recursion(name).or_else(|| self.unfree_variable(name)) {
            return error.into();
        }
        if self.is_in_doubt(name.text) {
            return Fault::Reported;
        }
        let error = self.not_defined(name, self.scopes.visible_names(env.scope));
        // The search is too slow to repeat in every round of a `repeat`.
        self.failed.insert(name.text);
        error.into()
    }

    fn not_defined(&self, name: Name, visible: impl Iterator<Item = &'s str>) -> Diagnostic {
        let Name { text, span } = name;
        let error = Diagnostic::error(span, format!("`{text}` is not defined"));
        let mut elsewhere = self.program.statements.iter().flat_map(Statement::defined_names);
        match elsewhere.find(|other| other.text == text) {
            Some(other) if other.span.start > span.start => {
                error.label(other.span, "it is defined later, here").hint("a name is defined before it is used")
            }
            Some(other) => error.label(other.span, "this definition doesn't reach the use"),
            None => foreign::explain_name(error, name, self.program.source).unwrap_or_else(|error| {
                suggesting(*error, closest(text, visible.chain(BUILT_INS.iter().map(|built_in| built_in.name))))
            }),
        }
    }

    /// All that can be said of a body without arguments for it.
    pub(super) fn check_uncalled_defs(&mut self) {
        if self.exhausted || self.defs.values().all(|&is_called| is_called) {
            return;
        }
        resolve(self.program, &mut |mention| {
            let Name { text, span } = mention.name;
            let is_known = mention.symbol.is_some() || mention.may_be_loop || self.is_in_doubt(text);
            let is_uncalled = |def: &Name| self.defs.get(&def.span) == Some(&false);
            if is_known
                || !mention.defs.iter().any(is_uncalled)
                || built_in::constant(text).is_some()
                || built_in::find(text).is_some()
            {
                return;
            }
            if mention.defs.iter().any(|def| def.text == text) {
                self.faults.add(recursive_def(mention.name));
            } else if !self.faults.is_full() {
                self.faults.add(self.not_defined(Name { text, span }, mention.in_scope().map(|it| it.name.text)));
            }
        });
    }

    fn recursion(&self, Name { text, span }: Name) -> Option<Diagnostic> {
        if self.calls.iter().any(|(def, _)| def.text == text) {
            return Some(recursive_def(Name { text, span }));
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
        Err(self.no_such_member(owner, name, &names.map(|(key, _)| key.text()).collect::<Vec<_>>()).into())
    }

    fn no_such_member(&self, found: &Found, Name { text, span }: Name, members: &[&str]) -> Diagnostic {
        let owner = self.written(found.span);
        if let Some(error) = self.misused_directive(Name { text, span }, members) {
            return error;
        }
        let error = Diagnostic::error(span, format!("`{owner}` has nothing named `{text}` in it"));
        match closest(text, members.iter().copied()) {
            None if matches!(text, "width" | "height" | "channels" | "dim" | "shape") => {
                self.name_the_extent(error, found, Name { text, span })
            }
            None if text == "realize" => error.hint(format!("name a result with `output {owner}[W, H]`")),
            None if !members.is_empty() => error.hint(format!("its `def` defines {}", listed(members))),
            near => suggesting(error, near),
        }
    }

    /// For Halide's `img.width()`.
    fn name_the_extent(&self, error: Diagnostic, owner: &Found, member: Name) -> Diagnostic {
        let error = error.hint("an input's extents have the names that its declaration gives them");
        let (pipeline, source) = (&self.builder.pipeline, self.program.source);
        let dimension = ["width", "height", "channels"].iter().position(|name| *name == member.text);
        let extent = match (&owner.value, dimension) {
            (&Value::Func(func), Some(at)) => {
                pipeline.inputs().find(|it| it.0 == func).and_then(|it| it.1.extents.get(at))
            }
            _ => None,
        };
        let Some(&extent) = extent else { return error };
        let text = match pipeline.exprs[extent].kind {
            ExprKind::Size(size) => pipeline.sizes[size].name.clone(),
            ExprKind::Const(value) => value.to_string(),
            _ => return error,
        };
        let brackets = if source[member.span.end as usize..].starts_with("()") { 2 } else { 0 };
        error.fix(format!("Write `{text}`"), [(Span { end: member.span.end + brackets, ..owner.span }, &text)])
    }
}

fn recursive_def(Name { text, span }: Name) -> Diagnostic {
    Diagnostic::error(span, format!("`{text}` can't call itself: a `def` has no recursion"))
        .hint("repeat the work with `repeat`, a reduction, or an update with `for`")
}
