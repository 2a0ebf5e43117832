//! Questions about the text alone.

use std::cell::LazyCell;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tintype_ide::{Completions, Facts, Hover};
use tintype_runtime::compiler::ir::Interface;
use tintype_runtime::{Diagnostic, Error, Span};

use super::Question;
use super::constants::Constants;
use super::subject::{Subject, parse};

#[derive(Serialize, Deserialize)]
pub struct Parse(pub Arc<str>);

/// What the page needs of a text that has no errors.
#[derive(Serialize, Deserialize)]
pub struct ParsedText {
    pub interface: Interface,
    pub constants: Constants,
    pub warnings: Vec<Diagnostic>,
}

impl Question for Parse {
    type Answer = ParsedText;

    fn answer(self) -> Result<ParsedText, Error> {
        let pipeline = parse(&self.0)?;
        let (interface, constants) = (Interface::of(pipeline.ir()), Constants::of(pipeline.ir(), &self.0));
        Ok(ParsedText { interface, constants, warnings: pipeline.warnings().to_vec() })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Complete {
    pub text: String,
    pub offset: usize,
}

impl Question for Complete {
    type Answer = Completions;

    fn answer(self) -> Result<Completions, Error> {
        Ok(tintype_ide::complete(&self.text, self.offset))
    }
}

/// The hover card's description of a word.
#[derive(Serialize, Deserialize)]
pub struct Describe {
    pub text: String,
    pub offset: usize,
    /// The last run, for the regions and the schedule. It may be of an older text.
    pub run: Option<Subject>,
}

impl Question for Describe {
    type Answer = Option<Hover>;

    fn answer(self) -> Result<Option<Hover>, Error> {
        let facts = LazyCell::new(|| Some(Facts::of(self.run.as_ref()?.plan().ok()?.compiled())));
        Ok(tintype_ide::hover(&self.text, self.offset, || facts.as_ref()))
    }
}

#[derive(Serialize, Deserialize)]
pub struct FindDefinition {
    pub text: String,
    pub offset: usize,
}

impl Question for FindDefinition {
    type Answer = Option<Span>;

    fn answer(self) -> Result<Option<Span>, Error> {
        Ok(tintype_ide::definition(&self.text, self.offset))
    }
}
