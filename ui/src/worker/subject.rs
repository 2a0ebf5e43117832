//! What a question about a plan is about.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tintype_runtime::compiler::explain;
use tintype_runtime::compiler::ir::interval::Region;
use tintype_runtime::compiler::ir::{Arguments, FuncId};
use tintype_runtime::{Binding, Error, Limits, Pipeline, Planned};

use super::Sources;
use super::memo::Latest;

static PARSED: Latest<Sources, Result<Pipeline, Error>> = Latest::new();
static PLANNED: Latest<Subject, Result<Arc<Planned>, Error>> = Latest::new();

/// All that an exact plan depends on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub source: Sources,
    pub arguments: Arguments,
    /// For the inputs and then the outputs: whether it is a buffer on the device.
    pub is_resident: Vec<bool>,
    pub limits: Limits,
    /// The Func to compute in place of the outputs.
    pub probe: Option<Probe>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probe {
    pub func: FuncId,
    pub component: usize,
}

pub fn parse(source: &Sources) -> Result<Pipeline, Error> {
    PARSED.get(source, || Pipeline::parse_with(source, &source.imports))
}

impl Probe {
    /// A pipeline whose only output is this Func of `pipeline`, over `region`.
    pub fn pipeline(self, pipeline: &Pipeline, region: &Region) -> Pipeline {
        Pipeline::from_ir(explain::probe(pipeline.ir(), self.func, self.component, region))
    }
}

impl Subject {
    /// With the Funcs that it has for these arguments.
    pub(super) fn pipeline(&self) -> Result<Pipeline, Error> {
        Ok(parse(&self.source)?.specialize(&self.arguments)?)
    }

    /// The same with no buffers, as `tintype emit` plans it for these limits.
    pub fn for_export(&self, limits: Limits) -> Self {
        Self { limits, is_resident: vec![false; self.is_resident.len()], ..self.clone() }
    }

    /// The region of the probed Func.
    pub(super) fn region(&self) -> Result<Option<Region>, Error> {
        let Some(probe) = self.probe else { return Ok(None) };
        let binding = Binding::from_parts(&parse(&self.source)?, self.arguments.clone(), self.is_resident.clone())?;
        Ok(Some(explain::probe_region(binding.pipeline().ir(), &self.arguments, probe.func)?))
    }

    pub(super) fn bind(&self) -> Result<Binding, Error> {
        self.bind_to(&parse(&self.source)?, self.arguments.clone())
    }

    /// For a rewritten pipeline, which may have further params.
    pub(super) fn bind_to(&self, pipeline: &Pipeline, arguments: Arguments) -> Result<Binding, Error> {
        let Some((probe, region)) = self.probe.zip(self.region()?) else {
            return Binding::from_parts(pipeline, arguments, self.is_resident.clone());
        };
        let is_resident = [&self.is_resident[..pipeline.inputs().len()], &[true]].concat();
        Binding::from_parts(&probe.pipeline(pipeline, &region), arguments, is_resident)
    }

    pub(super) fn plan(&self) -> Result<Arc<Planned>, Error> {
        PLANNED.get(self, || self.bind()?.plan(self.limits).map(Arc::new))
    }
}
