//! A text with the files that it may import.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tintype_runtime::link::Link;
use tintype_runtime::{Imports, SourceMap};

/// It derefs to the main text, and is cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sources {
    pub text: Arc<str>,
    /// Empty, unless the editor has one of the imports as its main text.
    pub path: String,
    pub imports: Arc<Imports>,
}

impl Sources {
    pub fn of(link: &Link) -> Self {
        Self { imports: Arc::new(link.imports.clone()), ..link.source.as_str().into() }
    }

    pub fn are_of(&self, link: &Link) -> bool {
        *self.text == *link.source && *self.imports == link.imports
    }

    pub fn map(&self) -> SourceMap<'_> {
        SourceMap { text: &self.text, path: &self.path, imports: &self.imports }
    }
}

impl From<&str> for Sources {
    fn from(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Deref for Sources {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}
