//! What the tabs explain, and how they point back into its text.

use std::sync::Arc;

use egui::{CursorIcon, Response};
use tintype_compiler::compile::Compiled;
use tintype_ir::FuncId;
use tintype_runtime::{Planned, Span};

use crate::Shell;
use crate::model::Command;
use crate::run::Run;

/// A run with its plan.
pub struct Subject {
    pub run: Arc<Run>,
    pub planned: Planned,
    /// The offset at which each line of the text starts.
    line_starts: Vec<u32>,
}

impl Subject {
    pub fn new(run: Arc<Run>) -> Result<Self, String> {
        let planned = run.pipeline.plan(&run.call(), run.device.limits()).map_err(|error| error.to_string())?;
        let breaks = run.source.match_indices('\n').map(|(offset, _)| offset as u32 + 1);
        Ok(Self { line_starts: [0].into_iter().chain(breaks).collect(), run, planned })
    }

    pub fn compiled(&self) -> &Compiled {
        self.planned.compiled()
    }

    /// Counted from 0.
    pub fn line_of(&self, offset: u32) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }

    pub fn lines_of(&self, span: Span) -> std::ops::RangeInclusive<usize> {
        self.line_of(span.start)..=self.line_of(span.end.saturating_sub(1).max(span.start))
    }
}

/// What a tab is given for one frame.
pub struct View<'a, 's> {
    pub subject: &'a Arc<Subject>,
    pub shell: &'a mut Shell<'s>,
    /// The parts of the text that the pointer's target comes from.
    pub marked: Vec<Span>,
}

impl<'a, 's> View<'a, 's> {
    pub fn new(subject: &'a Arc<Subject>, shell: &'a mut Shell<'s>) -> Self {
        Self { subject, shell, marked: Vec::new() }
    }

    /// Changes whenever the subject does.
    pub fn key(&self) -> u64 {
        self.subject.run.setup
    }

    /// Whether spans of `subject` fit the text in the editor.
    pub fn is_in_editor(&self, subject: &Subject) -> bool {
        *subject.run.source == *self.shell.model.document.source
    }

    /// The line of the editor's cursor, if the editor has the text of `subject`.
    pub fn cursor_line(&self, subject: &Subject) -> Option<usize> {
        let cursor = self.shell.model.view.cursor.filter(|_| self.is_in_editor(subject))?;
        Some(subject.line_of(cursor as u32))
    }

    /// Has the viewer show a Func of `subject`, unless the schedule made it.
    pub fn show_func(&mut self, subject: &Subject, func: FuncId) {
        let ir = subject.run.pipeline.ir();
        let Some(written) = ir.funcs.items().get(func.index()) else { return };
        let output = ir.outputs.iter().find(|output| output.func == func);
        self.shell.send(Command::ShowFunc(output.map_or(&written.name, |output| &output.name).clone()));
    }

    /// Makes pointing at a widget mark these parts of the text of `subject`, and a click go to the first.
    pub fn link(&mut self, response: &Response, subject: &Subject, spans: &[Span]) {
        let is_touched = response.hovered() || response.clicked();
        let Some(first) = spans.first().filter(|_| is_touched && self.is_in_editor(subject)) else { return };
        response.ctx.set_cursor_icon(CursorIcon::PointingHand);
        self.marked = spans.to_vec();
        if response.clicked() {
            self.shell.send(Command::Reveal(Some(first.start as usize)));
        }
    }
}
