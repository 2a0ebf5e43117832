//! Gives a run the Funcs that its sizes and params decide.

use std::sync::Arc;

use tintype_runtime::compiler::ir::Arguments;
use tintype_runtime::{Error, Pipeline};

use super::Run;
use crate::platform::Platform;
use crate::worker::{self, Constants, Sources, Specialize};

/// Keeps a worker's last answer, so that frames and most sliders need no other.
#[derive(Default)]
pub struct Specializer(Option<Specialized>);

struct Specialized {
    sources: Sources,
    arguments: Arguments,
    pipeline: Pipeline,
    constants: Arc<Constants>,
}

impl Specialized {
    fn serves(&self, sources: &Sources, Arguments { sizes, params }: &Arguments) -> bool {
        let (ir, own) = (self.pipeline.ir(), &self.arguments);
        self.sources == *sources
            && ir.structural_sizes.iter().all(|size| own.sizes[size.index()] == sizes[size.index()])
            && ir.structural_params.iter().all(|param| own.params[param.index()] == params[param.index()])
    }
}

impl Specializer {
    pub async fn apply(&mut self, platform: &dyn Platform, run: &mut Run) -> Result<(), Error> {
        if !run.constants.depends_on_arguments {
            return Ok(());
        }
        let (sources, arguments) = (run.source.clone(), run.pipeline.bind(&run.call())?.arguments().clone());
        let known = match self.0.take().filter(|last| last.serves(&sources, &arguments)) {
            Some(last) => last,
            None => {
                let parsed = worker::ask(platform, Specialize(sources.clone(), arguments.clone())).await?;
                let pipeline = Pipeline::from_ir(parsed.interface.into_pipeline());
                Specialized { sources, arguments, pipeline, constants: parsed.constants.into() }
            }
        };
        (run.pipeline, run.constants) = (known.pipeline.clone(), known.constants.clone());
        self.0 = Some(known);
        Ok(())
    }
}
