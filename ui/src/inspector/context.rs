//! The run that the tabs explain, and the links from a tab back into its text.

use std::sync::Arc;

use egui::{CursorIcon, Response};
use tintype_runtime::Span;
use tintype_runtime::compiler::ir::FuncId;

use crate::context::{AppHandle, PanelContext};
use crate::engine::Run;
use crate::model::Command;
use crate::worker::{Summarize, Summary};

/// A run of an exact plan. A worker answers for the plan, given the run's [subject](Run::subject).
pub struct InspectedRun {
    pub run: Arc<Run>,
    pub plan: Summary,
    /// The offset at which each line of the text starts.
    line_starts: Vec<u32>,
}

impl InspectedRun {
    pub async fn new(app: &AppHandle, run: Arc<Run>) -> Result<Self, String> {
        let plan = app.ask(Summarize(run.subject())).await.map_err(|error| error.to_string())?;
        let breaks = run.source.match_indices('\n').map(|(offset, _)| offset as u32 + 1);
        Ok(Self { line_starts: [0].into_iter().chain(breaks).collect(), run, plan })
    }

    /// Counted from 0.
    pub fn line_of(&self, offset: u32) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }

    /// None, for a span in an imported file.
    pub fn lines_of(&self, span: Span) -> std::ops::Range<usize> {
        let lines = self.line_of(span.start)..self.line_of(span.end.saturating_sub(1).max(span.start)) + 1;
        if span.file() == 0 { lines } else { 0..0 }
    }
}

/// What a tab is given for one frame.
pub struct TabContext<'a, 's> {
    pub inspected: &'a Arc<InspectedRun>,
    pub cx: &'a mut PanelContext<'s>,
    /// The source spans of whatever is under the pointer.
    pub marked: Vec<Span>,
}

impl<'a, 's> TabContext<'a, 's> {
    pub fn new(inspected: &'a Arc<InspectedRun>, cx: &'a mut PanelContext<'s>) -> Self {
        Self { inspected, cx, marked: Vec::new() }
    }

    /// A memo key, which changes whenever the run's plan does.
    pub fn key(&self) -> u64 {
        self.inspected.run.setup_id
    }

    /// Whether spans of `inspected` fit the text in the editor.
    pub fn is_in_editor(&self, inspected: &InspectedRun) -> bool {
        inspected.run.source.are_of(&self.cx.model.document)
    }

    /// The line of the editor's cursor, if the editor has the text of `inspected`.
    pub fn cursor_line(&self, inspected: &InspectedRun) -> Option<usize> {
        let cursor = self.cx.model.view.cursor.filter(|_| self.is_in_editor(inspected))?;
        Some(inspected.line_of(cursor as u32))
    }

    /// Shows a Func in the viewer, unless a directive created it.
    pub fn show_func(&mut self, inspected: &InspectedRun, func: FuncId) {
        let ir = inspected.run.pipeline.ir();
        let Some(written) = ir.funcs.get(func.index()) else { return };
        let output = ir.outputs.iter().find(|output| output.func == func);
        self.cx.send(Command::ShowFunc(output.map_or(&written.name, |output| &output.name).clone()));
    }

    /// Links a widget to source spans: hovering or the focus highlights them, and a click goes to the first.
    pub fn link(&mut self, response: &Response, inspected: &InspectedRun, spans: &[Span]) {
        let is_touched = response.hovered() || response.clicked() || response.has_focus();
        let Some(first) = spans.first().filter(|_| is_touched && self.is_in_editor(inspected)) else { return };
        response.clone().on_hover_cursor(CursorIcon::PointingHand);
        self.marked = spans.to_vec();
        if response.clicked() {
            self.cx.send(Command::Reveal(Some(first.start as usize)));
        }
    }
}
