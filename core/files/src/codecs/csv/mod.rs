//! Numbers in text: a matrix as a spreadsheet saves it, or a list as it is typed.

mod cells;
mod number;

use tintype_ir::array::Array;
use tintype_ir::suggest::pluralize;
use tintype_ir::{Extent, Port};

use crate::error::FileError;
use cells::Cells;
use number::Notation;

pub const EXTENSIONS: [&str; 3] = ["csv", "tsv", "txt"];

/// Whether it starts as only a file of numbers would. It is for files with no telling name, such as pipes.
pub fn starts_with_numbers(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(1024)];
    start.iter().any(u8::is_ascii_digit) && start.iter().all(|byte| b"0123456789+-.eE,; \t\r\n".contains(byte))
}

/// Whether `text` is meant as a list of numbers, and not as a file's name.
pub fn is_list(text: &str) -> bool {
    let cells = Cells::of_list(text);
    // A slip among numbers is better reported as one than as a missing file.
    let numbers = cells.all().filter(|cell| number::is_number(cell)).count();
    numbers * 2 > cells.all().count() && !text.contains(['/', '*'])
}

pub fn decode(bytes: &[u8], input: &Port) -> Result<Array, FileError> {
    let mut cells = Cells::of_file(bytes, input.extents.len() == 1)?;
    if input.extents.len() == 1 {
        cells.keep_column(&input.name);
    }
    to_array(&cells, Notation::of(cells.all(), cells.has_semicolons), input)
}

/// Commas or spaces separate the numbers, and semicolons the rows.
pub fn decode_list(text: &str, input: &Port) -> Result<Array, FileError> {
    to_array(&Cells::of_list(text), Notation::Point, input)
}

fn to_array(cells: &Cells, notation: Notation, input: &Port) -> Result<Array, FileError> {
    let Some(first) = cells.rows.first() else { return Err(FileError::Invalid("it has no numbers".into())) };
    let (mut values, width) = (Vec::new(), first.cells.len());
    for row in &cells.rows {
        if row.cells.len() != width {
            let (line, count) = (row.line, row.cells.len());
            return Err(FileError::Invalid(format!(
                "row {line} has {count} cells, and row {} has {width}",
                first.line
            )));
        }
        for (column, cell) in row.cells.iter().enumerate() {
            let place = |cause| format!("row {}, column {} {cause}", row.line, cells.first_column + column + 1);
            values.push(number::parse(cell, notation, input.ty).map_err(|cause| FileError::Invalid(place(cause)))?);
        }
    }
    Ok(Array::from_fn(input.ty, extents([width, cells.rows.len()], input)?, |at| values[at]))
}

/// The columns are the first dimension and the rows the second. One row or one column fills any shape that its length
/// settles, and so do rows as long as the first extent.
fn extents([columns, rows]: [usize; 2], input: &Port) -> Result<Vec<usize>, FileError> {
    let number = |extent: &Extent| if let Extent::Number(number) = *extent { Some(number) } else { None };
    let mut declared: Vec<Option<usize>> = input.extents.iter().map(number).collect();
    let (rank, count, is_line) = (declared.len(), columns * rows, columns == 1 || rows == 1);
    if rank == 2 && declared[0].is_none_or(|it| it == columns) && declared[1].is_none_or(|it| it == rows) {
        return Ok(vec![columns, rows]);
    }
    if !is_line && rank > 2 {
        declared[0].get_or_insert(columns);
    }
    let known = declared.iter().flatten().fold(1, |product: usize, &extent| product.saturating_mul(extent));
    let is_settled = match declared.iter().filter(|extent| extent.is_none()).count() {
        0 => known == count,
        1 => count.is_multiple_of(known),
        _ => false,
    };
    if is_settled && (is_line || rank > 2 && declared[0] == Some(columns)) {
        return Ok(declared.into_iter().map(|extent| extent.unwrap_or_else(|| count / known)).collect());
    }
    let found = if is_line { pluralize(count, "number") } else { format!("{rows} rows of {columns} numbers") };
    let hint = match rank {
        1 if columns == 2 && !is_line => {
            "give one row or one column; if those are decimal commas, add a heading or end each line with `;`"
        }
        1 => "give one row or one column, with a number for each element",
        _ => "the first extent counts the columns, and the second the rows",
    };
    Err(FileError::mismatch(format!("it has {found}, and the input is {input}"), hint))
}
