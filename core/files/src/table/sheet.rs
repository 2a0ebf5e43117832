//! Tables laid out in rows and columns of text.

use tintype_ir::diagnostic::Diagnostic;

use super::Table;

/// Tables side by side. They share their extents, except that a single value is repeated in every row.
///
/// A lone array of two dimensions is a matrix with no headings. Any other has a row for each element.
pub struct Sheet<'a> {
    tables: &'a [Table],
    file: Option<&'a str>,
    /// The heading of that column.
    pub(super) key: &'static str,
    /// The table that gives the rows.
    longest: &'a Table,
    is_matrix: bool,
    /// Whether each row starts with its coordinates.
    has_axes: bool,
}

impl<'a> Sheet<'a> {
    /// `file` is for a first column, in a batch.
    pub fn new(tables: &'a [Table], file: Option<&'a str>) -> Result<Self, Diagnostic> {
        let mut arrays = tables.iter().filter(|table| !table.axes.is_empty());
        let longest =
            arrays.next().or(tables.first()).ok_or_else(|| Diagnostic::argument(None, "there is no table"))?;
        if let Some(other) = arrays.find(|other| other.extents() != longest.extents()) {
            let [a, b] =
                [longest, other].map(|table| format!("`{}` has the extents {:?}", table.name, table.extents()));
            let error = Diagnostic::argument(None, format!("{a} and {b}, so they can't share the rows of a CSV"));
            return Err(error.hint("give each a file of its own, or write JSON"));
        }
        let is_matrix = tables.len() == 1 && longest.axes.len() == 2 && !longest.is_tuple && file.is_none();
        let has_axes = match longest.axes[..] {
            [(_, first)] => first != 0 || file.is_some() && !longest.is_tuple,
            _ => !is_matrix,
        };
        Ok(Self { tables, file, key: "file", longest, is_matrix, has_axes })
    }

    /// None for a matrix.
    pub fn headings(&self) -> Vec<String> {
        let mut headings: Vec<String> = self.file.iter().map(|_| self.key.into()).collect();
        headings.extend(self.longest.axes.iter().filter(|_| self.has_axes).map(|(name, _)| name.clone()));
        for table in self.tables.iter().filter(|_| !self.is_matrix) {
            for (name, _) in &table.columns {
                headings.push(if headings.contains(name) { format!("{}.{name}", table.name) } else { name.clone() });
            }
        }
        headings
    }

    pub fn row_count(&self) -> usize {
        // Single values keep a row beside a table that has none.
        let has_single_values = self.tables.iter().any(|table| table.axes.is_empty());
        if self.is_matrix { self.longest.extents()[1] } else { self.longest.count().max(has_single_values.into()) }
    }

    pub fn row(&self, index: usize) -> Vec<String> {
        if self.is_matrix {
            let (width, array) = (self.longest.extents()[0], &self.longest.columns[0].1);
            return (0..width).map(|x| array.get(index * width + x).to_string()).collect();
        }
        let (mut cells, mut rest) = (Vec::from_iter(self.file.map(text_cell)), index);
        for ((_, first), &extent) in self.longest.axes.iter().zip(self.longest.extents()).filter(|_| self.has_axes) {
            let coordinate = rest.checked_rem(extent).filter(|_| self.longest.count() > 0);
            cells.push(coordinate.map_or(String::new(), |at| (first + at as i64).to_string()));
            rest /= extent.max(1);
        }
        for table in self.tables {
            let at = Some(if table.axes.is_empty() { 0 } else { index }).filter(|&at| at < table.count());
            cells.extend(
                table.columns.iter().map(|(_, array)| at.map_or(String::new(), |at| array.get(at).to_string())),
            );
        }
        cells
    }

    pub(super) fn write_csv(&self, with_headings: bool, text: &mut String) {
        let headings =
            (with_headings && !self.is_matrix).then(|| self.headings().iter().map(|it| text_cell(it)).collect());
        for cells in headings.into_iter().chain((0..self.row_count()).map(|index| self.row(index))) {
            *text += &cells.join(",");
            text.push('\n');
        }
    }
}

/// Text that a spreadsheet won't evaluate. It is quoted for every delimiter that one might split at, which the `csv`
/// crate's writer doesn't do, so that no part of it becomes a formula either.
fn text_cell(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let text = if is_formula { format!("'{text}") } else { text.to_owned() };
    if text.contains([',', ';', '"', '\t', '\r', '\n']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}
