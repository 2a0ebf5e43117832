//! The completion list.

use egui::accesskit::Role;
use egui::text::{LayoutJob, TextWrapping};
use egui::{Align2, Color32, FontId, Frame, Id, Key, Margin, Rect, ScrollArea, Sense, Ui, WidgetInfo, vec2};
use tintype_ide::{Completion, CompletionKind, Completions};

use super::buffer::{Selection, UndoGroup};
use super::lookup::Lookup;
use super::text::is_word;
use super::{Editor, popup};
use crate::theme::{self, Palette};
use crate::worker::Complete;
use crate::{access, widgets};

const MAX_ROWS: usize = 8;
/// From a row's left edge to its label.
const LABEL_INSET: f32 = 24.0;

/// It lives while one word is typed, so candidates are computed once a word.
pub struct CompletionList {
    start: usize,
    items: Vec<Completion>,
    /// Set until the items have come.
    lookup: Option<Lookup<Completions>>,
    /// Whether it opens only if it has loops to offer.
    is_for_loops: bool,
    /// The prefix typed so far, and the items that match it.
    typed: String,
    shown: Vec<Completion>,
    chosen: usize,
    has_moved: bool,
    /// Whether a command opened it, and not typing.
    is_requested: bool,
    /// Whether Enter accepts an item: the list was requested or navigated, or it opened in the middle of a word.
    takes_enter: bool,
    rect: Rect,
    /// The widgets of the list and of the chosen item, once they have been drawn.
    ids: Option<[Id; 2]>,
}

impl CompletionList {
    fn narrow(&mut self, typed: &str) {
        self.shown = tintype_ide::filter_completions(&self.items, typed).into_iter().cloned().collect();
        // After a whole word, Enter must still break the line.
        let is_whole =
            self.shown.first().is_some_and(|first| first.label == typed && first.kind != CompletionKind::Directive);
        if is_whole && !self.is_requested {
            self.shown.clear();
        }
        (self.typed, self.chosen, self.has_moved) = (typed.to_owned(), 0, true);
    }
}

impl Editor {
    pub(super) fn is_list_open(&self) -> bool {
        self.completions.as_ref().is_some_and(|completions| !completions.shown.is_empty())
    }

    pub(super) fn list_ids(&self) -> Option<[Id; 2]> {
        self.completions.as_ref().filter(|list| !list.shown.is_empty())?.ids
    }

    pub(super) fn open_completions(&mut self, is_requested: bool) {
        self.ask_for_completions(is_requested, is_requested, false);
    }

    fn ask_for_completions(&mut self, is_requested: bool, takes_enter: bool, is_for_loops: bool) {
        let (text, head) = (self.buffer.text(), self.buffer.head());
        let start = text[..head].trim_end_matches(is_word).len();
        let is_in_number = text[start..head].starts_with(|first: char| first.is_ascii_digit());
        let lookup = match is_in_number {
            true => Lookup::Answered(Some(Completions::default())),
            false => Lookup::start(self.app.as_ref(), Complete { sources: self.sources(), offset: head }),
        };
        self.completions = Some(CompletionList {
            start,
            items: vec![],
            lookup: Some(lookup),
            is_for_loops,
            typed: text[start..head].into(),
            shown: vec![],
            chosen: 0,
            has_moved: true,
            is_requested,
            takes_enter,
            rect: Rect::NOTHING,
            ids: None,
        });
        self.collect_completions();
    }

    /// Fills the list, if its items have come. The word may have grown meanwhile.
    pub(super) fn collect_completions(&mut self) {
        let Some(list) = &mut self.completions else { return };
        let Some(answer) = list.lookup.as_mut().and_then(Lookup::take) else { return };
        (list.items, list.lookup) = (answer.items, None);
        list.narrow(&list.typed.clone());
        self.notice = (list.is_requested && list.shown.is_empty()).then_some("There is nothing to suggest here");
        self.completions.take_if(|it| it.is_for_loops && it.items.iter().all(|item| item.kind != CompletionKind::Loop));
    }

    /// Opens the list for a word, after a `.`, and where a directive wants a loop.
    pub(super) fn complete_after(&mut self, typed: &str) {
        let (before, after) = self.buffer.sides();
        // A list for loops that is still to come may well be empty, and the word then needs a list of its own.
        let is_open = self.completions.as_ref().is_some_and(|list| !list.is_for_loops || list.lookup.is_none());
        if is_open || typed.contains(super::text::BREAKS) {
            return;
        }
        if typed.ends_with(is_word) || (typed.ends_with('.') && !before.ends_with("..")) {
            let is_in_word = before.strip_suffix(typed).is_some_and(|rest| rest.ends_with(is_word));
            let splits_word = is_in_word && typed.ends_with(is_word) && after.starts_with(is_word);
            self.ask_for_completions(false, splits_word, false);
        } else if (before.ends_with('(') || before.ends_with(", ")) && before.contains('.') {
            self.ask_for_completions(false, false, true);
        }
    }

    /// Filters the list, or closes it if the cursor has left its word.
    pub(super) fn update_completions(&mut self) {
        let Some(completions) = &mut self.completions else { return };
        let typed = self.buffer.text().get(completions.start..self.buffer.head());
        match typed.filter(|typed| typed.chars().all(is_word) && self.buffer.selection().is_empty()) {
            Some(typed) if typed == completions.typed => {}
            Some(typed) if !typed.is_empty() => completions.narrow(typed),
            _ => self.completions = None,
        }
    }

    /// Returns whether the list consumed the key.
    pub(super) fn navigate_list(&mut self, key: Key) -> bool {
        let Some(list) = self.completions.as_mut().filter(|it| !it.shown.is_empty()) else { return false };
        let count = list.shown.len();
        list.chosen = match key {
            Key::ArrowDown => (list.chosen + 1) % count,
            Key::ArrowUp => (list.chosen + count - 1) % count,
            Key::PageDown => (list.chosen + MAX_ROWS).min(count - 1),
            Key::PageUp => list.chosen.saturating_sub(MAX_ROWS),
            // A partial directive is never valid, but any other partial word may be a new name.
            Key::Enter if !list.takes_enter && list.shown[list.chosen].kind != CompletionKind::Directive => {
                return false;
            }
            Key::Enter | Key::Tab => {
                self.accept();
                return true;
            }
            _ => return false,
        };
        (list.has_moved, list.takes_enter) = (true, true);
        true
    }

    fn accept(&mut self) {
        let Some(CompletionList { start, shown, chosen, .. }) = self.completions.take() else { return };
        let item = &shown[chosen];
        let rest = self.buffer.text()[self.buffer.head()..].trim_start_matches(is_word);
        let (end, call) =
            (self.buffer.text().len() - rest.len(), item.takes_arguments.filter(|_| !rest.starts_with('(')));
        let text = item.label.clone() + call.map_or("", |_| "()");
        self.buffer.replace(start..end, &text, UndoGroup::Single);
        if call == Some(true) {
            self.buffer.set_selection_after_edit(Selection::at(self.buffer.head() - 1));
            self.complete_after("(");
        }
    }

    pub(super) fn show_list(&mut self, ui: &Ui, font: &FontId, has_focus: bool) {
        // A press on the list takes the focus from the text.
        let is_under_pointer =
            |list: &CompletionList| ui.ctx().pointer_latest_pos().is_some_and(|at| list.rect.contains(at));
        self.completions.take_if(|list| !has_focus && !is_under_pointer(list));
        let Some(list) = self.completions.as_mut().filter(|it| !it.shown.is_empty()) else { return };
        let anchor = self.grid.caret(self.buffer.text(), list.start).translate(vec2(-LABEL_INSET - 5.0, 0.0));
        // Above an on-screen keyboard, a full list would cover the cursor's line.
        let max_rows =
            ((ui.ctx().content_rect().height() / 2.0 - 50.0) / row_height(ui)).clamp(2.0, MAX_ROWS as f32) as usize;
        let (width, height) = (popup::width(ui, 400.0), list.shown.len().min(max_rows) as f32 * row_height(ui));
        let mut clicked = None;
        list.rect = popup::beside(ui, self.id.with("list"), anchor, height + 70.0, Margin::same(4), |ui| {
            ui.set_width(width);
            ui.spacing_mut().item_spacing.y = 0.0;
            let rows = ScrollArea::vertical().animated(false).max_height(height).min_scrolled_height(height);
            rows.show(ui, |ui| {
                access::set_role(ui, Role::ListBox);
                ui.ctx().accesskit_node_builder(ui.unique_id(), |node| node.set_label("Suggestions"));
                for (index, item) in list.shown.iter().enumerate() {
                    let response = row(ui, index, item, font, index == list.chosen);
                    if index == list.chosen {
                        list.ids = Some([ui.unique_id(), response.id]);
                    }
                    if index == list.chosen && std::mem::take(&mut list.has_moved) {
                        response.scroll_to_me(None);
                    }
                    clicked = clicked.or(response.clicked().then_some(index));
                }
            });
            let about = &list.shown[list.chosen].documentation;
            if !about.is_empty() {
                ui.separator();
                Frame::new().inner_margin(Margin::symmetric(8, 5)).show(ui, |ui| widgets::note(ui, about));
            }
        });
        if let Some(index) = clicked {
            (list.chosen, self.wants_focus) = (index, true);
            self.accept();
        }
    }
}

fn row_height(ui: &Ui) -> f32 {
    theme::control_height(ui.ctx()) - 3.0
}

fn row(ui: &mut Ui, index: usize, item: &Completion, font: &FontId, is_chosen: bool) -> egui::Response {
    // An id of its own, so that a screen reader notices when another item comes first.
    let (_, rect) = ui.allocate_space(vec2(ui.available_width(), row_height(ui)));
    let response = ui.interact(rect, ui.scope_id().with((index, &item.label)), Sense::CLICK);
    response.widget_info(|| WidgetInfo::labeled(Role::ListBoxOption, true, &item.label));
    ui.ctx().accesskit_node_builder(response.id, |node| {
        node.set_selected(is_chosen);
        node.set_description(format!("{} {}", item.detail, item.documentation).trim());
    });
    if !ui.is_rect_visible(rect) {
        return response;
    }
    let (palette, painter) = (Palette::of(ui), ui.painter());
    if is_chosen || response.hovered() {
        painter.rect_filled(rect, 5, if is_chosen { palette.accent.gamma_multiply(0.16) } else { palette.hover });
    }
    painter.circle_filled(rect.left_center() + vec2(12.0, 0.0), 3.0, colour(item.kind, palette));
    let position = rect.left_center() + vec2(LABEL_INSET, 0.0);
    let label = painter.text(position, Align2::LEFT_CENTER, &item.label, font.clone(), palette.text);
    let mut detail = LayoutJob::simple_singleline(item.detail.clone(), FontId::monospace(11.0), palette.muted);
    detail.wrap = TextWrapping::truncate_at_width((rect.right() - label.right() - 28.0).max(0.0));
    let detail = painter.layout_job(detail);
    let corner = rect.right_center() - vec2(detail.size().x + 10.0, detail.size().y / 2.0);
    painter.galley(corner, detail, palette.muted);
    response
}

fn colour(kind: CompletionKind, palette: &Palette) -> Color32 {
    match kind {
        CompletionKind::Value => palette.faint,
        CompletionKind::Func => palette.calls,
        CompletionKind::Loop => palette.literals,
        CompletionKind::Function | CompletionKind::Directive | CompletionKind::Type => palette.types,
        CompletionKind::Keyword => palette.accent,
    }
}
