//! The values of expansion: what a name or an expression evaluates to at compile time.

use std::rc::Rc;

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::with_hint;
use tintype_ir::{FuncId, FuncRef};

use super::Expander;
use super::family::{DynamicMember, FamilyId};
use super::scope::{ScopeId, ScopeSnapshot};
use crate::ast::Def;
use crate::builtins::Builtin;
use crate::diagnostics::{Failure, Fallible};
use crate::typeck::{Components, LocalArray, Operand, OperandRange};

#[derive(Clone)]
pub enum Value<'s> {
    Components(Components),
    Array(LocalArray),
    String(&'s str),
    Range(Rc<OperandRange>),
    Func(FuncId),
    /// The Funcs that share a name and differ in a constant index.
    Family(FamilyId),
    /// A member of a family, picked at run time.
    DynamicMember(Rc<DynamicMember>),
    Def(&'s Def<'s>, ScopeSnapshot),
    Builtin(&'static Builtin),
    /// An imported file's outermost scope.
    Module(ScopeId),
    /// What a directive gives: a Func, and the stage that the next directive applies to.
    Stage(FuncRef, usize),
    /// `...`
    Ellipsis,
    /// The arguments that a `def`'s last parameter, `...`, has taken.
    Rest(Rc<[Evaluated<'s>]>),
    /// `..`
    Unbounded,
}

impl From<Operand> for Value<'_> {
    fn from(operand: Operand) -> Self {
        Value::Components(operand.into())
    }
}

/// A value, and the span of the expression that it came from.
#[derive(Clone)]
pub struct Evaluated<'s> {
    pub value: Value<'s>,
    pub span: Span,
}

impl<'s> Expander<'s> {
    pub(super) fn as_components(&self, evaluated: &Evaluated) -> Fallible<Components> {
        let Value::Components(components) = &evaluated.value else {
            let written = self.source_text(evaluated.span);
            let hint = match evaluated.value {
                Value::Func(func) => Some(format!("call it: `{written}({})`", self.example_args(func))),
                Value::DynamicMember(_) | Value::Def(..) => Some(format!("call it: `{written}(...)`")),
                Value::Builtin(builtin) => Some(format!("call it: `{}`", builtin.usage())),
                Value::Array(_) => Some(format!("pick an element, as in `{written}[0]`")),
                Value::String(_) => Some("strings belong in `print`, `print_when` and `require`".to_owned()),
                Value::Ellipsis => Some("`...` stands for further dimensions, in a call of a Func".to_owned()),
                _ => None,
            };
            return Err(self.mismatch(evaluated, "a value", hint));
        };
        let operands = components.operands.iter().map(|operand| operand.at(evaluated.span)).collect();
        Ok(Components { operands, shape: components.shape.clone(), span: evaluated.span })
    }

    pub(super) fn as_all_components(&self, evaluated: &[Evaluated]) -> Fallible<Vec<Components>> {
        evaluated.iter().map(|each| self.as_components(each)).collect()
    }

    pub(super) fn as_operand(&self, evaluated: &Evaluated) -> Fallible<Operand> {
        Ok(self.as_components(evaluated)?.single()?)
    }

    pub(super) fn as_operands(&self, evaluated: &[Evaluated]) -> Fallible<Vec<Operand>> {
        evaluated.iter().map(|each| self.as_operand(each)).collect()
    }

    pub(super) fn as_func(&self, evaluated: &Evaluated) -> Fallible<FuncId> {
        match &evaluated.value {
            &Value::Func(func) => Ok(func),
            Value::DynamicMember(member) => self.decide_member(member)?.ok_or_else(|| {
                let hint = "its index may depend only on constants, sizes and params here";
                self.mismatch(evaluated, "one Func", Some(hint.into()))
            }),
            _ => Err(self.mismatch(evaluated, "a Func", None)),
        }
    }

    pub(super) fn as_range(&self, evaluated: &Evaluated) -> Fallible<OperandRange> {
        match &evaluated.value {
            Value::Range(range) => Ok(**range),
            _ => Err(self.mismatch(evaluated, "a range", Some("write `a..b` to leave `b` out, or `a..=b`".into()))),
        }
    }

    pub(super) fn mismatch(&self, evaluated: &Evaluated, wanted: &str, hint: Option<String>) -> Failure {
        let written = self.source_text(evaluated.span);
        let (kind, own_hint) = match &evaluated.value {
            Value::Components(components) if components.is_tuple() => (components.describe(), None),
            Value::Components(components) => {
                (format!("a value of type `{}`", self.builder.type_of(components.component(0))), None)
            }
            Value::Array(array) => (format!("an array of length {}", array.length), None),
            Value::String(_) => ("a string".to_owned(), None),
            Value::Range(_) => ("a range".to_owned(), None),
            Value::Func(_) | Value::Stage(..) => (format!("the Func `{written}`"), None),
            Value::Family(family) => (format!("the family `{written}`"), Some(self.members_hint(*family))),
            Value::DynamicMember(_) => ("a Func that is picked at run time".to_owned(), None),
            Value::Def(..) => (format!("the `def` `{written}`"), None),
            Value::Module(_) => {
                (format!("the module `{written}`"), Some(format!("name a part of it: `{written}.name`")))
            }
            Value::Builtin(_) => (format!("the built-in function `{written}`"), None),
            Value::Ellipsis | Value::Rest(_) | Value::Unbounded => (format!("`{written}`"), None),
        };
        with_hint(Diagnostic::typing(evaluated.span, format!("expected {wanted}, found {kind}")), own_hint.or(hint))
            .into()
    }

    /// Arguments to show in a hint: the Func's own variables, or the usual ones where it has only `_0, _1, ...`.
    pub(super) fn example_args(&self, func: FuncId) -> String {
        let pipeline = &self.builder.pipeline;
        let names = pipeline.funcs[func].vars.iter().enumerate().map(|(dimension, &var)| {
            let own = pipeline.vars[var].name.as_str();
            ["x", "y", "c"].get(dimension).copied().filter(|_| own.starts_with('_')).unwrap_or(own)
        });
        names.collect::<Vec<_>>().join(", ")
    }
}
