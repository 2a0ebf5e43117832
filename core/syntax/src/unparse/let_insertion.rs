//! Let insertion: decides which subexpressions are bound by a `let`, and in which scope.
//!
//! A subexpression is bound if it is shared, so that the text is linear in the size of the graph, or if it is deep, so
//! that the text stays within the parser's nesting limit. Each `let` is hoisted as far as its free variables allow.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::limits::{MAX_NESTING, MAX_OPERATIONS};

use super::{Term, TermKind, Variable};

/// The greatest depth of an expression that is written without a `let`.
const MAX_INLINE_DEPTH: usize = 16;

/// The whole expression, or the value or the condition of a reduction in it.
#[derive(Default)]
pub struct Scope<'t> {
    parent: usize,
    depth: usize,
    bound: &'t [Variable],
    /// The nodes that it binds, in topological order.
    pub lets: Vec<usize>,
}

/// A term in one scope. A term that reads a variable bound by two reductions is a node in each.
pub struct ScopedTerm<'t> {
    pub term: &'t Term,
    scope: usize,
    pub operands: Vec<usize>,
    /// For a reduction or a loop, the scopes of its last operands.
    pub scopes: Vec<usize>,
    uses: usize,
}

pub struct LetInsertion<'t> {
    /// In topological order, so the last is the root.
    pub nodes: Vec<ScopedTerm<'t>>,
    /// The first is the outermost.
    pub scopes: Vec<Scope<'t>>,
    /// Variables that would be captured by a reduction's variable of the same name.
    shadowed: FxHashSet<&'t Variable>,
}

impl<'t> LetInsertion<'t> {
    pub fn of(root: &'t Term) -> Result<Self, Diagnostic> {
        let mut let_insertion = Self { nodes: vec![], scopes: vec![Scope::default()], shadowed: FxHashSet::default() };
        let_insertion.assign_scopes(root).map_err(|error| Diagnostic { span: None, ..error })?;
        let_insertion.choose_lets();
        Ok(let_insertion)
    }

    fn assign_scopes(&mut self, root: &'t Term) -> Result<(), Diagnostic> {
        let mut visited = FxHashMap::default();
        let mut unfinished = vec![self.open(root, 0)?];
        while let Some(mut node) = unfinished.pop() {
            let (operands, next) = (node.term.operands(), node.operands.len());
            let Some(operand) = operands.get(next) else {
                MAX_OPERATIONS.check(self.nodes.len(), Default::default())?;
                visited.insert((node.term.identity(), node.scope), self.nodes.len());
                self.nodes.push(node);
                continue;
            };
            let inner = (next + node.scopes.len()).checked_sub(operands.len());
            let scope = self.hoisted_scope(operand, inner.map_or(node.scope, |inner| node.scopes[inner]));
            if let Some(&found) = visited.get(&(operand.identity(), scope)) {
                self.nodes[found].uses += 1;
                node.operands.push(found);
                unfinished.push(node);
            } else {
                unfinished.extend([node, self.open(operand, scope)?]);
            }
        }
        Ok(())
    }

    fn open(&mut self, term: &'t Term, scope: usize) -> Result<ScopedTerm<'t>, Diagnostic> {
        let first = self.scopes.len();
        if let TermKind::Loop(shape) = term.kind() {
            let depth = self.scopes[scope].depth + 1;
            MAX_NESTING.check(depth, Default::default())?;
            self.scopes.push(Scope { parent: scope, depth, bound: &shape.bound, lets: vec![] });
            return Ok(ScopedTerm { term, scope, operands: vec![], scopes: vec![first; shape.body], uses: 0 });
        }
        if let TermKind::Reduction(_, leading, bound) = term.kind() {
            let depth = self.scopes[scope].depth + 1;
            MAX_NESTING.check(depth, Default::default())?;
            let inner = term.operands()[leading + bound.len()..].iter();
            self.scopes.extend(inner.map(|_| Scope { parent: scope, depth, bound, lets: vec![] }));
            self.shadowed
                .extend(term.free_variables().iter().filter(|outer| bound.iter().any(|own| own.name == outer.name)));
        }
        Ok(ScopedTerm { term, scope, operands: vec![], scopes: (first..self.scopes.len()).collect(), uses: 0 })
    }

    /// The outermost scope to which `term` can be hoisted from `scope`.
    fn hoisted_scope(&self, term: &Term, mut scope: usize) -> usize {
        while scope != 0 && self.scopes[scope].bound.iter().all(|variable| !term.free_variables().contains(variable)) {
            scope = self.scopes[scope].parent;
        }
        scope
    }

    fn choose_lets(&mut self) {
        let mut node_heights: Vec<usize> = Vec::with_capacity(self.nodes.len());
        let mut scope_heights = vec![0; self.scopes.len()];
        for (at, node) in self.nodes[..self.nodes.len() - 1].iter().enumerate() {
            let operands = node.operands.iter().map(|&operand| node_heights[operand]);
            let height = 1 + operands.chain(node.scopes.iter().map(|&scope| scope_heights[scope])).max().unwrap_or(0);
            let is_named = match node.term.kind() {
                TermKind::Variable(variable) => self.shadowed.contains(variable),
                _ => !node.operands.is_empty() && (node.uses > 1 || height > MAX_INLINE_DEPTH),
            };
            if is_named {
                self.scopes[node.scope].lets.push(at);
                scope_heights[node.scope] = height.max(scope_heights[node.scope]);
            }
            node_heights.push(if is_named { 0 } else { height });
        }
    }
}
