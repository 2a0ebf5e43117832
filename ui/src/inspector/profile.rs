//! The Profile tab: each kernel's time, memory traffic, share of the device's bandwidth, and recomputation.

use std::collections::BTreeSet;
use std::time::Duration;

use egui::Ui;
use tintype_runtime::Backend;
use tintype_runtime::bench::KernelTime;
use tintype_runtime::compiler::explain::{Evaluations, Precision, Work};
use tintype_runtime::info::Speed;

use super::context::TabContext;
use super::costs::{self, CostSummary, Costs};
use super::kernels::{Purpose, Stage};
use super::memo::Memo;
use super::schedule_bar::ScheduleBar;
use super::table::{self, Cell, Column, Table, headline};
use super::{numbers, storage_colour};
use crate::theme::Palette;
use crate::widgets::{self, Icon};
use crate::worker::MeasureBandwidth;

const COLUMNS: [Column; 6] = [
    Column { name: "Kernel", width: 0.0, rank: 0, tooltip: "Click a kernel to see the Funcs that it evaluates." },
    Column { name: "Time", width: 64.0, rank: 0, tooltip: "The median time that the kernel takes in a run." },
    Column {
        name: "Moved",
        width: 66.0,
        rank: 1,
        tooltip: "The bytes that it loads and stores, counting no buffer more than once each way.",
    },
    Column {
        name: "Bandwidth",
        width: 68.0,
        rank: 2,
        tooltip: "Bytes moved over time, as a share of what the device reaches in a plain copy. Near 100%, only moving \
                less will help. Above it, the data was in a cache.",
    },
    Column { name: "Evaluations", width: 70.0, rank: 3, tooltip: "How many points of Funcs it computes." },
    Column {
        name: "Recomputed",
        width: 76.0,
        rank: 0,
        tooltip: "Evaluations for each point that the run needs. A kernel shows the Func with the most to spare.",
    },
];
const NONE: &str = "–";
/// A run in tiles has many.
const MAX_LISTED_BUFFERS: usize = 12;

#[derive(Default)]
pub struct Profile {
    costs: Costs,
    /// In bytes a second, by the device's back end and name.
    bandwidth: Memo<(Backend, String), Option<f64>>,
    /// The kernels whose rows the user has toggled. A row starts collapsed, unless it is the only one.
    toggled: BTreeSet<String>,
}

impl Profile {
    pub fn suspend(&mut self, is_outdated: bool) {
        self.costs.suspend(is_outdated);
    }

    pub fn show(&mut self, ui: &mut Ui, tab: &mut TabContext, schedule_bar: &mut ScheduleBar) {
        self.costs.update(ui, tab.cx, tab.inspected);
        let Some(summary) = self.costs.summary(tab.inspected) else { return };
        let device = costs::for_probing(ui, &tab.inspected.run.device);
        // After the pipeline's own timing, so that neither disturbs the other.
        if summary.is_timed {
            let key = (device.info().backend, device.info().name.clone());
            self.bandwidth.get(ui, tab.cx, key, async move |app| match device.info().backend {
                Backend::Cpu => app.ask(MeasureBandwidth).await.ok(),
                _ => Speed::bandwidth(&device, costs::clock(&app)).await.ok(),
            });
        }
        let bandwidth = self.bandwidth.latest().copied().flatten();
        let mut again = false;
        schedule_bar.bar(ui, tab, |ui, _| {
            let button = widgets::icon_button(Icon::Restart, "Time it again");
            again = ui.add_enabled_ui(summary.is_timed, |ui| button.show(ui)).inner.clicked();
        });
        widgets::page(ui, "profile", |ui| {
            headlines(ui, &summary, bandwidth);
            if let Some(Err(reason)) = summary.report {
                widgets::note(ui, reason);
            } else if tab.inspected.run.kernels.is_none() && !tab.cx.app.platform.is_desktop() {
                widgets::note(ui, "These are the times on one core of the CPU.");
                ui.add_space(6.0);
            }
            Table::show(ui, "Kernels", &COLUMNS, |ui, table| {
                kernels(ui, tab, table, &summary, bandwidth, &mut self.toggled);
            });
        });
        self.costs.attempts += u64::from(again);
    }
}

fn headlines(ui: &mut Ui, summary: &CostSummary, bandwidth: Option<f64>) {
    let palette = Palette::of(ui);
    let measured = if summary.is_timed { palette.text } else { palette.faint };
    let waiting = || if summary.report.is_some_and(Result::is_err) { NONE } else { "…" }.to_owned();
    let time = summary.timed().map(|report| report.timing.median);
    ui.horizontal(|ui| {
        let name = if summary.is_timed { "One run" } else { "Timing…" };
        headline(ui, name, &time.map_or_else(waiting, numbers::time), measured)
            .on_hover_text("The median of 7 batches of runs, with the data already on the device.");
        headline(ui, "Moved", &numbers::bytes(summary.bytes_moved()), palette.text);
        let name = bandwidth.map_or("Of bandwidth".into(), |rate| format!("Of {}/s", numbers::bytes(rate as u64)));
        headline(
            ui,
            &name,
            &bandwidth_share(summary.bytes_moved(), time, bandwidth).map_or_else(waiting, numbers::percent),
            measured,
        );
        if ui.available_width() > 120.0 {
            headline(ui, "Kernels", &summary.stages.len().to_string(), palette.text);
        }
    });
}

fn kernels(
    ui: &mut Ui,
    tab: &mut TabContext,
    table: &Table<6>,
    summary: &CostSummary,
    bandwidth: Option<f64>,
    toggled: &mut BTreeSet<String>,
) {
    let palette = Palette::of(ui);
    let measured = if summary.is_timed { palette.text } else { palette.faint };
    let timed = summary.timed().map_or(&[][..], |report| &report.kernels);
    let longest = summary.stages.iter().filter_map(|stage| stage.time(timed, |_| true)).max().unwrap_or_default();
    let cursor = tab.cursor_line(summary.inspected);
    let has_cursor = |span| cursor.is_some_and(|line| summary.inspected.lines_of(span).contains(&line));
    for stage in summary.stages {
        let (work, time) = (&stage.work, stage.time(timed, |_| true));
        let is_open = toggled.contains(&work.name) != (summary.stages.len() == 1);
        let blank = || Cell::new(NONE).colour(palette.faint);
        let time_cell =
            |time: Duration| Cell::new(numbers::time(time)).fill(time.div_duration_f64(longest), palette.accent);
        let bandwidth_cell = |fraction| Cell::new(numbers::percent(fraction)).fill(fraction, palette.series[0]);
        let cells = [
            Cell::new(&work.name).opens(is_open),
            time.map_or_else(blank, |time| time_cell(time).colour(measured)),
            Cell::new(qualified(work, numbers::bytes(work.bytes_moved()))),
            bandwidth_share(work.bytes_moved(), time, bandwidth)
                .map_or_else(blank, |fraction| bandwidth_cell(fraction).colour(measured)),
            Cell::new(qualified(work, numbers::count(work.evaluations.iter().map(|each| each.count).sum()))),
            work.most_recomputed().map_or_else(blank, |each| recomputation(each, palette)),
        ];
        let response = table.row(ui, !is_open && work.evaluations.iter().any(|each| has_cursor(each.span)), cells);
        tab.link(&response, summary.inspected, work.span.as_slice());
        if response.clicked() && !toggled.remove(&work.name) {
            toggled.insert(work.name.clone());
        }
        table::explain(&response, || describe(stage, timed));
        for each in work.evaluations.iter().filter(|_| is_open) {
            let name =
                Cell::new(&each.name).dot(storage_colour(palette, each.storage)).indented().colour(palette.muted);
            let count = Cell::new(numbers::count(each.count)).colour(palette.muted);
            let cells = [name, Cell::default(), Cell::default(), Cell::default(), count, recomputation(each, palette)];
            let response = table.row(ui, has_cursor(each.span), cells);
            tab.link(&response, summary.inspected, &[each.span]);
            table::explain(&response, || format!("`{}`, {}", each.name, each.storage));
        }
    }
}

fn bandwidth_share(bytes: u64, time: Option<Duration>, bandwidth: Option<f64>) -> Option<f64> {
    Some(bytes as f64 / time.filter(|time| !time.is_zero())?.as_secs_f64() / bandwidth?)
}

fn recomputation(each: &Evaluations, palette: &Palette) -> Cell {
    match each.recomputation() {
        Some(factor) if factor >= 2.0 => Cell::new(numbers::times(factor)).colour(palette.warning),
        Some(factor) if factor >= 1.005 => Cell::new(numbers::times(factor)),
        Some(factor) => Cell::new(numbers::times(factor)).colour(palette.muted),
        None => Cell::new(NONE).colour(palette.faint),
    }
}

fn qualified(work: &Work, number: String) -> String {
    if work.precision == Precision::AtMost { format!("≤{number}") } else { number }
}

fn describe(stage: &Stage, times: &[KernelTime]) -> String {
    let work = &stage.work;
    let [grid, threads] = [work.grid, work.workgroup_size].map(numbers::shape);
    let mut lines = vec![format!("{grid} workgroups of {threads} threads")];
    if work.dispatches > 1 {
        lines.push(format!("Runs {} times", work.dispatches));
    }
    for (purpose, what) in [(Purpose::CountsSteps, "counts its steps"), (Purpose::Prepares, "is in passes before it")] {
        let time = stage.time(times, |other| other == purpose).filter(|time| !time.is_zero());
        lines.extend(time.map(|time| format!("{} of its time {what}", numbers::time(time))));
    }
    if work.workgroup_bytes > 0 {
        lines.push(format!("{} of workgroup memory", numbers::bytes(work.workgroup_bytes)));
    }
    for traffic in work.traffic.iter().take(MAX_LISTED_BUFFERS) {
        let ways =
            [("Loads", traffic.loaded, "from"), ("Stores", traffic.stored, "in")].into_iter().filter(|way| way.1 > 0);
        lines.extend(
            ways.map(|(verb, bytes, word)| format!("{verb} {} {word} `{}`", numbers::bytes(bytes), traffic.name)),
        );
    }
    lines.extend((work.traffic.len() > MAX_LISTED_BUFFERS).then(|| "…".into()));
    lines.extend(work.most_recomputed().map(|each| format!("Recomputes `{}` the most", each.name)));
    if work.precision == Precision::AtMost {
        lines.push("Some branches depend on the data, and are counted as taken.".into());
    }
    lines.join("\n")
}
