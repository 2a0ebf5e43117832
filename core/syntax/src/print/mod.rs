//! Prints the Func IR as an equivalent `.tin` program, by way of [`unparse`](crate::unparse).
//!
//! What a caller or a schedule refers to keeps its name: inputs, params, sizes, outputs and variables. A Func whose
//! name can't be defined, such as `level[2].dy`, gets a plain one, and the old one as its label.

mod expression;
mod iterations;
mod loops;
mod outputs;
mod schedule;

use expression::TermBuilder;
use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::literal::string_literal;
use tintype_ir::{
    BinaryOp, ExprId, ExprKind, FuncId, Nesting, Param, Pipeline, ReductionId, Source, Stage, Type, ValueRange, VarId,
};

use crate::unparse::{
    self, Assignment, Declaration, DeclarationKind, NameAllocator, Operator, Program, Statement, Term, TermKind,
};

/// The text of a pipeline as it was parsed, before any schedule is applied to it.
///
/// Fails if the text, which has no `def` or `repeat` to shorten it, would go past the front end's limits.
pub fn print(pipeline: &Pipeline) -> Result<String, Diagnostic> {
    let mut printer = Printer::new(pipeline);
    printer.statements.extend(pipeline.params.iter().map(param));
    // The inputs come first, since they bind the sizes.
    let inputs: Vec<FuncId> = pipeline.inputs().map(|(func, _)| func).collect();
    let mut order = pipeline.topological_order(inputs.into_iter().chain(pipeline.funcs.indices()));
    order.retain(|&func| outputs::implied_by(pipeline, func).is_none());
    printer.tasks(&Nesting::of(pipeline).tasks(pipeline, &order), "")?;
    printer.outputs();
    let schedule = pipeline.schedule.as_ref().map(|schedule| printer.schedule(schedule));
    let text = Program { statements: printer.statements, schedule }.text()?;
    let parsed = crate::parse::parse(&text);
    let Some(error) = parsed.diagnostics.first().filter(|_| parsed.pipeline.is_none()) else { return Ok(text) };
    Err(Diagnostic::limit(None, format!("the pipeline can't be written out in full: {}", error.message)))
}

struct Printer<'p> {
    pipeline: &'p Pipeline,
    names: NameAllocator,
    /// What the text calls each Func.
    func_names: Vec<String>,
    /// What a schedule calls the Funcs that are inside iterations.
    paths: FxHashMap<FuncId, String>,
    /// What it calls the counters and states of sequential loops, none of which shadows anything.
    local_names: FxHashMap<VarId, String>,
    /// The names of inputs, params and sizes.
    declared: FxHashSet<&'p str>,
    /// Each reduction of each Func, for the schedule to refer to.
    reductions: FxHashMap<(FuncId, ReductionId), Term>,
    statements: Vec<Statement>,
}

impl<'p> Printer<'p> {
    fn new(pipeline: &'p Pipeline) -> Self {
        let inputs = pipeline.inputs().map(|(func, _)| &*pipeline.funcs[func].name);
        let params = pipeline.params.iter().map(|param| &*param.name);
        let declared: FxHashSet<&str> =
            inputs.chain(params).chain(pipeline.sizes.iter().map(|size| &*size.name)).collect();
        let variables: FxHashSet<&str> = pipeline.vars.iter().map(|var| &*var.name).collect();
        let groups = pipeline.output_groups();
        let outputs: FxHashMap<&str, FuncId> =
            groups.iter().map(|it| (&*it.name, outputs::func_of(pipeline, it))).collect();

        let paths = pipeline.outputs.iter().flat_map(|output| output.name.split(['.', '[']));
        let funcs = pipeline.funcs.iter().map(|func| &*func.name);
        let mut names: NameAllocator = declared.iter().chain(&variables).copied().chain(paths).chain(funcs).collect();
        let func_names = pipeline.funcs.iter_enumerated().map(|(id, func)| {
            if let Some(output) = outputs::implied_by(pipeline, id) {
                return string_literal(&output.name);
            }
            let name = &*func.name;
            let clashes =
                declared.contains(name) || variables.contains(name) || outputs.get(name).is_some_and(|&it| it != id);
            let is_kept = matches!(func.source, Source::Input(_)) || (!clashes && unparse::check_name(name).is_ok());
            if is_kept { name.to_owned() } else { names.fresh(name) }
        });
        let func_names = func_names.collect();
        let locals =
            pipeline.exprs.loops.iter().flat_map(|it| it.states.iter().map(|state| state.var).chain([it.counter.var]));
        let local_names = locals.map(|var| (var, names.fresh(&pipeline.vars[var].name))).collect();
        Self {
            pipeline,
            names,
            func_names,
            local_names,
            paths: FxHashMap::default(),
            declared,
            reductions: FxHashMap::default(),
            statements: vec![],
        }
    }

    fn terms(&self) -> TermBuilder<'_> {
        TermBuilder::new(self.pipeline, &self.func_names, &self.local_names, FxHashMap::default())
    }

    fn func(&mut self, id: FuncId) {
        let (func, name) = (&self.pipeline.funcs[id], self.func_names[id.index()].clone());
        let (ty, is_as_stored) = (func.types[0], matches!(&func.source, Source::Input(input) if input.is_as_stored));
        let declare = |kind, extents, value, range, source| {
            Statement::Declare(Declaration {
                kind,
                name: name.clone(),
                ty,
                extents,
                value,
                range,
                source,
                is_as_stored,
            })
        };
        match &func.source {
            Source::Computed => self.computed(id),
            Source::State { .. } if self.pipeline.finished_iteration(id).is_none() => return,
            Source::State { .. } => {}
            Source::Table(table) => {
                self.statements.push(declare(DeclarationKind::Table, vec![], Some(Term::array(table)), None, None))
            }
            Source::Input(input) => {
                let (extents, default) = (self.terms().integers(&input.extents), input.default.as_ref());
                let range = input.range.map(|range| value_range(range, ty));
                let source = input.fed_by.map(|output| self.pipeline.outputs[output].name.clone());
                self.statements.push(declare(DeclarationKind::Input, extents, default.map(Term::array), range, source));
            }
        }
        if func.label.is_some() || name != func.name {
            self.statements.push(Statement::Label(name, func.debug_name().to_owned()));
        }
    }

    fn computed(&mut self, id: FuncId) {
        let (pipeline, name) = (self.pipeline, self.func_names[id.index()].clone());
        let func = &pipeline.funcs[id];
        let aliases = self.alias_shadowed_names(id);
        let mut terms = TermBuilder::new(pipeline, &self.func_names, &self.local_names, aliases);
        let body: Vec<Statement> = (0..func.stages.len())
            .map(|stage| Statement::Assign(assignment(pipeline, &mut terms, (id, &name), stage)))
            .collect();
        self.reductions.extend(terms.reductions.into_iter().map(|(reduction, term)| ((id, reduction), term)));
        // A Func's variable may shadow another name only inside a block.
        if func.vars.iter().any(|&var| self.declared.contains(&*pipeline.vars[var].name)) {
            self.statements.push(Statement::Block { name: name.clone(), body, result: name });
        } else {
            self.statements.extend(body);
        }
    }

    /// Declares an alias for each input, param or size that one of `func`'s variables shadows.
    fn alias_shadowed_names(&mut self, func: FuncId) -> FxHashMap<&'p str, String> {
        let (pipeline, mut aliases) = (self.pipeline, FxHashMap::default());
        let func = &pipeline.funcs[func];
        let in_reductions = func.reductions.iter().flat_map(|&reduction| &pipeline.exprs.reductions[reduction].loops);
        let loops = func.stages.iter().flat_map(|stage| &stage.loops).chain(in_reductions);
        let vars: Vec<VarId> = func.vars.iter().copied().chain(loops.map(|each| each.var)).collect();
        for name in vars.into_iter().map(|var| &*pipeline.vars[var].name) {
            if self.declared.contains(name) && !aliases.contains_key(name) {
                let alias = self.names.fresh(name);
                self.statements.push(Statement::Let(alias.clone(), Term::atom(name)));
                aliases.insert(name, alias);
            }
        }
        aliases
    }
}

fn param(param: &Param) -> Statement {
    let ty = param.default.ty;
    let default = match param.range {
        // Rounding to its type may have taken the default just outside its range.
        Some(ValueRange { low, high, includes_high }) if ty.is_float() => {
            let max = if includes_high { high } else { high.next_down() };
            Term::float(unparse::shortest(param.default).clamp(low, max))
        }
        _ => Term::constant(param.default),
    };
    let (name, range) = (param.name.clone(), param.range.map(|range| value_range(range, ty)));
    let (value, source) = (Some(default), param.driver.map(|driver| driver.name().to_owned()));
    Statement::Declare(Declaration {
        kind: DeclarationKind::Param,
        name,
        ty,
        extents: vec![],
        value,
        range,
        source,
        is_as_stored: false,
    })
}

fn value_range(range: ValueRange, ty: Type) -> Term {
    let end = |end: f64| if ty.is_integer() && end == end as i64 as f64 { Term::atom(end) } else { Term::float(end) };
    Term::new(TermKind::Range { inclusive: range.includes_high }, vec![end(range.low), end(range.high)])
}

fn assignment(pipeline: &Pipeline, terms: &mut TermBuilder, (id, name): (FuncId, &str), index: usize) -> Assignment {
    let stage = &pipeline.funcs[id].stages[index];
    terms.prepare(stage.roots());
    let (operator, values) = match accumulation(pipeline, id, stage) {
        Some((operator, operands)) => (Some(operator), operands),
        None => (None, stage.values.clone()),
    };
    // An update's constant takes the Func's type.
    let values = values.iter().map(|&value| if index == 0 { terms.default_typed(value) } else { terms.untyped(value) });
    let value = expression::tuple(values.collect());
    let (args, domain) = (terms.integers(&stage.args), terms.domain(&stage.loops, stage.condition));
    Assignment { func: name.to_owned(), args, operator, value, domain }
}

/// The operator and the right side, if `stage` can be written with `+=` or the like.
fn accumulation(pipeline: &Pipeline, func: FuncId, stage: &Stage) -> Option<(Operator, Vec<ExprId>)> {
    let exprs = &pipeline.exprs;
    let ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div), ..) =
        exprs[stage.values[0]].kind
    else {
        return None;
    };
    let operand = |(index, &value): (usize, &ExprId)| {
        let ExprKind::Binary(own_op, old, operand) = exprs[value].kind else { return None };
        let ExprKind::Call { func: callee, ref args, component } = exprs[old].kind else { return None };
        let reads_same_point =
            args.iter().zip(&stage.args).all(|(&arg, &updated)| exprs[arg].class == exprs[updated].class);
        (own_op == op && callee == func && component == index && reads_same_point).then_some(operand)
    };
    let TermKind::Infix(operator) = expression::binary_term_kind(op, false) else { return None };
    Some((operator, stage.values.iter().enumerate().map(operand).collect::<Option<_>>()?))
}
