//! A pipeline and its schedule as a Halide Python program.
//!
//! It is printed from the placed schedule, where the defaults and the automatic choices are all explicit, and where
//! `in`, `rfactor` and `reduction` have become ordinary Funcs. So Halide has nothing left to choose or to prove.
//!
//! | Modules | Job |
//! | --- | --- |
//! | `definition`, `expression` | Each Func's stages |
//! | `overflow` | Finds the arithmetic that must be made to wrap |
//! | `loops` | The schedule |
//! | `names`, `python`, `text` | Python's identifiers, operators and literals |
//! | `origins` | Maps the program's lines back to the source |

mod definition;
mod expression;
mod loops;
mod names;
mod origins;
mod overflow;
mod python;
mod text;

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_compiler::compile::Compiled;
use tintype_compiler::schedule::{PlacedSchedule, Schedule};
use tintype_ir::array::Array;
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::evaluate;
use tintype_ir::{Arguments, ExprKind, FuncId, ParamId, Pipeline, Scalar, Source, Type};
use tintype_plan::Listing;

use crate::text::{list, quoted};
use names::{Kind, Names};
use origins::by_leading_name;
use python::{Code, halide_type, numpy_type};

const SUPPORT: &str = include_str!("support.py");
const ELEMENTS_PER_LINE: usize = 12;
const VARIABLES_PER_LINE: usize = 4;

/// The pipeline with the schedule that it was compiled for.
pub fn scheduled(pipeline: &Pipeline, compiled: &Compiled) -> Result<Listing, Diagnostic> {
    let placed = compiled.placed();
    write(pipeline, &placed.schedule, &placed.regions, Some(placed))
}

/// The algorithm alone, with the estimates that Halide's autoschedulers ask for.
pub fn algorithm(pipeline: &Pipeline, arguments: &Arguments) -> Result<String, Diagnostic> {
    let (schedule, regions) = Schedule::of_algorithm(pipeline, arguments)?;
    write(pipeline, &schedule, &regions, None).map(|listing| listing.text)
}

/// The body of the program's `build` function, as far as it has been written.
struct ProgramPrinter<'a> {
    pipeline: &'a Pipeline,
    arguments: &'a Arguments,
    regions: &'a Regions,
    names: Names,
    sizes: Vec<String>,
    params: Vec<String>,
    /// The params that loops and extents depend on, which become constants.
    fixed: FxHashSet<ParamId>,
    funcs: FxHashMap<FuncId, String>,
    /// The `hl.Var`s of each computed Func.
    vars: FxHashMap<FuncId, Vec<String>>,
    /// Each stage's handle and its `hl.RDom`. An update with no steps is left out.
    stages: FxHashMap<(FuncId, usize), (String, Option<String>)>,
    lines: Vec<String>,
}

fn refuse_loops(pipeline: &Pipeline, funcs: &[FuncId]) -> Result<(), Diagnostic> {
    if let Some(&span) = pipeline.counted_selections.first() {
        return Err(Diagnostic::unsupported(span, "Halide has no `median` and no `nth_smallest`")
            .hint("one of up to 81 terms, with no reduction in it, is exported as a network of `min` and `max`"));
    }
    let (exprs, stages) = (&pipeline.exprs, funcs.iter().flat_map(|&func| &pipeline.funcs[func].stages));
    let nodes = exprs.reachable(stages.flat_map(|stage| stage.roots()));
    let Some(node) = nodes.into_iter().find(|&node| matches!(exprs[node].kind, ExprKind::Loop { .. })) else {
        return Ok(());
    };
    Err(Diagnostic::unsupported(exprs[node].span, "Halide has no `for` blocks and no local arrays")
        .hint("write the loop as an update of a Func that has a dimension for the step"))
}

fn write(
    written: &Pipeline,
    schedule: &Schedule,
    regions: &Regions,
    placed: Option<&PlacedSchedule>,
) -> Result<Listing, Diagnostic> {
    let pipeline = &schedule.pipeline;
    if let Some(iteration) = pipeline.iterations.iter().find(|iteration| !iteration.outputs.is_empty()) {
        let error = Diagnostic::unsupported(iteration.span, "Halide has no loop over whole Funcs, as `iterate` is");
        return Err(
            error.hint("write a fixed number of rounds with `repeat`, or export the step and call it in a loop")
        );
    }
    let is_computed = |&func: &FuncId| pipeline.funcs[func].is_computed();
    let needed = pipeline.realization_order().into_iter().filter(|&func| regions.get(func).is_some());
    let (computed, data): (Vec<FuncId>, Vec<FuncId>) = needed.partition(is_computed);
    refuse_loops(pipeline, &computed)?;

    let mut printer = ProgramPrinter::new(schedule, regions, sizing_params(written), &computed, &data);
    printer.scalars();
    printer.buffers(&data)?;
    if placed.is_some() {
        printer.lines.extend(data.iter().map(|func| format!("{0} = fenced({0})", printer.funcs[func])));
    }
    let variables_at = printer.lines.len();
    printer.definitions(&computed, schedule);
    printer.outputs()?;
    if let Some(placed) = placed {
        printer.schedule(placed);
    }
    let mut declared = vec![String::new()];
    for (kind, class) in [(Kind::Var, "Var"), (Kind::RVar, "RVar")] {
        let names: Vec<&String> = printer.names.all(kind).collect();
        declared.extend(names.chunks(VARIABLES_PER_LINE).map(|names| {
            format!("{} = {}", list(names), list(names.iter().map(|name| format!("hl.{class}(\"{name}\")"))))
        }));
    }
    printer.lines.splice(variables_at..variables_at, declared);

    let (what, usage) = match placed {
        Some(_) => ("A pipeline and its schedule", ""),
        None => ("A pipeline with no schedule", "    program.pipeline.apply_autoscheduler(program.target, ...)\n"),
    };
    let body: String = printer.lines.iter().map(|line| format!("    {line}").trim_end().to_owned() + "\n").collect();
    let text = format!(
        "\"\"\"{what}, generated by Tintype for Halide 21. It holds for the sizes in `build`.\n\n    \
         program = build(hl.Target(\"host-cuda\"))\n{usage}    outputs = program.run({{name: array_or_number}})\n\"\"\"\n\n\
         {SUPPORT}\n\ndef build(target: hl.Target) -> Program:\n    program = Program(target)\n{body}    return program\n"
    );
    let called: FxHashMap<&str, FuncId> = printer.funcs.iter().map(|(&func, name)| (name.as_str(), func)).collect();
    let origins = by_leading_name(&text, |name| Some(&pipeline.funcs[*called.get(name)?]));
    Ok(Listing { text, origins })
}

impl<'a> ProgramPrinter<'a> {
    /// Names what callers know first, so that a clash renames something else.
    fn new(
        schedule: &'a Schedule,
        regions: &'a Regions,
        fixed: FxHashSet<ParamId>,
        computed: &[FuncId],
        data: &[FuncId],
    ) -> Self {
        let (pipeline, mut names) = (&schedule.pipeline, Names::new());
        let sizes = pipeline.sizes.iter().map(|size| names.fresh(&size.name)).collect();
        let params = pipeline.params.iter().map(|param| names.fresh(&param.name)).collect();
        let mut funcs = FxHashMap::default();
        for func in pipeline.inputs().map(|(func, _)| func).chain(data.iter().chain(computed).copied()) {
            funcs.entry(func).or_insert_with(|| names.fresh(&pipeline.funcs[func].name));
        }
        let (vars, stages, lines) = Default::default();
        Self {
            pipeline,
            arguments: &schedule.arguments,
            regions,
            names,
            sizes,
            params,
            fixed,
            funcs,
            vars,
            stages,
            lines,
        }
    }

    fn scalars(&mut self) {
        for (name, size) in self.sizes.iter().zip(&self.arguments.sizes) {
            self.lines.push(format!("{name} = hl.i32({size})"));
        }
        for (id, param) in self.pipeline.params.iter_enumerated() {
            let (name, value) = (&self.params[id.index()], self.arguments.params[id.index()]);
            if self.fixed.contains(&id) {
                self.lines.push(format!("{name} = {}  # a constant, since it sets an extent", Code::typed(value)));
                continue;
            }
            if value.ty == Type::F64 {
                let reason = "since Halide's Python rounds a param to float32";
                self.lines.push(format!("{name} = {}  # a constant, {reason}", Code::typed(value)));
                continue;
            }
            // Halide can't set an f16 param.
            let ty = if value.ty == Type::F16 { Type::F32 } else { value.ty };
            let declared = format!("hl.Param({}, \"{name}\")", halide_type(ty));
            self.lines.push(format!(
                "{name} = program.param({}, {declared}, {})",
                quoted(&param.name),
                Code::number(value)
            ));
            if param.range.is_some() {
                let ends = param.extremes().map(|end| Code::typed(Scalar { ty, ..end }));
                self.lines.push(format!("{name}.set_range({})", list(ends)));
            }
        }
    }

    fn buffers(&mut self, needed: &[FuncId]) -> Result<(), Diagnostic> {
        for (id, func) in self.pipeline.funcs.iter_enumerated() {
            match &func.source {
                Source::Input(input) => {
                    let (name, extents) =
                        (&self.funcs[&id], evaluate::extents(self.pipeline, self.arguments, &input.extents)?);
                    let image = format!("hl.ImageParam({}, {}, \"{name}\")", halide_type(func.types[0]), extents.len());
                    self.lines.push(format!("{name} = program.input({}, {image}, {extents:?})", quoted(&func.name)));
                    if let Some(default) = input.default.as_ref().filter(|default| default.extents() == extents) {
                        self.lines.push(format!("{name}.set({})", table(default)));
                    }
                }
                Source::Table(elements) if needed.contains(&id) => {
                    self.lines.push(format!("{} = {}", self.funcs[&id], table(elements)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn outputs(&mut self) -> Result<(), Diagnostic> {
        self.lines.push(String::new());
        for output in &self.pipeline.outputs {
            let extents = evaluate::extents(self.pipeline, self.arguments, &output.extents)?;
            if extents.contains(&0) {
                let message = format!("`{}` is empty at these sizes, so Halide has nothing to compute", output.name);
                return Err(Diagnostic::unsupported(output.span, message));
            }
            self.lines.push(format!(
                "program.output({}, {}, {extents:?})",
                quoted(&output.name),
                self.funcs[&output.func]
            ));
        }
        Ok(())
    }
}

fn table(array: &Array) -> String {
    let elements: Vec<Code> = (0..array.len()).map(|index| Code::number(array.get(index))).collect();
    let rows: Vec<String> = elements.chunks(ELEMENTS_PER_LINE).map(list).collect();
    format!("table(\"{}\", {:?}, [{}])", numpy_type(array.ty()), array.extents(), rows.join(",\n        "))
}

fn sizing_params(pipeline: &Pipeline) -> FxHashSet<ParamId> {
    let under = pipeline.exprs.reachable(pipeline.static_exprs());
    let param = |expr| if let ExprKind::Param(param) = pipeline.exprs[expr].kind { Some(param) } else { None };
    under.into_iter().filter_map(param).chain(pipeline.structural_params.iter().copied()).collect()
}
