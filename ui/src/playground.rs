//! One frame: take in what has happened, draw the panels, apply their commands, and start what is due.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use egui::{Context, ThemePreference};
use egui_wgpu::RenderState;
use tintype_runtime::link::{self, Link, LinkError};
use tintype_runtime::{Device, LimitsChoice};

use crate::address::Address;
use crate::drafts::{Drafts, Storage};
use crate::engine::Due;
use crate::model::{Command, Model, Notice, Opening};
use crate::panels::Panels;
use crate::platform::{Host, Platform};
use crate::running::Running;
use crate::{Shell, files, theme};

const THEME_KEY: &str = "tintype-theme-v1";
const THEMES: [(ThemePreference, &str); 2] = [(ThemePreference::Light, "light"), (ThemePreference::Dark, "dark")];

/// What the playground opens with.
#[allow(clippy::large_enum_variant, reason = "one is made for each window")]
pub enum Start {
    /// What this tab or window last showed, or else the first example.
    Resume,
    /// A URL or its fragment.
    Link(String),
    /// A page that was come back to: what it last showed is newer than this, its address.
    Return(String),
    File(Opening),
    /// A link's picture and sliders alone. It touches no drafts, so the platform's storage should be in memory.
    Embed(String),
}

/// The window that it draws in.
pub struct Window<'a> {
    pub context: &'a Context,
    pub graphics: &'a RenderState,
}

pub struct Playground {
    model: Model,
    panels: Panels,
    host: Host,
    inbox: Receiver<Command>,
    /// The window's, or the CPU if that can't run kernels.
    window_device: Device,
    running: Running,
    drafts: Drafts,
    address: Address,
    preferences: Box<dyn Storage>,
    theme: ThemePreference,
}

impl Window<'_> {
    fn prepare(&self, theme: ThemePreference) -> Device {
        theme::install(self.context);
        self.context.set_theme(theme);
        let RenderState { device, queue, .. } = self.graphics.clone();
        Device::adopt(device, queue, LimitsChoice::Device).unwrap_or_else(|_| Device::reference(LimitsChoice::Device))
    }
}

impl Playground {
    pub fn new(window: Window, platform: impl Platform + 'static, start: Start) -> Self {
        let (storage, drafts) = (platform.storage(), Drafts::new(platform.storage()));
        let chosen = storage.shared.get(THEME_KEY).ok().flatten();
        let theme = THEMES.iter().find(|(_, name)| chosen.as_deref() == Some(name));
        let theme = theme.map_or(ThemePreference::System, |&(theme, _)| theme);
        let device = window.prepare(theme);
        let (host, inbox) = Host::new(Arc::new(platform), window.context);
        let mut playground = Self {
            model: Model::new(device.clone()),
            panels: Panels::new(window.graphics, matches!(start, Start::Embed(_))),
            host,
            inbox,
            running: Running::new(&device, storage.tab),
            window_device: device,
            drafts,
            address: Address::default(),
            preferences: storage.shared,
            theme,
        };
        playground.begin(start);
        playground.running.check_unfinished(&mut playground.model);
        playground
    }

    fn begin(&mut self, start: Start) {
        let resumed = self.drafts.resume();
        let url = match start {
            Start::File(opening) => return self.open(opening),
            Start::Return(_) | Start::Resume if resumed.is_some() => String::new(),
            Start::Link(url) | Start::Return(url) | Start::Embed(url) => url,
            Start::Resume => String::new(),
        };
        let parsed = (!url.is_empty()).then(|| Link::parse(&url));
        match (parsed.clone(), resumed) {
            (Some(Ok(link)), Some(resumed)) if link.source == resumed.source => self.show(link),
            (Some(Ok(link)), _) => self.open(Opening { link, path: None }),
            (_, Some(resumed)) => self.show(resumed),
            (_, None) => self.open(Opening { link: tintype_examples::FIRST.link(), path: None }),
        }
        if let Some(Err(error)) = parsed {
            self.refuse(error);
        }
    }

    /// Carries on in another window, after the device of the last one was lost.
    pub fn move_to(&mut self, window: Window) {
        self.window_device = window.prepare(self.theme);
        self.host = self.host.in_window(window.context);
        self.panels.move_to(window.graphics);
        self.running.use_window(&self.window_device, &mut self.model);
        self.running.check_unfinished(&mut self.model);
        self.model.view.notice = Some(Notice::done("The GPU was reset, and the playground has recovered."));
    }

    /// Whether the window can no longer draw, and so has to be [replaced](Self::move_to).
    pub fn is_window_lost(&self) -> bool {
        self.window_device.is_lost()
    }

    /// Call it when the page is left or the window closes.
    pub fn close(&mut self) {
        self.drafts.close();
        self.running.close(self.host.now());
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Draws one frame. It asks for another only when something has changed.
    pub fn ui(&mut self, ui: &mut egui::Ui) {
        self.running.collect(&mut self.model, &self.host);
        while let Ok(command) = self.inbox.try_recv() {
            self.apply(command);
        }
        let mut outbox = Vec::new();
        let mut shell = Shell { model: &self.model, host: &self.host, outbox: &mut outbox };
        self.panels.show(ui, &mut shell, &mut self.drafts);
        for dropped in ui.input(|input| input.raw.dropped_files.clone()) {
            files::receive(&self.host, dropped);
        }
        let is_edited = outbox.iter().any(|command| matches!(command, Command::Edit(_)));
        for command in outbox {
            self.apply(command);
            ui.ctx().request_repaint();
        }

        let had_problem = self.drafts.problem().is_some();
        self.drafts.save(&self.model.document);
        if self.drafts.problem().is_some() != had_problem {
            ui.ctx().request_repaint();
        }
        // The next frame will do, and the run starts the sooner.
        if !is_edited {
            self.address.update(&self.model.document, &self.host, ui.ctx());
        }
        self.keep_theme(ui.ctx());
        self.running.start(&mut self.model, &self.host, ui.ctx());
    }

    fn apply(&mut self, command: Command) {
        let model = &mut self.model;
        match command {
            Command::Edit(source) => {
                model.edit(source);
                self.running.last_edit = Some(self.host.now());
            }
            Command::SetParam { name, value } => model.set_param(name, value),
            Command::SetInput { name, origin } => model.set_input(name, origin),
            Command::Look(view) => model.look(view),
            Command::SetRange(range) => model.look(link::View { range: Some(range), ..model.document.view.clone() }),
            Command::Reveal(place) => model.view.reveal = place,
            Command::Mark(spans) => model.view.marked = spans,
            Command::Cursor(place) => model.view.cursor = place,
            Command::Pick(picked) => model.pick(picked),
            Command::ShowFunc(name) => model.show_func(name),
            Command::ShowTab(tab) => model.show_tab(tab),
            Command::Point { place, is_down } => model.point(place, is_down),
            Command::Step => model.step(),
            Command::Restart => model.require(Due::FirstFrame),
            Command::RunAnyway => model.run_anyway(),
            Command::Notify(notice) => model.view.notice = Some(notice),
            Command::Dismiss => model.view.notice = None,
            Command::Open(opening) => self.open_unless_unsaved(opening),
            Command::Discard(agreed) => model.view.unconfirmed.take().filter(|_| agreed).map_or((), |it| self.open(it)),
            Command::Resume(link) => self.show(link),
            Command::Follow(url) => match Link::parse(&url) {
                Ok(link) => self.open_unless_unsaved(Opening { link, path: None }),
                Err(error) => self.refuse(error),
            },
            Command::Receive(file) => model.receive_data(file),
            Command::Saved { path, text } => model.saved(path, text),
            Command::ChangedOnDisk { path, text } => model.changed_on_disk(path, text),
            Command::Resolve { reload } => model.resolve(reload),
            Command::UseDevice(options) => self.running.open(options, &self.host),
        }
    }

    fn open_unless_unsaved(&mut self, opening: Opening) {
        self.drafts.save(&self.model.document);
        let is_in_file = self.model.document.file.is_some() && !self.model.document.is_modified();
        if self.drafts.problem().is_some() && !is_in_file {
            self.model.view.unconfirmed = Some(opening);
        } else {
            self.open(opening);
        }
    }

    fn open(&mut self, opening: Opening) {
        self.model.load(opening);
        self.drafts.start(&self.model.document);
        self.running.last_edit = None;
    }

    /// For a draft that the store is at already.
    fn show(&mut self, link: Link) {
        self.model.load(Opening { link, path: None });
    }

    /// The bad link stays in the address bar, where it can be mended.
    fn refuse(&mut self, error: LinkError) {
        self.model.view.notice =
            Some(Notice::error(format!("Nothing was opened, because {error} ({}).", error.hint())));
        self.address.keep(&self.model.document);
    }

    fn keep_theme(&mut self, context: &Context) {
        let theme = context.options(|options| options.theme_preference);
        if std::mem::replace(&mut self.theme, theme) != theme {
            // Drafts report storage that doesn't work.
            _ = match THEMES.iter().find(|(known, _)| *known == theme) {
                Some((_, name)) => self.preferences.set(THEME_KEY, name),
                None => self.preferences.remove(THEME_KEY),
            };
        }
    }
}
