//! The files of a program, and which of them a span is in. It reads none: hosts supply their texts.

use std::collections::BTreeMap;

use tintype_ir::diagnostic::{Diagnostic, Span};

/// The texts of imported files, by their paths from the pipeline's folder, such as `lib/tone.tin`.
pub type Imports = BTreeMap<String, String>;

static NO_IMPORTS: Imports = Imports::new();

macro_rules! modules {
    ($($name:literal),*) => {
        [$(($name, concat!("<std>/", $name, ".tin"), include_str!(concat!("../std/", $name, ".tin")))),*]
    };
}

/// The name, the path to show and the text of each standard module. They are files 1 and up, and imports follow.
static STANDARD: [(&str, &str, &str); 8] =
    modules!("color", "filter", "sample", "morph", "stats", "fft", "nn", "noise");
const FIRST_IMPORT: u32 = STANDARD.len() as u32 + 1;

/// The name and the text of each standard module.
pub fn standard_modules() -> impl Iterator<Item = (&'static str, &'static str)> {
    STANDARD.iter().map(|&(name, _, text)| (name, text))
}

/// The text of the standard module that [`SourceMap::file`] gives this path.
pub fn standard_module_at(path: &str) -> Option<&'static str> {
    STANDARD.iter().find(|module| module.1 == path).map(|module| module.2)
}

pub fn is_in_standard_module(span: Span) -> bool {
    (1..FIRST_IMPORT).contains(&span.file())
}

#[derive(Clone, Copy, Debug)]
pub struct SourceMap<'s> {
    /// The main text, which is file 0.
    pub text: &'s str,
    /// Empty, unless the main text is itself one of the `imports`, as in an editor.
    pub path: &'s str,
    pub imports: &'s Imports,
}

impl<'s, T: AsRef<str> + ?Sized> From<&'s T> for SourceMap<'s> {
    fn from(text: &'s T) -> Self {
        Self::new(text.as_ref(), &NO_IMPORTS)
    }
}

impl<'s> SourceMap<'s> {
    pub fn new(text: &'s str, imports: &'s Imports) -> Self {
        Self { text, path: "", imports }
    }

    /// The path and the text of a [file](Span::file). Both are empty if there is none such.
    pub fn file(self, file: u32) -> (&'s str, &'s str) {
        match file {
            0 => (self.path, self.text),
            1..FIRST_IMPORT => (STANDARD[file as usize - 1].1, STANDARD[file as usize - 1].2),
            _ => self.imports.iter().nth((file - FIRST_IMPORT) as usize).map_or(("", ""), |(path, text)| (path, text)),
        }
    }

    /// The path of the file that `span` is in, if that of the main text is `main`.
    pub fn shown_path(self, span: Span, main: &str) -> String {
        let folder = &main[..main.rfind(['/', '\\']).map_or(0, |at| at + 1)];
        match span.file() {
            0 => main.to_owned(),
            file @ 1..FIRST_IMPORT => self.file(file).0.to_owned(),
            file => format!("{folder}{}", self.file(file).0),
        }
    }

    /// The text at `span`, or nothing if that is from another program.
    pub fn slice(self, span: Span) -> &'s str {
        self.file(span.file()).1.get(span.local()).unwrap_or_default()
    }

    /// The rest of the file after `span`.
    pub(crate) fn after(self, span: Span) -> &'s str {
        self.file(span.file()).1.get(span.local().end..).unwrap_or_default()
    }

    pub(crate) fn standard_module(name: &str) -> Option<u32> {
        standard_modules().position(|module| module.0 == name).map(|at| at as u32 + 1)
    }

    pub(crate) fn imported(self, path: &str) -> Option<u32> {
        let import = || self.imports.keys().position(|other| other == path).map(|at| at as u32 + FIRST_IMPORT);
        if path == self.path { Some(0) } else { import() }
    }
}

/// The path that `written` means in the file `importer`. As in JavaScript's modules, `..` is resolved in the text.
pub fn resolve_path(importer: &str, written: &str) -> Result<String, Diagnostic> {
    let refuse = |reason: &str, hint: String| {
        Err(Diagnostic::file(None, format!("can't import `{}`: {reason}", written.escape_debug())).hint(hint))
    };
    if written.starts_with(['/', '~']) || written.contains(':') {
        return refuse("the path must be relative", "start from this file's folder, as in `lib/tone.tin`".into());
    }
    if written.contains(|mark: char| mark == '\\' || mark.is_control()) {
        return refuse("the path has a backslash or a control character", "separate folders with `/`".into());
    }
    if !written.ends_with(".tin") {
        let hint = match SourceMap::standard_module(written) {
            Some(_) => format!("a standard module has no quotes: `import {written}`"),
            None => "give its whole name, as in `tone.tin`".into(),
        };
        return refuse("only a `.tin` file can be imported", hint);
    }
    let mut parts: Vec<&str> = importer.split('/').collect();
    parts.pop();
    for part in written.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|&last| last != "..") => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    Ok(parts.join("/"))
}
