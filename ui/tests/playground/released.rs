//! Links and a draft that ee868ce made, with the values that it computed from them. Never edit what is in `released/`.

use serde_json::Value;
use tintype_ui::Start;
use tintype_ui::platform::HistoryEntry;

use crate::app::{App, FakePlatform};

/// `values.json` has each first output's extents, its mean, and one in so many of its values.
const STRIDE: usize = 30_011;

fn check(app: &App, name: &str) {
    let expected = &serde_json::from_str::<Value>(include_str!("released/values.json")).unwrap()[name];
    let output = pollster::block_on(app.model().current_run().expect(name).outputs[0].read()).unwrap();
    assert_eq!(Value::from(output.extents()), expected["extents"], "{name}");
    let values: Vec<f64> = (0..output.len()).map(|index| output.get(index).to_f64()).collect();
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let samples = values.iter().step_by(STRIDE).zip(expected["values"].as_array().unwrap());
    for (value, expected) in samples.chain([(&mean, &expected["mean"])]) {
        assert!(
            (value - expected.as_f64().unwrap()).abs() <= 1e-5 * value.abs().max(1.0),
            "{name}: {value}, {expected}"
        );
    }
}

#[test]
fn released_links_give_the_same_values() {
    let mut app = App::open("");
    for (name, link) in [
        ("unsharp", include_str!("released/unsharp.link")),
        ("hist", include_str!("released/hist.link")),
        ("tone", include_str!("released/tone.link")),
        ("dither", include_str!("released/dither.link")),
    ] {
        app.follow(&HistoryEntry::new(link));
        check(&app, name);
    }
}

#[test]
fn a_released_draft_is_resumed_and_listed_and_gives_the_same_values() {
    let world = FakePlatform::default();
    let (tab, draft) = (include_str!("released/fusion.tab"), include_str!("released/fusion.draft"));
    let key = serde_json::from_str::<Value>(tab).unwrap()["draft"].as_str().unwrap().to_owned();
    world.get().stored = [("tintype-tab".into(), tab.into()), (key, draft.into())].into();
    let mut app = App::start(Start::Resume, world);
    app.settle();
    check(&app, "fusion");
    for label in ["File", "New", "Drafts", "Open Fuse the passes, and skip a buffer"] {
        app.click(label);
    }
    check(&app, "fusion");
}
