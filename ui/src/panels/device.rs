//! The Device tab: where pipelines run, the kernel cache, and the report of `tintype info`.

use std::collections::BTreeMap;

use egui::{Align, Label, Layout, RichText, Ui, vec2};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tintype_runtime::info::units::{bytes, count, metric};
use tintype_runtime::info::{Adapter, Outcome, Report, Speed};
use tintype_runtime::{AdapterChoice, Backend, CacheStats, DeviceOptions};

use crate::context::{Job, PanelContext};
use crate::model::Command;
use crate::theme::{self, Palette};
use crate::widgets::{self, Icon, menu_item};

#[derive(Default)]
pub struct DevicePanel {
    /// Gathered when the panel is first seen, since that opens every adapter.
    report: Option<Report>,
    job: Option<Job<Report>>,
    /// In a browser they replace the report's adapters, of which wgpu knows neither the names nor all the features.
    browser_adapters: Vec<BrowserAdapter>,
    asking_browser: Option<Job<Option<String>>>,
}

/// A `GPUAdapter`, in WebGPU's own words. What the browser withholds is empty.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BrowserAdapter {
    vendor: String,
    architecture: String,
    device: String,
    description: String,
    is_fallback_adapter: bool,
    features: Vec<String>,
    limits: BTreeMap<String, u64>,
}

impl BrowserAdapter {
    fn name(&self) -> String {
        let family = format!("{} {}", self.vendor, self.architecture);
        named(if self.description.is_empty() { family.trim() } else { &self.description }).into()
    }
}

impl DevicePanel {
    pub fn show(&mut self, ui: &mut Ui, cx: &mut PanelContext) {
        if let Some(report) = self.job.as_ref().and_then(Job::take) {
            let info = cx.model.device.info();
            let own = report.adapters.iter().find(|it| (&it.name, it.backend) == (&info.name, info.backend));
            if let Some(speed) = own.and_then(|adapter| adapter.speed.clone()) {
                cx.send(Command::UseSpeed(speed));
            }
            (self.report, self.job) = (Some(report), None);
        }
        if self.report.is_none() && self.job.is_none() {
            self.job = Some(cx.app.job(async |_| Report::gather().await));
            self.asking_browser = Some(cx.app.job(async |app| app.platform.browser_adapters().await));
        }
        if let Some(json) = self.asking_browser.as_ref().and_then(Job::take).flatten() {
            self.browser_adapters = serde_json::from_str(&json).unwrap_or_default();
        }
        let cache = cx.model.device.kernel_cache().stats();
        widgets::page(ui, "device", |ui| {
            self.summary(ui, cx, cache);
            ui.spacing_mut().item_spacing.y = 3.0;
            section(ui, "Automatic schedules");
            fact(ui, "Speed preset", &cx.model.device.limits().speed.class.to_string());
            section(ui, "Kernel cache");
            fact(ui, "Kernels", &format!("{}, in {}", count(cache.kernels as u64), bytes(cache.bytes)));
            fact(ui, "Hits", &count(cache.hits));
            fact(ui, "Misses", &count(cache.misses));
            match &self.report {
                Some(report) => details(ui, report, &self.browser_adapters),
                None => section(ui, "Asking the adapters…"),
            }
        });
    }

    fn summary(&mut self, ui: &mut Ui, cx: &mut PanelContext, cache: CacheStats) {
        let info = cx.model.device.info();
        let in_use = self.browser_adapters.first().filter(|_| info.backend != Backend::Cpu);
        let name = in_use.map_or_else(|| named(&info.name).into(), BrowserAdapter::name);
        ui.add(Label::new(RichText::new(name).font(theme::semibold(15.0))).wrap());
        ui.add_space(-4.0);
        widgets::note(ui, &format!("Pipelines run here, on the `{}` back end.", info.backend));
        let Some(report) = &self.report else { return };
        ui.horizontal_wrapped(|ui| {
            if cx.app.platform.is_desktop() {
                switch_menu(ui, cx, report);
            }
            if ui.button("Copy as JSON").clicked() {
                let CacheStats { hits, misses, disk_hits, kernels, bytes } = cache;
                let mut all = json!(report);
                all["kernel_cache"] =
                    json!({"hits": hits, "misses": misses, "disk_hits": disk_hits, "kernels": kernels, "bytes": bytes});
                if !self.browser_adapters.is_empty() {
                    all["browser_adapters"] = json!(self.browser_adapters);
                    for adapter in all["adapters"].as_array_mut().into_iter().flatten() {
                        adapter
                            .as_object_mut()
                            .into_iter()
                            .for_each(|it| it.retain(|key, _| key != "features" && key != "limits"));
                    }
                }
                cx.app.copy(format!("{all:#}"), Some("The report was copied.".into()));
            }
            let can_measure = self.job.is_none() && !report.adapters.is_empty();
            let measure = egui::Button::new(if self.job.is_none() { "Measure" } else { "Measuring…" });
            let hint = "It takes a few seconds an adapter, and automatic schedules then go by the result";
            if ui.add_enabled(can_measure, measure).on_hover_text(hint).clicked() {
                let mut report = report.clone();
                self.job = Some(cx.app.job(async move |app| {
                    report.measure(|| app.now()).await;
                    report
                }));
            }
        });
    }
}

fn named(name: &str) -> &str {
    if name.is_empty() { "This browser's GPU" } else { name }
}

fn switch_menu(ui: &mut Ui, cx: &mut PanelContext, report: &Report) {
    let current = cx.model.device.info();
    widgets::menu(&widgets::quiet_button(None, "Switch adapter").menu().outlined().show(ui), |ui| {
        let usable = report.adapters.iter().filter(|adapter| adapter.available != Some(false));
        let adapters = usable.map(|it| (it.name.as_str(), it.backend, Some(AdapterChoice::Index(it.index))));
        for (name, backend, adapter) in adapters.chain([("CPU", Backend::Cpu, None)]) {
            let is_current = (name, backend) == (&current.name, current.backend);
            if menu_item(ui, name, &backend.to_string(), is_current).clicked() {
                cx.send(Command::UseDevice(DeviceOptions { backend, adapter, ..DeviceOptions::default() }));
            }
        }
    });
}

fn details(ui: &mut Ui, report: &Report, browser_adapters: &[BrowserAdapter]) {
    for (index, each) in browser_adapters.iter().enumerate() {
        ui.push_id(index, |ui| browser_adapter(ui, each));
    }
    for each in &report.adapters {
        if browser_adapters.is_empty() {
            ui.push_id(each.index, |ui| adapter(ui, each));
        } else if let Some(measured) = &each.speed {
            section(ui, &format!("Measured on adapter {}", each.index));
            speed(ui, measured);
        }
    }
    section(ui, "Back ends");
    for backend in &report.backends {
        let state = match backend.adapters {
            0 if backend.built_in => backend.failure.clone().unwrap_or_else(|| "no adapter found".into()),
            0 => "not on this platform".into(),
            1 => "1 adapter".into(),
            several => format!("{several} adapters"),
        };
        fact(ui, &backend.name.to_string(), &state);
    }
    section(ui, "What each request for a device gives");
    for attempt in &report.defaults {
        let found = attempt.found.iter().map(|found| match &found.failure {
            None => named(&found.name).to_owned(),
            Some(reason) => format!("{}, which is not available: {reason}", named(&found.name)),
        });
        let found = if attempt.outcome == Outcome::NoneFound { vec!["nothing".into()] } else { found.collect() };
        fact(ui, &word(attempt.request), &found.join("; "));
    }
}

fn adapter(ui: &mut Ui, adapter: &Adapter) {
    section(ui, &format!("Adapter {}: {}", adapter.index, named(&adapter.name)));
    fact(ui, "Status", adapter.failure.as_deref().unwrap_or("available"));
    fact(ui, "Back end", &adapter.backend.to_string());
    fact(ui, "Type", &word(adapter.device_type));
    fact(ui, "Driver", format!("{} {}", adapter.driver, adapter.driver_version).trim());
    fact(ui, "Vendor, device", &format!("{:#06x}, {:#06x}", adapter.vendor_id, adapter.device_id));
    fact(ui, "PCI bus", &adapter.pci_bus);
    let (fewest, most) = (adapter.subgroup_min_size, adapter.subgroup_max_size);
    fact(ui, "Subgroup size", &if fewest == most { most.to_string() } else { format!("{fewest} to {most}") });
    if let Some(measured) = &adapter.speed {
        speed(ui, measured);
    }
    folded(ui, "Features", |ui| {
        for (label, wanted) in [("Has", true), ("Lacks", false)] {
            let names = adapter.features.iter().filter(|&(_, &has)| has == wanted).map(|(name, _)| *name);
            fact(ui, label, &names.collect::<Vec<_>>().join(", "));
        }
    });
    for group in adapter.limits.chunk_by(|a, b| a.group == b.group) {
        folded(ui, &format!("{:?} limits", group[0].group), |ui| {
            for limit in group {
                let amount = if limit.in_bytes { bytes } else { count };
                let usual = limit.webgpu_default.filter(|&usual| usual != limit.value);
                let usual = usual.map_or(String::new(), |usual| format!("  (WebGPU: {})", amount(usual)));
                row(
                    ui,
                    &limit.name.replace('_', " "),
                    (ui.available_width() * 0.5).min(340.0),
                    &(amount(limit.value) + &usual),
                );
            }
        });
    }
}

fn browser_adapter(ui: &mut Ui, adapter: &BrowserAdapter) {
    section(
        ui,
        &format!("{}: {}", if adapter.is_fallback_adapter { "Fallback adapter" } else { "Adapter" }, adapter.name()),
    );
    fact(ui, "Vendor", &adapter.vendor);
    fact(ui, "Architecture", &adapter.architecture);
    fact(ui, "Device", &adapter.device);
    fact(ui, "Features", &adapter.features.join(", "));
    folded(ui, "Limits", |ui| {
        for (name, &value) in &adapter.limits {
            row(ui, name, (ui.available_width() * 0.65).min(340.0), &count(value));
        }
    });
}

fn speed(ui: &mut Ui, speed: &Speed) {
    fact(ui, "Bandwidth", &metric(speed.bytes_per_second, "B/s"));
    fact(ui, "Arithmetic", &metric(speed.flops_per_second, "FLOP/s"));
    fact(ui, "Dispatch", &metric(speed.dispatch_seconds, "s"));
    fact(ui, "Round trip", &metric(speed.round_trip_seconds, "s"));
}

/// An enum's variant, as the JSON report spells it.
fn word(variant: impl serde::Serialize) -> String {
    json!(variant).as_str().unwrap_or_default().replace('-', " ")
}

fn section(ui: &mut Ui, title: &str) {
    ui.add_space(12.0);
    widgets::heading(ui, title);
}

/// Skips a value that the driver doesn't report.
fn fact(ui: &mut Ui, name: &str, value: &str) {
    if !value.is_empty() {
        row(ui, name, 120.0, value);
    }
}

fn row(ui: &mut Ui, name: &str, name_width: f32, value: &str) {
    ui.spacing_mut().interact_size.y = 18.0;
    ui.horizontal_top(|ui| {
        ui.allocate_ui_with_layout(vec2(name_width, 0.0), Layout::top_down(Align::Min), |ui| {
            ui.set_min_width(name_width);
            ui.add(Label::new(RichText::new(name).weak()).wrap());
        });
        ui.add(Label::new(value).wrap().selectable(true));
    });
}

fn folded(ui: &mut Ui, title: &str, contents: impl FnOnce(&mut Ui)) {
    let arrow = |ui: &mut Ui, openness: f32, response: &egui::Response| {
        let icon = if openness > 0.5 { Icon::Chevron } else { Icon::Next };
        icon.paint(ui.painter(), response.rect.center(), Palette::of(ui).muted);
    };
    egui::CollapsingHeader::new(title).icon(arrow).show(ui, contents);
}
