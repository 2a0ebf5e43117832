//! A call's inputs and outputs as arrays on the host, for the back ends that have no memory of their own.

use std::sync::Arc;

use tintype_device::cpu::{Control, HostProgram};
use tintype_plan::{Layout, Messages};

use crate::call::{BoundCall, BoundPorts};
use crate::{Array, ArrayView, Call, Diagnostic, Outcome, Scalar};

/// The newest contents of a call's input buffers.
pub(super) struct HostInputs(Vec<Option<Arc<Array>>>);

impl HostInputs {
    pub async fn fetch(ports: &BoundPorts<'_>) -> Result<Self, Diagnostic> {
        ports.output_buffers().iter().flatten().try_for_each(|buffer| buffer.0.check())?;
        let mut fetched = vec![None; ports.arrays.len()];
        for (contents, buffer) in fetched.iter_mut().zip(ports.input_buffers()) {
            if let Some(buffer) = buffer {
                *contents = Some(buffer.0.on_host().await?);
            }
        }
        Ok(Self(fetched))
    }

    pub fn views<'a>(&'a self, ports: &'a BoundPorts) -> impl Iterator<Item = ArrayView<'a>> {
        ports.arrays.iter().zip(&self.0).filter_map(|(given, fetched)| given.or(fetched.as_deref().map(Into::into)))
    }

    pub fn bytes<'a>(&'a self, ports: &'a BoundPorts) -> Vec<&'a [u8]> {
        self.views(ports).map(ArrayView::bytes).collect()
    }
}

/// By output: the caller's memory for it, if there is any.
pub(super) type Destinations<'a> = Vec<Option<&'a mut [u8]>>;

/// Checks the names and the lengths.
pub(super) fn destinations<'a>(
    BoundCall { binding, ports }: &BoundCall,
    given: &'a mut [(&str, &mut [u8])],
) -> Result<Destinations<'a>, Diagnostic> {
    let (ir, outputs) = (binding.pipeline().ir(), binding.pipeline().outputs());
    let mut destinations = Vec::from_iter(outputs.iter().map(|_| None));
    for (name, bytes) in given {
        let index = outputs.iter().position(|output| output.name == *name);
        let index =
            index.ok_or_else(|| Diagnostic::argument(None, format!("the pipeline has no output called `{name}`")))?;
        let refuse = |hint: String| {
            Diagnostic::argument(
                outputs[index].span,
                format!("the memory that was given can't take the output `{name}`"),
            )
            .hint(hint)
        };
        let extents = tintype_ir::evaluate::extents(ir, binding.arguments(), &ir.outputs[index].extents)?;
        ArrayView::new(outputs[index].ty, &extents, bytes).map_err(|error| refuse(error.to_string()))?;
        if destinations[index].replace(&mut **bytes).is_some() || ports.output_buffers()[index].is_some() {
            return Err(refuse("the call already has a place for it".into()));
        }
    }
    Ok(destinations)
}

/// Moves the outputs that have destinations there. `ports` say which others the outcome lacks.
pub(super) fn move_into(destinations: Destinations, ports: &BoundPorts, outcome: &mut Outcome) {
    let returned = destinations.into_iter().zip(ports.output_buffers()).filter(|(_, buffer)| buffer.is_none());
    for (position, (destination, _)) in Vec::from_iter(returned).into_iter().enumerate().rev() {
        if let Some(destination) = destination {
            destination.copy_from_slice(outcome.outputs.remove(position).bytes());
            outcome.names.remove(position);
        }
    }
}

/// Runs programs on calls.
///
/// An output's buffer takes a whole new array at the end of a run, so that no reader sees one half written. The array
/// that this displaces is kept for the next run, whose pages are then mapped already.
#[derive(Default)]
pub(super) struct HostOutputs {
    /// By output.
    spares: Vec<Option<Array>>,
}

impl HostOutputs {
    /// Gives the outputs that have neither a buffer nor a destination, by name, unless a `require` failed.
    pub fn run(
        &mut self,
        (program, params): (&mut HostProgram, &[Scalar]),
        (call, ports, inputs): (&Call, &BoundPorts, &HostInputs),
        destinations: &mut Destinations,
        warnings: &[Diagnostic],
    ) -> Result<(Vec<String>, Vec<Array>, Messages), Diagnostic> {
        let layouts = program.output_layouts();
        self.spares.resize_with(layouts.len(), || None);
        destinations.resize_with(layouts.len(), || None);
        for ((spare, layout), destination) in self.spares.iter_mut().zip(layouts).zip(&*destinations) {
            spare.take_if(|array| destination.is_some() || !layout.describes(array));
            if spare.is_none() && destination.is_none() {
                *spare = Some(zeros(layout)?);
            }
        }
        let outputs = destinations.iter_mut().zip(&mut self.spares);
        let outputs = outputs.filter_map(|(given, own)| given.as_deref_mut().or(own.as_mut().map(Array::bytes_mut)));
        let reporter = call.progress_reporter(warnings);
        let report = |done, total| reporter.iter().for_each(|report| report(done, total));
        let control =
            Control { progress: reporter.is_some().then_some(&report), should_stop: call.control().should_stop };
        let messages = program.run(&inputs.bytes(ports), &mut Vec::from_iter(outputs), params, control)?;

        let (mut names, mut returned) = (Vec::new(), Vec::new());
        let outputs = self.spares.iter_mut().zip(ports.output_buffers()).zip(&program.plan().signature.outputs);
        for ((spare, buffer), output) in outputs.filter(|_| messages.failure.is_none()) {
            match (spare.take(), buffer) {
                (Some(array), Some(buffer)) => *spare = buffer.0.replace(array)?,
                (Some(array), None) => {
                    names.push(output.name.clone());
                    returned.push(array);
                }
                (None, _) => {}
            }
        }
        Ok((names, returned, messages))
    }
}

pub(crate) fn zeros(layout: &Layout) -> Result<Array, Diagnostic> {
    Ok(Array::zeros(layout.ty(), layout.extents().iter().map(|&extent| extent as usize).collect())?)
}
