//! Decides which parts of an expression get a `let`, and where each `let` goes.
//!
//! A part is named if it is shared, so that the text stays as small as the graph, or if it is tall, so that the
//! text stays within the parser's nesting. Its `let` goes in the innermost reduction whose variable it reads.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Form, Term, Variable};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::limits::{NESTING, OPERATIONS};

/// The most levels that are written with no `let` between them.
const TALLEST: usize = 16;

/// The whole expression, or the value or the condition of a reduction in it.
#[derive(Default)]
pub struct Scope<'t> {
    parent: usize,
    depth: usize,
    bound: &'t [Variable],
    /// The sites that it names, each after those that it uses.
    pub lets: Vec<usize>,
}

/// A term in one scope. Under two reductions that bind its variable, a term is two sites.
pub struct Site<'t> {
    pub term: &'t Term,
    home: usize,
    pub operands: Vec<usize>,
    /// For a reduction, the scopes of its last operands.
    pub scopes: Vec<usize>,
    uses: usize,
}

pub struct Layout<'t> {
    /// Each comes after its operands, so the last is the whole expression.
    pub sites: Vec<Site<'t>>,
    /// The first is the outermost.
    pub scopes: Vec<Scope<'t>>,
    /// Variables that are read where a reduction has another of the same name.
    hidden: FxHashSet<&'t Variable>,
}

impl<'t> Layout<'t> {
    pub fn of(root: &'t Term) -> Result<Self, Diagnostic> {
        let mut layout = Self { sites: vec![], scopes: vec![Scope::default()], hidden: FxHashSet::default() };
        layout.place(root).map_err(|error| Diagnostic { span: None, ..error })?;
        layout.choose_lets();
        Ok(layout)
    }

    fn place(&mut self, root: &'t Term) -> Result<(), Diagnostic> {
        let mut placed = FxHashMap::default();
        let mut unfinished = vec![self.open(root, 0)?];
        while let Some(mut site) = unfinished.pop() {
            let (operands, next) = (site.term.operands(), site.operands.len());
            let Some(operand) = operands.get(next) else {
                OPERATIONS.check(self.sites.len(), Default::default())?;
                placed.insert((site.term.identity(), site.home), self.sites.len());
                self.sites.push(site);
                continue;
            };
            let inner = (next + site.scopes.len()).checked_sub(operands.len());
            let home = self.home(operand, inner.map_or(site.home, |inner| site.scopes[inner]));
            if let Some(&found) = placed.get(&(operand.identity(), home)) {
                self.sites[found].uses += 1;
                site.operands.push(found);
                unfinished.push(site);
            } else {
                unfinished.extend([site, self.open(operand, home)?]);
            }
        }
        Ok(())
    }

    fn open(&mut self, term: &'t Term, home: usize) -> Result<Site<'t>, Diagnostic> {
        let first = self.scopes.len();
        if let Form::Reduction(_, bound) = term.form() {
            let depth = self.scopes[home].depth + 1;
            NESTING.check(depth, Default::default())?;
            let inner = term.operands()[bound.len()..].iter();
            self.scopes.extend(inner.map(|_| Scope { parent: home, depth, bound, lets: vec![] }));
            self.hidden.extend(term.free().iter().filter(|outer| bound.iter().any(|own| own.name == outer.name)));
        }
        Ok(Site { term, home, operands: vec![], scopes: (first..self.scopes.len()).collect(), uses: 0 })
    }

    /// The outermost scope around `scope` in which `term` means the same.
    fn home(&self, term: &Term, mut scope: usize) -> usize {
        while scope != 0 && self.scopes[scope].bound.iter().all(|variable| !term.free().contains(variable)) {
            scope = self.scopes[scope].parent;
        }
        scope
    }

    fn choose_lets(&mut self) {
        let mut site_heights: Vec<usize> = Vec::with_capacity(self.sites.len());
        let mut scope_heights = vec![0; self.scopes.len()];
        for (at, site) in self.sites[..self.sites.len() - 1].iter().enumerate() {
            let operands = site.operands.iter().map(|&operand| site_heights[operand]);
            let height = 1 + operands.chain(site.scopes.iter().map(|&scope| scope_heights[scope])).max().unwrap_or(0);
            let is_named = match site.term.form() {
                Form::Variable(variable) => self.hidden.contains(variable),
                _ => !site.operands.is_empty() && (site.uses > 1 || height > TALLEST),
            };
            if is_named {
                self.scopes[site.home].lets.push(at);
                scope_heights[site.home] = height.max(scope_heights[site.home]);
            }
            site_heights.push(if is_named { 0 } else { height });
        }
    }
}
