//! A pipeline's text, and the exceptions and warnings that point into it.

use std::path::PathBuf;

use pyo3::prelude::*;
use tintype_runtime::{
    Diagnostic, Error, Imports, Prints, Severity, SourceMap, decode_text, load_imports, render_with,
};

#[derive(Default)]
pub struct Source {
    pub text: String,
    /// For messages.
    pub path: String,
    pub imports: Imports,
}

/// The fields of `tintype.Diagnostic`.
type Fields = (&'static str, &'static str, String, Vec<String>, Option<String>, Option<usize>, Option<usize>, String);

impl Source {
    pub fn error(&self, py: Python<'_>, error: impl Into<Error>) -> PyErr {
        let Error { diagnostics, prints } = error.into();
        let fields: Vec<_> = diagnostics.iter().map(|diagnostic| self.fields(diagnostic)).collect();
        let made = py.import("tintype._errors").and_then(|it| it.call_method1("from_native", (fields, lines(prints))));
        made.map_or_else(|failure| failure, PyErr::from_value)
    }

    /// Fails if the caller has made warnings errors.
    pub fn warn(&self, py: Python<'_>, warnings: &[Diagnostic]) -> PyResult<()> {
        for warning in warnings {
            py.import("tintype._errors")?.call_method1("warn", (self.fields(warning),))?;
        }
        Ok(())
    }

    fn fields(&self, diagnostic: &Diagnostic) -> Fields {
        let sources = SourceMap::new(&self.text, &self.imports);
        let place = diagnostic.span.map(|span| {
            let text = sources.file(span.file()).1;
            let before = &text[..text.floor_char_boundary(span.local().start)];
            let column = before.rsplit('\n').next().map_or(0, |line| line.chars().count());
            (sources.shown_path(span, &self.path), before.matches('\n').count() + 1, column + 1)
        });
        let (line, column) = place.as_ref().map(|&(_, line, column)| (line, column)).unzip();
        let severity = if diagnostic.severity == Severity::Error { "error" } else { "warning" };
        let (message, hints) = (diagnostic.message.clone(), diagnostic.hints.clone());
        let rendered = render_with(diagnostic, &self.path, &self.text, &self.imports);
        (severity, diagnostic.kind.name(), message, hints, place.map(|place| place.0), line, column, rendered)
    }
}

/// An error with no place in a text.
pub fn error(py: Python<'_>, error: impl Into<Error>) -> PyErr {
    Source::default().error(py, error)
}

/// Through Python's `print`, so that a notebook shows them.
pub fn print(py: Python<'_>, prints: Prints) -> PyResult<()> {
    let lines = lines(prints);
    if !lines.is_empty() {
        py.import("builtins")?.call_method1("print", (lines.join("\n"),))?;
    }
    Ok(())
}

fn lines(Prints { mut lines, dropped }: Prints) -> Vec<String> {
    lines.extend((dropped > 0).then(|| format!("({dropped} more printed lines were dropped)")));
    lines
}

#[pyfunction]
pub fn decode(py: Python<'_>, contents: &[u8], path: &str) -> PyResult<String> {
    decode_text(contents, path).map_err(|failure| error(py, failure))
}

/// The files that `text` imports from `folder`, and those that they do. With no folder, each import is an error.
#[pyfunction]
pub fn read_imports(py: Python<'_>, text: String, path: String, folder: Option<PathBuf>) -> PyResult<Imports> {
    let (imports, diagnostics) = load_imports(&text, &mut |import| {
        let Some(file) = folder.as_ref().map(|folder| folder.join(import)) else {
            return Err(Diagnostic::file(None, format!("can't import `{import}`: this text is in no folder"))
                .hint("give `compile` a folder, as in `imports=\".\"`, or use `tintype.load`"));
        };
        let name = file.display().to_string();
        let contents = std::fs::read(&file).map_err(|cause| {
            Diagnostic::file(None, format!("can't read {name}: {cause}"))
                .hint("an `import`'s path starts from the folder of the file that has it")
        })?;
        decode_text(&contents, &name)
    });
    if diagnostics.is_empty() {
        return Ok(imports);
    }
    Err(Source { text, path, imports }.error(py, Error { diagnostics, prints: Prints::default() }))
}
