//! What the playground keeps on its shelves: the user's drafts, and the gallery.

mod drafts;

use egui::Ui;
use egui_kittest::Harness;

/// Draws `show` with the playground's fonts, which arrive a frame after they are installed.
fn themed<State>(mut show: impl FnMut(&mut Ui, &mut State) + 'static, state: State) -> Harness<'static, State> {
    let mut has_fonts = false;
    let frame = move |ui: &mut Ui, state: &mut State| match std::mem::replace(&mut has_fonts, true) {
        true => show(ui, state),
        false => tintype_ui::theme::install(ui.ctx()),
    };
    let mut harness = Harness::new_ui_state(frame, state);
    harness.run();
    harness
}
