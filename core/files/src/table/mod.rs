//! Results as numbers to read: tables, and their CSV and JSON.

mod json;
mod sheet;

use std::sync::Arc;

use tintype_ir::array::Array;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{OutputGroup, OutputRole, Pipeline};

pub use sheet::Sheet;

/// The value of one `output` statement, or of a Func.
#[derive(Clone, Debug)]
pub struct Table {
    pub name: String,
    /// At least one, each with its heading. They have the same extents.
    pub columns: Vec<(String, Arc<Array>)>,
    /// Whether the columns have names of their own.
    pub is_tuple: bool,
    /// The name of each dimension, and its first coordinate.
    pub axes: Vec<(String, i64)>,
}

impl Table {
    /// Leaves out the rows past the run's count. `output` gives the array of the output at an index.
    pub fn of(pipeline: &Pipeline, group: &OutputGroup, output: &dyn Fn(usize) -> Arc<Array>) -> Self {
        let rows = group.rows.map(|index| output(index).get(0).to_i64().max(0) as usize);
        let column = |index: usize| {
            let array = output(index);
            let kept = rows.and_then(|rows| first_rows(&array, rows));
            (pipeline.column_name(index).to_owned(), kept.map_or(array, Arc::new))
        };
        let first = &pipeline.outputs[group.columns.start];
        Self {
            name: group.name.clone(),
            columns: group.columns.clone().map(column).collect(),
            is_tuple: first.role == OutputRole::Column,
            axes: pipeline.funcs[first.func].vars.iter().map(|&var| (pipeline.vars[var].name.clone(), 0)).collect(),
        }
    }

    pub fn extents(&self) -> &[usize] {
        self.columns[0].1.extents()
    }

    /// The number of values in each column.
    pub fn count(&self) -> usize {
        self.columns[0].1.len()
    }

    /// One array, with several columns as a last dimension. `None` if they differ in type.
    pub fn to_array(&self) -> Option<Arc<Array>> {
        let first = &self.columns[0].1;
        if self.columns.len() == 1 {
            return Some(first.clone());
        }
        let planes = self.columns.iter().map(|(_, array)| (array.ty() == first.ty()).then(|| array.bytes()));
        let extents = [first.extents(), &[self.columns.len()]].concat();
        Array::from_bytes(first.ty(), extents, planes.collect::<Option<Vec<_>>>()?.concat()).ok().map(Arc::new)
    }
}

/// `None` if that is all of them.
fn first_rows(array: &Array, rows: usize) -> Option<Array> {
    let (&all, others) = array.extents().split_last().filter(|&(&all, _)| rows < all)?;
    Array::from_bytes(array.ty(), [others, &[rows]].concat(), array.bytes()[..array.bytes().len() / all * rows].into())
        .ok()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableFormat {
    Csv,
    Json,
}

impl TableFormat {
    /// The format for a file name's extension, in either case and without its dot.
    pub fn from_extension(extension: &str) -> Option<Self> {
        [Self::Csv, Self::Json].into_iter().find(|format| extension.eq_ignore_ascii_case(format.extension()))
    }

    pub fn extension(self) -> &'static str {
        ["csv", "json"][self as usize]
    }

    /// The results of one run. In a CSV they stand side by side, as in a [`Sheet`].
    pub fn encode(self, tables: &[Table]) -> Result<Vec<u8>, Diagnostic> {
        let mut text = String::new();
        match self {
            Self::Csv => Sheet::new(tables, None)?.write_csv(true, &mut text),
            Self::Json => json::write_run(tables, &mut text),
        }
        Ok(text.into())
    }

    /// The results of one of a video's frames, which come in order from 0. [`end_of_frames`](Self::end_of_frames) follows.
    pub fn encode_frame(self, frame: u64, tables: &[Table]) -> Result<Vec<u8>, Diagnostic> {
        let (mut text, number) = (String::new(), frame.to_string());
        match self {
            Self::Csv => {
                let mut sheet = Sheet::new(tables, Some(&number))?;
                sheet.key = "frame";
                sheet.write_csv(frame == 0, &mut text);
            }
            Self::Json => {
                text += if frame == 0 { "[" } else { ",\n " };
                json::write_object(Some(("frame", &number)), tables, &mut text);
            }
        }
        Ok(text.into())
    }

    /// What ends the file after this many frames.
    pub fn end_of_frames(self, count: u64) -> &'static str {
        match self {
            Self::Csv => "",
            Self::Json if count == 0 => "[]\n",
            Self::Json => "]\n",
        }
    }

    /// The same results of many runs, each with the name of its file.
    pub fn encode_batch(self, runs: &[(String, Vec<Table>)]) -> Result<Vec<u8>, Diagnostic> {
        let mut text = String::new();
        match self {
            Self::Csv => {
                for (file, tables) in runs {
                    Sheet::new(tables, Some(file))?.write_csv(text.is_empty(), &mut text);
                }
            }
            Self::Json => json::write_batch(runs, &mut text),
        }
        Ok(text.into())
    }
}
