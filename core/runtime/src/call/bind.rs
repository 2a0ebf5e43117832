//! Checks a call against a pipeline, and puts its data in the order of the ports.

use tintype_ir::arguments::{self, NamedArguments};
use tintype_ir::evaluate;

use super::binding::Binding;
use super::{Call, Input, get};
use crate::{ArrayView, Buffer, Diagnostic, Error, Pipeline, Span, Type};

/// A call's data by position. A port is an input or an output, and the inputs come first.
pub(crate) struct BoundPorts<'a> {
    /// For each input, unless it has a buffer: the array that was given, or else its default.
    pub arrays: Vec<Option<ArrayView<'a>>>,
    /// For each port.
    pub buffers: Vec<Option<&'a Buffer>>,
}

pub(crate) struct BoundCall<'a> {
    pub binding: Binding,
    pub ports: BoundPorts<'a>,
}

/// The least that a call must give for an input with no default.
#[derive(Clone, Copy)]
enum Required {
    Sizes,
    Shape,
    Data,
}

impl<'a> BoundPorts<'a> {
    pub fn input_buffers(&self) -> &[Option<&'a Buffer>] {
        &self.buffers[..self.arrays.len()]
    }

    pub fn output_buffers(&self) -> &[Option<&'a Buffer>] {
        &self.buffers[self.arrays.len()..]
    }

    /// Of the names of all the outputs, those of the ones that have no buffers.
    pub fn returned_names<'n>(&self, names: impl Iterator<Item = &'n String>) -> Vec<String> {
        names.zip(self.output_buffers()).filter(|(_, buffer)| buffer.is_none()).map(|(name, _)| name.clone()).collect()
    }

    pub fn has_data(&self, input: usize) -> bool {
        self.arrays[input].is_some() || self.buffers[input].is_some()
    }
}

impl Pipeline {
    /// Checks the names, shapes, sizes and params of `call`, as a run does. Sizes may stand for data.
    pub fn bind(&self, call: &Call<'_>) -> Result<Binding, Error> {
        call.bind(self).map(|bound| bound.binding).map_err(|error| self.report(call.context_or_none(), error))
    }

    /// Like [`bind`](Self::bind), for a host that runs the plan itself: each input needs data, a
    /// [shape](Call::input_shape) or a default.
    pub fn bind_for_run(&self, call: &Call<'_>) -> Result<Binding, Error> {
        let bound = call.bind_requiring(self, Required::Shape);
        bound.map(|bound| bound.binding).map_err(|error| self.report(call.context_or_none(), error))
    }

    /// The extents of the inputs, and those of the outputs, for `call`. Sizes may stand for data.
    pub fn extents(&self, call: &Call<'_>) -> Result<[Vec<Vec<usize>>; 2], Error> {
        call.bind(self)?.binding.extents()
    }
}

impl<'a> Call<'a> {
    pub(crate) fn bind(&'a self, pipeline: &'a Pipeline) -> Result<BoundCall<'a>, Diagnostic> {
        self.bind_requiring(pipeline, Required::Sizes)
    }

    /// Like [`bind`](Self::bind), for a run, which needs the data of every input.
    pub(crate) fn bind_with_data(&'a self, pipeline: &'a Pipeline) -> Result<BoundCall<'a>, Diagnostic> {
        self.bind_requiring(pipeline, Required::Data)
    }

    fn bind_requiring(&'a self, pipeline: &'a Pipeline, required: Required) -> Result<BoundCall<'a>, Diagnostic> {
        let ir = pipeline.ir();
        check_names("input", &self.inputs, |name| pipeline.inputs().iter().any(|input| input.name == name))?;
        check_names("output", &self.outputs, |name| pipeline.outputs().iter().any(|output| output.name == name))?;
        check_names("size", &self.capacity, |name| pipeline.sizes().iter().any(|size| size.name == name))?;
        let mut named = NamedArguments { shapes: vec![], sizes: self.sizes.clone(), params: self.params.clone() };
        let (mut arrays, mut buffers) = (Vec::new(), Vec::new());
        for (id, input) in ir.inputs() {
            let func = &ir.funcs[id];
            let (shape, array, buffer) = match get(&self.inputs, &func.name) {
                Some(&Input::Array(array)) => (Some((array.ty(), array.extents())), Some(array), None),
                Some(Input::Buffer(buffer)) => (Some((buffer.ty(), buffer.extents())), None, Some(buffer)),
                Some(Input::Shape(ty, extents)) => (Some((*ty, &extents[..])), None, None),
                None => (None, input.default.as_ref().map(Into::into), None),
            };
            let is_enough = match required {
                Required::Sizes => true,
                Required::Shape => array.is_some() || shape.is_some(),
                Required::Data => array.is_some() || buffer.is_some(),
            };
            if !is_enough {
                return Err(no_data(&func.name, Some(func.span)));
            }
            named.shapes.extend(shape.map(|(ty, extents)| (id, ty, extents.to_vec())));
            arrays.push(array);
            buffers.push(buffer);
        }
        let pipeline = specialize(pipeline, &mut named)?;
        let ir = pipeline.ir();
        let arguments = arguments::bind(ir, &named)?;
        for output in &ir.outputs {
            let buffer = get(&self.outputs, &output.name);
            if let Some(buffer) = buffer {
                let shape = (ir.funcs[output.func].types[0], evaluate::extents(ir, &arguments, &output.extents)?);
                check_output_buffer(&output.name, Some(output.span), shape, buffer, &buffers)?;
            }
            buffers.push(buffer);
        }
        let is_resident = buffers.iter().map(Option::is_some).collect();
        let mut capacity: Vec<_> = ir.sizes.iter().map(|size| get(&self.capacity, &size.name).copied()).collect();
        // Other values of such a size are likely to need other Funcs, so room for them would be wasted.
        ir.structural_sizes.iter().for_each(|size| capacity[size.index()] = None);
        let binding = Binding { pipeline, arguments, schedule: self.schedule, is_resident, capacity };
        Ok(BoundCall { binding, ports: BoundPorts { arrays, buffers } })
    }
}

/// The pipeline for these arguments, whose shapes it renumbers to suit.
fn specialize(pipeline: &Pipeline, named: &mut NamedArguments) -> Result<Pipeline, Diagnostic> {
    if !pipeline.depends_on_arguments() {
        return Ok(pipeline.clone());
    }
    let specialized = pipeline.specialize(&arguments::unchecked(pipeline.ir(), named)?)?;
    for (id, ..) in &mut named.shapes {
        let mut pairs = pipeline.ir().inputs().zip(specialized.ir().inputs());
        *id = pairs.find(|(old, _)| old.0 == *id).map_or(*id, |(_, new)| new.0);
    }
    Ok(specialized)
}

pub(super) fn no_data(name: &str, span: Option<Span>) -> Diagnostic {
    Diagnostic::argument(span, format!("no data was given for the input `{name}`"))
}

pub(super) fn check_names<T>(
    kind: &str,
    values: &[(String, T)],
    is_declared: impl Fn(&str) -> bool,
) -> Result<(), Diagnostic> {
    match values.iter().find(|(name, _)| !is_declared(name)) {
        Some((name, _)) => Err(Diagnostic::argument(None, format!("the pipeline has no {kind} called `{name}`"))),
        None => Ok(()),
    }
}

/// `earlier` are the buffers of the ports before this one.
pub(super) fn check_output_buffer(
    name: &str,
    span: Option<Span>,
    (ty, extents): (Type, Vec<usize>),
    buffer: &Buffer,
    earlier: &[Option<&Buffer>],
) -> Result<(), Diagnostic> {
    let refuse = |hint: String| {
        let message = format!("{} can't take the output `{name}`", buffer.0.description());
        Err(Diagnostic::argument(span, message).hint(hint))
    };
    if (ty, extents.as_slice()) != (buffer.ty(), buffer.extents()) {
        return refuse(format!("the output is {ty}{extents:?}, and the buffer {}", buffer.0.shape()));
    }
    if earlier.iter().flatten().any(|other| other.is_same_as(buffer)) {
        return refuse("the call already has it as an input or as another output".into());
    }
    Ok(())
}
