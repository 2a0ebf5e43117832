//! Checks a call against a plan's signature, in which every size is a number.

use tintype_plan::{InputSpec, Layout, OutputSpec, Signature};

use super::bind::{BoundPorts, check_names, check_output_buffer, no_data};
use super::{Call, Input, get};
use crate::{Diagnostic, Scalar, Type};

impl<'a> Call<'a> {
    /// Gives the value of each param, and the data.
    pub(crate) fn bind_signature(
        &'a self,
        signature: &'a Signature,
    ) -> Result<(Vec<Scalar>, BoundPorts<'a>), Diagnostic> {
        check_names("input", &self.inputs, |name| signature.inputs.iter().any(|input| input.name == name))?;
        check_names("output", &self.outputs, |name| signature.outputs.iter().any(|output| output.name == name))?;
        if let Some((name, size)) = self.sizes.iter().find(|size| !signature.sizes.contains(size)) {
            return Err(Diagnostic::argument(None, format!("the plan was not made for `{name}` = {size}")));
        }
        let mut ports = BoundPorts { arrays: Vec::new(), buffers: Vec::new() };
        for InputSpec { name, layout, default, .. } in &signature.inputs {
            let (array, buffer) = match get(&self.inputs, name) {
                Some(&Input::Array(array)) => (Some(array), None),
                Some(Input::Buffer(buffer)) => (None, Some(buffer)),
                Some(Input::Shape(..)) => (None, None),
                None => (default.as_ref().map(Into::into), None),
            };
            let shape = array.map(|it| (it.ty(), it.extents())).or(buffer.map(|it| (it.ty(), it.extents())));
            let ((ty, extents), planned) = (shape.ok_or_else(|| no_data(name, None))?, shape_of(layout));
            if (ty, extents) != (planned.0, &planned.1[..]) {
                let message =
                    format!("the plan takes `{name}` as {}{:?}, but its data is {ty}{extents:?}", planned.0, planned.1);
                return Err(Diagnostic::argument(None, message));
            }
            ports.arrays.push(array);
            ports.buffers.push(buffer);
        }
        for OutputSpec { name, layout } in &signature.outputs {
            let buffer = get(&self.outputs, name);
            if let Some(buffer) = buffer {
                check_output_buffer(name, None, shape_of(layout), buffer, &ports.buffers)?;
            }
            ports.buffers.push(buffer);
        }
        Ok((signature.bind_params(&self.params)?, ports))
    }
}

fn shape_of(layout: &Layout) -> (Type, Vec<usize>) {
    (layout.ty(), layout.extents().iter().map(|&extent| extent as usize).collect())
}
