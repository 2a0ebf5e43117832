//! The text of the pipeline, and the diagnostics that point into it.

use std::path::{Path, PathBuf};

use tintype_runtime::link::Link;
use tintype_runtime::{Diagnostic, Pipeline, decode_text, render};

use crate::console;
use crate::failure::Failure;

#[derive(Clone, Default)]
pub struct Source {
    path: PathBuf,
    text: String,
    /// The link that it came in, if it isn't a file.
    pub link: Option<Link>,
}

impl Source {
    /// Reads a file, or a link that is given in place of a path.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        if let Some(url) = path.to_str().filter(|text| Link::looks_like_link(text) && !path.exists()) {
            let link = Link::parse(url).map_err(Diagnostic::from)?;
            return Ok(Self { path: "link".into(), text: link.source.clone(), link: Some(link) });
        }
        Self::decode(path, &read_file(path)?)
    }

    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Self, Failure> {
        Ok(Self { text: decode_text(bytes, &path.display().to_string())?, path: path.into(), link: None })
    }

    /// The file that it was read from. `None` for a link.
    pub fn file(&self) -> Option<&Path> {
        self.link.is_none().then_some(&self.path)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Parses the text, and shows its warnings.
    pub fn parse(&self) -> Result<Pipeline, Failure> {
        let pipeline = Pipeline::parse(&self.text)?;
        self.show(pipeline.warnings());
        Ok(pipeline)
    }

    /// Shows a failure, and returns the exit status.
    pub fn report(&self, failure: Failure) -> u8 {
        self.show(&failure.diagnostics);
        failure.exit_status()
    }

    pub fn show(&self, diagnostics: &[Diagnostic]) {
        for diagnostic in diagnostics {
            console::eprintln(&render(diagnostic, &self.path.to_string_lossy(), &self.text));
        }
    }
}

pub fn read_file(path: &Path) -> Result<Vec<u8>, Failure> {
    std::fs::read(path).map_err(|error| Failure::io(format!("can't read {}: {error}", path.display())))
}
