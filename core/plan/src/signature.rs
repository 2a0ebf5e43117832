//! A plan's interface: all that a host needs to know of the pipeline in order to call it.

use serde::{Deserialize, Serialize};
use tintype_ir::arguments::ParamValue;
use tintype_ir::array::Array;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{Param, Scalar};

use crate::Layout;

/// Each list is in the order of the pipeline's declarations.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Signature {
    /// The sizes that the plan was made for, by name.
    pub sizes: Vec<(String, i32)>,
    pub inputs: Vec<InputSpec>,
    pub outputs: Vec<OutputSpec>,
    pub params: Vec<ParamSpec>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputSpec {
    pub name: String,
    /// Of the whole array, even if the plan is partitioned.
    pub layout: Layout,
    /// The pipeline's default, if it has these extents.
    pub default: Option<Array>,
    /// The index of the output that an animation feeds back into it.
    pub fed_by: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputSpec {
    pub name: String,
    /// Of the whole array, even if the plan is partitioned.
    pub layout: Layout,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ParamSpec {
    /// Its name, type, default, range and driver.
    pub declared: Param,
    /// The value that the plan was made with.
    pub value: Scalar,
    /// Whether the kernels are specialised to `value`. Otherwise they read the param from the uniform buffer.
    pub is_fixed: bool,
}

impl Signature {
    /// The layouts of the inputs, and then of the outputs. An index into this sequence is a *port*.
    pub fn port_layouts(&self) -> impl Iterator<Item = &Layout> {
        self.inputs.iter().map(|input| &input.layout).chain(self.outputs.iter().map(|output| &output.layout))
    }

    /// The value of every param for a run: the one in `named`, or else the one that the plan was made with.
    pub fn bind_params(&self, named: &[(String, ParamValue)]) -> Result<Vec<Scalar>, Diagnostic> {
        let mut values: Vec<Scalar> = self.params.iter().map(|param| param.value).collect();
        for (name, value) in named {
            let index = self.params.iter().position(|param| param.declared.name == *name);
            let index =
                index.ok_or_else(|| Diagnostic::argument(None, format!("the plan has no param called `{name}`")))?;
            // The span is in a source that the holder of a loaded plan doesn't have.
            values[index] =
                self.params[index].declared.bind(*value).map_err(|error| Diagnostic { span: None, ..error })?;
        }
        self.check_params(&values).map(|()| values)
    }

    /// Checks that the plan holds for these values of its params.
    pub fn check_params(&self, values: &[Scalar]) -> Result<(), Diagnostic> {
        if values.len() != self.params.len() {
            let message = format!("the plan takes {} params, not {}", self.params.len(), values.len());
            return Err(Diagnostic::argument(None, message));
        }
        match self.params.iter().zip(values).find(|&(param, &value)| !param.accepts(value)) {
            Some((param, value)) => Err(Diagnostic::argument(
                None,
                format!("the plan doesn't hold for `{}` = {value}", param.declared.name),
            )),
            None => Ok(()),
        }
    }

    /// The size of the uniform buffer, in words.
    pub fn uniform_word_count(&self) -> usize {
        self.params.iter().map(|param| param.value.ty.words()).sum()
    }

    /// The contents of the uniform buffer: the words of every param, fixed or not, in order.
    pub fn uniform_words(values: &[Scalar]) -> impl Iterator<Item = u32> {
        values.iter().flat_map(|value| value.words())
    }
}

impl ParamSpec {
    fn accepts(&self, value: Scalar) -> bool {
        let [least, greatest] = self.declared.extremes();
        let is_in_range = match value.ty.is_float() {
            true => (least.to_f64()..=greatest.to_f64()).contains(&value.to_f64()),
            false => (least.to_i128()..=greatest.to_i128()).contains(&value.to_i128()),
        };
        value == self.value || (!self.is_fixed && value.ty == self.value.ty && is_in_range)
    }
}
