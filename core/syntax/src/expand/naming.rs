//! Gives every Func a unique name: the shortest path by which a schedule can refer to it, where there is one.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::limits::MAX_NAME_BYTES;
use tintype_ir::{FuncId, Pipeline};

use super::Expander;
use super::family::indexed_name;
use super::scope::{Env, Key, ScopeId};
use super::value::Value;

#[derive(Default)]
pub struct Namer<'s> {
    named: FxHashSet<FuncId>,
    uses: FxHashMap<String, usize>,
    /// The `def` in which a Func was made.
    origins: FxHashMap<FuncId, &'s str>,
}

impl Namer<'_> {
    pub fn has_named(&self, func: FuncId) -> bool {
        self.named.contains(&func)
    }

    /// `name`, or `name#2` and so on once it is taken.
    fn unique(&mut self, name: &str) -> String {
        let uses = self.uses.entry(name.to_owned()).or_default();
        *uses += 1;
        if *uses == 1 { name.to_owned() } else { format!("{name}#{uses}") }
    }

    /// Names the Funcs that no path reaches, such as those of the inner call in `down(down(f))`.
    pub fn name_unreachable_funcs(&mut self, Pipeline { funcs, nameless, .. }: &mut Pipeline) {
        for func in funcs.indices() {
            if self.named.insert(func) {
                let prefix = self.origins.get(&func).map_or(String::new(), |def| format!("{def}."));
                funcs[func].name = self.unique(&(prefix + &funcs[func].name));
                nameless.push(func);
            }
        }
    }
}

impl<'s> Expander<'s> {
    pub(super) fn record_origin(&mut self, func: FuncId) {
        self.namer.origins.extend(self.calls.last().map(|(def, _)| (func, def.text)));
    }

    /// Called as `name` is bound to `value`. The first name that a Func gets at the top level is its own.
    pub(super) fn name_funcs_in(&mut self, value: &Value<'s>, name: &str, env: Env) {
        if let (&Value::Family(family), true) = (value, env.is_top) {
            let members = self.family(family).members.iter().filter(|(_, it)| matches!(it.0, Value::Func(_)));
            let members: Vec<_> = members.map(|(index, it)| (indexed_name(name, index), it.0.clone())).collect();
            members.iter().for_each(|(name, member)| self.name_funcs_in(member, name, env));
        }
        let (&Value::Func(func), true) = (value, env.is_top) else { return };
        let mut pending = VecDeque::from([(func, name.to_owned())]);
        let mut is_first = true;
        while let Some((func, path)) = pending.pop_front() {
            let is_new = self.namer.named.insert(func);
            if is_new {
                let (pipeline, name) = (&mut self.builder.pipeline, self.namer.unique(&path));
                // An earlier Func had this path, so the name has a suffix and can't be written as one.
                pipeline.nameless.extend((name != path).then_some(func));
                pipeline.funcs[func].name = name;
            }
            if (is_new || is_first) && path.len() <= MAX_NAME_BYTES {
                pending
                    .extend(self.inner_funcs(func).into_iter().map(|(inner, name)| (inner, format!("{path}.{name}"))));
            }
            is_first = false;
        }
    }

    /// Called as a module, whose outermost scope this is, is imported as `name`.
    pub(super) fn name_funcs_of_module(&mut self, scope: ScopeId, name: &str, env: Env) {
        for (func, member) in self.unnamed_funcs(&[scope]).into_iter().filter(|it| !it.1.starts_with('_')) {
            self.name_funcs_in(&Value::Func(func), &format!("{name}.{member}"), env);
        }
    }

    /// The Funcs that `func.name` can reach and that have no name yet, the latest block's first.
    fn inner_funcs(&self, func: FuncId) -> Vec<(FuncId, String)> {
        self.unnamed_funcs(self.members.get(&func).map_or(&[], Vec::as_slice))
    }

    fn unnamed_funcs(&self, scopes: &[ScopeId]) -> Vec<(FuncId, String)> {
        let mut inner = Vec::new();
        for (key, binding) in scopes.iter().rev().flat_map(|&scope| self.scopes.all_own(scope)) {
            let values = match (key, &binding.value) {
                (Key::Family(_), &Value::Family(family)) => self
                    .family(family)
                    .members
                    .iter()
                    .map(|(member_index, (value, _))| (&member_index[..], value))
                    .collect(),
                (_, value) => vec![(&[][..], value)],
            };
            inner.extend(values.into_iter().filter_map(|(member_index, value)| match *value {
                Value::Func(func) if !self.namer.has_named(func) => {
                    Some((func, indexed_name(key.text(), member_index)))
                }
                _ => None,
            }));
        }
        inner
    }
}
