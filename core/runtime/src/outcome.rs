//! What a run gives back.

use tintype_plan::Messages;

use crate::{Array, Diagnostic, Error, Prints};

/// The results of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// In the order of [`Pipeline::outputs`](crate::Pipeline::outputs), leaving out those that went into
    /// [buffers](crate::Call::output_buffer). [`output`](Self::output) finds one by name.
    pub outputs: Vec<Array>,
    pub prints: Prints,
    /// The warnings beyond [`Pipeline::warnings`](crate::Pipeline::warnings).
    pub warnings: Vec<Diagnostic>,
    /// Those of `outputs`.
    pub(crate) names: Vec<String>,
}

impl Outcome {
    /// The output with this name, unless it went into a buffer.
    ///
    /// ```
    /// use tintype_runtime::{Buffer, Call, Device, DeviceOptions, DiagnosticKind, Pipeline, Type, Wait};
    ///
    /// let pipeline = Pipeline::parse("f(x) = x\ng(x) = x * x\noutput f[4]\noutput g[4]")?;
    /// let call = Call::new().output_buffer("f", &Buffer::new(Type::I32, &[4]));
    /// let outcome = Device::open(DeviceOptions::default()).wait()?.run(&pipeline, &call).wait()?;
    /// assert_eq!(outcome.output("f").unwrap_err().kind(), DiagnosticKind::Argument);
    /// assert_eq!(outcome.into_output("g")?.into_vec::<i32>()?, [0, 1, 4, 9]);
    /// # Ok::<(), tintype_runtime::Error>(())
    /// ```
    pub fn output(&self, name: &str) -> Result<&Array, Error> {
        Ok(&self.outputs[self.position(name)?])
    }

    /// Like [`output`](Self::output), without a copy.
    pub fn into_output(mut self, name: &str) -> Result<Array, Error> {
        Ok(self.outputs.swap_remove(self.position(name)?))
    }

    fn position(&self, name: &str) -> Result<usize, Diagnostic> {
        let hint = match self.names.iter().position(|other| other == name) {
            _ if self.names.len() != self.outputs.len() => "arrays have been added to or taken from `outputs`".into(),
            Some(position) => return Ok(position),
            None if self.names.is_empty() => "every output went into a buffer".into(),
            None => {
                format!("it returned `{}`; an output that goes into a buffer is read there", self.names.join("`, `"))
            }
        };
        Err(Diagnostic::argument(None, format!("the run returned no output called `{name}`")).hint(hint))
    }
}

/// A run's prints, or its failed `require` as an error that holds them and the `warnings`.
pub(crate) fn check_messages(messages: Messages, warnings: &[Diagnostic]) -> Result<Prints, Error> {
    let prints = Prints { lines: messages.prints, dropped: messages.dropped_prints };
    match messages.failure {
        Some(failure) => Err(Error { diagnostics: warnings.iter().cloned().chain([failure]).collect(), prints }),
        None => Ok(prints),
    }
}
