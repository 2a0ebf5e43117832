//! One frame: take in what has happened, draw the panels, apply their commands, and start what is due.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use egui::{Context, ThemePreference, ViewportCommand};
use egui_wgpu::RenderState;
use tintype_runtime::link::{self, Link, LinkError};
use tintype_runtime::{Device, LimitsChoice};

use crate::address::{Address, State};
use crate::drafts::{Drafts, Storage};
use crate::model::{Command, Guard, Model, Notice, Opening, Replacement};
use crate::panels::Panels;
use crate::platform::{HistoryEntry, Host, Platform};
use crate::running::Running;
use crate::typeahead::Typeahead;
use crate::{Shell, files, theme};

const THEME_KEY: &str = "tintype-theme-v1";
const THEMES: [(ThemePreference, &str); 2] = [(ThemePreference::Light, "light"), (ThemePreference::Dark, "dark")];

/// What the playground opens with.
#[allow(clippy::large_enum_variant, reason = "one is made for each window")]
pub enum Start {
    /// What this tab or window last showed, or else the first example.
    Resume,
    /// A page's address. With no link in it, this is the same as `Resume`.
    Address(HistoryEntry),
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
    guard: Guard,
    address: Address,
    /// The guard has agreed to close the window.
    is_quitting: bool,
    preferences: Box<dyn Storage>,
    theme: ThemePreference,
}

impl Window<'_> {
    fn prepare(&self, theme: ThemePreference) -> Device {
        theme::install(self.context);
        self.context.add_plugin(Typeahead::default());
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
        let address = Address::new(storage.seed);
        let (host, inbox) = Host::new(Arc::new(platform), window.context);
        let mut model = Model::new(device.clone());
        let guard = Guard::resume(drafts, &mut model);
        let mut playground = Self {
            model,
            panels: Panels::new(window.graphics, matches!(start, Start::Embed(_))),
            host,
            inbox,
            running: Running::new(&device, storage.tab),
            window_device: device,
            guard,
            address,
            is_quitting: false,
            preferences: storage.shared,
            theme,
        };
        playground.begin(start);
        playground.running.check_unfinished(&mut playground.model);
        playground
    }

    /// What the tab last showed is on screen already, so the guard protects it from what `start` brings.
    fn begin(&mut self, start: Start) {
        let entry = match start {
            Start::File(opening) => return self.replace(Replacement::Open(opening)),
            Start::Resume => HistoryEntry::default(),
            Start::Address(entry) => entry,
            Start::Embed(url) => HistoryEntry::new(url),
        };
        if self.model.document.opened == 0 && Link::parse(&entry.fragment).is_err() {
            self.replace(Replacement::Open(tintype_examples::FIRST.link().into()));
        }
        self.follow(&entry);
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

    /// Call it before a page is left. Unless it gives `true`, leaving would lose text, and the user must be warned.
    pub fn may_leave(&mut self) -> bool {
        let is_secure = self.guard.secure(&self.model);
        self.address.flush(&self.model.document, self.guard.drafts().is_edited(), &self.host);
        self.guard.set_entry(self.address.id());
        is_secure
    }

    /// Call it when the user closes the window. Unless it gives `true`, the window must stay open for a question.
    pub fn may_quit(&mut self) -> bool {
        if !self.is_quitting {
            self.replace(Replacement::Quit);
            self.host.wake();
        }
        self.is_quitting
    }

    /// Call it when the page has been left or the window has closed.
    pub fn close(&mut self) {
        self.guard.close();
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
        self.panels.show(ui, &mut shell, &self.guard);
        for dropped in ui.input(|input| input.raw.dropped_files.clone()) {
            files::receive(&self.host, dropped);
        }
        let is_edited = outbox.iter().any(|command| matches!(command, Command::Edit(_)));
        // What was typed in this frame belongs to the document that is saved or replaced in it.
        outbox.sort_by_key(|command| !matches!(command, Command::Edit(_)));
        for command in outbox {
            self.apply(command);
            ui.ctx().request_repaint();
        }

        if self.is_quitting {
            ui.ctx().send_viewport_cmd(ViewportCommand::Close);
        }

        let had_problem = self.guard.drafts().problem().is_some();
        self.guard.save(&self.model);
        if self.guard.drafts().problem().is_some() != had_problem {
            ui.ctx().request_repaint();
        }
        // The next frame will do, and the run starts the sooner.
        if !is_edited {
            self.address.update(&self.model.document, self.guard.drafts().is_edited(), &self.host, ui.ctx());
        }
        self.guard.set_entry(self.address.id());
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
            Command::Restart => model.restart(),
            Command::RunAnyway => model.run_anyway(),
            Command::Notify(notice) => model.view.notice = Some(notice),
            Command::Dismiss => model.view.notice = None,
            Command::ClearError => model.view.clear_error(),
            Command::Replace(replacement) => self.replace(replacement),
            Command::Discard(is_agreed) => match self.guard.answer(model, is_agreed) {
                Some(made) => self.replaced(&made),
                None => self.address.reclaim(),
            },
            Command::DeleteDraft(key) => self.guard.delete_draft(model, &key),
            Command::Follow(entry) => self.follow(&entry),
            Command::Receive(file) => model.receive_data(file),
            Command::Save { elsewhere } => {
                model.view.clear_error();
                files::save_pipeline(&self.host, &model.document, elsewhere);
            }
            Command::Saved { opened, path, text } => {
                model.saved(opened, path, text);
                // Now that the text is in a file, there may be nothing left to ask.
                self.guard.unconfirmed().cloned().into_iter().for_each(|waiting| self.replace(waiting));
            }
            Command::ChangedOnDisk { path, text } => model.changed_on_disk(path, text),
            Command::KeepMine => model.keep_mine(),
            Command::UseDevice(options) => self.running.open(options, &self.host),
        }
    }

    fn replace(&mut self, replacement: Replacement) {
        if let Some(made) = self.guard.request(&mut self.model, replacement) {
            self.replaced(&made);
        }
    }

    fn replaced(&mut self, made: &Replacement) {
        self.running.last_edit = None;
        match made {
            Replacement::Visit { .. } => self.address.arrive(),
            Replacement::Quit => self.is_quitting = true,
            _ => {}
        }
    }

    /// The address decides, except at the entry that the screen belongs to: its link may lag behind the screen.
    fn follow(&mut self, entry: &HistoryEntry) {
        let (document, drafts) = (&self.model.document, self.guard.drafts());
        let (state, parsed) = (State::of(entry), Link::parse(&entry.fragment));
        let is_shown = state.is_some_and(|state| drafts.entry() == Some(state.id)) || parsed.as_ref() == Ok(document);
        if entry.fragment.is_empty() || (is_shown && document.opened > 0) {
            return self.address.arrive();
        }
        self.address.leave(document, drafts.is_edited());
        let was_edited = state.is_some_and(|state| state.is_edited);
        match parsed {
            Ok(link) => self.replace(Replacement::Visit { link, was_edited }),
            Err(error) => self.refuse(error),
        }
    }

    /// The bad link stays in the address bar, where it can be mended.
    fn refuse(&mut self, error: LinkError) {
        self.model.view.notice =
            Some(Notice::error(format!("Nothing was opened, because {error} ({}).", error.hint())));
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
