//! Tables among the outputs. Each column is an output of its own, and so is the count of rows, so only hosts that show
//! or save a table need to know of it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Pipeline;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OutputRole {
    Array,
    /// A part of a tuple, named as `table.column`.
    Column,
    /// How much of the last extent of the group before it counts. It is an `i32` that never exceeds that extent.
    Rows,
}

/// What one `output` statement declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutputGroup {
    pub name: String,
    /// Indices among the outputs, which all have the same extents.
    pub columns: Range<usize>,
    /// The index of the output that counts the rows.
    pub rows: Option<usize>,
    /// Whether it was declared with `as` or `rows`.
    pub is_table: bool,
}

impl Pipeline {
    pub fn output_groups(&self) -> Vec<OutputGroup> {
        let mut groups: Vec<OutputGroup> = Vec::new();
        for (index, output) in self.outputs.iter().enumerate() {
            let is_table = output.role == OutputRole::Column;
            let name = output.name.rsplit_once('.').filter(|_| is_table).map_or(&*output.name, |(table, _)| table);
            match groups.last_mut() {
                Some(last) if output.role == OutputRole::Rows => (last.rows, last.is_table) = (Some(index), true),
                Some(last) if is_table && last.name == name => last.columns.end += 1,
                _ => groups.push(OutputGroup { name: name.into(), columns: index..index + 1, rows: None, is_table }),
            }
        }
        groups
    }

    /// The heading of the output at `index` in a table.
    pub fn column_name(&self, index: usize) -> &str {
        let output = &self.outputs[index];
        let parts = output.name.rsplit_once('.').filter(|_| output.role == OutputRole::Column);
        parts.map_or(&output.name, |(_, column)| column)
    }
}
