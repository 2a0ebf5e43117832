//! Diagnostics and prints, as `api.d.ts` and `messages.js` describe them.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tintype_runtime::{Diagnostic, Error, Imports, Prints, Severity, SourceMap, render_with};
use wasm_bindgen::prelude::*;

#[wasm_bindgen(raw_module = "./errors.js")]
extern "C" {
    #[wasm_bindgen(js_name = errorFromJson)]
    fn error_from_json(diagnostics: &str) -> JsValue;
}

/// The file that diagnostics point into, and those that it imports.
#[derive(Default)]
pub struct File {
    pub name: String,
    pub text: String,
    pub imports: Imports,
}

#[derive(Serialize)]
pub struct Located {
    severity: &'static str,
    kind: &'static str,
    message: String,
    file: Option<String>,
    line: Option<usize>,
    column: Option<usize>,
    hints: Vec<String>,
    rendered: String,
}

#[derive(Serialize)]
struct Messages<'a> {
    warnings: Vec<Located>,
    prints: &'a [String],
    dropped: u64,
    failure: Option<Vec<Located>>,
}

impl File {
    /// A `TintypeError` to throw.
    pub fn exception(&self, error: impl Into<Error>) -> JsValue {
        error_from_json(&to_json(&self.locate(&error.into().diagnostics)))
    }

    /// What a run had to say, as JSON. One that fails may still have printed.
    pub fn messages(&self, result: Result<(&Prints, &[Diagnostic]), &Error>) -> String {
        let (prints, warnings, failure) = match result {
            Ok((prints, warnings)) => (prints, self.locate(warnings), None),
            Err(error) => {
                let (errors, warnings) =
                    error.diagnostics.iter().partition::<Vec<_>, _>(|it| it.severity == Severity::Error);
                (&error.prints, self.locate(warnings), Some(self.locate(errors)))
            }
        };
        to_json(&Messages { warnings, prints: &prints.lines, dropped: prints.dropped, failure })
    }

    pub fn locate<'a>(&self, diagnostics: impl IntoIterator<Item = &'a Diagnostic>) -> Vec<Located> {
        let locate = |diagnostic: &Diagnostic| {
            let sources = SourceMap::new(&self.text, &self.imports);
            let before = diagnostic.span.map(|span| {
                let text = sources.file(span.file()).1;
                &text[..text.floor_char_boundary(span.local().start)]
            });
            Located {
                severity: if diagnostic.severity == Severity::Error { "error" } else { "warning" },
                kind: diagnostic.kind.name(),
                message: diagnostic.message.clone(),
                file: diagnostic.span.map(|span| sources.shown_path(span, &self.name)),
                line: before.map(|before| before.split('\n').count()),
                column: before.and_then(|before| before.rsplit('\n').next()).map(|line| line.chars().count() + 1),
                hints: diagnostic.hints.clone(),
                rendered: render_with(diagnostic, &self.name, &self.text, &self.imports),
            }
        };
        diagnostics.into_iter().map(locate).collect()
    }
}

/// A `TintypeError` to throw, for a fault that is in no pipeline's text.
pub fn exception(error: impl Into<Diagnostic>) -> JsValue {
    File::default().exception(error.into())
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every key is a string")
}

/// `what` names the values in `json` that come from the user, and so may be wrong.
pub fn from_json<T: DeserializeOwned>(json: &str, what: &str) -> Result<T, Diagnostic> {
    serde_json::from_str(json).map_err(|error| Diagnostic::argument(None, format!("{what} are wrong: {error}")))
}
