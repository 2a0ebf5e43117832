//! Binding and lookup of names, and the errors for undefined ones.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::{closest, quoted_list, with_suggestion};
use tintype_ir::{Constant, ExprKind};

use super::Expander;
use super::scope::{Env, Key, ScopeId};
use super::value::{Evaluated, Value};
use crate::ast::{Name, Program, Statement};
use crate::builtins::{self};
use crate::diagnostics::{Failure, Fallible};
use crate::lexer::tokens;
use crate::porting;
use crate::resolve::resolve;
use crate::source_map::is_in_standard_module;
use crate::typeck::Operand;

/// The fuel charged for a binding, in proportion to its memory.
const BINDING_FUEL: usize = 4;

/// A name's keys in lookup order: the family first if the name is indexed.
pub fn keys(name: &str, is_indexed: bool) -> [Key<'_>; 2] {
    if is_indexed { [Key::Family(name), Key::Plain(name)] } else { [Key::Plain(name), Key::Family(name)] }
}

pub fn defined_twice(name: &str, span: Span, first: Span) -> Diagnostic {
    let error = Diagnostic::name(span, format!("`{name}` is already defined"));
    if span == first {
        return error.hint(format!("`repeat` defines it in every round; give it an index, as in `{name}[j]`"));
    }
    error.label(first, "first defined here").hint("a name is defined once, so choose another")
}

impl<'s> Expander<'s> {
    /// Binds a name that must be new in `scope`.
    pub(super) fn bind(&mut self, scope: ScopeId, name: Name<'s>, value: Value<'s>) -> Fallible<()> {
        self.consume_fuel(BINDING_FUEL, name.span)?;
        if let Some(first) = self.scopes.own(scope, Key::Plain(name.text)) {
            return Err(defined_twice(name.text, name.span, first.span).into());
        }
        self.record_referent(name.span, &value);
        self.scopes.set(scope, Key::Plain(name.text), value, name.span);
        Ok(())
    }

    pub(super) fn look_up(&mut self, name: Name<'s>, is_indexed: bool, env: Env) -> Fallible<Value<'s>> {
        if let Some(binding) = self.scopes.find(env.scope, &keys(name.text, is_indexed)) {
            self.source_order.rank_here(binding.unranked_reductions.take());
            return Ok(binding.value.clone());
        }
        if let Some(constant) = builtins::constant(name.text) {
            return Ok(Operand::constant(Constant::Float(constant.value), name.span).into());
        }
        builtins::find(name.text).map(Value::Builtin).ok_or_else(|| self.undefined(name, env))
    }

    /// Whether a failed statement might have defined `name`.
    pub(super) fn is_poisoned(&self, name: &str) -> bool {
        self.poisoned_names.contains(name) || self.modules.programs.iter().any(|it| it.poisoned_names.contains(name))
    }

    fn undefined(&mut self, name: Name<'s>, env: Env) -> Failure {
        if let Some(error) = self.recursion(name).or_else(|| self.unbound_pure_variable(name)) {
            return error.into();
        }
        if self.is_poisoned(name.text) {
            return Failure::Reported;
        }
        let error = self.not_defined(name, self.scopes.visible_names(env.scope));
        // Poison the name: the search for a suggestion is too slow to repeat in every iteration of a `repeat`.
        self.poisoned_names.insert(name.text);
        // No other sizes could define a name that is written only once.
        let mentions =
            || tokens(self.sources.file(name.span.file()).1).iter().filter(|it| it.text == name.text).count();
        if self.builder.has_decided() && mentions() == 1 {
            self.diagnostics.add(self.trace(error));
            self.certain_errors += 1;
            return Failure::Reported;
        }
        error.into()
    }

    fn not_defined(&self, name: Name, visible: impl Iterator<Item = &'s str>) -> Diagnostic {
        let Name { text, span } = name;
        let error = Diagnostic::name(span, format!("`{text}` is not defined"));
        let program = self.modules.programs.iter().find(|it| it.file == span.file()).unwrap_or(self.modules.main());
        let mut elsewhere = program.statements.iter().flat_map(Statement::defined_names);
        match elsewhere.find(|other| other.text == text) {
            Some(other) if other.span.start > span.start => {
                error.label(other.span, "it is defined later, here").hint("a name is defined before it is used")
            }
            Some(other) => error.label(other.span, "this definition doesn't reach the use"),
            None => porting::explain_name(error, name, program.source).unwrap_or_else(|error| {
                with_suggestion(
                    *error,
                    closest(text, visible.chain(builtins::all().iter().map(|builtin| builtin.name))),
                )
            }),
        }
    }

    /// Reports undefined names in `def`s that are never called. Types can't be checked without arguments.
    pub(super) fn check_uncalled_defs(&mut self) {
        if self.exhausted || self.defs.values().all(|&is_called| is_called) {
            return;
        }
        let before = self.diagnostics.error_count();
        let is_own = |program: &&Program| !is_in_standard_module(Span::in_file(program.file, 0..0));
        self.modules.programs.iter().filter(is_own).for_each(|program| self.check_names(program));
        self.certain_errors += self.diagnostics.error_count() - before;
    }

    fn check_names(&mut self, program: &Program<'s>) {
        resolve(program, &mut |occurrence| {
            let Name { text, span } = occurrence.name;
            if !occurrence.defs.iter().any(|def| self.defs.get(&def.span) == Some(&false)) {
                return;
            }
            if let Some((symbol, member)) = occurrence.symbol.zip(occurrence.member)
                && let Some(&Some(module)) = self.modules.targets.get(&symbol.name.span)
                && let Err(failure) = self.module_member((text, self.module_scopes[module]), member, false)
                && let Failure::Unreported(error) = failure
            {
                self.diagnostics.add(*error);
            }
            let is_known = occurrence.symbol.is_some() || occurrence.may_be_loop || self.is_poisoned(text);
            if is_known || builtins::constant(text).is_some() || builtins::find(text).is_some() {
                return;
            }
            if occurrence.defs.iter().any(|def| def.text == text) {
                self.diagnostics.add(recursive_def(occurrence.name));
            } else if !self.diagnostics.is_full() {
                self.diagnostics
                    .add(self.not_defined(Name { text, span }, occurrence.in_scope().map(|it| it.name.text)));
            }
        });
    }

    fn recursion(&self, Name { text, span }: Name) -> Option<Diagnostic> {
        if self.calls.iter().any(|(def, _)| def.text == text) {
            return Some(recursive_def(Name { text, span }));
        }
        self.definition.as_ref().filter(|definition| definition.name == text && !self.is_poisoned(text)).map(|_| {
            Diagnostic::definition(span, format!("`{text}` can't be used in its own first definition"))
                .hint(format!("give it a first value, then update it: `{text}(i) += {text}(i - 1) for i in 1..n`"))
        })
    }

    /// `owner.name`: something defined in the `def` that returned `owner`.
    pub(super) fn member(&mut self, owner: &Evaluated<'s>, name: Name<'s>, is_indexed: bool) -> Fallible<Value<'s>> {
        let scopes = match owner.value {
            Value::Func(func) => self.members.get(&func).map_or(&[][..], Vec::as_slice),
            Value::Stage(..) => &[],
            Value::Components(_) => return Err(self.mismatch(owner, "a Func before the `.`", part_hint(name.text))),
            Value::Module(scope) => return self.module_member((self.source_text(owner.span), scope), name, is_indexed),
            Value::DynamicMember(_) => {
                let func = Evaluated { value: Value::Func(self.as_func(owner)?), ..*owner };
                return self.member(&func, name, is_indexed);
            }
            _ => return Err(self.mismatch(owner, "a Func before the `.`", None)),
        };
        let keys = keys(name.text, is_indexed);
        let own = |&scope| keys.iter().find_map(|&key| self.scopes.own(scope, key));
        if let Some(binding) = scopes.iter().rev().find_map(own) {
            return Ok(binding.value.clone());
        }
        if self.is_poisoned(name.text) {
            return Err(Failure::Reported);
        }
        let names = scopes.last().into_iter().flat_map(|&scope| self.scopes.all_own(scope));
        Err(self.no_such_member(owner, name, &names.map(|(key, _)| key.text()).collect::<Vec<_>>()).into())
    }

    fn no_such_member(&self, evaluated: &Evaluated, Name { text, span }: Name, members: &[&str]) -> Diagnostic {
        let owner = self.source_text(evaluated.span);
        if let Some(error) = self.misused_directive(Name { text, span }, members) {
            return error;
        }
        let error = Diagnostic::name(span, format!("`{owner}` has nothing named `{text}` in it"));
        match closest(text, members.iter().copied()) {
            None if matches!(text, "width" | "height" | "channels" | "dim" | "shape") => {
                self.suggest_extent(error, evaluated, Name { text, span })
            }
            None if text == "realize" => error.hint(format!("name a result with `output {owner}[W, H]`")),
            None if !members.is_empty() => error.hint(format!("its `def` defines {}", quoted_list(members))),
            near => with_suggestion(error, near),
        }
    }

    /// For Halide's `img.width()`.
    fn suggest_extent(&self, error: Diagnostic, owner: &Evaluated, member: Name) -> Diagnostic {
        let error = error.hint("an input's extents have the names that its declaration gives them");
        let pipeline = &self.builder.pipeline;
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
        let brackets = if self.sources.after(member.span).starts_with("()") { 2 } else { 0 };
        error.fix(format!("Write `{text}`"), [(Span { end: member.span.end + brackets, ..owner.span }, &text)])
    }
}

fn recursive_def(Name { text, span }: Name) -> Diagnostic {
    Diagnostic::definition(span, format!("`{text}` can't call itself: a `def` has no recursion"))
        .hint("repeat the work with `repeat`, a reduction, or an update with `for`")
}

/// For a shading language's `v.x` or `v.bgr`, and NumPy's `v.astype(...)`.
fn part_hint(member: &str) -> Option<String> {
    let positions = |letters: &str| -> Option<Vec<String>> {
        member.chars().map(|it| Some(format!("v[{}]", letters.find(it)?))).collect()
    };
    let parts = positions("xyzw").or_else(|| positions("rgba"));
    match parts.as_deref() {
        Some([part]) => Some(format!("a tuple's parts are numbered: write `{part}`")),
        Some(parts) => Some(format!("a tuple's parts are numbered: write `({})`", parts.join(", "))),
        None => (member == "astype").then(|| "a cast is a call of the type, as in `f32(v)`".into()),
    }
}
