//! Funcs with a constant index, such as `level[2]`, and the places that a Func can be assigned to.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Expander;
use super::lookup::{defined_twice, keys};
use super::scope::{Env, Key};
use super::value::{Found, Value};
use crate::faults::{Fallible, Fault};
use crate::parser::tree::{Expr, ExprKind, Name};
use crate::typed::{Constant, Operand, Operator, Parts};
use tintype_ir::FuncId;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::DIMENSIONS;
use tintype_ir::suggest::listed;

#[derive(Clone, Copy)]
pub struct FamilyId(usize);

pub struct Family<'s> {
    name: &'s str,
    pub members: BTreeMap<Vec<i128>, (Value<'s>, Span)>,
    /// The family of the same name in an outer scope, whose members show through where this one has none.
    outer: Option<FamilyId>,
}

/// The `mux` that `level[t]` stands for.
pub struct Choice {
    pub position: Operand,
    pub funcs: Vec<FuncId>,
}

/// The left of an assignment: `name` or `name[indices]`.
pub struct Slot<'s> {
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

    pub(super) fn slot(&mut self, target: &'s Expr<'s>, env: Env) -> Fallible<Slot<'s>> {
        let (owner, indices) = match &target.kind {
            ExprKind::Index(owner, indices) if !indices.is_empty() => (&**owner, &indices[..]),
            _ => (target, &[][..]),
        };
        let name = owner.as_name().ok_or_else(|| {
            Diagnostic::error(target.span, "this can't be assigned to")
                .hint("the left of `=` is a Func and its arguments, such as `f(x, y)` or `level[j](x, y)`, or a name")
        })?;
        DIMENSIONS.check(indices.len(), target.span)?;
        let found = self.evaluate_all(indices, env)?;
        let indices = found.iter().map(|index| self.constant_integer(index, "the index of a Func being defined"));
        Ok(Slot { name, indices: indices.collect::<Fallible<_>>()?, span: target.span })
    }

    /// What `slot` holds already, in the scope where an assignment would put it.
    pub(super) fn occupant(&self, slot: &Slot<'s>, env: Env) -> Option<(Value<'s>, Span)> {
        let [key, _] = keys(slot.name.text, !slot.indices.is_empty());
        let binding = self.scopes.own(env.home, key)?;
        match (key, &binding.value) {
            (Key::Family(_), &Value::Family(family)) => self.family(family).members.get(&slot.indices).cloned(),
            _ => Some((binding.value.clone(), binding.span)),
        }
    }

    /// Only a schedule may give a name a second meaning, as a `repeat` there does in each round.
    pub(super) fn assign(&mut self, slot: Slot<'s>, value: Value<'s>, env: Env) -> Fallible<()> {
        let full_name = indexed_name(slot.name.text, &slot.indices);
        if let (Some((_, first)), None) = (self.occupant(&slot, env), &self.scheduling) {
            return Err(defined_twice(&full_name, slot.span, first).into());
        }
        self.name_funcs_in(&value, &full_name, env);
        self.notice(slot.name.span, &value);
        if slot.indices.is_empty() {
            self.scopes.set(env.home, Key::Plain(slot.name.text), value, slot.span);
        } else {
            let family = self.own_family(slot.name, env);
            self.families[family.0].members.insert(slot.indices, (value, slot.span));
        }
        Ok(())
    }

    fn own_family(&mut self, name: Name<'s>, env: Env) -> FamilyId {
        let key = Key::Family(name.text);
        let visible = match self.scopes.find(env.home, &keys(name.text, true)).map(|binding| &binding.value) {
            Some(&Value::Family(family)) if self.scopes.own(env.home, key).is_some() => return family,
            Some(&Value::Family(family)) => Some(family),
            _ => None,
        };
        let family = FamilyId(self.families.len());
        self.families.push(Family { name: name.text, members: BTreeMap::new(), outer: visible });
        self.scopes.set(env.home, key, Value::Family(family), name.span);
        family
    }

    /// `family[indices]`.
    pub(super) fn pick(&mut self, family: FamilyId, indices: &[Found], span: Span) -> Fallible<Value<'s>> {
        let indices = self.as_operands(indices)?;
        let mut known = Vec::new();
        for &index in &indices {
            self.builder.index(index, "the index of a family")?;
            known.push(self.builder.known(index).and_then(Constant::as_integer));
        }
        let Some(constants) = known.iter().copied().collect::<Option<Vec<i128>>>() else {
            return self.pick_at_run_time(family, &indices, &known, span);
        };
        let mut outwards = std::iter::successors(Some(self.family(family)), |inner| Some(self.family(inner.outer?)));
        match outwards.find_map(|family| family.members.get(&constants)) {
            Some((value, _)) => Ok(value.clone()),
            None => Err(self.no_such_func(family, &indexed_name(self.family(family).name, &constants), span)),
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
        self.spend(self.family(family).members.len(), span)?;
        let agrees = |place: &[i128]| {
            place.len() == known.len() && place.iter().zip(known).all(|(&at, known)| known.is_none_or(|it| it == at))
        };
        let members = self.family(family).members.iter().filter(|(place, _)| agrees(place));
        let members = members
            .map(|(place, (value, _))| Ok((place.clone(), self.as_func(&Found { value: value.clone(), span })?)));
        let (places, funcs): (Vec<Vec<i128>>, Vec<FuncId>) = members.collect::<Fallible<_>>()?;
        if funcs.is_empty() {
            return Err(self.no_such_func(family, self.written(span), span));
        }
        Ok(Value::Choice(Rc::new(Choice { position: self.position(indices, &places, span)?, funcs })))
    }

    /// Where `indices` come among `places`, which are sorted; out of range where they are none of them.
    fn position(&mut self, indices: &[Operand], places: &[Vec<i128>], span: Span) -> Fallible<Operand> {
        let indices = indices.iter().map(|&index| Ok(Operand::typed(self.builder.index(index, "an index")?, span)));
        let indices: Vec<Operand> = indices.collect::<Fallible<_>>()?;
        let first = places[0][0];
        if let ([index], true) = (&indices[..], places.iter().zip(first..).all(|(place, at)| place[0] == at)) {
            let shift = Operand::int(first, span);
            return Ok(if first == 0 { *index } else { self.builder.binary(Operator::Sub, *index, shift, span)? });
        }
        let mut matches = Vec::new();
        for place in places {
            let mut all = Operand::constant(Constant::Bool(true), span);
            for (&index, &at) in indices.iter().zip(place) {
                let equal = self.builder.binary(Operator::Eq, index, Operand::int(at, span), span)?;
                all = self.builder.binary(Operator::Both, all, equal, span)?;
            }
            matches.push(all);
        }
        let positions: Vec<Parts> = (0..=places.len()).map(|at| Operand::int(at as u64, span).into()).collect();
        Ok(self.builder.select(&matches, &positions, span)?.single()?)
    }

    fn no_such_func(&self, family: FamilyId, wanted: &str, span: Span) -> Fault {
        if self.is_in_doubt(self.family(family).name) {
            return Fault::Reported;
        }
        Diagnostic::error(span, format!("`{wanted}` is not defined")).hint(self.members_hint(family)).into()
    }

    pub(super) fn members_hint(&self, family: FamilyId) -> String {
        let Family { name, members, .. } = self.family(family);
        format!("its members so far are {}", listed(members.keys().map(|place| indexed_name(name, place))))
    }
}
