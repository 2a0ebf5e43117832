//! The text, the selection in it, and the history of both.

use std::ops::Range;

use tintype_runtime::{Edit, Span};

const MOST_STEPS: usize = 2000;

/// Byte offsets. The cursor is at the head.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    pub anchor: usize,
    pub head: usize,
}

impl Selection {
    pub fn at(offset: usize) -> Self {
        Self { anchor: offset, head: offset }
    }

    pub fn range(self) -> Range<usize> {
        self.anchor.min(self.head)..self.anchor.max(self.head)
    }

    pub fn is_empty(self) -> bool {
        self.anchor == self.head
    }
}

impl From<Range<usize>> for Selection {
    fn from(range: Range<usize>) -> Self {
        Self { anchor: range.start, head: range.end }
    }
}

/// Edits of one kind in a row are undone together.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Streak {
    #[default]
    Alone,
    Typing,
    Erasing,
}

struct Change {
    at: usize,
    removed: String,
    inserted: String,
}

struct Step {
    changes: Vec<Change>,
    before: Selection,
    after: Selection,
}

#[derive(Default)]
pub struct Buffer {
    text: String,
    selection: Selection,
    /// Counts the changes of the text.
    revision: u64,
    done: Vec<Step>,
    undone: Vec<Step>,
    streak: Streak,
    /// Each range that has been replaced since the host last gave its text, and its new length.
    shifts: Vec<(Range<usize>, usize)>,
}

impl Buffer {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn selection(&self) -> Selection {
        self.selection
    }

    pub fn head(&self) -> usize {
        self.selection.head
    }

    pub fn selected(&self) -> &str {
        &self.text[self.selection.range()]
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn can_undo(&self) -> bool {
        !self.done.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.undone.is_empty()
    }

    /// Whether the text is no longer the host's.
    pub fn has_changed(&self) -> bool {
        !self.shifts.is_empty()
    }

    /// Takes the host's text. After the first, a different one is an edit like any other.
    pub fn take_from_host(&mut self, text: &str) {
        if self.revision == 0 {
            (self.text, self.revision) = (text.to_owned(), 1);
        } else if self.text != text {
            self.replace_all(text);
        }
        self.shifts.clear();
    }

    /// Where a span of the host's text is now. It is safe to slice with, whatever it was.
    pub fn follow(&self, span: Span) -> Range<usize> {
        let [start, end] = [span.start, span.end].map(|offset| {
            self.nearest(self.shifts.iter().fold(offset as usize, |at, (range, length)| shifted(at, range, *length)))
        });
        start..end.max(start)
    }

    pub fn select(&mut self, selection: impl Into<Selection>) {
        let selection = self.nearest_selection(selection.into());
        if selection != self.selection {
            (self.selection, self.streak) = (selection, Streak::Alone);
        }
    }

    /// Sets the selection that the last edit leaves.
    pub fn leave(&mut self, selection: impl Into<Selection>) {
        self.selection = self.nearest_selection(selection.into());
        self.done.last_mut().into_iter().for_each(|step| step.after = self.selection);
    }

    /// Makes the next edit a step of its own.
    pub fn end_streak(&mut self) {
        self.streak = Streak::Alone;
    }

    /// Leaves the cursor after the new text.
    pub fn replace(&mut self, range: Range<usize>, text: &str, streak: Streak) {
        if range.is_empty() && text.is_empty() {
            return;
        }
        if streak == Streak::Alone || streak != self.streak {
            self.done.drain(..(self.done.len() + 1).saturating_sub(MOST_STEPS));
            self.done.push(Step { changes: vec![], before: self.selection, after: self.selection });
        }
        let change = Change { at: range.start, removed: self.text[range.clone()].to_owned(), inserted: text.into() };
        self.splice(range.clone(), text);
        self.done.last_mut().expect("a streak has a step").changes.push(change);
        self.undone.clear();
        self.streak = streak;
        self.leave(Selection::at(range.start + text.len()));
    }

    /// Makes edits that are in order, as one step, and carries the selection along. Those for another text do nothing.
    pub fn apply(&mut self, edits: &[Edit]) {
        let Some((first, last)) = edits.first().zip(edits.last()) else { return };
        let (mut inserted, mut done) = (String::new(), first.span.start as usize);
        for edit in edits {
            let kept = self.text.get(edit.span.range()).and(self.text.get(done..edit.span.start as usize));
            let Some(kept) = kept else { return };
            inserted.extend([kept, &edit.text]);
            done = edit.span.end as usize;
        }
        let (selection, start) = (self.selection, self.selection.range().start);
        let [anchor, head] = [selection.anchor, selection.head].map(|offset| {
            // What is put in at the start of a selection joins it.
            let stays = |edit: &&Edit| !selection.is_empty() && offset == start && edit.span.start as usize == start;
            let moving = edits.iter().rev().filter(|edit| !stays(edit));
            moving.fold(offset, |at, edit| shifted(at, &edit.span.range(), edit.text.len()))
        });
        self.replace(first.span.to(last.span).range(), &inserted, Streak::Alone);
        self.leave(Selection { anchor, head });
    }

    /// Changes only the part that differs.
    pub fn replace_all(&mut self, text: &str) {
        let same = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
            pairs.take_while(|(old, new)| old == new).map(|(old, _)| old.len_utf8()).sum()
        };
        let start = same(&mut self.text.chars().zip(text.chars()));
        let tail = same(&mut self.text[start..].chars().rev().zip(text[start..].chars().rev()));
        if self.text != text {
            let span = (start..self.text.len() - tail).into();
            self.apply(&[Edit { span, text: text[start..text.len() - tail].to_owned() }]);
        }
    }

    pub fn undo(&mut self) {
        let Some(step) = self.done.pop() else { return };
        for Change { at, removed, inserted } in step.changes.iter().rev() {
            self.splice(*at..at + inserted.len(), removed);
        }
        (self.selection, self.streak) = (step.before, Streak::Alone);
        self.undone.push(step);
    }

    pub fn redo(&mut self) {
        let Some(step) = self.undone.pop() else { return };
        for Change { at, removed, inserted } in &step.changes {
            self.splice(*at..at + removed.len(), inserted);
        }
        (self.selection, self.streak) = (step.after, Streak::Alone);
        self.done.push(step);
    }

    fn splice(&mut self, range: Range<usize>, text: &str) {
        self.text.replace_range(range.clone(), text);
        self.shifts.push((range, text.len()));
        self.revision += 1;
    }

    fn nearest_selection(&self, selection: Selection) -> Selection {
        Selection { anchor: self.nearest(selection.anchor), head: self.nearest(selection.head) }
    }

    /// A place where a cursor can be: not inside a character or a `\r\n`.
    fn nearest(&self, offset: usize) -> usize {
        let offset = self.text.floor_char_boundary(offset);
        offset - usize::from(self.text[..offset].ends_with('\r') && self.text[offset..].starts_with('\n'))
    }
}

/// Where `offset` goes when `range` is replaced by `length` bytes.
fn shifted(offset: usize, range: &Range<usize>, length: usize) -> usize {
    if offset >= range.end { offset - range.len() + length } else { offset.min(range.start + length) }
}
