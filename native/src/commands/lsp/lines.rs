//! Converts between byte offsets and the protocol's positions, whose columns count UTF-16 code units.

use std::ops::Range;

use lsp_types::Position;

pub struct Lines<'s> {
    text: &'s str,
    /// The offset of each line. A line ends at `\n`, `\r\n` or `\r`.
    starts: Vec<usize>,
    /// For the end of each character outside ASCII: by how many the bytes up to it outnumber the code units.
    surpluses: Vec<(usize, usize)>,
}

impl<'s> Lines<'s> {
    pub fn new(text: &'s str) -> Self {
        let (mut starts, mut surpluses, mut surplus) = (vec![0], Vec::new(), 0);
        for (at, character) in text.char_indices() {
            let end = at + character.len_utf8();
            if character == '\n' || character == '\r' && !text[end..].starts_with('\n') {
                starts.push(end);
            } else if !character.is_ascii() {
                surplus += character.len_utf8() - character.len_utf16();
                surpluses.push((end, surplus));
            }
        }
        Self { text, starts, surpluses }
    }

    pub fn range(&self, bytes: Range<usize>) -> lsp_types::Range {
        lsp_types::Range::new(self.position(bytes.start), self.position(bytes.end))
    }

    pub fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.starts.partition_point(|&start| start <= offset) - 1;
        let column = self.units(offset.min(self.line(line).end)) - self.units(self.starts[line]);
        Position::new(line as u32, column as u32)
    }

    /// A position past the end of its line, or of the text, stands for that end.
    pub fn offset(&self, Position { line, character }: Position) -> usize {
        if line as usize >= self.starts.len() {
            return self.text.len();
        }
        let (line, mut units) = (self.line(line as usize), 0);
        let is_past = |&(_, passed): &(usize, char)| {
            units += passed.len_utf16();
            units > character as usize
        };
        self.text[line.clone()].char_indices().find(is_past).map_or(line.end, |(at, _)| line.start + at)
    }

    /// Without its line break.
    fn line(&self, line: usize) -> Range<usize> {
        let (start, end) = (self.starts[line], self.starts.get(line + 1).copied().unwrap_or(self.text.len()));
        start..start + self.text[start..end].trim_end_matches(['\n', '\r']).len()
    }

    /// The code units before an offset.
    fn units(&self, offset: usize) -> usize {
        let count = self.surpluses.partition_point(|&(end, _)| end <= offset);
        offset - count.checked_sub(1).map_or(0, |last| self.surpluses[last].1)
    }
}
