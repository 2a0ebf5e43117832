//! The bar above a lesson, and the tabs that lessons open.

use egui_kittest::kittest::Queryable;
use tintype_examples::EXAMPLES;
use tintype_runtime::ParamValue;
use tintype_ui::Start;
use tintype_ui::model::{Command, InspectorTab, Tab};

use crate::app::{App, FakePlatform, PHONE, address_of};

/// A playground whose jobs never run, since these tests need no picture.
struct Reader(App);

impl Reader {
    fn at(number: usize, world: &FakePlatform) -> Self {
        let mut reader = Self(App::start(Start::Address(address_of(&EXAMPLES[number - 1].link())), world.clone()));
        reader.0.run_steps(2);
        reader
    }

    fn click(&mut self, label: &str) -> &str {
        self.0.get_by_label(label).click();
        self.0.run_steps(3);
        self.0.source()
    }

    fn send(&mut self, command: Command) {
        self.0.playground().handle().send(command);
        self.0.run_steps(2);
    }

    /// Returns the new text.
    fn edit(&mut self, addition: &str) -> String {
        let text = format!("{}# {addition}", self.0.source());
        self.send(Command::Edit(text.clone()));
        text
    }
}

#[test]
fn next_leads_through_the_lessons_and_each_opens_its_tab() {
    let [profile, loops, footprint] =
        [InspectorTab::Profile, InspectorTab::Loops, InspectorTab::Footprint].map(Tab::Inspector);
    let mut reader = Reader::at(1, &FakePlatform::default());
    assert!(reader.0.query_by_label("Back").is_none());
    for (index, tab) in (1..).zip([Tab::Inputs, Tab::Inputs, Tab::Inputs, profile, loops, profile, footprint]) {
        assert_eq!(reader.click("Next"), EXAMPLES[index].source);
        assert!(reader.0.shows(&format!("Lesson {} of 8", index + 1)));
        assert_eq!(reader.0.model().view.tab, tab);
    }
    assert!(reader.0.query_by_label("Next").is_none());

    reader.0.set_size(PHONE);
    reader.send(Command::ShowTab(Tab::Source));
    reader.0.run_steps(8);
    reader.click("Back");
    assert!(reader.0.shows("Lesson 7 of 8"), "on a phone, the text stays in view");

    reader.send(Command::Edit(tintype_examples::FIRST.source.into()));
    assert!(!reader.0.shows("Lesson 7 of 8"));
}

#[test]
fn edits_and_sliders_last_through_back_and_next_until_a_fresh_start() {
    let world = FakePlatform::default();
    let mut reader = Reader::at(1, &world);
    assert!(!reader.0.shows("Start afresh"));
    let first = reader.edit("mine");
    reader.click("Next");
    reader.0.settle();
    reader.send(Command::SetParam { name: "spacing".into(), value: Some(ParamValue::Number(9.0)) });
    assert_eq!(reader.click("Back"), first);
    let first = reader.edit("more");
    reader.click("Next");
    assert_eq!(reader.0.model().document.params["spacing"], ParamValue::Number(9.0));
    reader.click("Start afresh");
    assert!(reader.0.model().document.params.is_empty());
    assert_eq!(world.get().stored.keys().filter(|key| key.contains("draft")).count(), 1);

    // On another day.
    reader.0.playground().close();
    world.get().stored.remove("tintype-tab");
    let mut reader = Reader::at(2, &world);
    assert_eq!(reader.click("Back"), first);
    assert_eq!(reader.click("Start afresh"), EXAMPLES[0].source);
    reader.click("Edit");
    assert_eq!(reader.click("Undo"), first);
    reader.click("Start afresh");
    reader.click("Next");
    assert_eq!(reader.click("Back"), EXAMPLES[0].source);
}

#[test]
fn a_lesson_and_its_drafts_fit_a_laptop() {
    let mut app = App::start(Start::Address(address_of(&EXAMPLES[7].link())), FakePlatform::default());
    app.set_size(egui::vec2(1280.0, 720.0));
    app.settle();
    app.edit(&EXAMPLES[7].source.replace("yi, 8, 16", "yi, 8, 2"));
    assert!(app.shows("across | 1×13×3 | 8×14×"), "the Footprint tab has what the lesson says");
    app.send(Command::open(EXAMPLES[7].link()));
    app.edit(&EXAMPLES[7].source.replace("r = 6", "r = 2"));
    app.click("Drafts");
    assert!(app.shows("Open Fuse the passes, and skip a buffer: let r = 2"));
    crate::save_screenshot("lesson", || app.screenshot());
}
