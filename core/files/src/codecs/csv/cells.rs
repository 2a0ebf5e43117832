//! Finds the block of numbers in a spreadsheet's text, among its headings, labels and empty cells.

use csv::{ReaderBuilder, StringRecord, Trim};

use super::number;
use crate::error::FileError;

pub struct Row {
    /// From 1.
    pub line: usize,
    pub cells: Vec<String>,
}

#[derive(Default)]
pub struct Cells {
    pub rows: Vec<Row>,
    /// The columns that were left out at the left.
    pub first_column: usize,
    pub has_semicolons: bool,
    /// The last row of headings, with all of its columns.
    headings: Vec<String>,
}

impl Cells {
    /// Takes `1,2;3,4`, and `[[1, 2], [3, 4]]` too.
    pub fn of_list(text: &str) -> Self {
        let rows =
            text.split([';', ']', ')']).map(|row| row.trim_matches([' ', ',', '[', '('])).filter(|row| !row.is_empty());
        let row = |(index, row): (usize, &str)| {
            let cells = row.split(if row.contains(',') { ',' } else { ' ' }).map(|cell| cell.trim().to_owned());
            Row { line: index + 1, cells: cells.filter(|cell| row.contains(',') || !cell.is_empty()).collect() }
        };
        Self { rows: rows.enumerate().map(row).collect(), ..Self::default() }
    }

    /// `wants_one_column` lets a comma be a decimal one where no other delimiter says so.
    pub fn of_file(bytes: &[u8], wants_one_column: bool) -> Result<Self, FileError> {
        let text = decode_text(bytes).replace("\r\n", "\n").replace('\r', "\n");
        let delimiter = delimiter(&text);
        let cells = Self::split(&text, delimiter)?;
        // Where the comma is the decimal mark, a single column is saved with no delimiter at all.
        let widths = || cells.rows.iter().map(|row| row.cells.len());
        let is_not_two_columns = widths().min() == Some(1) || cells.headings.len() == 1;
        if wants_one_column && delimiter == b',' && widths().max() == Some(2) && is_not_two_columns {
            let has_points = cells.all().any(|cell| cell.contains('.'));
            if !has_points && cells.rows.len() > 1 {
                return Self::split(&text, b';');
            }
        }
        Ok(cells)
    }

    fn split(text: &str, delimiter: u8) -> Result<Self, FileError> {
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).trim(Trim::All).delimiter(delimiter);
        let (mut reader, mut record) = (builder.from_reader(text.as_bytes()), StringRecord::new());
        let (mut rows, mut line, mut counted) = (Vec::new(), 1, 0);
        while reader.read_record(&mut record)? {
            // The reader's own count of lines starts before any blank ones.
            let end = text[..reader.position().byte() as usize].trim_end_matches('\n').len();
            line += text[std::mem::replace(&mut counted, end)..end].matches('\n').count();
            let mut cells: Vec<String> =
                record.iter().filter(|cell| delimiter != b' ' || !cell.is_empty()).map(str::to_owned).collect();
            while cells.pop_if(|cell| cell.is_empty()).is_some() {}
            let is_comment = cells.first().is_some_and(|first| first == "#" || first.starts_with("# "));
            if !cells.is_empty() && !is_comment {
                rows.push(Row { line, cells });
            }
        }
        let mut cells = Self { rows, has_semicolons: delimiter == b';', ..Self::default() };
        cells.drop_headings_and_labels();
        cells.refuse_gaps(text)?;
        Ok(cells)
    }

    fn drop_headings_and_labels(&mut self) {
        let is_heading = |row: &&Row| !row.cells.iter().any(|cell| number::is_value(cell));
        let mut count = self.rows.iter().take_while(is_heading).count();
        // An empty corner marks headings and labels that are numbers, as pandas writes them.
        let has_corner = |at: usize| match self.rows.get(at..) {
            Some([top, below @ ..]) => {
                top.cells[0].is_empty()
                    && !below.is_empty()
                    && below.iter().all(|row| !row.cells[0].is_empty() && row.cells.len() == top.cells.len())
            }
            _ => false,
        };
        let has_index = has_corner(count.saturating_sub(1));
        count = count.max(has_index.into());
        self.headings = self.rows.drain(..count).next_back().map(|row| row.cells).unwrap_or_default();

        // In a lone row, a label could as well be a slip.
        let may_have_labels = self.rows.len() > 1 || count > 0;
        let is_labels = |column: usize| {
            let is_label = |cell: &String| cell.is_empty() || may_have_labels && !number::is_value(cell);
            !self.rows.is_empty()
                && self.rows.iter().all(|row| column + 1 < row.cells.len() && is_label(&row.cells[column]))
        };
        let index = usize::from(has_index && self.rows.iter().all(|row| row.cells.len() > 1));
        self.first_column = (index..).find(|&column| !is_labels(column)).unwrap_or(index);
        self.rows.iter_mut().for_each(|row| _ = row.cells.drain(..self.first_column));
    }

    /// In a single column a blank line is a missing number, which would shift the rest. Some writers put one after
    /// every row.
    fn refuse_gaps(&self, text: &str) -> Result<(), FileError> {
        let step = |pair: &[Row]| pair[1].line - pair[0].line;
        let usual = self.rows.windows(2).map(step).min();
        let gap = self.rows.windows(2).find(|pair| pair[0].cells.len() == 1 && Some(step(pair)) != usual);
        match gap.map(|pair| pair[0].line) {
            Some(line) if !text.lines().nth(line).is_some_and(|next| next.starts_with('#')) => {
                Err(FileError::Invalid(format!("row {} is empty", line + 1)))
            }
            _ => Ok(()),
        }
    }

    /// Keeps only the column with this heading, if there is one.
    pub fn keep_column(&mut self, heading: &str) {
        let found = self.headings.iter().skip(self.first_column).position(|it| it == heading);
        let Some(column) = found.filter(|_| self.headings.len() > self.first_column + 1) else { return };
        self.first_column += column;
        self.rows.iter_mut().for_each(|row| row.cells = vec![row.cells.get(column).cloned().unwrap_or_default()]);
    }

    pub fn all(&self) -> impl Iterator<Item = &str> + Clone {
        self.rows.iter().flat_map(|row| &row.cells).map(String::as_str)
    }
}

/// Only headings and labels can be other than ASCII, so a legacy encoding loses nothing.
fn decode_text(bytes: &[u8]) -> String {
    let utf16 = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&units.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, units @ ..] => utf16(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => utf16(units, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, bytes @ ..] | bytes => String::from_utf8_lossy(bytes).into_owned(),
    }
}

/// From Excel's `sep=` line, or else from the last row, since headings may hold anything.
fn delimiter(text: &str) -> u8 {
    if let [b's', b'e', b'p', b'=', stated @ ..=127, b'\n', ..] = *text.as_bytes() {
        return stated;
    }
    let last = text.lines().rfind(|line| !line.trim().is_empty() && !line.starts_with('#')).unwrap_or_default();
    let unquoted: String = last.split('"').step_by(2).collect();
    let found = [b'\t', b';', b','].into_iter().find(|&byte| unquoted.as_bytes().contains(&byte));
    found.unwrap_or(if unquoted.trim().contains(' ') { b' ' } else { b',' })
}
