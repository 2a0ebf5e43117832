//! The bar for finding and replacing.

use std::ops::Range;

use egui::accesskit::Live;
use egui::text::{CCursor, CCursorRange};
use egui::{
    Align, Align2, Color32, Event, FontId, Frame, Id, Key, Layout, Margin, RichText, Shape, Stroke, TextEdit,
    TextStyle, Ui, vec2,
};
use tintype_runtime::Edit;

use super::buffer::UndoGroup;
use super::text::BREAKS;
use super::{Action, Editor};
use crate::access;
use crate::theme::{self, Palette};
use crate::widgets::{Icon, icon_button, quiet_button};

#[derive(Default)]
pub struct FindBar {
    is_open: bool,
    shows_replacement: bool,
    wants_focus: bool,
    /// The field that last had the focus.
    focused_field: Option<Id>,
    query: String,
    replacement: String,
    matches_case: bool,
    /// The start of each match, and the revision of the text that was searched.
    starts: Vec<usize>,
    revision: u64,
}

impl FindBar {
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn has_field(&self, id: Id) -> bool {
        self.focused_field == Some(id)
    }

    /// Returns whether it was open.
    pub fn close(&mut self) -> bool {
        std::mem::take(&mut self.is_open)
    }

    /// The matches that overlap `bytes`. There are none while the bar is closed.
    pub fn matches_in(&self, bytes: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let first = self.starts.partition_point(|start| start + self.query.len() <= bytes.start);
        let starts = self.starts[first..].iter().take_while(move |&&start| self.is_open && start < bytes.end);
        starts.map(|&start| start..start + self.query.len())
    }

    fn search(&mut self, text: &str, revision: u64) {
        // Case folding skips letters whose UTF-8 length would change, so that offsets stay valid.
        let lower = |letter: char| letter.to_lowercase().next().filter(|it| it.len_utf8() == letter.len_utf8());
        let fold = |text: &str| -> String {
            text.chars().map(|letter| lower(letter).filter(|_| !self.matches_case).unwrap_or(letter)).collect()
        };
        let (text, query) = (fold(text), fold(&self.query));
        self.starts = text.match_indices(&query).take_while(|_| !query.is_empty()).map(|(at, _)| at).collect();
        self.revision = revision;
    }
}

impl Editor {
    pub(super) fn open_find_bar(&mut self, shows_replacement: bool) {
        let selected = self.buffer.selected();
        if !selected.is_empty() && !selected.contains(BREAKS) {
            self.find_bar.query = selected.to_owned();
        }
        let find_bar = &mut self.find_bar;
        (find_bar.is_open, find_bar.wants_focus, find_bar.shows_replacement) = (true, true, shows_replacement);
        find_bar.search(self.buffer.text(), self.buffer.revision());
        self.wants_focus = false;
    }

    pub(super) fn update_matches(&mut self) {
        if self.find_bar.is_open && self.find_bar.revision != self.buffer.revision() {
            self.find_bar.search(self.buffer.text(), self.buffer.revision());
        }
    }

    pub(super) fn find_again(&mut self, is_forwards: bool) {
        let selection = self.buffer.selection().range();
        self.find_from(if is_forwards { selection.end } else { selection.start }, is_forwards);
    }

    /// Wraps round at either end.
    fn find_from(&mut self, offset: usize, is_forwards: bool) {
        self.find_bar.search(self.buffer.text(), self.buffer.revision());
        let FindBar { starts, query, .. } = &self.find_bar;
        if !starts.is_empty() {
            let next = starts.partition_point(|&start| start < offset);
            let start = starts[if is_forwards { next } else { next + starts.len() - 1 } % starts.len()];
            self.jump_to((start..start + query.len()).into());
        }
    }

    /// The index of the selected match.
    fn current_match(&self) -> Option<usize> {
        let selection = self.buffer.selection().range();
        self.find_bar
            .starts
            .binary_search(&selection.start)
            .ok()
            .filter(|_| selection.len() == self.find_bar.query.len())
    }

    fn replace_one(&mut self) {
        if self.current_match().is_some() {
            self.buffer.replace(self.buffer.selection().range(), &self.find_bar.replacement, UndoGroup::Single);
        }
        self.find_again(true);
    }

    fn replace_all(&mut self) {
        let edit = |found: Range<usize>| Edit { span: found.into(), text: self.find_bar.replacement.clone() };
        let edits: Vec<Edit> = self.find_bar.matches_in(0..usize::MAX).map(edit).collect();
        self.buffer.apply(&edits);
        self.wants_focus = true;
    }

    pub(super) fn show_find_bar(&mut self, ui: &mut Ui) {
        if !self.find_bar.is_open {
            return;
        }
        self.update_matches();
        let bar = Frame::new().inner_margin(Margin::symmetric(10, 8)).show(ui, |ui| {
            ui.spacing_mut().item_spacing = vec2(2.0, 6.0);
            let size = vec2(ui.available_width(), theme::control_height(ui.ctx()));
            access::set_role(ui, egui::Role::Search);
            // So Tab goes from the query straight to the replacement.
            if self.find_bar.shows_replacement {
                access::keep_order(ui);
            }
            ui.allocate_ui_with_layout(size, Layout::right_to_left(Align::Center), |ui| self.query_line(ui));
            if self.find_bar.shows_replacement {
                ui.allocate_ui_with_layout(size, Layout::left_to_right(Align::Center), |ui| self.replacement_line(ui));
            }
        });
        let rect = bar.response.rect;
        ui.painter().hline(rect.x_range(), rect.bottom(), Stroke::new(1.0, Palette::of(ui).line));
    }

    fn query_line(&mut self, ui: &mut Ui) {
        if icon_button(Icon::Close, "Close find").show(ui).clicked() {
            self.wants_focus = self.find_bar.close();
        }
        if quiet_button(None, "Replace").selected(self.find_bar.shows_replacement).show(ui).clicked() {
            self.find_bar.shows_replacement ^= true;
        }
        let case = quiet_button(None, "Aa").selected(self.find_bar.matches_case).show(ui).on_hover_text("Match case");
        self.find_bar.matches_case ^= case.clicked();
        for (is_forwards, name) in [(true, "Next match"), (false, "Previous match")] {
            if arrow_button(ui, is_forwards, name).clicked() {
                self.find_again(is_forwards);
            }
        }
        ui.add_space(6.0);
        let mut output = field(ui, &mut self.find_bar.query, "Find", ui.available_width());
        let (response, palette) = (output.response.response.clone(), Palette::of(ui));
        if std::mem::take(&mut self.find_bar.wants_focus) {
            let all = CCursorRange::two(CCursor::new(0), CCursor::end_of_str(&self.find_bar.query));
            output.state.cursor.set_char_range(Some(all));
            output.state.store(ui.ctx(), response.id);
            response.request_focus();
        }
        if response.changed() || case.clicked() {
            self.find_from(self.buffer.selection().range().start, true);
        }
        if let Some(shift) = self.handle_field_keys(ui, &response) {
            self.find_again(!shift);
        }
        let count = match (self.current_match(), self.find_bar.starts.len()) {
            (_, 0) if self.find_bar.query.is_empty() => return,
            (_, 0) => RichText::new("No match").color(palette.error),
            (Some(current), count) => RichText::new(format!("{} of {count}", current + 1)).color(palette.muted),
            (None, count) => RichText::new(format!("{count} found")).color(palette.muted),
        };
        let corner = Align2::RIGHT_CENTER
            .align_size_within_rect(vec2(80.0, theme::control_height(ui.ctx())), response.rect.shrink2(vec2(8.0, 0.0)));
        let inside = egui::UiBuilder::new().max_rect(corner).layout(Layout::right_to_left(Align::Center));
        access::announce(&ui.new_child(inside).label(count.small()), Live::Polite);
    }

    /// Laid out from left to right, so that Tab goes straight from the query's field to this one.
    fn replacement_line(&mut self, ui: &mut Ui) {
        const GAP: f32 = 4.0;
        let (font, spacing) = (TextStyle::Button.resolve(ui.style()), ui.spacing().clone());
        let buttons = ["Replace one", "Replace all"].map(|name| {
            let text = ui.painter().layout_no_wrap(name.into(), font.clone(), Color32::PLACEHOLDER);
            text.size().x.ceil() + 2.0 * spacing.button_padding.x + spacing.item_spacing.x + GAP
        });
        let width = ui.available_width() - buttons.iter().sum::<f32>();
        let response = field(ui, &mut self.find_bar.replacement, "Replace with", width).response.response;
        let is_entered = self.handle_field_keys(ui, &response).is_some();
        ui.add_space(GAP);
        if ui.button("Replace one").clicked() || is_entered {
            self.replace_one();
        }
        ui.add_space(GAP);
        if ui.button("Replace all").clicked() {
            self.replace_all();
        }
    }

    /// If Enter was pressed in the field, gives whether Shift was too.
    fn handle_field_keys(&mut self, ui: &Ui, field: &egui::Response) -> Option<bool> {
        let mut entered = None;
        if field.has_focus() {
            self.find_bar.focused_field = Some(field.id);
        }
        for event in
            ui.input(|input| input.events.clone()).into_iter().filter(|_| field.has_focus() || field.lost_focus())
        {
            let Event::Key { key, pressed: true, modifiers, .. } = event else { continue };
            match (key, Action::for_key(modifiers, key)) {
                (Key::Escape, _) => self.wants_focus = self.find_bar.close(),
                (Key::Enter, _) => entered = Some(modifiers.shift),
                (_, Some(Action::FindNext)) => self.find_again(true),
                (_, Some(Action::FindPrevious)) => self.find_again(false),
                (_, Some(action @ (Action::Find | Action::Replace))) => self.open_find_bar(action == Action::Replace),
                _ => {}
            }
        }
        entered
    }
}

fn field(ui: &mut Ui, text: &mut String, name: &str, width: f32) -> egui::text_edit::TextEditOutput {
    let field = TextEdit::singleline(text).id_salt(name).hint_text(name).font(FontId::monospace(12.5)).return_key(None);
    let padding = ((theme::control_height(ui.ctx()) - 18.0) / 2.0) as i8;
    let output = field.margin(Margin::symmetric(8, padding)).desired_width(width).show(ui);
    output.response.response.clone().accessible_name(name);
    output
}

fn arrow_button(ui: &mut Ui, points_down: bool, name: &str) -> egui::Response {
    let height = theme::control_height(ui.ctx());
    let (rect, response) = ui.allocate_exact_size(vec2(height - 2.0, height), egui::Sense::click());
    response.widget_info(|| egui::WidgetInfo::labeled(egui::accesskit::Role::Button, true, name));
    let (palette, tip) = (Palette::of(ui), if points_down { 2.0 } else { -2.0 });
    if response.hovered() {
        ui.painter().rect_filled(rect, theme::RADIUS, palette.hover);
    }
    let points = [vec2(-4.0, -tip), vec2(0.0, tip), vec2(4.0, -tip)].map(|offset| rect.center() + offset);
    ui.painter().add(Shape::line(points.into(), Stroke::new(1.3, palette.muted)));
    response.on_hover_text(name)
}
