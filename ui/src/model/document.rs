//! The document: the text, params, input data and view.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::PathBuf;

use tintype_runtime::link::Link;
use tintype_runtime::source_map::resolve_path;
use tintype_runtime::{Imports, ParamValue, Port, files};

use super::NewDocument;
use super::params::ParamControl;
use super::videos::Videos;
use crate::engine::InputSource;
use crate::platform::Video;

/// It derefs to its link, which is the part that is saved and shared.
pub struct Document {
    pub(super) link: Link,
    /// The user's own data, by the input's name.
    pub own_files: BTreeMap<String, InputSource>,
    pub videos: Videos,
    pub file: Option<DocumentFile>,
    pub(super) name: Option<String>,
    /// Changes whenever the whole document is replaced.
    pub id: u64,
    /// The values and data of declarations that were deleted, in case an undo brings them back.
    removed_params: Vec<(ParamControl, ParamValue)>,
    removed_inputs: BTreeMap<String, InputSource>,
}

/// The file that the text belongs in.
#[derive(Clone)]
pub struct DocumentFile {
    pub path: PathBuf,
    /// What it held when it was last read or written.
    pub text: String,
    /// The same for the files that it imports.
    pub imports: Imports,
    /// Whether it changed while the editor had changes of its own.
    pub conflicts: bool,
}

impl Document {
    pub(super) fn new(NewDocument { mut link, path, name, own_files }: NewDocument, id: u64) -> Self {
        link.left_out = own_files.keys().cloned().collect();
        // No `import` could name any other path, and saving must not write to one.
        link.imports.retain(|path, _| resolve_path("", path).is_ok_and(|resolved| resolved == *path));
        let file = path.map(|path| DocumentFile {
            path,
            text: link.source.clone(),
            imports: link.imports.clone(),
            conflicts: false,
        });
        let (videos, removed_params, removed_inputs) = Default::default();
        Self { link, own_files, videos, file, name, id, removed_params, removed_inputs }
    }

    pub fn value(&self, control: &ParamControl) -> ParamValue {
        self.params.get(&control.name).copied().unwrap_or(control.default())
    }

    pub fn data(&self, input: &Port) -> Option<InputSource> {
        InputSource::of(&self.link, &self.own_files, input)
    }

    /// The video that covers an input's [`data`](Self::data), with the input that it was chosen for.
    pub fn video_for(&self, input: &Port) -> Option<(&String, &Video)> {
        let follows = InputSource::follows(&self.link, input) && !self.own_files.contains_key(&input.name);
        let own = self.videos.iter().find(|(name, _)| **name == input.name);
        own.or(self.videos.iter().next().filter(|_| follows))
    }

    pub(super) fn set_video(&mut self, input: String, video: Option<Video>) {
        match video {
            Some(video) => self.videos.set(input, video),
            None => self.videos.remove(&input),
        }
        self.note_left_out();
    }

    /// The camera is not among the user's data: whoever opens the link has one of their own.
    fn note_left_out(&mut self) {
        let videos = self.videos.iter().filter(|(_, video)| !video.is_camera()).map(|(input, _)| input);
        self.link.left_out = self.own_files.keys().chain(videos).cloned().collect();
    }

    /// A param keeps its value for as long as its declaration is the same, and gets it back when that returns.
    pub(super) fn remap_params(&mut self, before: &[ParamControl], now: &[ParamControl]) {
        for control in before.iter().filter(|control| !now.contains(control)) {
            self.removed_params.extend(self.link.params.remove(&control.name).map(|value| (control.clone(), value)));
        }
        let returned = self.removed_params.extract_if(.., |(control, _)| now.contains(control));
        self.link.params.extend(returned.map(|(control, value)| (control.name, value)));
        let moved = now.iter().filter(|control| self.params.contains_key(&control.name));
        self.link.params = moved.map(|control| (control.name.clone(), control.nearest(self.value(control)))).collect();
    }

    /// Records the user's choice, and forgets the data that it replaces under the input's earlier names.
    pub(super) fn choose(&mut self, input: String, data: Option<InputSource>) {
        let before = self.choices().find(|(name, _)| *name == input).map(|(_, data)| data);
        self.removed_inputs.retain(|_, removed| Some(&*removed) != before.as_ref());
        self.videos.remove(&input);
        self.set_data(input, data);
    }

    fn choices(&self) -> impl Iterator<Item = (String, InputSource)> {
        let own_files = self.own_files.iter().map(|(name, data)| (name.clone(), data.clone()));
        own_files.chain(self.inputs.iter().map(|(name, &sample)| (name.clone(), InputSource::Sample(sample))))
    }

    fn set_data(&mut self, input: String, data: Option<InputSource>) {
        self.own_files.remove(&input);
        self.link.inputs.remove(&input);
        match data {
            Some(InputSource::Sample(sample)) => _ = self.link.inputs.insert(input, sample),
            Some(files) => _ = self.own_files.insert(input, files),
            None => {}
        }
        self.note_left_out();
    }

    /// Keeps an input's data when the input is renamed, and restores it when a deleted input returns.
    pub(super) fn remap_inputs(&mut self, before: &[Port], now: &[Port]) {
        self.videos.remap(before, now);
        self.note_left_out();
        let unmatched: Vec<_> = self.choices().filter(|(name, _)| now.iter().all(|it| it.name != *name)).collect();
        let mut returned = Vec::new();
        for input in now {
            if let Some(data) = self.removed_inputs.remove(&input.name) {
                self.set_data(input.name.clone(), Some(data.clone()));
                returned.push(data);
            }
        }
        for (name, data) in unmatched {
            let shape = before.iter().find(|input| input.name == name).map(Port::to_string);
            self.set_data(name.clone(), None);
            self.removed_inputs.insert(name, data.clone());
            if returned.contains(&data) {
                continue;
            }
            let is_free = |it: &&Port| !self.own_files.contains_key(&it.name) && !self.inputs.contains_key(&it.name);
            let is_new = |input: &Port| before.iter().all(|old| old.name != input.name);
            let renamed = now.iter().filter(is_free).find(|it| is_new(it) && Some(it.to_string()) == shape);
            let takes_it = |input: &&Port| match data {
                InputSource::File(_) | InputSource::Stack(_) => data.suits(input),
                InputSource::Sample(_) => files::takes_any_image(input) && !input.has_default && !data.is_generated(),
            };
            if let Some(input) = renamed.or_else(|| now.iter().filter(is_free).find(takes_it)) {
                self.set_data(input.name.clone(), Some(data));
            }
        }
    }

    pub fn file_name(&self) -> Option<String> {
        Some(self.file.as_ref()?.path.file_name()?.to_string_lossy().into_owned())
    }

    /// What to save it as: its file's name, or that of the file that it once came from.
    pub fn name(&self) -> Option<String> {
        self.file_name().or_else(|| self.name.clone())
    }

    pub fn is_in_file(&self) -> bool {
        self.file.is_some() && !self.is_modified()
    }

    /// Whether the text, or that of an import, differs from its file's.
    pub fn is_modified(&self) -> bool {
        let is_saved = |file: &DocumentFile| {
            file.text == self.source && self.imports.iter().all(|(path, text)| file.imports.get(path) == Some(text))
        };
        !self.file.as_ref().is_none_or(is_saved)
    }
}

impl Deref for Document {
    type Target = Link;

    fn deref(&self) -> &Link {
        &self.link
    }
}
