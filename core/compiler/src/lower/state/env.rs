//! The environment of an evaluation: the bound variables, and the expressions already evaluated under them.
//!
//! Expressions are memoized by class, so a common subexpression is evaluated once. What an inner scope evaluated is
//! forgotten at its end, since it may depend on that scope's variables or lie in its block.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tintype_ir::{ExprId, LoopId, ReductionId, VarId};
use tintype_plan::ValueId;

use crate::lower::builder::Values;

#[derive(Default)]
struct Memo {
    values: FxHashMap<ExprId, ValueId>,
    reductions: FxHashMap<ReductionId, Values>,
    loops: FxHashMap<LoopId, Values>,
}

pub struct Env {
    vars: SmallVec<[(VarId, ValueId); 6]>,
    /// Innermost last, and never empty.
    scopes: Vec<Memo>,
}

impl Env {
    pub fn new(vars: impl IntoIterator<Item = (VarId, ValueId)>) -> Self {
        Self { vars: vars.into_iter().collect(), scopes: vec![Memo::default()] }
    }

    pub fn var(&self, var: VarId) -> ValueId {
        self.vars.iter().rfind(|binding| binding.0 == var).expect("a variable is bound before it is read").1
    }

    pub fn binds(&self, var: VarId) -> bool {
        self.vars.iter().any(|binding| binding.0 == var)
    }

    /// Runs `inside` in a new scope that binds `vars`.
    pub fn scoped<T>(&mut self, vars: &[(VarId, ValueId)], inside: impl FnOnce(&mut Env) -> T) -> T {
        self.vars.extend_from_slice(vars);
        self.scopes.push(Memo::default());
        let result = inside(self);
        self.scopes.pop();
        self.vars.truncate(self.vars.len() - vars.len());
        result
    }

    pub fn value(&self, class: ExprId) -> Option<ValueId> {
        self.scopes.iter().rev().find_map(|memo| memo.values.get(&class).copied())
    }

    pub fn set_value(&mut self, class: ExprId, value: ValueId) {
        self.innermost().values.insert(class, value);
    }

    pub fn reduction(&self, reduction: ReductionId) -> Option<&Values> {
        self.scopes.iter().rev().find_map(|memo| memo.reductions.get(&reduction))
    }

    pub fn set_reduction(&mut self, reduction: ReductionId, values: Values) -> &Values {
        self.innermost().reductions.entry(reduction).or_insert(values)
    }

    pub fn loop_results(&self, id: LoopId) -> Option<&Values> {
        self.scopes.iter().rev().find_map(|memo| memo.loops.get(&id))
    }

    pub fn set_loop_results(&mut self, id: LoopId, values: Values) -> &Values {
        self.innermost().loops.entry(id).or_insert(values)
    }

    fn innermost(&mut self) -> &mut Memo {
        self.scopes.last_mut().expect("the outermost scope never ends")
    }
}
