use egui_kittest::kittest::Queryable;
use tintype_ui::model::Tab;

use crate::app::{App, PHONE};

#[test]
fn the_source_becomes_a_tab_on_a_phone() {
    let mut app = App::open("param k: f32 = 0.5 in 0.0..=1.0\nf(x, y) = k * f32(x) / 300\noutput f[300, 200]");
    app.shoot("layout");
    assert!(app.query_by_label("Source").is_none());
    app.set_size(PHONE);
    app.settle();
    app.click("Source");
    assert_eq!(app.model().view.tab, Tab::Source);
    assert!(app.outside.lock().unwrap().saved.is_empty());
}
