//! Pipelines whose structure depends on sizes or params, and which are expanded again for a run that needs it.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use tintype_ir::Arguments;
use tintype_syntax::{Imports, SourceMap};

use super::{Parsed, Pipeline};
use crate::{Diagnostic, Error, Port};

const MAX_KEPT_EXPANSIONS: usize = 8;

type EditFn = dyn Fn(&mut tintype_ir::Pipeline) -> Result<(), Diagnostic> + Send + Sync;

#[derive(Clone)]
struct Edit(Arc<EditFn>);

impl fmt::Debug for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Edit")
    }
}

/// What it takes to expand a pipeline again.
#[derive(Debug)]
pub(super) struct Template {
    text: String,
    imports: Imports,
    /// The expansion for stand-in sizes, which has the interface that callers know.
    interface: Arc<Parsed>,
    /// What [`Pipeline::set_label`] gave, by the Func's name.
    labels: Vec<(String, String)>,
    /// What [`Pipeline::edited`] gave, in order.
    edits: Vec<Edit>,
    /// The latest first. Runs that share one can share a plan.
    expansions: Mutex<Vec<Arc<Parsed>>>,
}

impl Template {
    pub(super) fn new(sources: SourceMap, interface: Arc<Parsed>) -> Self {
        let (text, imports) = (sources.text.to_owned(), sources.imports.clone());
        Self { text, imports, interface, labels: vec![], edits: vec![], expansions: Mutex::default() }
    }

    /// `interface` replaces its own, if that is the expansion that got the label.
    pub(super) fn with_label(&self, func: &str, label: String, interface: Option<&Arc<Parsed>>) -> Self {
        let interface = interface.unwrap_or(&self.interface).clone();
        let labels = self.labels.iter().cloned().chain([(func.to_owned(), label)]).collect();
        Self { labels, edits: self.edits.clone(), ..Self::new(SourceMap::new(&self.text, &self.imports), interface) }
    }

    fn expansion(&self, arguments: &Arguments) -> Result<Arc<Parsed>, Diagnostic> {
        let mut kept = self.expansions.lock().unwrap_or_else(PoisonError::into_inner);
        let parsed = match kept.iter().position(|parsed| parsed.decisions.hold(&parsed.ir, arguments)) {
            Some(at) => kept.remove(at),
            None => Arc::new(self.expand(arguments)?),
        };
        kept.truncate(MAX_KEPT_EXPANSIONS - 1);
        kept.insert(0, parsed.clone());
        Ok(parsed)
    }

    fn expand(&self, arguments: &Arguments) -> Result<Parsed, Diagnostic> {
        let tintype_syntax::Parsed { pipeline, mut diagnostics, decisions } =
            tintype_syntax::parse_for(SourceMap::new(&self.text, &self.imports), arguments);
        let Some(mut ir) = pipeline else { return Err(diagnostics.swap_remove(0)) };
        for (name, label) in &self.labels {
            ir.funcs.iter_mut().filter(|func| func.name == *name).for_each(|func| func.label = Some(label.clone()));
        }
        self.edits.iter().try_for_each(|edit| edit.0(&mut ir))?;
        let parsed = Parsed { decisions, ..Parsed::new(ir, diagnostics, &self.text) };
        check_interface(&self.interface, &parsed).map(|()| parsed)
    }
}

/// A type, a default or a range can still differ, by way of a value that an `if` gives.
fn check_interface(known: &Parsed, found: &Parsed) -> Result<(), Diagnostic> {
    let message = |name: &str| format!("the declaration of `{name}` can't depend on sizes or params");
    let shape = |port: &Port| (port.ty, port.extents.len());
    let mut ports = known.inputs.iter().zip(&found.inputs).chain(known.outputs.iter().zip(&found.outputs));
    if let Some((known, found)) = ports.find(|(known, found)| known.name != found.name || shape(known) != shape(found))
    {
        return Err(Diagnostic::typing(found.span, message(&found.name))
            .hint(format!("it is `{found}` for these, and `{known}` for others; give it one type in every branch")));
    }
    let params = known.ir.params.iter().zip(&found.ir.params).filter(|(known, found)| known != found);
    let inputs = known.ir.inputs().zip(found.ir.inputs()).zip(&found.inputs);
    let inputs = inputs.filter(|((known, found), _)| known.1.default != found.1.default);
    let mut changed = params.map(|(_, it)| (&it.name, it.span)).chain(inputs.map(|(_, it)| (&it.name, it.span)));
    changed.next().map_or(Ok(()), |(name, span)| Err(Diagnostic::definition(span, message(name))))
}

impl Pipeline {
    /// Whether a `repeat`, an `if` or a family's index in it depends on sizes or params.
    ///
    /// Its Funcs are then known only once a call is [bound](Self::bind): see [`Binding::pipeline`](crate::Binding::pipeline).
    pub fn depends_on_arguments(&self) -> bool {
        self.template.is_some()
    }

    /// For [tools](crate::compiler): the pipeline with the Funcs that it has for these arguments.
    pub fn specialize(&self, arguments: &Arguments) -> Result<Pipeline, Diagnostic> {
        let Some(template) = &self.template else { return Ok(self.clone()) };
        Ok(Self { parsed: template.expansion(arguments)?, ..self.clone() })
    }

    /// For [tools](crate::compiler): the pipeline whose IR is this one's after `edit`, for any arguments.
    ///
    /// `edit` is called for each expansion. It must keep the sizes, the params and the ids of the expressions, and leave
    /// the IR as well formed as [`from_ir`](Self::from_ir) needs it.
    pub fn edited(
        &self,
        edit: impl Fn(&mut tintype_ir::Pipeline) -> Result<(), Diagnostic> + Send + Sync + 'static,
    ) -> Result<Pipeline, Error> {
        let original = self.template.as_ref().map_or(&self.parsed, |template| &template.interface);
        let mut ir = original.ir.clone();
        edit(&mut ir)?;
        let parsed = Arc::new(Parsed::new(ir, original.warnings.clone(), ""));
        let template = self.template.as_ref().map(|template| {
            let (sources, labels) = (SourceMap::new(&template.text, &template.imports), template.labels.clone());
            let edits = template.edits.iter().cloned().chain([Edit(Arc::new(edit))]).collect();
            Arc::new(Template { labels, edits, ..Template::new(sources, parsed.clone()) })
        });
        Ok(Self { parsed, template, handlers: self.handlers.clone() })
    }

    /// Whether its Funcs are those for stand-in sizes.
    pub(super) fn is_unspecialized(&self) -> bool {
        self.template.as_ref().is_some_and(|template| Arc::ptr_eq(&template.interface, &self.parsed))
    }

    /// The warnings that stand-in sizes didn't give, and that the caller therefore hasn't seen.
    pub(crate) fn new_warnings(&self) -> impl Iterator<Item = Diagnostic> {
        let seen = self.template.as_ref().map_or(self.warnings(), |template| &template.interface.warnings);
        self.warnings().iter().filter(|warning| seen.iter().all(|other| other.span != warning.span)).cloned()
    }
}
