//! The boundaries of characters, words and lines. A line ends in `\n`, `\r\n` or `\r`.

use std::ops::Range;

pub const BREAKS: [char; 2] = ['\n', '\r'];
pub const SPACES: [char; 2] = [' ', '\t'];

pub fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The line ending that the text uses.
pub fn line_break(text: &str) -> &'static str {
    match text.find(BREAKS).map(|at| &text[at..]) {
        Some(rest) if rest.starts_with("\r\n") => "\r\n",
        Some(rest) if rest.starts_with('\r') => "\r",
        _ => "\n",
    }
}

/// The line that holds `offset`, without its break.
pub fn line_at(text: &str, offset: usize) -> Range<usize> {
    let start = text[..offset].rfind(BREAKS).map_or(0, |at| at + 1);
    start..text[offset..].find(BREAKS).map_or(text.len(), |at| offset + at)
}

/// The lines that `range` touches, without their breaks. A line at whose start the range ends is excluded.
pub fn lines_in(text: &str, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::successors(Some(line_at(text, range.start)), move |line| {
        let start = next_character(text, line.end);
        (start > line.end && start < range.end).then(|| line_at(text, start))
    })
}

pub fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches(SPACES).len()]
}

pub fn previous_character(text: &str, offset: usize) -> usize {
    let before = &text[..offset];
    offset - if before.ends_with("\r\n") { 2 } else { before.chars().next_back().map_or(0, char::len_utf8) }
}

pub fn next_character(text: &str, offset: usize) -> usize {
    let after = &text[offset..];
    offset + if after.starts_with("\r\n") { 2 } else { after.chars().next().map_or(0, char::len_utf8) }
}

/// Whether `other` continues a run of word characters, or of punctuation, that has `first`.
fn is_alike(first: char, other: char) -> bool {
    is_word(first) == is_word(other) && !other.is_whitespace()
}

pub fn previous_word(text: &str, offset: usize) -> usize {
    let before = text[..offset].trim_end_matches(SPACES);
    match before.chars().next_back() {
        Some(last) if !last.is_whitespace() => before.trim_end_matches(|other| is_alike(last, other)).len(),
        _ if before.len() < offset => before.len(),
        _ => previous_character(text, offset),
    }
}

pub fn next_word(text: &str, offset: usize) -> usize {
    let after = text[offset..].trim_start_matches(SPACES);
    match after.chars().next() {
        Some(first) if !first.is_whitespace() => text.len() - after.trim_start_matches(|it| is_alike(first, it)).len(),
        _ if offset + after.len() < text.len() => text.len() - after.len(),
        _ => next_character(text, offset),
    }
}

/// The word that touches `offset`, or else the character after it.
pub fn word_at(text: &str, offset: usize) -> Range<usize> {
    let start = text[..offset].trim_end_matches(is_word).len();
    let end = text.len() - text[offset..].trim_start_matches(is_word).len();
    if start < end { start..end } else { offset..next_character(text, offset).min(line_at(text, offset).end) }
}
