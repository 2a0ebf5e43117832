//! Arranges a trace's folds for a tile: which factor of each product is which operand, and which folds share a loop.

use tintype_ir::evaluate::LoopValues;

use super::{Axes, Axis, FoldId, Level, Obstacle, Step, TermId, Trace, VECTOR};

/// A factor of a product.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operand {
    pub value: TermId,
    /// It is 0 unless all of these hold.
    pub filters: Vec<TermId>,
    /// Its loads run along the product's loops, and not across them.
    pub runs_in_depth: bool,
}

#[derive(Clone, Debug)]
pub struct Product {
    pub fold: FoldId,
    pub left: Operand,
    pub right: Operand,
}

/// A fold's loops, as one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sweep {
    pub level: Level,
    /// Innermost first: each loop's index in its fold, and the steps that it takes. The first may be padded to whole
    /// vectors.
    pub order: Vec<(usize, i64)>,
    /// By index: each loop's first value, step and count.
    pub loops: Vec<(i64, i64, i64)>,
}

impl Sweep {
    pub fn has_whole_vectors(&self) -> bool {
        self.order[0].1 % VECTOR == 0
    }

    pub fn innermost(&self) -> Axes {
        Axes::of(Axis::Loop(self.level, self.order[0].0))
    }

    pub fn steps(&self) -> i64 {
        self.order.iter().map(|each| each.1).product()
    }
}

/// The outer folds that share one loop.
#[derive(Clone, Debug)]
pub struct Pass {
    pub sweep: Sweep,
    /// What each round computes first.
    pub nested: Vec<(Product, Sweep)>,
    pub products: Vec<Product>,
    pub row_folds: Vec<FoldId>,
}

#[derive(Clone, Debug)]
pub struct Arrangement {
    /// Each after those whose row folds it reads.
    pub passes: Vec<Pass>,
}

impl Arrangement {
    /// Whether each subgroup must hold whole rows of the tile, since it computes operands for them.
    pub fn needs_whole_rows(&self) -> bool {
        self.passes.iter().any(|pass| !pass.nested.is_empty())
    }

    pub fn products(&self) -> impl Iterator<Item = &Product> {
        self.passes.iter().flat_map(|pass| &pass.products)
    }
}

struct Arranger<'a> {
    trace: &'a Trace,
    rows: Axes,
    columns: Axes,
}

impl Trace {
    /// For a tile whose rows run over the dimensions `rows`, and whose columns over `columns`.
    pub fn arrange(&self, rows: Axes, columns: Axes) -> Result<Arrangement, Obstacle> {
        let (arranger, outer) = (Arranger { trace: self, rows, columns }, self.outer_folds());
        // By fold: how many passes must come before it.
        let mut ranks = vec![0; self.folds.len()];
        let mut groups: Vec<(usize, Vec<FoldId>)> = Vec::new();
        for &id in &outer {
            let needed = self.folds_of(self.folds[id].terms()).into_iter().filter(|it| outer.contains(it));
            ranks[id.index()] = needed.map(|needed| ranks[needed.index()] + 1).max().unwrap_or(0);
            let joins = |(rank, folds): &&mut (usize, Vec<FoldId>)| {
                *rank == ranks[id.index()] && ranges(&self.folds[folds[0]].loops) == ranges(&self.folds[id].loops)
            };
            match groups.iter_mut().find(joins) {
                Some((_, folds)) => folds.push(id),
                None => groups.push((ranks[id.index()], vec![id])),
            }
        }
        tintype_ir::sort::by_key(&mut groups, |group| group.0);
        let passes = groups.iter().map(|(_, folds)| arranger.pass(folds)).collect::<Result<_, _>>()?;
        // Only a serial fold passes a nested product on to the result.
        if let Some(&nested) = self.folds_of(self.results.iter().copied()).iter().find(|it| !outer.contains(it)) {
            return Err(Obstacle::Misplaced(self.folds[nested].owner));
        }
        let arrangement = Arrangement { passes };
        if arrangement.products().next().is_none() {
            return Err(Obstacle::NoProduct);
        }
        Ok(arrangement)
    }

    /// The outer folds that the results need, each after those that it needs.
    pub fn outer_folds(&self) -> Vec<FoldId> {
        let mut is_needed = vec![false; self.folds.len()];
        self.folds_of(self.results.iter().copied()).iter().for_each(|fold| is_needed[fold.index()] = true);
        for (id, fold) in self.folds.iter_enumerated().rev() {
            if is_needed[id.index()] {
                self.folds_of(fold.terms()).iter().for_each(|fold| is_needed[fold.index()] = true);
            }
        }
        self.folds.indices().filter(|&id| is_needed[id.index()] && self.folds[id].level == Level::Outer).collect()
    }
}

fn ranges(loops: &[LoopValues]) -> Vec<(i64, i64, i64)> {
    loops.iter().map(|each| (each.first.into(), each.step.into(), each.count as i64)).collect()
}

impl Arranger<'_> {
    fn pass(&self, folds: &[FoldId]) -> Result<Pass, Obstacle> {
        let (trace, outer) = (self.trace, Axes::loops(Level::Outer));
        let (mut products, mut row_folds, mut nested) = (Vec::new(), Vec::new(), Vec::new());
        for &id in folds {
            let fold = &trace.folds[id];
            let read = trace.folds_of(fold.terms());
            match fold.step {
                Step::Product(_) => products.push(self.product(id, self.columns, self.rows)?),
                Step::Value(_) if fold.terms().all(|term| !trace.terms[term].axes.meets(self.columns)) => {
                    row_folds.push(id);
                }
                Step::Value(_) => return Err(self.misplaced(*read.last().expect("it reads a nested product"))),
            }
            for read in read {
                match (trace.folds[read].level, trace.folds[read].step) {
                    (Level::Outer, Step::Value(_)) => {}
                    (Level::Inner, Step::Product(_)) if !nested.contains(&read) => nested.push(read),
                    (Level::Inner, Step::Product(_)) => {}
                    _ => return Err(self.misplaced(read)),
                }
            }
        }
        nested.sort_unstable();
        let nested = nested.into_iter().map(|id| {
            let mut product = [self.product(id, self.columns | outer, self.rows | self.columns)?];
            let sweep = self.sweep(id, &mut product);
            let [product] = product;
            Ok((product, sweep))
        });
        let nested = nested.collect::<Result<Vec<_>, _>>()?;
        if nested.is_empty()
            && let Some(&read) = trace.folds_of(folds.iter().flat_map(|&id| trace.folds[id].terms())).first()
        {
            return Err(self.misplaced(read));
        }
        Ok(Pass { sweep: self.sweep(folds[0], &mut products), nested, products, row_folds })
    }

    fn misplaced(&self, fold: FoldId) -> Obstacle {
        Obstacle::Misplaced(self.trace.folds[fold].owner)
    }

    /// The left operand may not vary with `not_left`, nor the right with `not_right`. Only an outer product's left
    /// operand may read other folds.
    fn product(&self, id: FoldId, not_left: Axes, not_right: Axes) -> Result<Product, Obstacle> {
        let (fold, terms) = (&self.trace.folds[id], &self.trace.terms);
        let Step::Product([first, second]) = fold.step else { unreachable!("it is a product") };
        let fits = |term: TermId, barred: Axes| !terms[term].axes.meets(barred);
        let pairs = [[first, second], [second, first]];
        let [left, right] = (pairs.into_iter().find(|&[left, right]| fits(left, not_left) && fits(right, not_right)))
            .filter(|_| fold.filters.iter().all(|&filter| fits(filter, not_left) || fits(filter, not_right)))
            .ok_or(self.misplaced(id))?;
        let operand = |value: TermId, barred: Axes| {
            let filters = fold.filters.iter().copied().filter(|&filter| fits(filter, barred)).collect();
            Operand { value, filters, runs_in_depth: true }
        };
        let product = Product { fold: id, left: operand(left, not_left), right: operand(right, not_right) };
        let staged = [&product.right].into_iter().chain((fold.level == Level::Inner).then_some(&product.left));
        match self.trace.folds_of(staged.flat_map(Operand::terms)).last() {
            Some(&read) => Err(self.misplaced(read)),
            None => Ok(product),
        }
    }

    /// Puts innermost the loop along which most operands are contiguous, and finds the direction of each operand.
    fn sweep(&self, fold: FoldId, products: &mut [Product]) -> Sweep {
        let (fold, terms) = (&self.trace.folds[fold], &self.trace.terms);
        let follows = |operand: &Operand, index| terms[operand.value].contiguous.has(Axis::Loop(fold.level, index));
        let merit = |&index: &usize| {
            let operands = products.iter().flat_map(|product| [&product.left, &product.right]);
            let count = fold.loops[index].count as i64;
            (count >= VECTOR, operands.filter(|operand| follows(operand, index)).count(), count)
        };
        let best = (0..fold.loops.len()).rev().max_by_key(merit).expect("a fold has a loop");
        let innermost = if fold.loops[best].count as i64 >= VECTOR { best } else { 0 };
        let others = (0..fold.loops.len()).filter(|&index| index != innermost);
        let mut order: Vec<_> =
            [innermost].into_iter().chain(others).map(|at| (at, fold.loops[at].count as i64)).collect();
        if order[0].1 >= VECTOR || order.len() == 1 {
            order[0].1 = (order[0].1 + VECTOR - 1) / VECTOR * VECTOR;
        }
        let across = match fold.level {
            Level::Outer => [self.rows, self.columns],
            Level::Inner => [self.rows, Axes::loops(Level::Outer)],
        };
        for product in products {
            for (operand, across) in [&mut product.left, &mut product.right].into_iter().zip(across) {
                operand.runs_in_depth = follows(operand, innermost) || !terms[operand.value].contiguous.meets(across);
            }
        }
        Sweep { level: fold.level, order, loops: ranges(&fold.loops) }
    }
}

impl Product {
    /// Whether a filter zeroes just one factor of the terms that it leaves out. An infinity in the other then gives NaN.
    pub fn masks_one_side(&self) -> bool {
        self.left.filters != self.right.filters
    }
}

impl Operand {
    pub fn terms(&self) -> impl Iterator<Item = TermId> {
        [self.value].into_iter().chain(self.filters.iter().copied())
    }
}
