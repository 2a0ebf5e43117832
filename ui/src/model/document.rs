//! What the user has made.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::PathBuf;

use tintype_runtime::link::{Link, Sample};
use tintype_runtime::{ParamValue, Port, files};

use crate::knob::Knob;
use crate::platform::File;

/// It derefs to its link, which is all of it that is saved and shared.
#[derive(Default)]
pub struct Document {
    pub link: Link,
    /// The user's own data, by the input's name.
    pub own: BTreeMap<String, File>,
    pub file: Option<OnDisk>,
    /// Counts the replacements of the whole document.
    pub opened: u64,
}

/// The file that the text belongs in.
pub struct OnDisk {
    pub path: PathBuf,
    /// What it held when it was last read or written.
    pub text: String,
    /// Whether it changed while the editor had changes of its own.
    pub conflicts: bool,
}

/// Where an input's data comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Sample(Sample),
    File(File),
}

impl Origin {
    /// `None` if the input keeps its default.
    pub(crate) fn of(link: &Link, own: &BTreeMap<String, File>, input: &Port) -> Option<Self> {
        // Images tend to share their sizes, so one that wasn't chosen follows the user's own.
        let follows = !link.inputs.contains_key(&input.name) && !input.has_default && files::takes_any_image(input);
        let file = own.get(&input.name).or(own.values().find(|file| follows && !file.name.ends_with(".npy")));
        file.cloned().map(Self::File).or_else(|| link.sample_for(input).map(Self::Sample))
    }

    pub(crate) fn is_generated(&self) -> bool {
        matches!(self, Self::Sample(Sample::Pattern(_)))
    }
}

impl Document {
    pub fn value(&self, knob: &Knob) -> f64 {
        match self.params.get(&knob.name) {
            Some(&ParamValue::Number(number)) => number,
            Some(&ParamValue::Bool(on)) => on.into(),
            None => knob.default,
        }
    }

    pub fn origin(&self, input: &Port) -> Option<Origin> {
        Origin::of(&self.link, &self.own, input)
    }

    pub(super) fn set_origin(&mut self, input: String, origin: Option<Origin>) {
        self.own.remove(&input);
        self.link.inputs.remove(&input);
        match origin {
            Some(Origin::File(file)) => _ = self.own.insert(input, file),
            Some(Origin::Sample(sample)) => _ = self.link.inputs.insert(input, sample),
            None => {}
        }
        self.link.left_out = self.own.keys().cloned().collect();
    }

    /// Data stays on screen when its input gets another name, and no choice outlives its input.
    pub(super) fn follow_renamed_inputs(&mut self, before: &[Port], now: &[Port]) {
        let own = self.own.iter().map(|(name, file)| (name.clone(), Origin::File(file.clone())));
        let samples = self.inputs.iter().map(|(name, &sample)| (name.clone(), Origin::Sample(sample)));
        let orphans: Vec<_> = own.chain(samples).filter(|(name, _)| now.iter().all(|it| it.name != *name)).collect();
        for (name, origin) in orphans {
            let shape = before.iter().find(|input| input.name == name).map(Port::to_string);
            self.set_origin(name, None);
            let is_free = |it: &&Port| !self.own.contains_key(&it.name) && !self.inputs.contains_key(&it.name);
            let is_new = |input: &Port| before.iter().all(|old| old.name != input.name);
            let renamed = now.iter().filter(is_free).find(|it| is_new(it) && Some(it.to_string()) == shape);
            let takes_it = |input: &&Port| match origin {
                Origin::File(_) => files::takes_any_image(input),
                Origin::Sample(_) => files::takes_any_image(input) && !input.has_default && !origin.is_generated(),
            };
            if let Some(heir) = renamed.or_else(|| now.iter().filter(is_free).find(takes_it)) {
                self.set_origin(heir.name.clone(), Some(origin));
            }
        }
    }

    pub fn file_name(&self) -> Option<String> {
        Some(self.file.as_ref()?.path.file_name()?.to_string_lossy().into_owned())
    }

    /// Whether the text differs from its file's.
    pub fn is_modified(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.text != self.source)
    }
}

impl Deref for Document {
    type Target = Link;

    fn deref(&self) -> &Link {
        &self.link
    }
}
