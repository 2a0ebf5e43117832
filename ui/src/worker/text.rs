//! Questions about the text alone.

use std::cell::LazyCell;

use serde::{Deserialize, Serialize};
use tintype_ide::{Completions, Facts, Hover};
use tintype_runtime::compiler::ir::{Arguments, Interface};
use tintype_runtime::{Diagnostic, Error, Pipeline, Span};

use super::constants::Constants;
use super::subject::{Subject, parse};
use super::{Host, Question, Sources};

#[derive(Serialize, Deserialize)]
pub struct Parse(pub Sources);

/// The same for one run, of a pipeline whose structure depends on its arguments.
#[derive(Serialize, Deserialize)]
pub struct Specialize(pub Sources, pub Arguments);

/// What the page needs of a text that has no errors.
#[derive(Serialize, Deserialize)]
pub struct ParsedText {
    pub interface: Interface,
    pub constants: Constants,
    pub warnings: Vec<Diagnostic>,
}

impl Question for Parse {
    type Answer = ParsedText;

    fn answer(self, _: &dyn Host) -> Result<ParsedText, Error> {
        Ok(ParsedText::of(&parse(&self.0)?, &self.0))
    }
}

impl Question for Specialize {
    type Answer = ParsedText;

    fn answer(self, _: &dyn Host) -> Result<ParsedText, Error> {
        Ok(ParsedText::of(&parse(&self.0)?.specialize(&self.1)?, &self.0))
    }
}

impl ParsedText {
    fn of(pipeline: &Pipeline, source: &str) -> Self {
        let (interface, constants) = (Interface::of(pipeline.ir()), Constants::of(pipeline, source));
        Self { interface, constants, warnings: pipeline.warnings().to_vec() }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Complete {
    pub sources: Sources,
    pub offset: usize,
}

impl Question for Complete {
    type Answer = Completions;

    fn answer(self, _: &dyn Host) -> Result<Completions, Error> {
        Ok(tintype_ide::complete(self.sources.map(), self.offset))
    }
}

/// The hover card's description of a word.
#[derive(Serialize, Deserialize)]
pub struct Describe {
    pub sources: Sources,
    pub offset: usize,
    /// The last run, for the regions and the schedule. It may be of an older text.
    pub run: Option<Subject>,
}

impl Question for Describe {
    type Answer = Option<Hover>;

    fn answer(self, _: &dyn Host) -> Result<Option<Hover>, Error> {
        let facts = LazyCell::new(|| Some(Facts::of(self.run.as_ref()?.plan().ok()?.compiled())));
        Ok(tintype_ide::hover(self.sources.map(), self.offset, || facts.as_ref()))
    }
}

#[derive(Serialize, Deserialize)]
pub struct FindDefinition {
    pub sources: Sources,
    pub offset: usize,
}

impl Question for FindDefinition {
    type Answer = Option<Span>;

    fn answer(self, _: &dyn Host) -> Result<Option<Span>, Error> {
        Ok(tintype_ide::definition(self.sources.map(), self.offset))
    }
}
