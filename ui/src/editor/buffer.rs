//! The text, its selection, and the undo history.

use std::ops::Range;

use tintype_runtime::{Edit, Span};

const MAX_UNDO_STEPS: usize = 2000;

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

/// Consecutive edits of one kind are undone together.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum UndoGroup {
    #[default]
    Single,
    Typing,
    Erasing,
    Stepping,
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
    undo_stack: Vec<Step>,
    redo_stack: Vec<Step>,
    undo_group: UndoGroup,
    /// The edits since the last [`sync`](Self::sync): each replaced range, and its new length.
    shifts: Vec<(Range<usize>, usize)>,
    /// If so, an edit only sets `has_refused`.
    pub is_read_only: bool,
    pub has_refused: bool,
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
        !self.undo_stack.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.redo_stack.is_empty()
    }

    /// Whether the text has been edited since the last [`sync`](Self::sync).
    pub fn has_changed(&self) -> bool {
        !self.shifts.is_empty()
    }

    /// Takes the caller's text. After the first call, a different text is an edit that can be undone.
    pub fn sync(&mut self, text: &str) {
        if self.revision == 0 {
            (self.text, self.revision) = (text.to_owned(), 1);
        } else if self.text != text {
            self.replace_all(text);
        }
        self.shifts.clear();
    }

    /// Maps a span of the caller's text through the edits since. The result is always safe to slice with.
    pub fn map_span(&self, span: Span) -> Range<usize> {
        let [start, end] = [span.start, span.end].map(|offset| {
            self.nearest(self.shifts.iter().fold(offset as usize, |at, (range, length)| shifted(at, range, *length)))
        });
        start..end.max(start)
    }

    pub fn select(&mut self, selection: impl Into<Selection>) {
        let selection = self.nearest_selection(selection.into());
        if selection != self.selection {
            (self.selection, self.undo_group) = (selection, UndoGroup::Single);
        }
    }

    /// Sets the selection after the last edit, which a redo restores too.
    pub fn set_selection_after_edit(&mut self, selection: impl Into<Selection>) {
        if self.is_read_only {
            return;
        }
        self.selection = self.nearest_selection(selection.into());
        self.undo_stack.last_mut().into_iter().for_each(|step| step.after = self.selection);
    }

    /// Makes the next edit start a new undo step.
    pub fn end_undo_group(&mut self) {
        self.undo_group = UndoGroup::Single;
    }

    /// Leaves the cursor after the new text.
    pub fn replace(&mut self, range: Range<usize>, text: &str, undo_group: UndoGroup) {
        self.has_refused = self.is_read_only;
        if self.is_read_only || (range.is_empty() && text.is_empty()) {
            return;
        }
        if undo_group == UndoGroup::Single || undo_group != self.undo_group {
            self.undo_stack.drain(..(self.undo_stack.len() + 1).saturating_sub(MAX_UNDO_STEPS));
            self.undo_stack.push(Step { changes: vec![], before: self.selection, after: self.selection });
        }
        let change = Change { at: range.start, removed: self.text[range.clone()].to_owned(), inserted: text.into() };
        self.splice(range.clone(), text);
        self.undo_stack.last_mut().expect("an undo group has a step").changes.push(change);
        self.redo_stack.clear();
        self.undo_group = undo_group;
        self.set_selection_after_edit(Selection::at(range.start + text.len()));
    }

    /// Applies sorted edits as one undo step, and maps the selection through them. Edits that don't fit the text are
    /// ignored.
    pub fn apply(&mut self, edits: &[Edit]) {
        let Some((first, last)) = edits.first().zip(edits.last()) else { return };
        let (mut inserted, mut copied_to) = (String::new(), first.span.start as usize);
        for edit in edits {
            let kept = self.text.get(edit.span.range()).and(self.text.get(copied_to..edit.span.start as usize));
            let Some(kept) = kept else { return };
            inserted.extend([kept, &edit.text]);
            copied_to = edit.span.end as usize;
        }
        let (selection, start) = (self.selection, self.selection.range().start);
        let [anchor, head] = [selection.anchor, selection.head].map(|offset| {
            // Text that is inserted at the start of a selection becomes part of it.
            let stays = |edit: &&Edit| !selection.is_empty() && offset == start && edit.span.start as usize == start;
            let moving = edits.iter().rev().filter(|edit| !stays(edit));
            moving.fold(offset, |at, edit| shifted(at, &edit.span.range(), edit.text.len()))
        });
        self.replace(first.span.to(last.span).range(), &inserted, UndoGroup::Single);
        self.set_selection_after_edit(Selection { anchor, head });
    }

    /// Replaces only what lies between the common prefix and suffix.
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
        let Some(step) = self.undo_stack.pop() else { return };
        for Change { at, removed, inserted } in step.changes.iter().rev() {
            self.splice(*at..at + inserted.len(), removed);
        }
        (self.selection, self.undo_group) = (step.before, UndoGroup::Single);
        self.redo_stack.push(step);
    }

    pub fn redo(&mut self) {
        let Some(step) = self.redo_stack.pop() else { return };
        for Change { at, removed, inserted } in &step.changes {
            self.splice(*at..at + removed.len(), inserted);
        }
        (self.selection, self.undo_group) = (step.after, UndoGroup::Single);
        self.undo_stack.push(step);
    }

    fn splice(&mut self, range: Range<usize>, text: &str) {
        self.text.replace_range(range.clone(), text);
        self.shifts.push((range, text.len()));
        self.revision += 1;
    }

    fn nearest_selection(&self, selection: Selection) -> Selection {
        Selection { anchor: self.nearest(selection.anchor), head: self.nearest(selection.head) }
    }

    /// The nearest valid cursor offset: not inside a character or a `\r\n`.
    fn nearest(&self, offset: usize) -> usize {
        let offset = self.text.floor_char_boundary(offset);
        offset - usize::from(self.text[..offset].ends_with('\r') && self.text[offset..].starts_with('\n'))
    }
}

/// Where `offset` goes when `range` is replaced by `length` bytes.
fn shifted(offset: usize, range: &Range<usize>, length: usize) -> usize {
    if offset >= range.end { offset - range.len() + length } else { offset.min(range.start + length) }
}
