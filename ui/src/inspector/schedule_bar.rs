//! The bar that writes a schedule into the text: the automatic one, or the fastest that tuning finds.

use std::ops::ControlFlow;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use egui::accesskit::Live;
use egui::{Label, Rect, RichText, Ui, vec2};
use tintype_runtime::Error;
use tintype_runtime::tune::{self, Progress};

use super::context::TabContext;
use super::costs::clock;
use super::numbers;
use super::table::{at_right, bar, thin_bar};
use crate::context::{CancellableJob, PanelContext};
use crate::model::{Command, Notice};
use crate::theme::Palette;
use crate::widgets::{self, Icon};
use crate::worker::{self, Reporter, Tune};

const BUDGET: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct ScheduleBar {
    tuning: Option<Tuning>,
    verdict: Option<Verdict>,
    /// Whether the bar was drawn since the last `update`.
    was_shown: bool,
}

/// What the last search found. It shows for as long as the editor has the text that it is about.
struct Verdict {
    source: String,
    text: String,
}

/// The search stops when this is dropped.
struct Tuning {
    /// The text that it started from.
    source: String,
    job: CancellableJob<Result<Progress, Error>>,
    reports: Receiver<Progress>,
    progress: Progress,
}

impl ScheduleBar {
    /// Tuning continues while other tabs show, so this is called in every frame.
    pub fn update(&mut self, cx: &mut PanelContext) {
        let was_shown = std::mem::take(&mut self.was_shown);
        let Some(tuning) = &mut self.tuning else { return };
        tuning.reports.try_iter().for_each(|progress| tuning.progress = progress);
        if tuning.source != cx.model.document.source {
            cx.send(Command::Notify(Notice::done("Tuning stopped, because the text changed.")));
        } else {
            match tuning.job.take() {
                None => return,
                Some(Ok(progress)) => self.verdict = Some(adopt(&progress, was_shown, cx)),
                Some(Err(error)) => cx.send(Command::Notify(Notice::error(error.to_string()))),
            }
        }
        self.tuning = None;
    }

    /// `more` adds the tab's own controls, from the right.
    pub fn bar(&mut self, ui: &mut Ui, tab: &mut TabContext, more: impl FnOnce(&mut Ui, &mut TabContext)) {
        let area = ui.available_rect_before_wrap();
        bar(ui, |ui| {
            at_right(ui, |ui| {
                let status = if self.tuning.is_some() {
                    self.while_tuning(ui, tab)
                } else {
                    more(ui, tab);
                    self.offers(ui, tab)
                };
                ui.with_layout(egui::Layout::left_to_right(egui::Align::Center), |ui| {
                    ui.add(Label::new(RichText::new(status).weak()).truncate());
                });
            });
        });
        if let Some(tuning) = &self.tuning {
            let fraction = tuning.progress.elapsed.div_duration_f32(BUDGET).clamp(0.02, 1.0);
            let start = ui.available_rect_before_wrap().left_top() - vec2(0.0, 2.0);
            ui.painter().rect_filled(
                Rect::from_min_size(start, vec2(area.width() * fraction, 2.0)),
                0,
                Palette::of(ui).accent,
            );
        }
        self.was_shown = true;
        let Some(verdict) = self.verdict.as_ref().filter(|it| it.source == tab.cx.model.document.source) else {
            return;
        };
        let mut is_dismissed = false;
        thin_bar(ui, |ui| {
            at_right(ui, |ui| {
                is_dismissed = widgets::icon_button(Icon::Close, "Dismiss the verdict").show(ui).clicked();
                ui.with_layout(egui::Layout::left_to_right(egui::Align::Center), |ui| {
                    let label = ui.add(Label::new(&verdict.text).truncate());
                    ui.ctx().accesskit_node_builder(label.id, |node| node.set_live(Live::Polite));
                });
            });
        });
        self.verdict.take_if(|_| is_dismissed);
    }

    /// Draws the buttons, and returns the status text.
    fn offers(&mut self, ui: &mut Ui, tab: &mut TabContext) -> String {
        let run = tab.inspected.run.clone();
        let written = run.pipeline.ir().schedule.as_ref();
        let is_current = tab.is_in_editor(tab.inspected);
        ui.add_enabled_ui(is_current, |ui| {
            let tooltip =
                format!("Time other schedules for {} seconds, and write the fastest into the text.", BUDGET.as_secs());
            let button = widgets::quiet_button(None, "Tune").outlined().show(ui);
            if button.on_hover_text(tooltip).on_disabled_hover_text("Tuning needs a pipeline that runs.").clicked() {
                (self.tuning, self.verdict) = (Some(start(ui, tab)), None);
            }
        });
        if written.is_none_or(|written| written.auto) {
            ui.add_space(4.0);
            let button = ui.add_enabled_ui(is_current, |ui| {
                widgets::quiet_button(None, "Write into the text").outlined().show(ui)
            });
            if button.inner.on_hover_text("Spell out the compiler's choices as a schedule that you can edit.").clicked()
            {
                write(&tab.inspected.plan.schedule, tab.cx);
            }
        }
        match written {
            None => "Automatic schedule",
            Some(written) if written.auto => "Partly automatic",
            Some(_) => "Your schedule",
        }
        .into()
    }

    fn while_tuning(&mut self, ui: &mut Ui, tab: &mut TabContext) -> String {
        let progress = self.tuning.as_ref().map(|tuning| tuning.progress.clone()).unwrap_or_default();
        if widgets::quiet_button(None, "Cancel").show(ui).clicked() {
            self.tuning = None;
        }
        let Some(gain) = gain(&progress) else { return format!("Tuning: {} tried", progress.tried) };
        if widgets::quiet_button(None, "Use the best").outlined().show(ui).clicked() {
            self.tuning = None;
            self.verdict = Some(adopt(&progress, true, tab.cx));
        }
        format!("{} tried, {gain} as fast", progress.tried)
    }
}

fn start(ui: &Ui, tab: &TabContext) -> Tuning {
    let (run, context, (sender, reports)) = (tab.inspected.run.clone(), ui.ctx().clone(), channel());
    let show = move |progress| {
        context.request_repaint();
        sender.send(progress).map_or(ControlFlow::Break(()), ControlFlow::Continue)
    };
    let job = tab.cx.app.cancellable_job(async move |app| {
        if run.kernels.is_none() {
            let on_report = Box::new(move |bytes: &[u8]| _ = worker::decode(bytes).map(&show));
            return worker::ask_with(&*app.platform, Tune(run.workload().await?, BUDGET), None, Some(on_report)).await;
        }
        let (source, report): (_, Reporter) = (&run.source, &mut |progress| show(progress.clone()));
        tune::search_with(&run.device, source, &source.imports, &run.call(), BUDGET, clock(&app), report).await
    });
    Tuning { source: tab.inspected.run.source.to_string(), job, reports, progress: Progress::default() }
}

fn gain(progress: &Progress) -> Option<String> {
    (progress.best < progress.before).then(|| numbers::times(progress.before.div_duration_f64(progress.best)))
}

/// Unless the bar `is_shown`, a toast has the verdict too.
fn adopt(progress: &Progress, is_shown: bool, cx: &mut PanelContext) -> Verdict {
    let [before, best] = [progress.before, progress.best].map(numbers::time);
    let (source, text) = match gain(progress) {
        Some(gain) => {
            (write(&progress.schedule, cx), format!("The new schedule is {gain} as fast: {best}, from {before}."))
        }
        None => (cx.model.document.source.clone(), format!("No faster schedule was found among {}.", progress.tried)),
    };
    let bug = progress.warnings.iter().find(|warning| warning.is_bug());
    let notice =
        bug.map(|bug| Notice::warning(format!("{text} One was dropped for an {}. Please report it.", bug.message)));
    if let Some(notice) = notice.or_else(|| (!is_shown).then(|| Notice::done(&text))) {
        cx.send(Command::Notify(notice));
    }
    Verdict { source, text }
}

/// Also scrolls the editor to the schedule. Returns the new text.
fn write(schedule: &str, cx: &mut PanelContext) -> String {
    let text = tune::replace_schedule(&cx.model.document.source, schedule);
    cx.send(Command::Edit(text.clone()));
    cx.send(Command::Reveal(text.rfind(schedule.trim_end())));
    text
}
