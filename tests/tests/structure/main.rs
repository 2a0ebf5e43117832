//! Holds the source to the rules of docs/architecture.md.

mod imports;
mod standard_library;
mod workspace;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::LazyLock;

use imports::Imports;
use workspace::Member;

static MEMBERS: LazyLock<Vec<Member>> = LazyLock::new(workspace::members);

/// A row of the page's table of crates.
struct Rule {
    /// The workspace's crates, by the last part of their folders.
    may_use: Vec<String>,
    /// Other crates, and modules of `std`.
    must_not_use: Vec<String>,
}

/// By folder.
fn rules() -> BTreeMap<String, Rule> {
    let page = fs::read_to_string(workspace::root().join("docs/architecture.md")).unwrap();
    let quoted = |text: &str| text.split('`').skip(1).step_by(2).map(str::to_owned).collect::<Vec<_>>();
    let definition = |term: &str| quoted(page.lines().find(|line| line.starts_with(term)).unwrap());
    let rows = page.lines().skip_while(|line| !line.starts_with("| Crate |")).skip(2);
    let rule = |row: &str| {
        let [_, folder, _, may_use, forbidden, _] = row.split('|').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let mut must_not_use = quoted(forbidden);
        for (term, line) in [("I/O", "- *I/O*"), ("GPU APIs", "- *GPU APIs*"), ("UI", "- *UI*")] {
            if forbidden.contains(term) {
                must_not_use.extend(definition(line));
            }
        }
        (quoted(folder).remove(0), Rule { may_use: quoted(may_use), must_not_use })
    };
    rows.take_while(|line| line.starts_with('|')).map(rule).collect()
}

#[test]
fn crates_depend_only_on_what_the_architecture_page_allows() {
    let (rules, members) = (rules(), &*MEMBERS);
    let folders: BTreeSet<_> = members.iter().map(|member| &member.folder).collect();
    assert_eq!(rules.keys().collect::<BTreeSet<_>>(), folders, "the page has a row for each crate");

    let mut faults = Vec::new();
    for member in members {
        let (folder, rule) = (&member.folder, &rules[&member.folder]);
        for used in &member.dependencies {
            let is_allowed = match members.iter().find(|other| other.name == *used) {
                Some(other) => rule.may_use.iter().any(|name| other.folder.rsplit('/').next() == Some(name)),
                None => !rule.must_not_use.contains(used),
            };
            faults.extend((!is_allowed).then(|| format!("{folder} depends on {used}")));
        }
        for imports in &member.targets {
            let forbidden = imports.of_std.iter().filter(|used| rule.must_not_use.contains(used));
            faults.extend(forbidden.map(|used| format!("{folder} uses {used}")));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn top_level_modules_form_no_cycle() {
    let cycle = |member: &Member| Some((member.folder.clone(), member.targets.iter().find_map(Imports::cycle)?));
    let cycles: Vec<_> = MEMBERS.iter().filter_map(cycle).collect();
    assert!(cycles.is_empty(), "{cycles:#?}");
}

#[test]
fn nothing_is_hidden_or_included_from_elsewhere() {
    let targets = MEMBERS.iter().flat_map(|member| &member.targets);
    let found: Vec<_> = targets.flat_map(|imports| &imports.banned_attributes).collect();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_cycle_is_found_however_the_imports_are_written() {
    let cycle = |lib: &str, a: &str| {
        let folder = tempfile::tempdir().unwrap();
        let files = [("lib.rs", format!("mod a; mod b; {lib}")), ("a.rs", a.into()), ("b.rs", B.into())];
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        Imports::of(&folder.path().join("lib.rs")).cycle()
    };
    const B: &str = "use crate::a::A; pub struct B;";
    assert_eq!(cycle("pub use b::B;", "pub struct A;"), None);
    assert_eq!(cycle("", "#[cfg(test)] mod tests { use crate::b::B; }"), None);
    for (lib, a) in [
        ("", "use crate::{b::{self, B}};"),
        ("", "mod inner { fn f() -> super::super::b::B {} }"),
        ("", "fn f() { vec![crate::b::B]; }"),
        ("pub use b::B as Renamed;", "use super::Renamed;"),
        ("pub use b::*;", "use crate::B;"),
        ("struct Root(b::B);", "use crate::Root;"),
        ("struct Root(b::B);", "use super::*;"),
    ] {
        assert!(cycle(lib, a).is_some(), "{lib} {a}");
    }
}
