//! What a run shows on standard output: its prints, and its small outputs.

use tintype_runtime::Prints;
use tintype_runtime::files::{Sheet, Table};
use tintype_runtime::info::units::pluralize;

use crate::console;
use crate::failure::Failure;

/// An output of up to this many values is small. Of a longer table, this many rows are shown.
pub const MAX_SHOWN: usize = 256;

/// Starts each line with `prefix`, which names a batch's file and a sweep's values.
pub fn lines(prefix: &str, lines: &[String]) -> Result<(), Failure> {
    if lines.is_empty() {
        return Ok(());
    }
    console::print(lines.iter().flat_map(|line| [prefix, line, "\n"]).collect::<String>().as_bytes())
}

pub fn prints(prefix: &str, prints: &Prints) -> Result<(), Failure> {
    lines(prefix, &prints.lines)?;
    if prints.dropped > 0 {
        console::eprintln(&format!("note: {prefix}{} more printed lines were dropped", prints.dropped));
    }
    Ok(())
}

/// `name = value`, with lists nested as in a `table` statement. Tuples get a line each, under their headings.
pub fn value(table: &Table) -> Result<Vec<String>, Failure> {
    let name = &table.name;
    if table.axes.is_empty() && table.is_tuple {
        return Ok(table.columns.iter().map(|(column, array)| format!("{name}.{column} = {}", array.get(0))).collect());
    }
    if !table.is_tuple && table.count() <= MAX_SHOWN {
        return Ok(vec![format!("{name} = {}", nested(table, table.extents(), 0))]);
    }
    let sheet = Sheet::new(std::slice::from_ref(table), None)?;
    let (count, mut rows) = (sheet.row_count(), vec![sheet.headings()]);
    rows.retain(|headings| !headings.is_empty());
    rows.extend((0..count.min(MAX_SHOWN)).map(|index| sheet.row(index)));
    let more = (count > MAX_SHOWN)
        .then(|| format!("and {} more; `--out {name}={name}.csv` saves them all", count - MAX_SHOWN));
    let body = aligned(&rows, 0).into_iter().chain(more).map(|line| format!("  {line}"));
    Ok(std::iter::once(format!("{name} = {}", pluralize(count, "row"))).chain(body).collect())
}

/// The block with these `extents` that is number `block` among its like.
fn nested(table: &Table, extents: &[usize], block: usize) -> String {
    let Some((&count, inner)) = extents.split_last() else { return table.columns[0].1.get(block).to_string() };
    format!("[{}]", (0..count).map(|index| nested(table, inner, block * count + index)).collect::<Vec<_>>().join(", "))
}

/// Lines up the cells: those of the first `text_columns` at the left, and numbers at the right.
pub fn aligned(rows: &[Vec<String>], text_columns: usize) -> Vec<String> {
    let width = |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate();
        let cells = cells.map(
            |(at, (cell, &width))| {
                if at < text_columns { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
            },
        );
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
