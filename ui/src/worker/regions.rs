//! Bounds inference for the viewer. It needs the Funcs' definitions, which the page doesn't have, but no plan.

use serde::{Deserialize, Serialize};
use tintype_runtime::Error;
use tintype_runtime::compiler::explain;
use tintype_runtime::compiler::ir::interval::Region;
use tintype_runtime::compiler::ir::{FuncId, bounds};

use super::Question;
use super::subject::Subject;

/// The region over which a Func is shown.
#[derive(Serialize, Deserialize)]
pub struct FindRegion(pub Subject, pub FuncId);

impl Question for FindRegion {
    type Answer = Region;

    fn answer(self) -> Result<Region, Error> {
        Ok(explain::probe_region(self.0.pipeline()?.ir(), &self.0.arguments, self.1)?)
    }
}

/// What each of two blocks of `func` reads of `input`.
#[derive(Serialize, Deserialize)]
pub struct FindReads {
    pub subject: Subject,
    pub func: FuncId,
    pub blocks: [Region; 2],
    pub input: FuncId,
}

impl Question for FindReads {
    type Answer = [Option<Region>; 2];

    fn answer(self) -> Result<Self::Answer, Error> {
        let pipeline = self.subject.pipeline()?;
        Ok(self.blocks.map(|block| {
            let regions = bounds::infer_from(pipeline.ir(), &self.subject.arguments, self.func, &block).ok()?;
            Some(regions.get(self.input)?.needed.clone())
        }))
    }
}
