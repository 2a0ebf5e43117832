//! What a name or an expression can stand for while a program is expanded.

use std::rc::Rc;

use super::Expander;
use super::built_in::BuiltIn;
use super::family::{Choice, FamilyId};
use super::scope::Vantage;
use crate::faults::{Fallible, Fault};
use crate::parser::tree::Def;
use crate::typed::{Operand, Parts, Range};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::hinted;
use tintype_ir::{FuncId, FuncRef};

#[derive(Clone)]
pub enum Value<'s> {
    Parts(Parts),
    Text(&'s str),
    Range(Rc<Range>),
    Func(FuncId),
    /// The Funcs that share a name and differ in a constant index.
    Family(FamilyId),
    /// A member of a family, picked at run time.
    Choice(Rc<Choice>),
    Def(&'s Def<'s>, Vantage),
    BuiltIn(&'static BuiltIn),
    /// What a directive gives: a Func, and the stage that the next directive applies to.
    Stage(FuncRef, usize),
    /// `...`
    Further,
    /// `..`
    Unbounded,
}

impl From<Operand> for Value<'_> {
    fn from(operand: Operand) -> Self {
        Value::Parts(operand.into())
    }
}

/// A value and the expression that gave it.
#[derive(Clone)]
pub struct Found<'s> {
    pub value: Value<'s>,
    pub span: Span,
}

impl<'s> Expander<'s> {
    pub(super) fn as_parts(&self, found: &Found) -> Fallible<Parts> {
        let Value::Parts(parts) = &found.value else {
            let written = self.written(found.span);
            let hint = match found.value {
                Value::Func(func) => Some(format!("call it: `{written}({})`", self.example_args(func))),
                Value::Choice(_) | Value::Def(..) => Some(format!("call it: `{written}(...)`")),
                Value::BuiltIn(built_in) => Some(format!("call it: `{}`", built_in.usage())),
                Value::Text(_) => Some("strings belong in `print`, `print_when` and `require`".to_owned()),
                Value::Further => Some("`...` stands for further dimensions, in a call of a Func".to_owned()),
                _ => None,
            };
            return Err(self.mismatch(found, "a value", hint));
        };
        let operands = parts.operands.iter().map(|operand| operand.at(found.span)).collect();
        Ok(Parts { operands, span: found.span })
    }

    pub(super) fn as_operand(&self, found: &Found) -> Fallible<Operand> {
        Ok(self.as_parts(found)?.single()?)
    }

    pub(super) fn as_operands(&self, found: &[Found]) -> Fallible<Vec<Operand>> {
        found.iter().map(|each| self.as_operand(each)).collect()
    }

    pub(super) fn as_func(&self, found: &Found) -> Fallible<FuncId> {
        match found.value {
            Value::Func(func) => Ok(func),
            Value::Choice(_) => Err(self.mismatch(found, "one Func", Some("its index must be a constant here".into()))),
            _ => Err(self.mismatch(found, "a Func", None)),
        }
    }

    pub(super) fn as_range(&self, found: &Found) -> Fallible<Range> {
        match &found.value {
            Value::Range(range) => Ok(**range),
            _ => Err(self.mismatch(found, "a range", Some("write `a..b` to leave `b` out, or `a..=b`".into()))),
        }
    }

    pub(super) fn mismatch(&self, found: &Found, wanted: &str, hint: Option<String>) -> Fault {
        let written = self.written(found.span);
        let (kind, own_hint) = match &found.value {
            Value::Parts(parts) if parts.is_tuple() => (parts.describe(), None),
            Value::Parts(parts) => (format!("a value of type `{}`", self.builder.type_of(parts.part(0))), None),
            Value::Text(_) => ("a string".to_owned(), None),
            Value::Range(_) => ("a range".to_owned(), None),
            Value::Func(_) | Value::Stage(..) => (format!("the Func `{written}`"), None),
            Value::Family(family) => (format!("the family `{written}`"), Some(self.members_hint(*family))),
            Value::Choice(_) => ("a Func that is picked at run time".to_owned(), None),
            Value::Def(..) => (format!("the `def` `{written}`"), None),
            Value::BuiltIn(_) => (format!("the built-in function `{written}`"), None),
            Value::Further | Value::Unbounded => (format!("`{written}`"), None),
        };
        hinted(Diagnostic::error(found.span, format!("expected {wanted}, found {kind}")), own_hint.or(hint)).into()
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
