//! The Share button and its popup.

use egui::{Align, Frame, Label, Layout, Popup, PopupCloseBehavior, RectAlign, RichText, Ui};
use tintype_runtime::link::Link;
use tintype_runtime::{Diagnostic, Imports, load_imports};

use crate::context::{Job, PanelContext};
use crate::theme::{self, Palette, RADIUS};
use crate::widgets;
use crate::worker::Sources;

#[derive(Default)]
pub struct Share {
    /// The link that was last sent to the clipboard.
    url: String,
    copying: Option<Job<bool>>,
    is_copied: bool,
    /// A text, and those of its files that it imports.
    needed: (Sources, Imports),
}

impl Share {
    pub fn button(&mut self, ui: &mut Ui, cx: &PanelContext) {
        let (document, app) = (&cx.model.document, cx.app);
        let button = widgets::primary_button(ui, "Share");
        let popup = Popup::from_toggle_button_response(&button).align(RectAlign::BOTTOM_END).gap(6.0);
        popup.layout(Layout::top_down(Align::Min)).close_behavior(PopupCloseBehavior::CloseOnClickOutside).show(|ui| {
            let page = app.platform.page();
            Frame::new().inner_margin(8).show(ui, |ui| {
                let palette = Palette::of(ui);
                ui.set_width((ui.ctx().content_rect().width() - 64.0).min(340.0));
                let url = match self.link(document).url(&page) {
                    Ok(url) => url,
                    Err(error) => {
                        widgets::note(ui, &format!("There is no link, because {error}: {}.", error.hint()));
                        return;
                    }
                };
                if button.clicked() {
                    self.copy(cx, &url);
                }
                if let Some(is_copied) = self.copying.as_ref().and_then(Job::take) {
                    (self.copying, self.is_copied) = (None, is_copied);
                }
                let is_copied = self.is_copied && self.url == url;
                ui.label(RichText::new(if is_copied { "Link copied" } else { "Link" }).font(theme::semibold(14.0)));
                let files = if self.needed.1.is_empty() { "" } else { " the files that it imports," };
                widgets::note(ui, &format!("It holds the text,{files} the params and the view. Nothing is uploaded."));
                Frame::new().fill(palette.backdrop).corner_radius(RADIUS).inner_margin(8).show(ui, |ui| {
                    ui.take_available_width();
                    let text = RichText::new(widgets::shortened(&url, 80)).monospace().size(11.5).weak();
                    ui.add(Label::new(text).truncate().show_tooltip_when_elided(false));
                });
                let videos = document.videos.iter().map(|(_, video)| video.file_name.as_deref().unwrap_or("camera"));
                if let Some(name) =
                    videos.map(String::from).chain(document.own_files.values().map(|data| data.name())).next()
                {
                    let text =
                        format!("Your own {name} can't travel in a link. Others will see a sample in its place.");
                    ui.label(RichText::new(text).color(palette.warning));
                }
                ui.add_space(2.0);
                ui.horizontal(|ui| {
                    if !is_copied && self.copying.is_none() && ui.button("Copy the link").clicked() {
                        self.copy(cx, &url);
                    }
                    if ui.button("Copy code to embed").clicked() {
                        let address = url.replacen('#', "?embed#", 1).replace('"', "%22");
                        let code =
                            format!(r#"<iframe src="{address}" width="640" height="520" title="Tintype"></iframe>"#);
                        app.copy(code, Some("The code for an iframe was copied.".into()));
                        ui.close();
                    }
                });
            });
        });
    }

    /// The document's link, without the files that nothing imports any more.
    fn link(&mut self, document: &Link) -> Link {
        if !self.needed.0.are_of(document) {
            let mut read = |path: &str| document.imports.get(path).cloned().ok_or_else(|| Diagnostic::file(None, path));
            self.needed = (Sources::of(document), load_imports(&document.source, &mut read).0);
        }
        Link { imports: self.needed.1.clone(), ..document.clone() }
    }

    fn copy(&mut self, cx: &PanelContext, url: &str) {
        (self.url, self.copying, self.is_copied) = (url.into(), Some(cx.app.copy(url.into(), None)), false);
    }
}
