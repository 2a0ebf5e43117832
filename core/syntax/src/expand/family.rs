//! Families (Funcs with a constant index, such as `level[2]`), and assignment to names and to members.

use std::collections::BTreeMap;
use std::rc::Rc;

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::evaluate::mux_arm;
use tintype_ir::limits::MAX_DIMENSIONS;
use tintype_ir::suggest::quoted_list;
use tintype_ir::{Constant, FuncId};

use super::Expander;
use super::lookup::{defined_twice, keys};
use super::scope::{Env, Key};
use super::value::{Evaluated, Value};
use crate::ast::{Expr, ExprKind, Name};
use crate::diagnostics::{Failure, Fallible};
use crate::operator::Operator;
use crate::typeck::{Components, Operand, OperandKind};

#[derive(Clone, Copy)]
pub struct FamilyId(usize);

pub struct Family<'s> {
    name: &'s str,
    pub members: BTreeMap<Vec<i128>, (Value<'s>, Span)>,
    /// The family of the same name in an enclosing scope. Lookup falls back to it.
    outer: Option<FamilyId>,
}

/// A member chosen by a run-time index, as in `level[t]`. Calling it makes a `mux`.
pub struct DynamicMember {
    pub position: Operand,
    pub funcs: Vec<FuncId>,
}

/// The left of an assignment: `name` or `name[indices]`.
pub struct Lvalue<'s> {
    pub name: Name<'s>,
    pub indices: Vec<i128>,
    pub span: Span,
}

/// As a schedule would write it.
pub fn indexed_name(name: &str, indices: &[i128]) -> String {
    if indices.is_empty() { name.to_owned() } else { format!("{name}{indices:?}") }
}

impl<'s> Expander<'s> {
    pub(super) fn family(&self, id: FamilyId) -> &Family<'s> {
        &self.families[id.0]
    }

    pub(super) fn lvalue(&mut self, target: &'s Expr<'s>, env: Env) -> Fallible<Lvalue<'s>> {
        let (owner, indices) = match &target.kind {
            ExprKind::Index(owner, indices) if !indices.is_empty() => (&**owner, &indices[..]),
            _ => (target, &[][..]),
        };
        let name = owner.as_name().ok_or_else(|| {
            Diagnostic::definition(target.span, "this can't be assigned to")
                .hint("the left of `=` is a Func and its arguments, such as `f(x, y)` or `level[j](x, y)`, or a name")
        })?;
        MAX_DIMENSIONS.check(indices.len(), target.span)?;
        let evaluated = self.evaluate_all(indices, env)?;
        let indices = self.as_operands(&evaluated)?.into_iter();
        let indices = indices.map(|index| self.specialized_integer(index, "the index of a Func being defined"));
        Ok(Lvalue { name, indices: indices.collect::<Result<_, _>>()?, span: target.span })
    }

    /// The current binding of `lvalue` in the scope that an assignment would put it in.
    pub(super) fn existing_binding(&self, lvalue: &Lvalue<'s>, env: Env) -> Option<(Value<'s>, Span)> {
        let [key, _] = keys(lvalue.name.text, !lvalue.indices.is_empty());
        let binding = self.scopes.own(env.func_scope, key)?;
        match (key, &binding.value) {
            (Key::Family(_), &Value::Family(family)) => self.family(family).members.get(&lvalue.indices).cloned(),
            _ => Some((binding.value.clone(), binding.span)),
        }
    }

    /// Only a schedule may rebind a name, as a `repeat` there does in each iteration.
    pub(super) fn assign(&mut self, lvalue: Lvalue<'s>, value: Value<'s>, env: Env) -> Fallible<()> {
        let full_name = indexed_name(lvalue.name.text, &lvalue.indices);
        if let (Some((_, first)), None) = (self.existing_binding(&lvalue, env), &self.scheduling) {
            return Err(defined_twice(&full_name, lvalue.span, first).into());
        }
        self.name_funcs_in(&value, &full_name, env);
        self.record_referent(lvalue.name.span, &value);
        if lvalue.indices.is_empty() {
            self.scopes.set(env.func_scope, Key::Plain(lvalue.name.text), value, lvalue.span);
        } else {
            let family = self.own_family(lvalue.name, env);
            self.families[family.0].members.insert(lvalue.indices, (value, lvalue.span));
        }
        Ok(())
    }

    fn own_family(&mut self, name: Name<'s>, env: Env) -> FamilyId {
        let key = Key::Family(name.text);
        let visible = match self.scopes.find(env.func_scope, &keys(name.text, true)).map(|binding| &binding.value) {
            Some(&Value::Family(family)) if self.scopes.own(env.func_scope, key).is_some() => return family,
            Some(&Value::Family(family)) => Some(family),
            _ => None,
        };
        let family = FamilyId(self.families.len());
        self.families.push(Family { name: name.text, members: BTreeMap::new(), outer: visible });
        self.scopes.set(env.func_scope, key, Value::Family(family), name.span);
        family
    }

    /// `family[indices]`.
    pub(super) fn pick(&mut self, family: FamilyId, indices: &[Evaluated], span: Span) -> Fallible<Value<'s>> {
        let indices = self.as_operands(indices)?;
        let mut known = Vec::new();
        for &index in &indices {
            self.builder.index(index, "the index of a family")?;
            known.push(self.builder.constant_value(index).and_then(Constant::as_integer));
        }
        if let Some(constants) = known.iter().copied().collect::<Option<Vec<i128>>>() {
            let name = || indexed_name(self.family(family).name, &constants);
            return self.member_at(family, &constants).ok_or_else(|| self.no_such_func(family, &name(), span));
        }
        // Once sizes or params decide the structure, they pick the member too, so that the others cost nothing.
        if self.builder.has_decided() {
            let mut decided = Vec::new();
            for &index in &indices {
                decided.extend(self.builder.specialized_value(index)?.and_then(Constant::as_integer));
            }
            if let Some(member) = self.member_at(family, &decided).filter(|_| decided.len() == indices.len()) {
                return Ok(member);
            }
        }
        self.pick_at_run_time(family, &indices, &known, span)
    }

    fn member_at(&self, family: FamilyId, indices: &[i128]) -> Option<Value<'s>> {
        let mut outwards = std::iter::successors(Some(self.family(family)), |inner| Some(self.family(inner.outer?)));
        outwards.find_map(|family| family.members.get(indices)).map(|(value, _)| value.clone())
    }

    /// The Func that `member` is in this run, if sizes and params pick it.
    pub(super) fn decide_member(&self, member: &DynamicMember) -> Fallible<Option<FuncId>> {
        match member.position.kind {
            OperandKind::Typed(position) if self.builder.is_known_per_run(member.position) => {
                Ok(Some(member.funcs[mux_arm(self.builder.decide(position)?.word(), member.funcs.len())]))
            }
            _ => Ok(None),
        }
    }

    /// Chooses among the members defined so far that agree with the `known` indices.
    fn pick_at_run_time(
        &mut self,
        family: FamilyId,
        indices: &[Operand],
        known: &[Option<i128>],
        span: Span,
    ) -> Fallible<Value<'s>> {
        self.consume_fuel(self.family(family).members.len(), span)?;
        let agrees = |member_index: &[i128]| {
            member_index.len() == known.len()
                && member_index.iter().zip(known).all(|(&at, known)| known.is_none_or(|it| it == at))
        };
        let members = self.family(family).members.iter().filter(|(member_index, _)| agrees(member_index));
        let members = members.map(|(member_index, (value, _))| {
            Ok((member_index.clone(), self.as_func(&Evaluated { value: value.clone(), span })?))
        });
        let (member_indices, funcs): (Vec<Vec<i128>>, Vec<FuncId>) = members.collect::<Fallible<_>>()?;
        if funcs.is_empty() {
            return Err(self.no_such_func(family, self.source_text(span), span));
        }
        Ok(Value::DynamicMember(Rc::new(DynamicMember {
            position: self.position(indices, &member_indices, span)?,
            funcs,
        })))
    }

    /// The position of `indices` in the sorted `member_indices`, or an out-of-range one if they match none.
    fn position(&mut self, indices: &[Operand], member_indices: &[Vec<i128>], span: Span) -> Fallible<Operand> {
        let indices = indices.iter().map(|&index| Ok(Operand::typed(self.builder.index(index, "an index")?, span)));
        let indices: Vec<Operand> = indices.collect::<Fallible<_>>()?;
        let first = member_indices[0][0];
        if let ([index], true) =
            (&indices[..], member_indices.iter().zip(first..).all(|(member_index, at)| member_index[0] == at))
        {
            let shift = Operand::int(first, span);
            return Ok(if first == 0 { *index } else { self.builder.binary(Operator::Sub, *index, shift, span)? });
        }
        let mut matches = Vec::new();
        for member_index in member_indices {
            let mut all = Operand::constant(Constant::Bool(true), span);
            for (&index, &at) in indices.iter().zip(member_index) {
                let equal = self.builder.binary(Operator::Eq, index, Operand::int(at, span), span)?;
                all = self.builder.binary(Operator::LogicalAnd, all, equal, span)?;
            }
            matches.push(all);
        }
        let positions: Vec<Components> =
            (0..=member_indices.len()).map(|at| Operand::int(at as u64, span).into()).collect();
        Ok(self.builder.select(&matches, &positions, span)?.single()?)
    }

    fn no_such_func(&self, family: FamilyId, wanted: &str, span: Span) -> Failure {
        if self.is_poisoned(self.family(family).name) {
            return Failure::Reported;
        }
        Diagnostic::name(span, format!("`{wanted}` is not defined")).hint(self.members_hint(family)).into()
    }

    pub(super) fn members_hint(&self, family: FamilyId) -> String {
        let Family { name, members, .. } = self.family(family);
        format!(
            "its members so far are {}",
            quoted_list(members.keys().map(|member_index| indexed_name(name, member_index)))
        )
    }
}
