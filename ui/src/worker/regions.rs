//! Bounds inference for the viewer. It needs the Funcs' definitions, which the page doesn't have, but no plan.

use serde::{Deserialize, Serialize};
use tintype_runtime::Error;
use tintype_runtime::compiler::ir::interval::Region;
use tintype_runtime::compiler::ir::{FuncId, bounds};

use super::subject::Subject;
use super::{Host, Question};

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

    fn answer(self, _: &dyn Host) -> Result<Self::Answer, Error> {
        let pipeline = self.subject.pipeline()?;
        Ok(self.blocks.map(|block| {
            let regions = bounds::infer_from(pipeline.ir(), &self.subject.arguments, self.func, &block).ok()?;
            Some(regions.get(self.input)?.needed.clone())
        }))
    }
}
