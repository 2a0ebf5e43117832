//! A parsed pipeline: its interface, its labels and its handlers.

mod specialize;

use std::any::Any;
use std::sync::{Arc, OnceLock};

use tintype_compiler::check::check_schedule;
use tintype_ir::ValueRange;
use tintype_ir::arguments::{self, NamedArguments};
use tintype_ir::bounds::StaticParams;
use tintype_syntax::{Decisions, Imports, SourceMap};

use crate::context::Handlers;
use crate::{Context, Diagnostic, Error, Limits, Outcome, Param, ParamValue, Port, Prints, Size, Span, data_ranges};
use specialize::Template;

/// A pipeline whose text has no errors. It holds for any sizes, params and device, and is cheap to clone.
#[derive(Clone, Debug)]
pub struct Pipeline {
    parsed: Arc<Parsed>,
    /// `None` unless its structure depends on sizes or params.
    template: Option<Arc<Template>>,
    handlers: Handlers,
}

#[derive(Clone, Debug)]
struct Parsed {
    ir: tintype_ir::Pipeline,
    warnings: Vec<Diagnostic>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    static_params: OnceLock<StaticParams>,
    data_ranges: Vec<Option<ValueRange>>,
    decisions: Decisions,
}

impl Parsed {
    fn new(ir: tintype_ir::Pipeline, warnings: Vec<Diagnostic>, source: &str) -> Self {
        let (inputs, outputs, data_ranges) = (ir.input_ports(), ir.output_ports(), data_ranges::of(&ir, source));
        let (static_params, decisions) = Default::default();
        Self { ir, warnings, inputs, outputs, static_params, data_ranges, decisions }
    }
}

impl Pipeline {
    /// The text can import the standard modules, and no file.
    pub fn parse(source: &str) -> Result<Self, Error> {
        Self::parse_with(source, &Imports::new())
    }

    /// The text can import these files too. [`load_imports`](crate::load_imports) gathers them.
    ///
    /// ```
    /// use tintype_runtime::{Imports, Pipeline};
    ///
    /// let imports = Imports::from([("lib/tone.tin".into(), "def half(v) = v / 2.0".into())]);
    /// let pipeline = Pipeline::parse_with("import \"lib/tone.tin\"; f(x) = tone.half(x); output f[8]", &imports)?;
    /// assert_eq!(pipeline.to_tin()?, "f(x) = f32(x) / 2.0\noutput f[8]\n");
    /// # Ok::<(), tintype_runtime::Error>(())
    /// ```
    pub fn parse_with(source: &str, imports: &Imports) -> Result<Self, Error> {
        let sources = SourceMap::new(source, imports);
        let tintype_syntax::Parsed { pipeline, diagnostics, decisions } = tintype_syntax::parse(sources);
        let Some(ir) = pipeline else { return Err(Error { diagnostics, prints: Prints::default() }) };
        let parsed = Arc::new(Parsed::new(ir, diagnostics, source));
        let template = (!decisions.is_empty()).then(|| Arc::new(Template::new(sources, parsed.clone())));
        Ok(Self { parsed, template, handlers: Handlers::default() })
    }

    /// For [tools](crate::compiler) that rewrite another pipeline's [`ir`](Self::ir). It must be as well formed as the
    /// front end leaves it, or compiling it may panic.
    pub fn from_ir(ir: tintype_ir::Pipeline) -> Self {
        Self { parsed: Arc::new(Parsed::new(ir, vec![], "")), template: None, handlers: Handlers::default() }
    }

    /// Like [`from_ir`](Self::from_ir), for a rewriting with the same inputs, whose random data stays as it is here.
    pub fn rewritten(&self, ir: tintype_ir::Pipeline) -> Self {
        let parsed = Parsed { data_ranges: self.parsed.data_ranges.clone(), ..Parsed::new(ir, vec![], "") };
        Self { parsed: Arc::new(parsed), template: None, handlers: Handlers::default() }
    }

    pub fn warnings(&self) -> &[Diagnostic] {
        &self.parsed.warnings
    }

    pub fn inputs(&self) -> &[Port] {
        &self.parsed.inputs
    }

    pub fn outputs(&self) -> &[Port] {
        &self.parsed.outputs
    }

    pub fn params(&self) -> &[Param] {
        self.parsed.ir.params.as_raw_slice()
    }

    /// The names that the inputs' extents bind.
    pub fn sizes(&self) -> &[Size] {
        self.parsed.ir.sizes.as_raw_slice()
    }

    /// The Func IR, for [tools](crate::compiler). If it [depends on arguments](Self::depends_on_arguments), this is the
    /// IR for stand-in sizes until it is [specialized](Self::specialize).
    pub fn ir(&self) -> &tintype_ir::Pipeline {
        &self.parsed.ir
    }

    /// The written schedule's faults that can be found without sizes.
    pub fn check_schedule(&self) -> Vec<Diagnostic> {
        if self.is_unspecialized() { vec![] } else { check_schedule(self.ir()) }
    }

    /// If it has a type that a device with these limits lacks: the warning for running it on the CPU instead.
    pub fn needs_cpu(&self, limits: Limits) -> Option<Diagnostic> {
        let error = limits.check_types(self.ir()).err()?;
        Some(Diagnostic { message: format!("{}, so the CPU runs this", error.message), ..error }.into_warning())
    }

    /// Whether a call could give the param this value.
    pub fn check_param(&self, name: &str, value: ParamValue) -> Result<(), Error> {
        let named = NamedArguments { params: vec![(name.to_owned(), value)], ..Default::default() };
        Ok(arguments::bind_params(self.ir(), &named).map(drop)?)
    }

    /// The pipeline as `.tin` text that means the same, schedule included, whether it was parsed or built.
    ///
    /// It is printed from the Func IR, so `def`s, `repeat`s and boundary conditions are expanded, and casts are
    /// spelled out. It fails only if that takes the text past the language's limits, or if its structure
    /// [depends on arguments](Self::depends_on_arguments) that it hasn't been given.
    ///
    /// ```
    /// use tintype_runtime::{Error, Pipeline};
    ///
    /// let pipeline = Pipeline::parse("def half(v) = v / 2.0; ramp(x) = half(x + 1); output ramp[8]")?;
    /// assert_eq!(pipeline.to_tin()?, "ramp(x) = f32(x + 1) / 2.0\noutput ramp[8]\n");
    /// # Ok::<(), Error>(())
    /// ```
    pub fn to_tin(&self) -> Result<String, Error> {
        if self.is_unspecialized() {
            let error =
                Diagnostic::unsupported(None, "this pipeline expands differently for different sizes or params");
            return Err(error.hint("bind a call, and print the binding's pipeline").into());
        }
        Ok(tintype_syntax::print(self.ir())?)
    }

    /// Sets the print handler for the calls whose [`Context`] has none. It gets the context's data, if that is a `T`.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicU32, Ordering};
    /// use tintype_runtime::{Call, Context, Device, LimitsChoice, Pipeline, Wait};
    ///
    /// let mut pipeline = Pipeline::parse("f(x) = print(x)\noutput f[3]")?;
    /// pipeline.on_print(|count: Option<&AtomicU32>, _line| _ = count.map(|count| count.fetch_add(1, Ordering::Relaxed)));
    ///
    /// let context = Context::new(AtomicU32::new(0));
    /// Device::reference(LimitsChoice::Device).run(&pipeline, &Call::new().context(&context)).wait()?;
    /// assert_eq!(context.data().load(Ordering::Relaxed), 3);
    /// # Ok::<(), tintype_runtime::Error>(())
    /// ```
    pub fn on_print<T: Any>(&mut self, handler: impl Fn(Option<&T>, &str) + Send + Sync + 'static) -> &mut Self {
        self.handlers.on_print(handler);
        self
    }

    /// Sets the error handler, as [`on_print`](Self::on_print) does the print handler. Errors are still returned.
    pub fn on_error<T: Any>(&mut self, handler: impl Fn(Option<&T>, &Error) + Send + Sync + 'static) -> &mut Self {
        self.handlers.on_error(handler);
        self
    }

    /// Goes back to the default handlers.
    pub fn clear_handlers(&mut self) {
        self.handlers = Handlers::default();
    }

    /// The debug name of a Func or an input: its label, or else its own name. `None` if there is no such Func.
    pub fn label(&self, func: &str) -> Option<&str> {
        self.ir().funcs.iter().find(|other| other.name == func).map(tintype_ir::Func::debug_name)
    }

    /// Names the kernels and the buffer of a Func or an input, as `label` does in text.
    ///
    /// ```
    /// use tintype_runtime::{Call, Limits, Pipeline, name_of};
    ///
    /// struct Ramp<T>(T);
    /// let mut pipeline = Pipeline::parse("f(x) = x\noutput f[100]")?;
    /// pipeline.set_label("f", name_of::<Ramp<u8>>())?;
    /// assert_eq!(pipeline.plan(&Call::new(), Limits::WEBGPU)?.kernel_names(), ["Ramp<...>"]);
    /// # Ok::<(), tintype_runtime::Error>(())
    /// ```
    pub fn set_label(&mut self, func: &str, label: impl Into<String>) -> Result<(), Error> {
        let found = self.ir().funcs.iter_enumerated().find(|(_, other)| other.name == func).map(|(id, _)| id);
        let id =
            found.ok_or_else(|| Diagnostic::argument(None, format!("the pipeline has no Func called `{func}`")))?;
        let (label, is_unspecialized) = (label.into(), self.is_unspecialized());
        Arc::make_mut(&mut self.parsed).ir.funcs[id].label = Some(label.clone());
        if let Some(template) = &mut self.template {
            *template = Arc::new(template.with_label(func, label, is_unspecialized.then_some(&self.parsed)));
        }
        Ok(())
    }

    /// Hands a run's prints and error to their handlers.
    pub(crate) fn deliver(&self, context: &Context, result: Result<Outcome, Error>) -> Result<Outcome, Error> {
        let mut outcome = result.map_err(|error| self.report(context, error))?;
        context.deliver_prints(&self.handlers, &mut outcome.prints);
        Ok(outcome)
    }

    /// Like [`deliver`](Self::deliver), for a run whose outputs are elsewhere.
    pub(crate) fn deliver_prints(&self, context: &Context, result: Result<Prints, Error>) -> Result<Prints, Error> {
        let mut prints = result.map_err(|error| self.report(context, error))?;
        context.deliver_prints(&self.handlers, &mut prints);
        Ok(prints)
    }

    /// Hands an error to its handler, and gives it back to be returned.
    pub(crate) fn report(&self, context: &Context, error: impl Into<Error>) -> Error {
        let mut error = error.into();
        error.diagnostics.iter_mut().for_each(|diagnostic| self.add_label_hint(diagnostic));
        context.report_with(&self.handlers, error)
    }

    pub(crate) fn static_params(&self) -> &StaticParams {
        self.parsed.static_params.get_or_init(|| StaticParams::of(self.ir()))
    }

    /// The range of the random values of the input at this index.
    pub(crate) fn data_range(&self, input: usize) -> Option<ValueRange> {
        self.parsed.data_ranges[input]
    }

    pub(crate) fn is_same_as(&self, other: &Pipeline) -> bool {
        Arc::ptr_eq(&self.parsed, &other.parsed)
    }

    /// If `diagnostic` points into a Func with a label, says what that is.
    fn add_label_hint(&self, diagnostic: &mut Diagnostic) {
        let Some(inner) = diagnostic.span.filter(|span| span.start < span.end) else { return };
        let covers = |span: Span| span.to(inner) == span;
        let encloses =
            |func: &&tintype_ir::Func| covers(func.span) || func.stages.iter().any(|stage| covers(stage.span));
        // The Funcs that one `def` or `repeat` makes share their text, so a span may be ambiguous.
        if let [tintype_ir::Func { name, label: Some(label), .. }] =
            Vec::from_iter(self.ir().funcs.iter().filter(encloses))[..]
        {
            diagnostic.hints.push(format!("this is in `{name}`, which is labelled `{label}`"));
        }
    }
}

impl AsRef<tintype_ir::Pipeline> for Pipeline {
    fn as_ref(&self) -> &tintype_ir::Pipeline {
        self.ir()
    }
}
