//! The playground in a window of its own.

mod folder;
mod platform;
mod watch;
mod worker;

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::sync::Arc;

use eframe::egui::{self, ViewportBuilder, ViewportCommand};
use eframe::egui_wgpu::{WgpuSetupCreateNew, WgpuSetupExisting};
use eframe::{CreationContext, NativeOptions};
use tintype_runtime::link::Link;
use tintype_runtime::{Diagnostic, DiskCache, LimitsChoice, Wait, wgpu};
use tintype_ui::model::NewDocument;
use tintype_ui::{Playground, Start, Window};

use crate::failure::Failure;
use crate::source::Source;
use platform::Desktop;
use watch::FileWatcher;

/// Opens a file or a link, or else what was last open. It must have the main thread.
pub fn open(file: Option<&Path>) -> Result<(), Failure> {
    let mut start = Some(file.map_or(Ok(Start::Resume), read)?);
    let playground = RefCell::new(None::<Playground>);
    let mut may_open_device = cfg!(target_os = "linux");
    // A window can't change its device, so a lost device means a new window.
    loop {
        let own_device = may_open_device.then(own_device).flatten();
        let has_own_device = own_device.is_some();
        let create = |creation: &CreationContext| {
            let graphics = creation.wgpu_render_state.as_ref().ok_or("the window has no device")?;
            let window = Window { context: &creation.egui_ctx, graphics };
            let mut slot = playground.borrow_mut();
            match (&mut *slot, start.take()) {
                (Some(playground), _) => playground.move_to(window),
                (None, start) => *slot = Some(Playground::new(window, Desktop::new(), start.unwrap_or(Start::Resume))),
            }
            slot.iter().for_each(|it| it.model().device.kernel_cache().set_disk(DiskCache::for_user()));
            Ok(Box::new(App { playground: &playground, watch: None, title: String::new() }) as Box<dyn eframe::App>)
        };
        // egui's renderer panics on a device that is lost in the middle of a frame.
        let ended =
            catch_unwind(AssertUnwindSafe(|| eframe::run_native("Tintype", options(own_device), Box::new(create))));
        let is_lost = playground.borrow().as_ref().is_some_and(Playground::is_window_lost);
        match ended {
            // The adapter was chosen before the window existed, and may be unable to present to it.
            Ok(Err(eframe::Error::Wgpu(_))) | Err(_) if has_own_device && start.is_some() => may_open_device = false,
            Ok(Err(error)) => {
                let error = Diagnostic::unavailable(None, format!("can't open a window: {error}"));
                return Err(error.hint("`tintype --help` lists the commands, which need none").into());
            }
            _ if is_lost => {}
            Err(panic) => resume_unwind(panic),
            Ok(Ok(())) => break,
        }
    }
    playground.borrow_mut().iter_mut().for_each(Playground::close);
    Ok(())
}

fn read(file: &Path) -> Result<Start, Failure> {
    let is_word = file.extension().is_none() && !file.exists() && !Link::looks_like_link(&file.to_string_lossy());
    if is_word {
        let message = format!("there is no command or file called `{}`", file.display());
        return Err(Failure::usage(message, "`tintype --help` lists the commands"));
    }
    let source = Source::read(file)?;
    let path = std::path::absolute(file).ok().filter(|_| source.link.is_none());
    Ok(Start::File(NewDocument { path, ..source.to_link().into() }))
}

/// Opens a Vulkan device with the extensions for sharing buffers with CUDA, which eframe's own lacks.
fn own_device() -> Option<WgpuSetupExisting> {
    let usual = WgpuSetupCreateNew::without_display_handle();
    let backends = usual.instance_descriptor.backends & wgpu::Backends::VULKAN;
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor { backends, ..usual.instance_descriptor });
    let wanted = wgpu::RequestAdapterOptions { power_preference: usual.power_preference, ..Default::default() };
    let adapter = instance.request_adapter(&wanted).wait().ok()?;
    let (device, queue) = LimitsChoice::Device.request_device(&adapter).wait().ok()?;
    Some(WgpuSetupExisting { instance, adapter, device, queue })
}

fn options(own_device: Option<WgpuSetupExisting>) -> NativeOptions {
    let viewport = ViewportBuilder::default().with_inner_size([1360.0, 860.0]).with_min_inner_size([360.0, 480.0]);
    // Dithering would change the picture's pixels.
    let mut options =
        NativeOptions { viewport: viewport.with_app_id("tintype"), dithering: false, ..Default::default() };
    let mut setup = WgpuSetupCreateNew::without_display_handle();
    setup.device_descriptor = Arc::new(|adapter| LimitsChoice::Device.descriptor(adapter));
    options.wgpu_options.wgpu_setup = own_device.map_or(setup.into(), Into::into);
    options
}

struct App<'a> {
    playground: &'a RefCell<Option<Playground>>,
    watch: Option<FileWatcher>,
    title: String,
}

impl eframe::App for App<'_> {
    /// Unlike `ui`, this is called for a minimised window too.
    fn logic(&mut self, context: &egui::Context, _: &mut eframe::Frame) {
        let Some(playground) = &mut *self.playground.borrow_mut() else { return };
        let is_closing = context.input(|input| input.viewport().close_requested());
        if is_closing && !playground.is_window_lost() && !playground.may_quit() {
            let commands = [ViewportCommand::CancelClose, ViewportCommand::Minimized(false), ViewportCommand::Focus];
            commands.into_iter().for_each(|command| context.send_viewport_cmd(command));
        }
    }

    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        let Some(playground) = &mut *self.playground.borrow_mut() else { return };
        if playground.is_window_lost() {
            return ui.ctx().send_viewport_cmd(ViewportCommand::Close);
        }
        playground.ui(ui);
        let document = &playground.model().document;
        let imports = playground.model().import_paths();
        self.watch = document.file.as_ref().map(|file| {
            let kept = self.watch.take().filter(|watch| watch.watches(file, &imports));
            kept.unwrap_or_else(|| FileWatcher::start(file, &imports, playground.handle()))
        });
        let edited = if document.is_modified() { " (edited)" } else { "" };
        let title = document.file_name().map_or("Tintype".into(), |name| format!("{name}{edited} - Tintype"));
        if title != self.title {
            ui.ctx().send_viewport_cmd(ViewportCommand::Title(title.clone()));
            self.title = title;
        }
    }
}
