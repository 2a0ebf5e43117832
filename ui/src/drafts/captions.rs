//! What the list calls each draft. Those of one title, such as two edits of an example, also show how they differ.

use std::collections::HashSet;

use tintype_runtime::link::Link;

use super::{Entry, Unreadable};

const TITLE_CHARACTERS: usize = 80;
/// About as much of a line as a row has room for.
const SHOWN_CHARACTERS: usize = 36;
/// How much of a long line is kept before the place where it differs.
const CONTEXT_CHARACTERS: usize = 14;

pub struct Caption {
    pub title: String,
    /// What tells it from the other drafts of that title, if there are any.
    pub difference: Option<String>,
}

/// One for each entry.
pub fn captions(entries: &[Entry]) -> Vec<Caption> {
    let titles: Vec<_> = entries.iter().map(title).collect();
    let lines: Vec<_> =
        entries.iter().map(|entry| entry.contents.as_ref().map_or(vec![], |(_, it)| lines(it))).collect();
    let sets: Vec<HashSet<_>> = lines.iter().map(|lines| lines.iter().collect()).collect();
    let caption = |own: usize| {
        let mut twins: Vec<_> =
            (0..entries.len()).filter(|&other| other != own && titles[other] == titles[own]).collect();
        let mut parts = Vec::new();
        // Each part rules out the first twin that is left, and as many others as it can.
        while let Some(&twin) = twins.first() {
            let holders = |line: &String| twins.iter().filter(|&&other| sets[other].contains(line)).count();
            let added = lines[own].iter().filter(|line| !sets[twin].contains(line)).min_by_key(|line| holders(line));
            if let Some(line) = added {
                parts.push(excerpt(line, &lines[twin]));
                twins.retain(|&other| sets[other].contains(line));
            } else if let Some(line) = lines[twin].iter().find(|line| !sets[own].contains(line)) {
                parts.push(format!("without {line}"));
                twins.retain(|&other| !sets[other].contains(line));
            } else {
                twins.remove(0);
            }
        }
        Caption { title: titles[own].clone(), difference: (!parts.is_empty()).then(|| parts.join(" · ")) }
    };
    (0..entries.len()).map(caption).collect()
}

/// The first line with words in it.
fn title(entry: &Entry) -> String {
    let link = match &entry.contents {
        Ok((_, link)) => link,
        Err(Unreadable::Later) => return "A draft from a later Tintype".into(),
        Err(Unreadable::Damaged) => return "A damaged draft".into(),
    };
    let mut lines = link.source.lines().map(|line| line.trim().trim_start_matches('#').trim());
    let title = lines.find(|line| !line.is_empty()).unwrap_or("Empty").trim_end_matches('.');
    title.chars().take(TITLE_CHARACTERS).collect()
}

/// Those of the text, and one for each param and sample that was chosen.
fn lines(link: &Link) -> Vec<String> {
    let text = link.source.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned);
    let params = link.params.iter().map(|(name, value)| format!("{name} at {}", value.to_f64() as f32));
    let samples = link.inputs.iter().map(|(name, sample)| format!("{name} from {}", sample.name()));
    text.chain(params).chain(samples).collect()
}

/// `line`, from a little before where it parts from the likest of `others`, if that would be out of sight.
fn excerpt(line: &str, others: &[String]) -> String {
    let shared = |other: &String| line.chars().zip(other.chars()).take_while(|(one, other)| one == other).count();
    match others.iter().map(shared).max().unwrap_or(0) {
        start if start + CONTEXT_CHARACTERS <= SHOWN_CHARACTERS || line.chars().count() <= SHOWN_CHARACTERS => {
            line.into()
        }
        start => std::iter::once('…').chain(line.chars().skip(start - CONTEXT_CHARACTERS)).collect(),
    }
}
