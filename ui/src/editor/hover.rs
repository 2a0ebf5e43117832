//! The hover card: the problems under the pointer with their fixes, and the documentation of the word there.

use std::ops::Range;

use egui::text::LayoutJob;
use egui::{FontId, Label, Margin, Pos2, Rect, TextFormat, Ui, Vec2, vec2};
use tintype_ide::{Highlighting, Hover};
use tintype_runtime::{Diagnostic, Fix};

use super::lookup::Lookup;
use super::text::{line_at, word_at};
use super::{Editor, Inputs, popup};
use crate::access;
use crate::engine::Run;
use crate::model::problems;
use crate::theme::Palette;
use crate::widgets::{self, prose};
use crate::worker::Describe;

/// How long the pointer must rest before the card opens, in seconds.
const HOVER_DELAY: f32 = 0.35;
const TOPIC_WIDTH: f32 = 72.0;

pub struct HoverCard {
    /// The text's revision when the card opened.
    revision: u64,
    range: Range<usize>,
    problems: Vec<Diagnostic>,
    meaning: Option<Hover>,
    /// Set until the meaning has come.
    lookup: Option<Lookup<Option<Hover>>>,
    /// The card stays open while the pointer is here or on the card. `None` if a command opened it.
    anchor_rect: Option<Rect>,
    rect: Rect,
}

impl HoverCard {
    pub fn shows(&self) -> bool {
        !self.problems.is_empty() || self.meaning.is_some()
    }
}

impl Editor {
    fn card_for(&self, range: Range<usize>, inputs: &Inputs) -> HoverCard {
        let touches = |diagnostic: &&Diagnostic| {
            let bytes = diagnostic.span.map(|span| self.buffer.map_span(span));
            bytes.is_some_and(|bytes| bytes.start < range.end && range.start < bytes.end.max(bytes.start + 1))
        };
        let problems = inputs.diagnostics.iter().filter(touches).take(4).cloned().collect();
        HoverCard {
            revision: self.buffer.revision(),
            range,
            problems,
            meaning: None,
            lookup: None,
            anchor_rect: None,
            rect: Rect::NOTHING,
        }
    }

    /// Shows the problems at `offset` until the next key or click.
    pub(super) fn pin_card(&mut self, offset: usize, inputs: &Inputs) {
        self.card = Some(self.card_for(offset..offset + 1, inputs)).filter(HoverCard::shows);
    }

    /// Shows what the pointer would find at the cursor, until the next key or click.
    pub(super) fn explain(&mut self, inputs: &Inputs) {
        let word = word_at(self.buffer.text(), self.buffer.head());
        let lookup = Some(self.describe_word(word.start, inputs));
        self.card = Some(HoverCard { lookup, ..self.card_for(word, inputs) });
    }

    fn describe_word(&self, offset: usize, inputs: &Inputs) -> Lookup<Option<Hover>> {
        let question = Describe { sources: self.sources(), offset, run: inputs.run.map(Run::subject) };
        Lookup::start(self.app.as_ref(), question)
    }

    fn card_under(&self, at: Pos2, inputs: &Inputs) -> Option<HoverCard> {
        let (text, row) = (self.buffer.text(), self.grid.row_at(at.y));
        let cell = Rect::from_x_y_ranges(at.x - 8.0..=at.x + 8.0, self.grid.top_of(row)..=self.grid.top_of(row + 1));
        if !cell.contains(at) {
            return None;
        }
        if self.is_on_numbers(at) {
            return Some(HoverCard {
                anchor_rect: Some(cell),
                ..self.card_for(line_at(text, self.grid.rows[row].bytes.start), inputs)
            });
        }
        let offset = self.grid.character_at(text, row, at.x)?;
        let word = word_at(text, offset);
        let (range, lookup) = if word.contains(&offset) {
            (word, Some(self.describe_word(offset, inputs)))
        } else {
            (offset..text.ceil_char_boundary(offset + 1), None)
        };
        let anchor_rect = self.grid.rects(text, range.clone(), row..row + 1).next();
        Some(HoverCard { lookup, anchor_rect, ..self.card_for(range, inputs) })
    }

    pub(super) fn show_card(&mut self, ui: &Ui, area: &egui::Response, inputs: &Inputs) {
        let pointer = ui.input(|input| input.pointer.clone());
        self.is_pointer_idle = area.clicked() || (self.is_pointer_idle && pointer.delta() == Vec2::ZERO);
        let (revision, at) = (self.buffer.revision(), pointer.latest_pos());
        self.card.take_if(|card| {
            let is_near =
                |anchor_rect: Rect| at.is_some_and(|at| anchor_rect.contains(at) || card.rect.expand(6.0).contains(at));
            card.revision != revision || card.anchor_rect.is_some_and(|anchor_rect| !is_near(anchor_rect))
        });
        let is_busy = self.is_pointer_idle || pointer.any_down() || self.is_list_open() || area.context_menu_opened();
        if let Some(at) = area.hover_pos().filter(|_| self.card.is_none() && !is_busy) {
            match HOVER_DELAY - pointer.time_since_last_movement().min(pointer.time_since_last_click()) {
                wait if wait > 0.0 => ui.ctx().request_repaint_after_secs(wait),
                _ => self.card = self.card_under(at, inputs),
            }
        }
        if let Some(card) = &mut self.card
            && let Some(meaning) = card.lookup.as_mut().and_then(Lookup::take)
        {
            (card.meaning, card.lookup) = (meaning, None);
            if card.anchor_rect.is_none() && !card.shows() {
                (self.card, self.notice) = (None, Some("There is nothing to explain here"));
            }
        }
        let Some(card) = self.card.as_mut().filter(|card| card.shows()) else { return };
        let anchor = card.anchor_rect.unwrap_or_else(|| self.grid.caret(self.buffer.text(), card.range.start));
        let (id, mut chosen) = (self.id.with(("card", card.range.start, revision)), None);
        card.rect = popup::beside(ui, id, anchor.translate(vec2(-13.0, 0.0)), 170.0, Margin::symmetric(12, 10), |ui| {
            ui.set_max_width(popup::width(ui, 440.0));
            ui.spacing_mut().item_spacing = vec2(8.0, 5.0);
            if card.anchor_rect.is_none() {
                access::announce_all(ui);
            }
            for (index, diagnostic) in card.problems.iter().enumerate() {
                ui.add_space(if index > 0 { 6.0 } else { 0.0 });
                chosen = problem(ui, diagnostic, self.buffer.text()).cloned().or(chosen.take());
            }
            if let Some(hover) = &card.meaning {
                ui.add_space(if card.problems.is_empty() { 0.0 } else { 8.0 });
                meaning(ui, hover);
            }
        });
        if let Some(fix) = chosen {
            self.apply_fix(&fix);
        }
    }
}

/// Returns the fix that was clicked.
fn problem<'d>(ui: &mut Ui, diagnostic: &'d Diagnostic, text: &str) -> Option<&'d Fix> {
    let (palette, mut chosen) = (Palette::of(ui), None);
    ui.horizontal_top(|ui| {
        widgets::dot(ui, palette.severity(diagnostic.severity));
        ui.vertical(|ui| {
            ui.add(Label::new(prose(&diagnostic.message, palette.text)).wrap());
            problems::notes(text.into(), diagnostic).for_each(|note| _ = widgets::note(ui, &note));
            for fix in &diagnostic.fixes {
                if ui.button(prose(&fix.title, palette.accent)).clicked() {
                    chosen = Some(fix);
                }
            }
        });
    });
    chosen
}

fn meaning(ui: &mut Ui, hover: &Hover) {
    let palette = Palette::of(ui);
    let mut signature = LayoutJob::default();
    for (piece, highlight) in Highlighting::of(&hover.signature).runs(0..hover.signature.len()) {
        let format = TextFormat::simple(FontId::monospace(12.5), palette.highlight(highlight));
        signature.append(&hover.signature[piece], 0.0, format);
    }
    ui.add(Label::new(signature).wrap());
    if !hover.documentation.is_empty() {
        widgets::note(ui, &hover.documentation);
    }
    ui.spacing_mut().interact_size.y = 0.0;
    for (topic, fact) in &hover.facts {
        ui.horizontal_top(|ui| {
            let taken = ui.label(prose(topic, palette.muted)).rect.width();
            ui.add_space((TOPIC_WIDTH - taken - 8.0).max(0.0));
            ui.add(Label::new(prose(fact, palette.text)).wrap());
        });
    }
}
