//! The handlers for a call's prints, errors and progress.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::{Diagnostic, Error, Prints};

type Data = dyn Any + Send + Sync;
type Handler<Message> = Arc<dyn Fn(&Data, &Message) + Send + Sync>;

/// The caller's own data, and the handlers for the calls that carry it.
///
/// For each handler the context's wins, then the [pipeline's](crate::Pipeline::on_print), then the default. By default
/// printed lines are returned in [`Prints`], and an error is only returned. Those two run within the call, after the
/// kernels have finished, and see the messages of no other call.
///
/// ```
/// use std::sync::Mutex;
/// use tintype_runtime::{Call, Context, Device, DeviceOptions, Pipeline, Wait};
///
/// let pipeline = Pipeline::parse(r#"f(x) = require(x < 1, print_when(x == 0, 7, "first"), "far")
///                                   output f[2]"#)?;
/// let mut context = Context::new(Mutex::new(Vec::<String>::new()));
/// context.on_error(|log, error| log.lock().unwrap().push(error.to_string()));
///
/// let device = Device::open(DeviceOptions::default()).wait()?;
/// let error = device.run(&pipeline, &Call::new().context(&context)).wait().unwrap_err();
/// assert_eq!(*context.data().lock().unwrap(), ["a requirement failed: far"]);
/// assert_eq!(error.prints.lines[0], "7 first");
/// # Ok::<(), tintype_runtime::Error>(())
/// ```
///
/// A `&Context<T>` coerces to `&Context`, which is what calls take.
pub struct Context<T: ?Sized = Data> {
    handlers: Handlers,
    data: T,
}

/// How far a run has come, for a [progress handler](Context::on_progress).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The share of the work that is done, from 0 to 1.
    pub fraction: f64,
    /// An estimate of all the work, counted from the code.
    pub operations: f64,
    /// The frame under way, from 0, and how many the animation has.
    pub frame: Option<(u32, u32)>,
    /// Those that the outcome will have, such as that the run falls back to the CPU.
    pub warnings: Vec<Diagnostic>,
}

#[derive(Clone, Default)]
pub(crate) struct Handlers {
    print: Option<Handler<str>>,
    error: Option<Handler<Error>>,
    progress: Option<Handler<Progress>>,
}

impl<T: Any + Send + Sync> Context<T> {
    pub fn new(data: T) -> Self {
        Self { handlers: Handlers::default(), data }
    }

    pub fn data(&self) -> &T {
        &self.data
    }

    /// `handler` takes each line in place of [`Prints::lines`]. If any were dropped, a last line says how many.
    pub fn on_print(&mut self, handler: impl Fn(&T, &str) + Send + Sync + 'static) -> &mut Self {
        self.handlers.on_print(move |data, line| data.into_iter().for_each(|data| handler(data, line)));
        self
    }

    /// `handler` sees each error, which is also returned.
    pub fn on_error(&mut self, handler: impl Fn(&T, &Error) + Send + Sync + 'static) -> &mut Self {
        self.handlers.on_error(move |data, error| data.into_iter().for_each(|data| handler(data, error)));
        self
    }

    /// `handler` is called as a run starts, and then as parts of it finish: on the CPU many times a second, and on a
    /// GPU for each frame and submission. A run of several submissions then waits for each.
    pub fn on_progress(&mut self, handler: impl Fn(&T, &Progress) + Send + Sync + 'static) -> &mut Self {
        self.handlers.progress = Some(Arc::new(move |data, progress| {
            data.downcast_ref().into_iter().for_each(|data| handler(data, progress));
        }));
        self
    }

    /// Falls back to the pipeline's print handler.
    pub fn clear_print(&mut self) -> &mut Self {
        self.handlers.print = None;
        self
    }

    /// Falls back to the pipeline's error handler.
    pub fn clear_error(&mut self) -> &mut Self {
        self.handlers.error = None;
        self
    }
}

impl Context {
    /// No data and no handlers.
    pub fn none() -> &'static Self {
        struct NoData;
        static NONE: Context<NoData> =
            Context { handlers: Handlers { print: None, error: None, progress: None }, data: NoData };
        &NONE
    }

    /// The progress handler, if there is one, as a function of the operations done and the total for one `frame`.
    pub(crate) fn progress_reporter<'a>(
        &'a self,
        frame: Option<(u32, u32)>,
        warnings: &'a [Diagnostic],
    ) -> Option<impl Fn(f64, f64) + Sync + 'a> {
        let handler = self.handlers.progress.as_ref()?;
        let (earlier, frames) = frame.map_or((0.0, 1.0), |(frame, frames)| (frame.into(), frames.into()));
        Some(move |done: f64, total: f64| {
            let fraction = (earlier + (done / total.max(1.0)).min(1.0)) / frames;
            handler(&self.data, &Progress { fraction, operations: total * frames, frame, warnings: warnings.into() });
        })
    }

    /// Hands the lines to the print handler, if this context or `fallback` has one.
    pub(crate) fn deliver_prints(&self, fallback: &Handlers, prints: &mut Prints) {
        let Some(handler) = self.handlers.print.as_ref().or(fallback.print.as_ref()) else { return };
        let note = (prints.dropped > 0).then(|| format!("({} more printed lines were dropped)", prints.dropped));
        prints.lines.drain(..).chain(note).for_each(|line| handler(&self.data, &line));
    }

    /// Hands an error and its prints to their handlers, and gives it back to be returned.
    pub(crate) fn report_with(&self, fallback: &Handlers, mut error: Error) -> Error {
        self.deliver_prints(fallback, &mut error.prints);
        if let Some(handler) = self.handlers.error.as_ref().or(fallback.error.as_ref()) {
            handler(&self.data, &error);
        }
        error
    }

    /// Like [`report_with`](Self::report_with), where there is no pipeline.
    pub(crate) fn report(&self, error: impl Into<Error>) -> Error {
        self.report_with(&Handlers::default(), error.into())
    }
}

impl Handlers {
    pub fn on_print<T: Any>(&mut self, handler: impl Fn(Option<&T>, &str) + Send + Sync + 'static) {
        self.print = Some(Arc::new(move |data, line| handler(data.downcast_ref(), line)));
    }

    pub fn on_error<T: Any>(&mut self, handler: impl Fn(Option<&T>, &Error) + Send + Sync + 'static) {
        self.error = Some(Arc::new(move |data, error| handler(data.downcast_ref(), error)));
    }
}

impl<T: ?Sized> fmt::Debug for Context<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("handlers", &self.handlers).finish_non_exhaustive()
    }
}

impl fmt::Debug for Handlers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handlers").field("print", &self.print.is_some()).field("error", &self.error.is_some()).finish()
    }
}
