//! The source editor. It draws only the rows that show, and asks [`tintype_ide`] about the language.

mod action;
mod assistive;
mod buffer;
mod completion;
mod editing;
mod find;
mod grid;
mod handles;
mod hover;
mod keyboard;
mod lookup;
mod numbers;
mod paint;
mod pointer;
mod popup;
mod text;

use std::ops::Range;
use std::sync::Arc;

use egui::output::IMEOutput;
use egui::style::ScrollAnimation;
use egui::text_edit::TextEditState;
use egui::{Align, Color32, Context, FontId, IMEPurpose, Id, Margin, Rect, ScrollArea, Sense, TextStyle, Ui, vec2};
use tintype_ide::Highlighting;
use tintype_runtime::{Diagnostic, Fix, Imports, Span};

pub use action::Action;

use crate::context::AppHandle;
use crate::engine::Run;
use crate::worker::Sources;
use crate::{access, widgets};
use buffer::{Buffer, Selection};

const LINE_HEIGHT: f32 = 21.0;
/// Above the first row, and to the right of the longest.
const PADDING: f32 = 14.0;
/// To the left of the line numbers, for the marks of problems, and between the numbers and the text.
const MARK_WIDTH: f32 = 20.0;
const NUMBER_GAP: f32 = 16.0;
const MIN_COLUMNS: usize = 16;

/// What to show with the text. Spans refer to the text that [`Editor::show`] is given.
#[derive(Clone, Copy, Default)]
pub struct Inputs<'a> {
    pub diagnostics: &'a [Diagnostic],
    /// Supplies the regions and the schedule for hovers. It may be of an older text.
    pub run: Option<&'a Run>,
    /// Spans whose lines are highlighted.
    pub marked: &'a [Span],
}

/// Offsets are in bytes, and lines count from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Response {
    pub changed: bool,
    pub has_focus: bool,
    pub cursor: usize,
    pub cursor_line: usize,
    pub pointer_line: Option<usize>,
    /// A definition that was asked for, and is in another file.
    pub elsewhere: Option<Span>,
}

/// How the cursor is brought into view.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scroll {
    IntoView,
    ToMiddleIfHidden,
}

/// What a caller asked for between frames.
enum Request {
    Act(Action),
    Fix(Fix),
    Reveal(Span),
}

/// Holds the undo history of one document: make a new one for the next.
pub struct Editor {
    id: Id,
    buffer: Buffer,
    grid: grid::Grid,
    highlighting: Highlighting,
    highlighted_revision: u64,
    requests: Vec<Request>,
    scroll: Option<Scroll>,
    wants_focus: bool,
    /// Whether Tab indents. It moves the focus on after Escape, and for someone who is only tabbing through.
    captures_tab: bool,
    /// The selection that the last edit left.
    after_last_edit: Option<Selection>,
    /// The height of the pane in the last frame.
    height: f32,
    /// The x that vertical moves aim for, which is kept across short lines.
    goal_x: Option<f32>,
    is_composing: bool,
    /// The pointer hasn't moved since the last key or click, so no hover card opens.
    is_pointer_idle: bool,
    find_bar: find::FindBar,
    completions: Option<completion::CompletionList>,
    card: Option<hover::HoverCard>,
    /// The definition that was asked for, with the text's revision and the cursor then.
    definition: Option<(DefinitionLookup, (u64, usize))>,
    elsewhere: Option<Span>,
    /// Its text's path and the files that it may import. The text itself is in the buffer.
    sources: Sources,
    number_drag: Option<numbers::NumberDrag>,
    /// For its workers.
    app: Option<AppHandle>,
    /// Why a command did nothing.
    notice: Option<&'static str>,
}

type DefinitionLookup = lookup::Lookup<Option<Span>>;

impl Default for Editor {
    fn default() -> Self {
        Self {
            id: Id::unique("editor"),
            buffer: Buffer::default(),
            grid: grid::Grid::default(),
            highlighting: Highlighting::default(),
            highlighted_revision: 0,
            requests: vec![],
            scroll: Some(Scroll::IntoView),
            wants_focus: false,
            captures_tab: false,
            after_last_edit: None,
            height: 0.0,
            goal_x: None,
            is_composing: false,
            is_pointer_idle: false,
            find_bar: find::FindBar::default(),
            completions: None,
            card: None,
            definition: None,
            elsewhere: None,
            sources: Sources::default(),
            number_drag: None,
            app: None,
            notice: None,
        }
    }
}

impl Editor {
    /// Has the playground's workers answer its questions about the language.
    pub(crate) fn use_workers(&mut self, app: &AppHandle) {
        self.app = Some(app.clone());
    }

    /// Says which file it edits, where the pipeline's own path is empty, and what there is to import.
    pub(crate) fn set_file(&mut self, path: &str, imports: &Arc<Imports>, is_read_only: bool) {
        self.sources = Sources { path: path.into(), imports: imports.clone(), ..Sources::default() };
        self.buffer.is_read_only = is_read_only;
    }

    fn sources(&self) -> Sources {
        Sources { text: self.buffer.text().into(), ..self.sources.clone() }
    }

    /// This, [`apply`](Self::apply) and [`reveal`](Self::reveal) take effect in the next [`show`](Self::show).
    pub fn perform(&mut self, action: Action) {
        self.requests.push(Request::Act(action));
    }

    pub fn apply(&mut self, fix: &Fix) {
        self.requests.push(Request::Fix(fix.clone()));
    }

    /// Moves the cursor to the start of `span`.
    pub fn reveal(&mut self, span: Span) {
        self.requests.push(Request::Reveal(span));
    }

    /// Sets the text without drawing it. After the first call, a different text is an edit that can be undone.
    pub fn set_text(&mut self, text: &str) {
        self.buffer.sync(text);
    }

    pub fn has_focus(&self, context: &Context) -> bool {
        context.memory(|memory| memory.has_focus(self.id))
    }

    pub fn selection(&self) -> Range<usize> {
        self.buffer.selection().range()
    }

    /// Where the character at `offset` was last drawn, in view or not.
    pub fn rect_of(&self, offset: usize) -> Rect {
        let caret = self.grid.caret(self.buffer.text(), offset);
        caret.with_max_x(caret.left() + self.grid.cell.x)
    }

    /// Fills `ui`. A `text` that someone else has changed counts as an edit, which can be undone.
    pub fn show(&mut self, ui: &mut Ui, text: &mut String, inputs: &Inputs) -> Response {
        self.buffer.sync(text);
        self.handle_requests(ui, inputs);
        ui.spacing_mut().item_spacing.y = 0.0;
        self.show_find_bar(ui);
        let font = TextStyle::Monospace.resolve(ui.style());
        let rows = ScrollArea::vertical().id_salt((self.id, &self.sources.path)).auto_shrink(false);
        let area = rows.show_viewport(ui, |ui, viewport| self.show_text(ui, &font, viewport.height(), inputs)).inner;
        area.context_menu(|ui| widgets::menu_contents(ui, |ui| self.menu(ui)));
        self.show_list(ui, &font, area.has_focus());
        self.lay_out(self.grid.columns());
        self.show_card(ui, &area, inputs);
        self.lay_out(self.grid.columns());
        if std::mem::take(&mut self.buffer.has_refused) {
            (self.notice, self.completions) = (Some("A standard module can't be edited"), None);
        }
        self.show_notice(ui);

        let changed = self.buffer.has_changed();
        if changed {
            self.buffer.text().clone_into(text);
            self.after_last_edit = Some(self.buffer.selection());
        }
        self.describe(ui, inputs);
        if changed || self.wants_focus || self.scroll.is_some() || !self.requests.is_empty() {
            ui.ctx().request_repaint();
        }
        let below = self.grid.top_of(self.grid.rows.len());
        let pointer_line =
            area.hover_pos().filter(|at| at.y < below).map(|at| self.grid.rows[self.grid.row_at(at.y)].line);
        let cursor = self.buffer.head();
        let (cursor_line, elsewhere) = (self.grid.line_of(cursor), self.elsewhere.take());
        Response { changed, has_focus: area.has_focus(), cursor, cursor_line, pointer_line, elsewhere }
    }

    fn handle_requests(&mut self, ui: &Ui, inputs: &Inputs) {
        for request in std::mem::take(&mut self.requests) {
            match request {
                Request::Act(action) => {
                    self.use_clipboard(ui, action);
                    self.act(action, inputs);
                }
                Request::Fix(fix) => self.apply_fix(&fix),
                Request::Reveal(span) => {
                    self.jump_to(Selection::at(span.start as usize));
                    self.wants_focus = true;
                }
            }
        }
        self.collect_completions();
        self.collect_definition();
        self.update_completions();
    }

    fn lay_out(&mut self, columns: usize) {
        let (text, revision) = (self.buffer.text(), self.buffer.revision());
        self.grid.lay_out(text, revision, columns);
    }

    fn show_text(&mut self, ui: &mut Ui, font: &FontId, height: f32, inputs: &Inputs) -> egui::Response {
        let (corner, width) = (ui.cursor().min, ui.available_width());
        let sample = ui.painter().layout_no_wrap("0".repeat(100), font.clone(), Color32::PLACEHOLDER);
        let digits = self.grid.rows.last().map_or(2, |last| last.line.ilog10().max(1) + 1);
        self.grid.cell = vec2(sample.size().x / 100.0, LINE_HEIGHT);
        let gutter = (MARK_WIDTH + digits as f32 * self.grid.cell.x + NUMBER_GAP).round();
        self.grid.origin = corner + vec2(gutter, PADDING);
        self.lay_out((((width - gutter - PADDING) / self.grid.cell.x) as usize).max(MIN_COLUMNS));
        self.handle_assistive_requests(ui);
        let was_taller = std::mem::replace(&mut self.height, height) > height;
        if self.has_focus(ui.ctx()) {
            self.handle_keys(ui, inputs);
            // As when an on-screen keyboard has come up.
            if was_taller {
                self.scroll.get_or_insert(Scroll::IntoView);
            }
        } else {
            self.captures_tab = false;
        }
        // Extra room below the last line keeps it off the pane's edge.
        let size = vec2(width, height.max(2.0 * PADDING + (self.grid.rows.len() + 3) as f32 * LINE_HEIGHT));
        let sense = if access::is_finger(ui.ctx()) { Sense::click() } else { Sense::click_and_drag() };
        let (_, rect) = ui.allocate_space(size);
        let area = ui.interact(rect, self.id, sense);
        self.handle_pointer(ui, &area, inputs);
        if std::mem::take(&mut self.wants_focus) {
            area.request_focus();
            self.captures_tab = true;
            ui.ctx().request_repaint();
        }
        self.update_matches();
        if std::mem::replace(&mut self.highlighted_revision, self.buffer.revision()) != self.buffer.revision() {
            self.highlighting = Highlighting::of(self.buffer.text());
        }
        self.paint(ui, font, rect, area.has_focus(), inputs);
        if area.has_focus() {
            self.show_handles(ui);
        }
        self.follow_cursor(ui, &area);
        area
    }

    /// Scrolls to the cursor, and tells the input method where it is.
    fn follow_cursor(&mut self, ui: &Ui, area: &egui::Response) {
        let caret = self.grid.caret(self.buffer.text(), self.buffer.head());
        if let Some(scroll) = self.scroll.take() {
            let is_hidden = !ui.clip_rect().contains_rect(caret);
            let align = (scroll == Scroll::ToMiddleIfHidden && is_hidden).then_some(Align::Center);
            ui.scroll_to_rect_animation(caret.expand2(vec2(0.0, LINE_HEIGHT)), align, ScrollAnimation::none());
        }
        if !area.has_focus() {
            self.is_composing = false;
            return;
        }
        ui.memory_mut(|memory| memory.set_focus_lock_filter(self.id, self.key_filter()));
        if self.captures_tab {
            access::capture_tab(ui.ctx(), self.id);
        }
        // This makes egui's `text_edit_focused` true.
        TextEditState::default().store(ui.ctx(), self.id);
        let (purpose, rect) = (IMEPurpose::Normal, area.interact_rect);
        let ime = IMEOutput { purpose, rect, cursor_rect: caret, should_interrupt_composition: false };
        ui.output_mut(|output| output.ime = Some(ime));
    }

    fn show_notice(&self, ui: &Ui) {
        if let Some(notice) = self.notice {
            let caret = self.grid.caret(self.buffer.text(), self.buffer.head());
            popup::beside(ui, self.id.with(notice), caret, 40.0, Margin::symmetric(10, 6), |ui| {
                ui.set_max_width(popup::width(ui, 400.0));
                access::announce_all(ui);
                widgets::note(ui, notice);
            });
        }
    }
}
