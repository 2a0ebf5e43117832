//! Expansion: an interpreter over the AST that resolves names, inlines `def`s and unrolls `repeat`s. It emits the Func
//! IR through an [`IrBuilder`].
//!
//! A statement that fails poisons the names that it would define, so their later uses report no further errors.

mod animation;
mod arrays;
mod builtin;
mod call;
mod control_flow;
mod declaration;
mod definition;
mod directive;
mod domain;
mod expression;
mod family;
mod grad;
mod import;
mod iterate;
mod locals;
mod lookup;
mod naming;
mod output;
mod probe;
mod schedule;
mod scope;
mod specialize;
mod statement;
mod value;

use animation::Feedback;
use definition::OpenDefinition;

use domain::SourceOrder;
use family::Family;
use locals::Frame;
use naming::Namer;
pub use probe::{Probe, Referent, ScalarInfo};
use rustc_hash::{FxHashMap, FxHashSet};
use schedule::Scheduling;
use scope::{Env, ScopeId, Scopes};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{Arguments, ExprId, FuncId, Pipeline, limits};

use crate::ast::{Name, Statement};
use crate::diagnostics::{Diagnostics, Failure, Fallible};
use crate::modules::Modules;
use crate::source_map::SourceMap;
use crate::typeck::{Decisions, IrBuilder, RunValues, TableReads};

struct Expander<'s> {
    modules: &'s Modules<'s>,
    sources: SourceMap<'s>,
    /// The outermost scope of each imported file that has been reached.
    module_scopes: Vec<ScopeId>,
    diagnostics: Diagnostics,
    /// The count of errors before the first decision.
    certain_errors: usize,
    builder: IrBuilder,
    scopes: Scopes<'s>,
    families: Vec<Family<'s>>,
    namer: Namer<'s>,
    source_order: SourceOrder,
    /// The scopes of the blocks that returned each Func, which `func.name` looks in.
    members: FxHashMap<FuncId, Vec<ScopeId>>,
    /// Funcs defined with `...`, whose first update may add implicit dimensions.
    open_ended: FxHashSet<FuncId>,
    /// The names of statements that failed.
    poisoned_names: FxHashSet<&'s str>,
    /// The innermost definition or update under way.
    definition: Option<OpenDefinition<'s>>,
    /// The innermost block under way.
    frame: Option<Frame<'s>>,
    /// The name of each `def` being expanded and its call, outermost first.
    calls: Vec<(Name<'s>, Span)>,
    /// Resolved last, since outputs are declared after inputs.
    feedbacks: Vec<Feedback>,
    /// How many iterations' steps are being expanded.
    open_iterations: usize,
    depth: usize,
    /// Set once a limit is exceeded, which ends expansion.
    exhausted: bool,
    /// It is expanded last, so it may appear anywhere in the file.
    schedule_block: Option<(&'s Statement<'s>, Env)>,
    /// `Some` while the schedule block runs.
    scheduling: Option<Scheduling>,
    /// The name of each `def` that has been reached, and whether it has been called.
    defs: FxHashMap<Span, bool>,
    probe: Option<&'s mut Probe>,
}

#[derive(Default)]
pub struct Options<'s> {
    pub values: RunValues,
    /// If so, it needs no output.
    pub is_library: bool,
    pub probe: Option<&'s mut Probe>,
}

#[derive(Default)]
pub struct Expansion {
    /// Complete only if there is no error.
    pub pipeline: Pipeline,
    pub diagnostics: Diagnostics,
    /// How many of the errors no other sizes or params could mend.
    pub certain_errors: usize,
    pub decisions: Decisions,
    /// What the decisions were made for.
    pub arguments: Arguments,
    pub steps: usize,
}

/// Expands `modules`, and adds to the `diagnostics` from parsing them.
pub fn pipeline<'s>(modules: &'s Modules<'s>, diagnostics: Diagnostics, options: Options<'s>) -> Expansion {
    let again = Options { values: options.values.clone(), is_library: options.is_library, probe: None };
    let (expansion, tables) = expand(modules, diagnostics.clone(), options, TableReads::default());
    match tables.for_another_pass() {
        Some(tables) => expand(modules, diagnostics, again, tables).0,
        None => expansion,
    }
}

fn expand<'s>(
    modules: &'s Modules<'s>,
    diagnostics: Diagnostics,
    options: Options<'s>,
    tables: TableReads,
) -> (Expansion, TableReads) {
    let Options { values, is_library, probe } = options;
    let mut expander = Expander {
        modules,
        sources: modules.sources,
        module_scopes: vec![],
        certain_errors: diagnostics.error_count(),
        diagnostics,
        builder: IrBuilder::default(),
        scopes: Scopes::default(),
        families: vec![],
        namer: Namer::default(),
        source_order: SourceOrder::default(),
        members: FxHashMap::default(),
        open_ended: FxHashSet::default(),
        poisoned_names: FxHashSet::default(),
        definition: None,
        frame: None,
        calls: vec![],
        feedbacks: vec![],
        open_iterations: 0,
        depth: 0,
        exhausted: false,
        schedule_block: None,
        scheduling: None,
        defs: FxHashMap::default(),
        probe,
    };
    (expander.builder.values, expander.builder.tables) = (values, tables);
    expander.run_modules();
    let top = Env::top(expander.scopes.root());
    // Errors are reported where they arise.
    let _ = expander.run(&modules.main().statements, top, false);
    expander.connect_feedbacks();
    expander.run_schedule();
    expander.check_uncalled_defs();
    let tables = std::mem::take(&mut expander.builder.tables);
    (expander.finish(is_library), tables)
}

impl<'s> Expander<'s> {
    fn finish(mut self, is_library: bool) -> Expansion {
        if self.builder.pipeline.outputs.is_empty() && !is_library && !self.diagnostics.has_errors() {
            self.diagnostics.add(self.no_output());
        }
        self.namer.name_unreachable_funcs(&mut self.builder.pipeline);
        if !self.diagnostics.has_errors()
            && let Err(error) = self.builder.pipeline.check_outputs_are_final()
        {
            self.diagnostics.add(error);
        }
        let (arguments, steps, decisions) =
            (self.builder.arguments(), self.builder.steps(), self.builder.decisions.take());
        let Self { builder: IrBuilder { mut pipeline, warnings, .. }, mut diagnostics, certain_errors, .. } = self;
        warnings.into_sorted().into_iter().for_each(|warning| diagnostics.add(warning));
        (pipeline.structural_sizes, pipeline.structural_params) = decisions.dependencies(&pipeline);
        Expansion { pipeline, diagnostics, certain_errors, decisions, arguments, steps }
    }

    fn no_output(&self) -> Diagnostic {
        let last = self.builder.pipeline.funcs.iter_enumerated().rfind(|&(id, _)| self.namer.has_named(id));
        let (name, dimensions) = last.map_or(("f", 2), |(_, func)| (&func.name, func.vars.len()));
        let span = self.modules.main().statements.last().map_or(Span::default(), |last| last.span);
        // The extents of an input with as many dimensions are the likeliest.
        let pipeline = &self.builder.pipeline;
        let alike = pipeline.inputs().find(|(_, input)| input.extents.len() == dimensions);
        let written = |&extent: &ExprId| self.source_text(pipeline.exprs[extent].span);
        let extents = alike.map_or(vec!["256"; dimensions], |(_, input)| input.extents.iter().map(written).collect());
        let (output, source) = (format!("output {name}[{}]", extents.join(", ")), self.sources.text);
        let error = Diagnostic::definition(span, "the pipeline has no output")
            .hint(format!("name a result and its extents, as in `{output}`"));
        if last.is_none() {
            return error;
        }
        let line = format!("{}{output}\n", if source.ends_with('\n') { "" } else { "\n" });
        error.fix(format!("Add `{output}`"), [((source.len()..source.len()).into(), line)])
    }

    /// The text at `span`, truncated for quoting in a message.
    fn source_text(&self, span: Span) -> &'s str {
        let text = self.sources.slice(span).lines().next().unwrap_or_default();
        &text[..text.floor_char_boundary(limits::MAX_NAME_BYTES)]
    }

    /// Runs `work` one nesting level deeper, after checking the limits, and reports its error.
    fn with_limits<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> Fallible<T>) -> Fallible<T> {
        self.depth += 1;
        // Name lookup costs more in deeper scopes.
        let result = self.consume_fuel(1 + self.depth / 16, span).and_then(|()| work(self));
        self.depth -= 1;
        result.map_err(|failure| self.report(failure))
    }

    fn consume_fuel(&mut self, steps: usize, span: Span) -> Fallible<()> {
        if self.exhausted || self.diagnostics.is_full() {
            return Err(Failure::Reported);
        }
        let within =
            self.builder.consume_fuel(steps, span).and_then(|()| limits::MAX_EXPANDED_NESTING.check(self.depth, span));
        within.map_err(|error| {
            let failure = self.report(error.into());
            self.exhausted = true;
            failure
        })
    }

    #[cold]
    fn report(&mut self, failure: Failure) -> Failure {
        if let (Failure::Unreported(diagnostic), false) = (failure, self.exhausted) {
            // If the builder has hit a limit, stop now rather than report it again at the next step.
            self.exhausted = self.builder.consume_fuel(0, Span::default()).is_err();
            self.diagnostics.add(self.with_decisions(self.trace(*diagnostic)));
            if !self.builder.has_decided() {
                self.certain_errors = self.diagnostics.error_count();
            }
        }
        Failure::Reported
    }
}
