//! Navigation between lessons, which keeps what the reader has done to each.

use std::collections::HashMap;

use egui::{Align, Frame, Label, Layout, Margin, RichText, Ui};
use tintype_examples::{EXAMPLES, Example, Group};
use tintype_runtime::link::Link;

use crate::context::PanelContext;
use crate::drafts::Drafts;
use crate::model::{Command, NewDocument, Replacement};
use crate::theme::{self, MARGIN, Palette};
use crate::widgets::{self, Icon};

/// The bar above the editor.
#[derive(Default)]
pub struct LessonBar {
    /// The way back to each lesson that Back or Next has left, by its number from 0.
    left: HashMap<usize, Replacement>,
}

fn lessons() -> impl Iterator<Item = &'static Example> {
    EXAMPLES.iter().filter(|example| example.group == Group::Lessons)
}

/// A lesson is recognised by its first line, so it stays one through edits, drafts and links.
pub fn lesson_number(link: &Link) -> Option<usize> {
    lessons().position(|lesson| lesson.source.lines().next() == link.source.lines().next())
}

impl LessonBar {
    /// It is drawn only if the document is a lesson. Returns whether another lesson was asked for.
    pub(crate) fn show(&mut self, ui: &mut Ui, cx: &mut PanelContext, drafts: &Drafts) -> bool {
        let document = &cx.model.document;
        let Some(number) = lesson_number(document) else { return false };
        let (lessons, mut chosen): (Vec<_>, _) = (lessons().collect(), None);
        let lesson = lessons[number];
        let frame =
            Frame::new().fill(Palette::of(ui).accent.gamma_multiply(0.09)).inner_margin(Margin::symmetric(MARGIN, 6));
        frame.show(ui, |ui| {
            let size = [ui.available_width(), theme::control_height(ui.ctx())];
            ui.allocate_ui_with_layout(size.into(), Layout::right_to_left(Align::Center), |ui| {
                ui.spacing_mut().item_spacing.x = 6.0;
                if number + 1 < lessons.len() && widgets::primary_button(ui, "Next").clicked() {
                    chosen = Some(number + 1);
                }
                if number > 0 && widgets::quiet_button(None, "Back").show(ui).clicked() {
                    chosen = Some(number - 1);
                }
                let afresh = widgets::quiet_button(Icon::Restart, "Start afresh").with_text(size[0] > 480.0);
                // An edit, so that it can be undone.
                if (document.source != lesson.source || !document.params.is_empty()) && afresh.show(ui).clicked() {
                    cx.send(Command::Edit(lesson.source.into()));
                    document
                        .params
                        .keys()
                        .for_each(|name| cx.send(Command::SetParam { name: name.clone(), value: None }));
                }
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                    ui.label(RichText::new(format!("Lesson {} of {}", number + 1, lessons.len())).weak());
                    ui.add(Label::new(RichText::new(lesson.title).font(theme::semibold(13.0))).truncate());
                });
            });
        });
        let Some(chosen) = chosen else { return false };
        // A lesson whose text wasn't edited has no draft, but it may have had its sliders moved.
        let as_it_is = NewDocument { own_files: document.own_files.clone(), ..Link::clone(document).into() };
        self.left
            .insert(number, drafts.current().map_or(Replacement::Open(as_it_is), |key| Replacement::Draft(key.into())));
        cx.send(Command::Replace(
            self.resume(chosen, drafts).unwrap_or(Replacement::Open(lessons[chosen].link().into())),
        ));
        true
    }

    /// The lesson as it was left in this visit, or else its latest draft.
    fn resume(&self, number: usize, drafts: &Drafts) -> Option<Replacement> {
        let entries = drafts.list().unwrap_or_default().into_iter();
        let of_lesson =
            entries.filter(|it| it.contents.as_ref().is_ok_and(|(_, link)| lesson_number(link) == Some(number)));
        let stored: Vec<_> = of_lesson.map(|entry| Replacement::Draft(entry.key)).collect();
        let left = self.left.get(&number).filter(|left| matches!(left, Replacement::Open(_)) || stored.contains(left));
        left.or(stored.first()).cloned()
    }
}
