//! What the playground keeps on its shelves: the user's drafts, and the gallery.

mod drafts;
mod gallery;

use egui::{Ui, Vec2};
use egui_kittest::Harness;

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
