//! The inspector's questions, which are all about the exact plan.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use tintype_runtime::compiler::Listing;
use tintype_runtime::compiler::explain::{self, Footprint, Group, Work};
use tintype_runtime::compiler::ir::interval::Region;
use tintype_runtime::{Error, Span, Target};

use super::subject::Subject;
use super::{Host, Question};

#[derive(Serialize, Deserialize)]
pub struct Summarize(pub Subject);

#[derive(Serialize, Deserialize)]
pub struct Summary {
    /// As a `schedule { ... }` block.
    pub schedule: String,
    /// For each kernel: its grid, and its workgroup's size.
    pub launches: Vec<[[u32; 3]; 2]>,
    /// For each Func that the run needs, by name: the region that it needs.
    pub regions: Vec<(String, Region)>,
    pub memory_bytes: u64,
    /// Equal for plans that do the same work, whatever the comments and the layout of their texts.
    pub hash: u64,
}

impl Question for Summarize {
    type Answer = Summary;

    fn answer(self, _: &dyn Host) -> Result<Summary, Error> {
        let planned = self.0.plan()?;
        let launches = planned.ir().kernels.iter().map(|kernel| [kernel.grid, kernel.workgroup_size]).collect();
        let needed = |name: &String| Some((name.clone(), explain::needed_region(planned.compiled(), name)?.clone()));
        let regions = planned.ir().func_names.iter().filter_map(needed).collect();
        let (memory_bytes, mut hasher) = (planned.ir().memory_bytes(), DefaultHasher::new());
        // The text has the params' values, which for an animation change at each frame.
        let text = planned.listing(Target::Ir)?.text;
        text.lines().filter(|line| !line.starts_with("param ")).for_each(|line| line.hash(&mut hasher));
        Ok(Summary { schedule: planned.schedule(), launches, regions, memory_bytes, hash: hasher.finish() })
    }
}

/// The answer has each line of the loop nest, with the spans that it comes from.
#[derive(Serialize, Deserialize)]
pub struct Loops(pub Subject);

impl Question for Loops {
    type Answer = Vec<(String, Vec<Span>)>;

    fn answer(self, _: &dyn Host) -> Result<Self::Answer, Error> {
        Ok(explain::loops(self.0.plan()?.compiled()).into_iter().map(|line| (line.to_string(), line.spans)).collect())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Graph(pub Subject);

impl Question for Graph {
    type Answer = Vec<Group>;

    fn answer(self, _: &dyn Host) -> Result<Vec<Group>, Error> {
        Ok(explain::graph(self.0.plan()?.compiled()))
    }
}

#[derive(Serialize, Deserialize)]
pub struct CountWork(pub Subject);

impl Question for CountWork {
    type Answer = Vec<Work>;

    fn answer(self, _: &dyn Host) -> Result<Vec<Work>, Error> {
        Ok(explain::work(self.0.plan()?.compiled()))
    }
}

#[derive(Serialize, Deserialize)]
pub struct FindFootprint {
    pub subject: Subject,
    pub func: String,
    pub points: Region,
}

impl Question for FindFootprint {
    type Answer = Option<Footprint>;

    fn answer(self, _: &dyn Host) -> Result<Option<Footprint>, Error> {
        Ok(explain::footprint(self.subject.plan()?.compiled(), &self.func, &self.points))
    }
}

/// The code as text to read.
#[derive(Serialize, Deserialize)]
pub struct ListCode(pub Subject, pub Target);

impl Question for ListCode {
    type Answer = Listing;

    fn answer(self, _: &dyn Host) -> Result<Listing, Error> {
        self.0.plan()?.listing(self.1)
    }
}

/// The code as a file.
#[derive(Serialize, Deserialize)]
pub struct Emit(pub Subject, pub Target);

impl Question for Emit {
    type Answer = Vec<u8>;

    fn answer(self, _: &dyn Host) -> Result<Vec<u8>, Error> {
        self.0.plan()?.source(self.1)
    }
}
