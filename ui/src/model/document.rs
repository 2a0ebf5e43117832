//! What the user has made.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::PathBuf;

use tintype_runtime::link::{Link, Sample};
use tintype_runtime::{ParamValue, Port, files};

use super::Opening;
use crate::knob::Knob;
use crate::platform::File;

/// It derefs to its link, which is all of it that is saved and shared.
pub struct Document {
    pub(super) link: Link,
    /// The user's own data, by the input's name.
    pub own: BTreeMap<String, File>,
    pub file: Option<OnDisk>,
    /// Counts the replacements of the whole document.
    pub opened: u64,
    /// The values and the data of declarations that were edited away, for when an undo brings them back.
    removed_params: Vec<(Knob, ParamValue)>,
    removed_inputs: BTreeMap<String, Origin>,
}

/// The file that the text belongs in.
#[derive(Clone)]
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
    pub(super) fn new(Opening { mut link, path, own }: Opening, opened: u64) -> Self {
        link.left_out = own.keys().cloned().collect();
        let file = path.map(|path| OnDisk { path, text: link.source.clone(), conflicts: false });
        Self { link, own, file, opened, removed_params: Vec::new(), removed_inputs: BTreeMap::new() }
    }

    pub fn value(&self, knob: &Knob) -> ParamValue {
        self.params.get(&knob.name).copied().unwrap_or(knob.default())
    }

    pub fn origin(&self, input: &Port) -> Option<Origin> {
        Origin::of(&self.link, &self.own, input)
    }

    /// A param keeps its value for as long as its declaration is the same, and gets it back when that returns.
    pub(super) fn follow_params(&mut self, before: &[Knob], now: &[Knob]) {
        for knob in before.iter().filter(|knob| !now.contains(knob)) {
            self.removed_params.extend(self.link.params.remove(&knob.name).map(|value| (knob.clone(), value)));
        }
        let returned = self.removed_params.extract_if(.., |(knob, _)| now.contains(knob));
        self.link.params.extend(returned.map(|(knob, value)| (knob.name, value)));
        let moved = now.iter().filter(|knob| self.params.contains_key(&knob.name));
        self.link.params = moved.map(|knob| (knob.name.clone(), knob.nearest(self.value(knob)))).collect();
    }

    /// The user's choice, which also outdates the one before under the input's earlier names.
    pub(super) fn choose(&mut self, input: String, origin: Option<Origin>) {
        let before = self.choices().find(|(name, _)| *name == input).map(|(_, origin)| origin);
        self.removed_inputs.retain(|_, removed| Some(&*removed) != before.as_ref());
        self.set_origin(input, origin);
    }

    fn choices(&self) -> impl Iterator<Item = (String, Origin)> {
        let own = self.own.iter().map(|(name, file)| (name.clone(), Origin::File(file.clone())));
        own.chain(self.inputs.iter().map(|(name, &sample)| (name.clone(), Origin::Sample(sample))))
    }

    fn set_origin(&mut self, input: String, origin: Option<Origin>) {
        self.own.remove(&input);
        self.link.inputs.remove(&input);
        match origin {
            Some(Origin::File(file)) => _ = self.own.insert(input, file),
            Some(Origin::Sample(sample)) => _ = self.link.inputs.insert(input, sample),
            None => {}
        }
        self.link.left_out = self.own.keys().cloned().collect();
    }

    /// Data stays on screen when its input gets another name, and comes back with an input that was removed.
    pub(super) fn follow_inputs(&mut self, before: &[Port], now: &[Port]) {
        let orphans: Vec<_> = self.choices().filter(|(name, _)| now.iter().all(|it| it.name != *name)).collect();
        let mut returned = Vec::new();
        for input in now {
            if let Some(origin) = self.removed_inputs.remove(&input.name) {
                self.set_origin(input.name.clone(), Some(origin.clone()));
                returned.push(origin);
            }
        }
        for (name, origin) in orphans {
            let shape = before.iter().find(|input| input.name == name).map(Port::to_string);
            self.set_origin(name.clone(), None);
            self.removed_inputs.insert(name, origin.clone());
            if returned.contains(&origin) {
                continue;
            }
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

    pub fn is_in_file(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.text == self.source)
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
