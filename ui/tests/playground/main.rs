//! The playground as a person uses it, on the software GPU. `TINTYPE_SHOTS=FOLDER` keeps screenshots.

mod access;
mod answers;
mod app;
mod cpu;
mod cuda;
mod doubles;
mod drafts;
mod editor;
mod exporting;
mod file_names;
mod gallery;
mod guard;
mod imports;
mod inputs;
mod inspector;
mod large;
mod layout;
mod lessons;
mod live;
mod persistence;
mod recording;
mod released;
mod stacks;
mod stand_ins;
mod steering;
mod tables;
mod video;
mod viewer;
mod viewer_keys;

use egui::{Ui, Vec2};
use egui_kittest::Harness;

fn save_screenshot(name: &str, render: impl FnOnce() -> image::RgbaImage) {
    if let Some(folder) = std::env::var_os("TINTYPE_SHOTS") {
        std::fs::create_dir_all(&folder).unwrap();
        render().save(std::path::Path::new(&folder).join(format!("{name}.png"))).unwrap();
    }
}

/// Draws `show` with the playground's fonts, which arrive a frame after they are installed.
fn themed<State>(
    size: Vec2,
    mut show: impl FnMut(&mut Ui, &mut State) + 'static,
    state: State,
) -> Harness<'static, State> {
    let mut has_fonts = false;
    let frame = move |ui: &mut Ui, state: &mut State| match std::mem::replace(&mut has_fonts, true) {
        true => show(ui, state),
        false => tintype_ui::theme::install(ui.ctx()),
    };
    let mut harness = Harness::builder().with_size(size).build_ui_state(frame, state);
    harness.run();
    harness
}
