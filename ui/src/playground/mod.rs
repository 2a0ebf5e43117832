//! The frame loop: collect finished jobs, draw the panels, apply their commands, and start the next run.

mod address_bar;
mod compiling;
mod parsing;
mod run_loop;
mod typeahead;

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use egui::{Context, ThemePreference, ViewportCommand};
use egui_wgpu::RenderState;
use tintype_runtime::link::{self, Link, LinkError};
use tintype_runtime::{Device, LimitsChoice};

use crate::context::{AppHandle, PanelContext, files};
use crate::drafts::Drafts;
use crate::engine::Devices;
use crate::model::{Command, DocumentGuard, Model, NewDocument, Notice, Replacement};
use crate::panels::Panels;
use crate::platform::{HistoryEntry, Platform, Storage};
use crate::theme;
use address_bar::{AddressBar, EntryState};
use run_loop::RunLoop;
use typeahead::Typeahead;

const THEME_KEY: &str = "tintype-theme-v1";
const THEMES: [(ThemePreference, &str); 2] = [(ThemePreference::Light, "light"), (ThemePreference::Dark, "dark")];

/// What the playground opens with.
#[allow(clippy::large_enum_variant, reason = "one is made for each window")]
pub enum Start {
    /// What this tab or window last showed, or else the first example.
    Resume,
    /// A page's address. With no link in it, this is the same as `Resume`.
    Address(HistoryEntry),
    File(NewDocument),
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
    app: AppHandle,
    inbox: Receiver<Command>,
    /// The window's device, or the CPU if that can't run kernels.
    window_device: Device,
    run_loop: RunLoop,
    guard: DocumentGuard,
    address: AddressBar,
    /// The guard has agreed to close the window.
    is_quitting: bool,
    preferences: Box<dyn Storage>,
    theme: ThemePreference,
}

impl Window<'_> {
    fn prepare(&self, theme: ThemePreference) -> Device {
        theme::install(self.context);
        self.context.add_plugin(Typeahead::default());
        crate::access::install(self.context);
        self.context.set_theme(theme);
        let RenderState { device, queue, .. } = self.graphics.clone();
        Device::adopt(device, queue, LimitsChoice::Device).unwrap_or_else(|_| Device::cpu())
    }
}

impl Playground {
    pub fn new(window: Window, platform: impl Platform + 'static, start: Start) -> Self {
        let (storage, drafts) = (platform.storage(), Drafts::new(platform.storage()));
        let chosen = storage.shared.get(THEME_KEY).ok().flatten();
        let theme = THEMES.iter().find(|(_, name)| chosen.as_deref() == Some(name));
        let theme = theme.map_or(ThemePreference::System, |&(theme, _)| theme);
        let device = window.prepare(theme);
        let (devices, address) = (Devices::usual(&device, &platform), AddressBar::new(storage.seed));
        let (app, inbox) = AppHandle::new(Arc::new(platform), window.context);
        let mut model = Model::new(devices.run.clone());
        let guard = DocumentGuard::resume(drafts, &mut model);
        let mut playground = Self {
            model,
            panels: Panels::new(window.graphics, matches!(start, Start::Embed(_))),
            app,
            inbox,
            run_loop: RunLoop::new(devices, storage.tab),
            window_device: device,
            guard,
            address,
            is_quitting: false,
            preferences: storage.shared,
            theme,
        };
        playground.begin(start);
        playground.run_loop.check_unfinished(&mut playground.model);
        playground
    }

    /// The tab's last document is already loaded, so the guard protects it from being replaced by `start`.
    fn begin(&mut self, start: Start) {
        let entry = match start {
            Start::File(opening) => return self.replace(Replacement::Open(opening)),
            Start::Resume => HistoryEntry::default(),
            Start::Address(entry) => entry,
            Start::Embed(url) => HistoryEntry::new(url),
        };
        if self.model.document.id == 0 && Link::parse(&entry.fragment).is_err() {
            self.replace(Replacement::Open(tintype_examples::FIRST.link().into()));
        }
        self.follow(&entry);
    }

    /// Continues in another window, after the last one's device was lost.
    pub fn move_to(&mut self, window: Window) {
        self.window_device = window.prepare(self.theme);
        self.app = self.app.in_window(window.context);
        self.panels.move_to(window.graphics);
        self.run_loop.use_window(Devices::usual(&self.window_device, &*self.app.platform), &mut self.model);
        self.model.view.notice = Some(Notice::done("The GPU was reset, and the playground has recovered."));
    }

    /// Whether the window can no longer draw, and so has to be [replaced](Self::move_to).
    pub fn is_window_lost(&self) -> bool {
        self.window_device.is_lost()
    }

    /// Call it before a page is left. Unless it returns `true`, leaving would lose text, and the user must be warned.
    pub fn may_leave(&mut self) -> bool {
        let is_saved = self.guard.ensure_saved(&self.model);
        self.address.flush(&self.model.document, self.guard.drafts().is_edited(), &self.app);
        self.guard.set_entry(self.address.id());
        is_saved
    }

    /// Call it when the user closes the window. Unless it returns `true`, the window must stay open for a question.
    pub fn may_quit(&mut self) -> bool {
        if !self.is_quitting {
            self.replace(Replacement::Quit);
            self.app.request_repaint();
        }
        self.is_quitting
    }

    /// Call it when the page has been left or the window has closed.
    pub fn close(&mut self) {
        self.guard.close();
        self.run_loop.close(self.app.now());
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn handle(&self) -> &AppHandle {
        &self.app
    }

    /// Draws one frame. It asks for another only when something has changed.
    pub fn ui(&mut self, ui: &mut egui::Ui) {
        self.run_loop.before_frame(&mut self.model, &self.app);
        while let Ok(command) = self.inbox.try_recv() {
            self.apply(command);
        }
        let mut outbox = Vec::new();
        let mut cx = PanelContext::new(&self.model, &self.app, &mut outbox);
        self.panels.show(ui, &mut cx, &self.guard);
        files::receive(&self.app, ui.input(|input| input.raw.dropped_files.clone()));
        let is_edited = outbox.iter().any(Command::is_edit);
        // Edits go first, since they belong to the document that is saved or replaced in the same frame.
        outbox.sort_by_key(|command| !command.is_edit());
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
        // After an edit the address waits a frame, so that the run starts sooner.
        if !is_edited {
            self.address.update(&self.model.document, self.guard.drafts().is_edited(), &self.app, ui.ctx());
        }
        self.guard.set_entry(self.address.id());
        self.keep_theme(ui.ctx());
        self.model.update_playback(ui.ctx(), self.app.now());
        self.run_loop.start(&mut self.model, &self.app);
    }

    /// A host may call it when a job has ended. Each step from a key to its picture then starts a frame sooner.
    pub fn advance(&mut self) {
        self.run_loop.between_frames(&mut self.model, &self.app);
    }

    fn apply(&mut self, command: Command) {
        let model = &mut self.model;
        match command {
            Command::Edit(source) => model.edit(source),
            Command::EditImport { path, text } => model.edit_import(path, text),
            Command::Import { name, text } => model.import(name, text),
            Command::DropText(opening) => match model.awaited_import(opening.name.as_deref().unwrap_or_default()) {
                Some(path) => model.edit_import(path, Some(opening.link.source)),
                None => self.replace(Replacement::Open(opening)),
            },
            Command::ImportChangedOnDisk { file, path, text } => model.import_changed_on_disk(&file, path, text),
            Command::SetParam { name, value } => model.set_param(name, value),
            Command::SetInput { name, data } => model.set_input(name, data),
            Command::SetView(view) => model.set_view(view),
            Command::SetRange(range) => {
                model.set_view(link::View { range: Some(range), ..model.document.view.clone() })
            }
            Command::Reveal(offset) => model.view.reveal = offset,
            Command::Mark(spans) => model.view.marked = spans,
            Command::Cursor(offset) => model.view.cursor = offset,
            Command::Pick(picked) => model.pick(picked),
            Command::ShowFunc(name) => model.show_func(name),
            Command::ShowTab(tab) => model.show_tab(tab),
            Command::Pointer { position, is_down } => model.point(position, is_down),
            Command::Playback(command) => model.play(command, self.app.now()),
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
            Command::Receive(data) => model.receive_data(data),
            Command::Save { save_as } => {
                model.view.clear_error();
                files::save_pipeline(&self.app, &model.document, save_as);
            }
            Command::Saved { document_id, path, text } => {
                model.saved(document_id, path, text);
                // The text is now in a file, so a replacement that was waiting may need no confirmation.
                self.guard.unconfirmed().cloned().into_iter().for_each(|waiting| self.replace(waiting));
            }
            Command::ChangedOnDisk { path, text } => model.changed_on_disk(path, text),
            Command::KeepMine => model.keep_mine(),
            Command::UseDevice(options) => self.run_loop.open(options, &self.app),
            Command::UseSpeed(speed) => self.run_loop.use_speed(&speed, &mut self.model),
        }
    }

    fn replace(&mut self, replacement: Replacement) {
        if let Some(made) = self.guard.request(&mut self.model, replacement) {
            self.replaced(&made);
        }
    }

    fn replaced(&mut self, made: &Replacement) {
        match made {
            Replacement::Visit { .. } => self.address.arrive(),
            Replacement::Quit => self.is_quitting = true,
            _ => {}
        }
    }

    /// Opens the entry's link, unless the screen belongs to that entry, whose link may lag behind the screen.
    fn follow(&mut self, entry: &HistoryEntry) {
        let (document, drafts) = (&self.model.document, self.guard.drafts());
        let (state, parsed) = (EntryState::of(entry), Link::parse(&entry.fragment));
        let is_shown = state.is_some_and(|state| drafts.entry() == Some(state.id)) || parsed.as_ref() == Ok(document);
        if entry.fragment.is_empty() || (is_shown && document.id > 0) {
            return self.address.arrive();
        }
        self.address.leave(document, drafts.is_edited());
        let was_edited = state.is_some_and(|state| state.is_edited);
        match parsed {
            Ok(link) => self.replace(Replacement::Visit { link, was_edited }),
            Err(error) => self.refuse(error),
        }
    }

    /// The bad link stays in the address bar, where it can be corrected.
    fn refuse(&mut self, error: LinkError) {
        self.model.view.notice =
            Some(Notice::error(format!("Nothing was opened, because {error} ({}).", error.hint())));
    }

    fn keep_theme(&mut self, context: &Context) {
        let theme = context.options(|options| options.theme_preference);
        if std::mem::replace(&mut self.theme, theme) != theme {
            // The drafts' banner already reports storage errors.
            _ = match THEMES.iter().find(|(known, _)| *known == theme) {
                Some((_, name)) => self.preferences.set(THEME_KEY, name),
                None => self.preferences.remove(THEME_KEY),
            };
        }
    }
}
