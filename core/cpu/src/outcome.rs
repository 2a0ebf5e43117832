//! The result of a run.

use tintype_ir::array::Array;
use tintype_plan::Messages;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// In the order of the pipeline's outputs.
    pub outputs: Vec<Array>,
    pub messages: Messages,
}
