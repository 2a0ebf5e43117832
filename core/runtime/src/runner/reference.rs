//! A run on the reference back end, which evaluates the Func IR on the host.

use tintype_cpu::reference;

use super::host_arrays::HostInputs;
use crate::call::BoundCall;
use crate::outcome::check_messages;
use crate::{Array, ArrayView, Call, Diagnostic, Error, Limits, Outcome, Pipeline};

impl Pipeline {
    /// The same as a run on [`Device::reference_with`](crate::Device::reference_with), but a program that runs only
    /// this way links none of the code that drives a GPU.
    pub async fn run_on_reference(&self, call: &Call<'_>, limits: Limits) -> Result<Outcome, Error> {
        let outcome = async {
            let bound = call.bind_with_data(self)?;
            run(&bound, call, bound.binding.check_schedule(limits)?).await
        };
        self.deliver(call.context_or_none(), outcome.await)
    }
}

pub(super) async fn run(bound: &BoundCall<'_>, call: &Call<'_>, warnings: Vec<Diagnostic>) -> Result<Outcome, Error> {
    let BoundCall { binding, ports } = bound;
    let fetched = HostInputs::fetch(ports).await?;
    let inputs = fetched.views(ports).map(ArrayView::to_array).collect::<Result<Vec<_>, _>>()?;
    let inputs: Vec<&Array> = inputs.iter().map(AsRef::as_ref).collect();
    call.check_stopped()?;
    let result = {
        let reporter = call.progress_reporter(&warnings);
        let progress = move |done, total| reporter.iter().for_each(|report| report(done, total));
        reference::run_with_progress(binding.pipeline().ir(), binding.arguments(), &inputs, &progress)?
    };
    let mut returned = Vec::new();
    for (output, buffer) in result.outputs.into_iter().zip(ports.output_buffers()) {
        match buffer {
            Some(buffer) => buffer.write(output)?,
            None => returned.push(output),
        }
    }
    let prints = check_messages(result.messages, &warnings)?;
    Ok(super::outcome(bound, returned, prints, warnings))
}
