//! Wording that many diagnostics share.

use crate::diagnostic::Diagnostic;

/// The candidate that `written` is most likely a misspelling of, by edit distance.
pub fn closest<'a>(written: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lowered = written.to_lowercase();
    let allowed = (written.chars().count() / 3).min(3);
    let near = candidates.into_iter().filter(|candidate| candidate.len().abs_diff(written.len()) <= 2 * allowed);
    near.map(|candidate| (strsim::osa_distance(&lowered, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, candidate)| distance <= allowed && candidate != written)
        .min()
        .map(|(_, candidate)| candidate)
}

pub fn did_you_mean(name: &str) -> String {
    format!("did you mean `{name}`?")
}

/// Adds a "did you mean" hint and a fix, if there is a name that was probably `meant`.
pub fn with_suggestion(diagnostic: Diagnostic, meant: Option<&str>) -> Diagnostic {
    meant.into_iter().fold(diagnostic, |diagnostic, name| diagnostic.hint(did_you_mean(name)).replace_with(name))
}

/// `diagnostic` with the hint, if there is one.
pub fn with_hint(diagnostic: Diagnostic, hint: Option<impl Into<String>>) -> Diagnostic {
    hint.into_iter().fold(diagnostic, Diagnostic::hint)
}

/// "1 dimension", "2 dimensions".
pub fn pluralize(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The names in backquotes, cut short if there are many.
pub fn quoted_list(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    const MAX_SHOWN: usize = 12;
    let mut names = names.into_iter();
    let mut shown: Vec<String> = names.by_ref().take(MAX_SHOWN).map(|name| format!("`{name}`")).collect();
    shown.extend(names.next().map(|_| "...".to_owned()));
    shown.join(", ")
}

/// A size for a message, rounded up.
pub fn byte_size(bytes: u64) -> String {
    match bytes {
        0..0x1_0000 => format!("{bytes} bytes"),
        0x1_0000..0x100_0000 => format!("{} KiB", bytes.div_ceil(1 << 10)),
        _ => format!("{} MiB", bytes.div_ceil(1 << 20)),
    }
}
