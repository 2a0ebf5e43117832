//! Who hears a call's prints and errors.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::{Error, Prints};

type Data = dyn Any + Send + Sync;
type Handler<Message> = Arc<dyn Fn(&Data, &Message) + Send + Sync>;

/// The caller's own data, and the handlers for the calls that carry it.
///
/// For each handler the context's wins, then the [pipeline's](crate::Pipeline::on_print), then the default. By default
/// printed lines are returned in [`Prints`], and an error is only returned. A handler runs within the call, after the
/// kernels have finished, and sees the messages of no other call.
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

#[derive(Clone, Default)]
pub(crate) struct Handlers {
    print: Option<Handler<str>>,
    error: Option<Handler<Error>>,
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
        static NONE: Context<NoData> = Context { handlers: Handlers { print: None, error: None }, data: NoData };
        &NONE
    }

    /// Hands the lines to the print handler, if this context or `fallback` has one.
    pub(crate) fn print(&self, fallback: &Handlers, prints: &mut Prints) {
        let Some(handler) = self.handlers.print.as_ref().or(fallback.print.as_ref()) else { return };
        let note = (prints.dropped > 0).then(|| format!("({} more printed lines were dropped)", prints.dropped));
        prints.lines.drain(..).chain(note).for_each(|line| handler(&self.data, &line));
    }

    /// Hands an error and its prints to their handlers, and gives it back to be returned.
    pub(crate) fn fail_with(&self, fallback: &Handlers, mut error: Error) -> Error {
        self.print(fallback, &mut error.prints);
        if let Some(handler) = self.handlers.error.as_ref().or(fallback.error.as_ref()) {
            handler(&self.data, &error);
        }
        error
    }

    /// Like [`fail_with`](Self::fail_with), where there is no pipeline.
    pub(crate) fn fail(&self, error: impl Into<Error>) -> Error {
        self.fail_with(&Handlers::default(), error.into())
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
