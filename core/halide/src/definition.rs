//! Each Func's first definition and its updates.

use rustc_hash::FxHashSet;
use tintype_compiler::schedule::Schedule;
use tintype_compiler::schedule::nest::Dependence;
use tintype_ir::bounds::IntervalAnalysis;
use tintype_ir::{BinaryOp, ExprId, ExprKind, FuncId, Stage};

use super::expression::StagePrinter;
use super::names::Kind;
use super::python::{Code, select, subscript};
use super::{ProgramPrinter, overflow};
use crate::text::list;

impl ProgramPrinter<'_> {
    pub(super) fn definitions(&mut self, funcs: &[FuncId], schedule: &Schedule) {
        let (pipeline, arguments) = (self.pipeline, self.arguments);
        let with_any_params = overflow::with_any_params(pipeline, &self.fixed);
        let mut intervals = IntervalAnalysis::new(&with_any_params, arguments);
        for &id in funcs {
            let (func, name) = (&pipeline.funcs[id], self.funcs[&id].clone());
            let mut vars = Vec::new();
            for &var in &func.vars {
                vars.push(self.names.variable(Kind::Var, &pipeline.vars[var].name, &vars));
            }
            self.vars.insert(id, vars);
            self.lines.extend([String::new(), format!("{name} = hl.Func(\"{name}\")")]);

            let stages = (0..func.stages.len()).filter(|&stage| schedule.steps(&func.stages[stage].loops) > 0);
            for (position, stage) in stages.enumerate() {
                let region = &self.regions.get(id).expect("only needed Funcs are written").stored;
                let mut wrapping = overflow::wrapping((pipeline, arguments), &mut intervals, (func, stage), region);
                if is_out_of_order(schedule, id, stage) {
                    // Halide must see a plain accumulation to allow that.
                    func.stages[stage]
                        .values
                        .iter()
                        .for_each(|&value| _ = wrapping.remove(&pipeline.exprs[value].class));
                }
                let domain = self.stage(id, stage, wrapping);
                let handle = if position == 0 { name.clone() } else { format!("{name}.update({})", position - 1) };
                self.stages.insert((id, stage), (handle, domain));
            }
        }
    }

    /// Gives the name of its `hl.RDom`, if it has loops.
    fn stage(&mut self, id: FuncId, index: usize, wrapping: FxHashSet<ExprId>) -> Option<String> {
        let (pipeline, name) = (self.pipeline, self.funcs[&id].clone());
        let (exprs, stage) = (&pipeline.exprs, &pipeline.funcs[id].stages[index]);
        let is_plain = !wrapping.contains(&exprs[stage.values[0]].class);
        let mut stage_printer = StagePrinter::new(self, id, stage, wrapping);
        let domain = (!stage.loops.is_empty()).then(|| stage_printer.domain(&stage.loops));
        let args: Vec<Code> = stage.args.iter().map(|&index| stage_printer.argument(index)).collect();
        let target = subscript(&name, &args);

        // Halide runs a domain only if an argument or a value mentions it, and has no condition without one.
        let is_mentioned =
            stage.args.iter().chain(&stage.values).any(|&expr| stage_printer.mentions(expr, &stage.loops));
        let mut guard = stage.loops.first().filter(|_| !is_mentioned).map(|each| stage_printer.always(each));
        if let Some(condition) = stage.condition.map(|condition| stage_printer.typed(condition)) {
            match &domain {
                Some(domain) => stage_printer.printer.lines.push(format!("{domain}.where({condition})")),
                None => guard = Some(condition),
            }
        }
        let accumulation = accumulation(stage_printer.printer, id, stage).filter(|_| is_plain && guard.is_none());
        let line = if let Some((symbol, operand)) = accumulation {
            format!("{target} {symbol}= {}", stage_printer.typed(operand))
        } else {
            let is_tuple = stage.values.len() > 1;
            let component = |(component, &value): (usize, &ExprId)| {
                let old = Code::atom(if is_tuple { format!("{target}[{component}]") } else { target.text.clone() });
                let new = stage_printer.typed(value);
                guard.clone().map_or(new.clone(), |guard| select(guard, new, old))
            };
            let values = list(stage.values.iter().enumerate().map(component));
            if is_tuple { format!("{target} = hl.Tuple([{values}])") } else { format!("{target} = {values}") }
        };
        self.lines.push(line);
        domain
    }
}

/// The operator and the right side, if the stage can be written with `+=` or the like.
fn accumulation(printer: &ProgramPrinter, func: FuncId, stage: &Stage) -> Option<(char, ExprId)> {
    let exprs = &printer.pipeline.exprs;
    let &[value] = stage.values.as_slice() else { return None };
    let ExprKind::Binary(op, old, operand) = exprs[value].kind else { return None };
    let ExprKind::Call { func: callee, ref args, .. } = exprs[old].kind else { return None };
    let is_same_element = args.iter().zip(&stage.args).all(|(&arg, &args)| exprs[arg].class == exprs[args].class);
    let symbol =
        [(BinaryOp::Add, '+'), (BinaryOp::Sub, '-'), (BinaryOp::Mul, '*')].into_iter().find(|it| it.0 == op)?.1;
    (callee == func && is_same_element).then_some((symbol, operand))
}

/// Whether the schedule reorders or parallelizes loops that carry a dependence.
fn is_out_of_order(schedule: &Schedule, func: FuncId, stage: usize) -> bool {
    let nest = &schedule.of(func).nests[stage];
    let written: Vec<_> = super::loops::default_order(nest)
        .into_iter()
        .filter(|&axis| nest.axes[axis].dependence == Dependence::Carried)
        .collect();
    nest.atomic || written != nest.carried_loops()
}
