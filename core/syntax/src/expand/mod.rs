//! Runs a program's statements: resolves names, expands `def` and `repeat`, and has the [`Builder`] make the IR.
//!
//! A statement that fails defines nothing, and later uses of its names fail in silence.

mod animation;
mod built_in;
mod call;
mod declaration;
mod definition;
mod directive;
mod domain;
mod expression;
mod family;
mod lookup;
mod naming;
mod probe;
mod schedule;
mod scope;
mod statement;
mod value;

pub use built_in::BUILT_INS;
pub use directive::FORMS;
pub use probe::{Meaning, Probe};
use rustc_hash::{FxHashMap, FxHashSet};

use super::faults::{Fallible, Fault, Faults};
use super::parser::tree::{Name, Program, Statement};
use super::typed::Builder;
use animation::Feed;
use definition::Defining;
use domain::SourceOrder;
use family::Family;
use naming::Namer;
use schedule::Scheduling;
use scope::{Env, ScopeId, Scopes};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits;
use tintype_ir::{ExprId, FuncId, Pipeline};

struct Expander<'s> {
    program: &'s Program<'s>,
    faults: &'s mut Faults,
    builder: Builder,
    scopes: Scopes<'s>,
    families: Vec<Family<'s>>,
    namer: Namer<'s>,
    source_order: SourceOrder,
    /// The scopes of the blocks that returned each Func, which `func.name` looks in.
    members: FxHashMap<FuncId, Vec<ScopeId>>,
    /// Funcs first defined with `...`, whose first update may find more dimensions for them.
    open_ended: FxHashSet<FuncId>,
    /// The names of statements that failed.
    failed: FxHashSet<&'s str>,
    /// The innermost definition or update under way.
    defining: Option<Defining<'s>>,
    /// The name of each `def` being expanded and its call, outermost first.
    calls: Vec<(Name<'s>, Span)>,
    /// Settled last, since outputs come after inputs.
    feeds: Vec<Feed>,
    depth: usize,
    /// Set once a limit has been passed, which ends all work.
    exhausted: bool,
    /// It runs last, so that it may stand anywhere in the file.
    schedule_block: Option<(&'s Statement<'s>, Env)>,
    /// `Some` while the schedule block runs.
    scheduling: Option<Scheduling>,
    /// The name of each `def` that has been reached, and whether it has been called.
    defs: FxHashMap<Span, bool>,
    probe: Option<&'s mut Probe>,
}

/// The pipeline, which is whole only if `faults` gains no error.
pub fn pipeline<'s>(program: &'s Program<'s>, faults: &'s mut Faults, probe: Option<&'s mut Probe>) -> Pipeline {
    let mut expander = Expander {
        program,
        faults,
        builder: Builder::default(),
        scopes: Scopes::default(),
        families: vec![],
        namer: Namer::default(),
        source_order: SourceOrder::default(),
        members: FxHashMap::default(),
        open_ended: FxHashSet::default(),
        failed: FxHashSet::default(),
        defining: None,
        calls: vec![],
        feeds: vec![],
        depth: 0,
        exhausted: false,
        schedule_block: None,
        scheduling: None,
        defs: FxHashMap::default(),
        probe,
    };
    let top = Env::top(expander.scopes.root());
    // Each fault has been reported where it arose.
    let _ = expander.run(&program.statements, top, false);
    expander.connect_feeds();
    expander.run_schedule();
    expander.check_uncalled_defs();
    expander.finish()
}

impl<'s> Expander<'s> {
    fn finish(mut self) -> Pipeline {
        if self.builder.pipeline.outputs.is_empty() && !self.faults.has_errors() {
            self.faults.add(self.no_output());
        }
        self.namer.name_the_rest(&mut self.builder.pipeline);
        self.builder.warnings.into_sorted().into_iter().for_each(|warning| self.faults.add(warning));
        self.builder.pipeline
    }

    fn no_output(&self) -> Diagnostic {
        let last = self.builder.pipeline.funcs.iter().rfind(|&(id, _)| self.namer.has_named(id));
        let (name, dimensions) = last.map_or(("f", 2), |(_, func)| (&func.name, func.vars.len()));
        let span = self.program.statements.last().map_or(Span::default(), |last| last.span);
        // The extents of an input with as many dimensions are the likeliest.
        let pipeline = &self.builder.pipeline;
        let alike = pipeline.inputs().find(|(_, input)| input.extents.len() == dimensions);
        let written = |&extent: &ExprId| self.written(pipeline.exprs[extent].span);
        let extents = alike.map_or(vec!["256"; dimensions], |(_, input)| input.extents.iter().map(written).collect());
        let (output, source) = (format!("output {name}[{}]", extents.join(", ")), self.program.source);
        let error = Diagnostic::error(span, "the pipeline has no output")
            .hint(format!("name a result and its extents, as in `{output}`"));
        if last.is_none() {
            return error;
        }
        let line = format!("{}{output}\n", if source.ends_with('\n') { "" } else { "\n" });
        error.fix(format!("Add `{output}`"), [((source.len()..source.len()).into(), line)])
    }

    /// The text at `span` if it is short enough to quote, or else its start.
    fn written(&self, span: Span) -> &'s str {
        let text = self.program.source[span.range()].lines().next().unwrap_or_default();
        &text[..text.floor_char_boundary(limits::NAME_BYTES)]
    }

    /// Runs one level deeper and within the limits, and reports the fault that `work` may return.
    fn guarded<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> Fallible<T>) -> Fallible<T> {
        self.depth += 1;
        // Names take longer to find at depth.
        let result = self.spend(1 + self.depth / 16, span).and_then(|()| work(self));
        self.depth -= 1;
        result.map_err(|fault| self.report(fault))
    }

    fn spend(&mut self, steps: usize, span: Span) -> Fallible<()> {
        if self.exhausted || self.faults.is_full() {
            return Err(Fault::Reported);
        }
        let within = self.builder.spend(steps, span).and_then(|()| limits::EXPANDED_NESTING.check(self.depth, span));
        within.map_err(|refusal| {
            let fault = self.report(refusal.into());
            self.exhausted = true;
            fault
        })
    }

    fn report(&mut self, fault: Fault) -> Fault {
        if let (Fault::New(mut diagnostic), false) = (fault, self.exhausted) {
            if let Some(&(def, call)) = self.calls.first() {
                diagnostic.labels.push((call, format!("in this call of `{}`", def.text)));
            }
            // The builder refuses some work itself; the next step would only say the same again.
            self.exhausted = self.builder.spend(0, Span::default()).is_err();
            self.faults.add(*diagnostic);
        }
        Fault::Reported
    }
}
