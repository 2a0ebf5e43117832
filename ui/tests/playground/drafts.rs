//! Drafts. Those in `drafts/` are as people have them, and every later release must open them: never edit one.

use std::cell::Cell;
use std::rc::Rc;

use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use tintype_runtime::ParamValue;
use tintype_runtime::link::Link;
use tintype_ui::drafts::{Drafts, Unreadable};
use tintype_ui::panels::drafts::{self, Action};
use tintype_ui::platform::{MemoryStorage, Storage, StorageError, Stores};

const GOLDEN: &str = include_str!("drafts/1.json").trim_ascii_end();
const LATER: &str = r#"{"version":2,"link":["in another layout"]}"#;

/// Storage with room for so many bytes, or blocked if that is `None`.
#[derive(Clone)]
struct Browser {
    memory: MemoryStorage,
    room: Rc<Cell<Option<usize>>>,
    starts: Rc<Cell<u64>>,
}

impl Storage for Browser {
    fn get(&self, key: &str) -> Result<Option<String>, StorageError> {
        self.room().and_then(|_| self.memory.get(key))
    }

    fn set(&self, key: &str, value: &str) -> Result<(), StorageError> {
        let others = self.keys()?.into_iter().filter(|other| other != key);
        let used: usize = others.map(|other| self.get(&other).unwrap().unwrap().len()).sum();
        if used + value.len() > self.room()? { Err(StorageError::Full) } else { self.memory.set(key, value) }
    }

    fn remove(&self, key: &str) -> Result<(), StorageError> {
        self.room().and_then(|_| self.memory.remove(key))
    }

    fn keys(&self) -> Result<Vec<String>, StorageError> {
        self.room().and_then(|_| self.memory.keys())
    }
}

impl Browser {
    fn new() -> Self {
        Self { memory: MemoryStorage::default(), room: Rc::new(Some(usize::MAX).into()), starts: Rc::default() }
    }

    fn room(&self) -> Result<usize, StorageError> {
        self.room.get().ok_or(StorageError::Blocked("private window".into()))
    }

    fn load(&self, tab: &MemoryStorage) -> Drafts {
        self.starts.update(|starts| starts + 1);
        let (shared, tab) = (Box::new(self.clone()), Box::new(tab.clone()));
        Drafts::new(Stores { shared, tab, now: || 1_790_007_200, seed: self.starts.get() })
    }

    /// A new tab, in which `text` has been typed over an example.
    fn typed(&self, text: &str) -> (Drafts, MemoryStorage) {
        let tab = MemoryStorage::default();
        let mut drafts = self.load(&tab);
        drafts.start(&Link::new("example"));
        drafts.save(&Link::new(text));
        (drafts, tab)
    }

    fn texts(&self) -> Vec<String> {
        let entries = self.load(&MemoryStorage::default()).list().unwrap().into_iter();
        let mut texts: Vec<_> = entries.filter_map(|entry| Some(entry.contents.ok()?.1.source)).collect();
        texts.sort();
        texts
    }
}

fn duplicate(tab: &MemoryStorage) -> MemoryStorage {
    let copy = MemoryStorage::default();
    tab.keys().unwrap().iter().for_each(|key| copy.set(key, &tab.get(key).unwrap().unwrap()).unwrap());
    copy
}

#[test]
fn a_reload_carries_on_in_the_same_draft() {
    let browser = Browser::new();
    let (mut drafts, tab) = browser.typed("a");
    for (before, after) in [("a", "ab"), ("ab", "abc")] {
        drafts.close();
        drafts = browser.load(&tab);
        assert_eq!(drafts.resume(), Some(Link::new(before)));
        drafts.save(&Link::new(after));
        assert_eq!(browser.texts(), [after]);
    }
    // After a crash there is no telling that the holder has gone.
    drafts = browser.load(&tab);
    assert_eq!(drafts.resume(), Some(Link::new("abc")));
    drafts.save(&Link::new("abcd"));
    assert_eq!(browser.texts(), ["abc", "abcd"]);
}

#[test]
fn an_example_becomes_a_draft_only_when_its_text_is_edited() {
    let browser = Browser::new();
    let (mut drafts, tab) = browser.typed("mine");
    let mut example = Link::new("example");
    drafts.start(&example);
    example.params.insert("k".into(), ParamValue::Number(3.0));
    drafts.save(&example);
    assert_eq!(browser.texts(), ["mine"]);
    assert_eq!(browser.load(&tab).resume(), Some(example));
    drafts.save(&Link::new("example, edited"));
    assert_eq!(browser.texts(), ["example, edited", "mine"]);
}

#[test]
fn a_duplicated_tab_goes_its_own_way() {
    let browser = Browser::new();
    let (mut first, first_tab) = browser.typed("both");
    let second_tab = duplicate(&first_tab);
    let mut second = browser.load(&second_tab);
    assert_eq!(second.resume(), Some(Link::new("both")));
    second.save(&Link::new("second"));
    assert_eq!(browser.texts(), ["both", "second"]);
    first.save(&Link::new("first"));
    assert_eq!(browser.texts(), ["first", "second"]);
    assert_eq!(browser.load(&first_tab).resume(), Some(Link::new("first")));
    assert_eq!(browser.load(&second_tab).resume(), Some(Link::new("second")));
}

#[test]
fn no_order_of_events_loses_what_a_tab_last_typed() {
    for seed in 0..200 {
        let (browser, mut random) = (Browser::new(), fastrand::Rng::with_seed(seed));
        let (drafts, tab) = browser.typed("start");
        // Each tab with its storage, its text, and whether it typed that itself.
        let mut tabs = vec![(drafts, tab, "start".to_owned(), true)];
        for step in 0..30 {
            let index = random.usize(..tabs.len());
            let (drafts, tab, text, is_author) = &mut tabs[index];
            match random.u8(..6) {
                0 => {
                    let (copy, text) = (duplicate(tab), text.clone());
                    let mut drafts = browser.load(&copy);
                    assert_eq!(drafts.resume().unwrap().source, text);
                    tabs.push((drafts, copy, text, false));
                }
                event @ (1 | 2) => {
                    if event == 1 {
                        drafts.close();
                    }
                    *drafts = browser.load(tab);
                    assert_eq!(drafts.resume().unwrap().source, *text);
                }
                3 => {
                    let key = random.choice(drafts.list().unwrap()).unwrap().key;
                    (*text, *is_author) = (drafts.open(&key).unwrap().source, false);
                }
                _ => {
                    (*text, *is_author) = (format!("step {step}"), true);
                    drafts.save(&Link::new(&*text));
                }
            }
            let texts = browser.texts();
            assert!(tabs.iter().all(|(_, _, text, is_author)| !is_author || texts.contains(text)), "seed {seed}");
        }
    }
}

#[test]
fn a_draft_deleted_in_another_tab_is_saved_again() {
    let browser = Browser::new();
    let (mut drafts, _) = browser.typed("mine");
    browser.load(&MemoryStorage::default()).delete(drafts.current().unwrap()).unwrap();
    drafts.start(&Link::new("example"));
    assert_eq!(browser.texts(), ["mine"]);
}

#[test]
fn full_storage_is_reported_until_there_is_room() {
    let browser = Browser::new();
    let (old, _) = browser.typed(&"old".repeat(100));
    browser.room.set(Some(450));
    let (drafts, tab) = browser.typed("new");
    assert_eq!(drafts.problem(), Some(&StorageError::Full));

    let mut drafts = browser.load(&tab);
    assert_eq!(drafts.resume(), Some(Link::new("new")));
    assert_eq!(drafts.problem(), Some(&StorageError::Full));
    drafts.delete(old.current().unwrap()).unwrap();
    assert_eq!((drafts.problem(), browser.texts()), (None, vec!["new".into()]));
}

#[test]
fn a_draft_of_format_1_opens_and_is_written_the_same() {
    let browser = Browser::new();
    browser.set("tintype-draft-golden", GOLDEN).unwrap();
    let mut drafts = browser.load(&MemoryStorage::default());
    let link = drafts.open("tintype-draft-golden").unwrap();
    assert_eq!(link.source, "# Ramp\nparam k: f32 = 1.0\nf(x) = k * x\noutput f[9]\n");
    assert_eq!((link.params["k"], link.view.zoom), (ParamValue::Number(2.5), Some(2.0)));
    drafts.close();
    assert_eq!(browser.get("tintype-draft-golden").unwrap().unwrap(), GOLDEN);
}

#[test]
fn a_draft_from_a_later_version_is_left_alone() {
    let browser = Browser::new();
    let (mut drafts, _) = browser.typed("a");
    let key = drafts.current().unwrap().to_owned();
    browser.set(&key, LATER).unwrap();
    assert_eq!(drafts.list().unwrap()[0].contents, Err(Unreadable::Later));
    assert_eq!(drafts.open(&key), None);
    drafts.save(&Link::new("ab"));
    drafts.close();
    assert_eq!((browser.get(&key).unwrap().unwrap(), browser.texts()), (LATER.into(), vec!["ab".into()]));
}

fn panel_of(drafts: Drafts) -> Harness<'static, (Drafts, Option<Link>)> {
    let show = |ui: &mut egui::Ui, (drafts, picked): &mut (Drafts, Option<Link>)| match drafts::show(ui, drafts) {
        Some(Action::Open(key)) => *picked = drafts.open(&key),
        Some(Action::Delete(key)) => drafts.delete(&key).unwrap(),
        None => {}
    };
    crate::themed(egui::vec2(390.0, 400.0), show, (drafts, None))
}

#[test]
fn the_panel_lists_opens_and_deletes() {
    let browser = Browser::new();
    browser.set("tintype-draft-golden", GOLDEN).unwrap();
    browser.set("tintype-draft-later", LATER).unwrap();
    let mut harness = panel_of(browser.typed("\n# Mine.\n").0);
    harness.get_by_label("Just now · 2 lines · open here");
    harness.get_by_label("2 hours ago · 4 lines");
    harness.get_by_label("A draft from a later Tintype");
    assert_eq!(harness.query_all_by_label_contains("Delete").count(), 2);

    harness.get_by_label("Open Ramp").click();
    harness.run();
    assert!(harness.state().1.as_ref().unwrap().source.starts_with("# Ramp"));

    harness.get_by_label("Delete: Mine").click();
    harness.run();
    assert_eq!(browser.texts().len(), 2);
    harness.get_by_label("Delete for good: Mine").click();
    harness.run_steps(4);
    assert_eq!(browser.texts().len(), 1);
    assert!(harness.query_by_label("Open Mine").is_none());
}

#[test]
fn drafts_of_one_title_show_how_they_differ() {
    let long = "f(x, y) = 0.299 * g(x, y, 0) + 0.587 * g(x, y, 1) + 0.114";
    let cases: [&[(&str, &str)]; 5] = [
        &[("a = 1\nb = 1", "b = 1"), ("a = 1\nb = 2", "b = 2")],
        &[("a = 1", "without b = 2"), ("a = 1\nb = 2", "b = 2")],
        &[("a = 1\nb = 1", "a = 1 · b = 1"), ("a = 1\nb = 2", "b = 2"), ("a = 2\nb = 1", "a = 2")],
        &[(&format!("{long}5"), "… y, 1) + 0.1145"), (&format!("{long}6"), "… y, 1) + 0.1146")],
        &[("a = 1", ""), ("a = 1", "")],
    ];
    for twins in cases {
        let browser = Browser::new();
        twins.iter().for_each(|(text, _)| _ = browser.typed(&format!("# Blur\n{text}")));
        let mut harness = panel_of(browser.typed("# Other\na = 3").0);
        harness.get_by_label("Open Other");
        assert_eq!(harness.query_all_by_label("Open Blur").count(), twins.iter().filter(|it| it.1.is_empty()).count());
        for (text, difference) in twins.iter().filter(|it| !it.1.is_empty()) {
            harness.get_by_label(&format!("Open Blur: {difference}")).click();
            harness.run();
            assert_eq!(harness.state().1.as_ref().unwrap().source, format!("# Blur\n{text}"));
        }
    }
}

#[test]
fn blocked_storage_is_reported() {
    let browser = Browser::new();
    browser.room.set(None);
    let (drafts, _) = browser.typed("a");
    assert!(matches!(drafts.problem(), Some(StorageError::Blocked(_))));
    panel_of(drafts).get_by_label_contains("not being saved, because storage is blocked (private window)");
}
