//! Where an input's data comes from, and which inputs the user's own files suit.

use std::collections::BTreeMap;
use std::sync::Arc;

use tintype_runtime::compiler::ir::sort;
use tintype_runtime::files::{self, OTHER_EXTENSIONS, has_extension};
use tintype_runtime::link::{Link, Sample};
use tintype_runtime::{Extent, Port};

use super::picture::MAX_CHANNELS;
use crate::platform::File;

#[derive(Clone, Debug, PartialEq)]
pub enum InputSource {
    Sample(Sample),
    File(File),
    /// Two or more files, which fill the input's last dimension.
    Stack(Arc<[File]>),
}

impl From<File> for InputSource {
    fn from(file: File) -> Self {
        Self::File(file)
    }
}

impl InputSource {
    /// `None` if the input keeps its default.
    pub(crate) fn of(link: &Link, own_files: &BTreeMap<String, Self>, input: &Port) -> Option<Self> {
        let is_image = |data: &&Self| matches!(data, Self::File(file) if !has_extension(&file.name, &["npy"]) && data.suits(input));
        let followed = own_files.values().find(is_image).filter(|_| Self::follows(link, input));
        own_files.get(&input.name).or(followed).cloned().or_else(|| link.sample_for(input).map(Self::Sample))
    }

    /// Several files go in natural order, since a dialog or a drop gives them in any. `None` for no files.
    pub(crate) fn of_files(mut files: Vec<File>) -> Option<Self> {
        sort::by(&mut files, |a, b| files::natural_order(&a.name, &b.name));
        if files.len() > 1 { Some(Self::Stack(files.into())) } else { files.pop().map(Self::File) }
    }

    /// Image inputs tend to share their sizes, so one with no chosen data takes the user's own file or video too.
    pub(crate) fn follows(link: &Link, input: &Port) -> bool {
        !link.inputs.contains_key(&input.name) && !input.has_default && files::takes_any_image(input)
    }

    /// Whether these are files that were likely meant for `input`.
    pub(crate) fn suits(&self, input: &Port) -> bool {
        match (self, &input.extents[..]) {
            (Self::File(file), _) if !has_extension(&file.name, &OTHER_EXTENSIONS) => files::takes_any_image(input),
            (Self::File(file), [_, second, third, _]) => second == third && has_extension(&file.name, &["cube"]),
            (Self::File(_), extents) => extents.len() < 3 && !files::takes_any_image(input),
            // A last extent of `C`, or of up to 4, is for channels, and a leading one makes the last the height.
            (Self::Stack(_), [Extent::Number(..=MAX_CHANNELS), _, _] | [_, _, Extent::Number(..=MAX_CHANNELS)]) => {
                false
            }
            (Self::Stack(_), [_, _, Extent::Size(last)]) if last == "C" => false,
            (Self::Stack(all), extents) => {
                let are_images = all.iter().any(|file| !has_extension(&file.name, &["npy", "csv", "tsv"]));
                extents.len() > 1 + usize::from(are_images) && files::Stack::new(input, all.len()).is_ok()
            }
            (Self::Sample(_), _) => false,
        }
    }

    pub(crate) fn is_generated(&self) -> bool {
        matches!(self, Self::Sample(Sample::Pattern(_)))
    }

    /// The user's own files, if it is those.
    pub(crate) fn files(&self) -> &[File] {
        match self {
            Self::Sample(_) => &[],
            Self::File(file) => std::slice::from_ref(file),
            Self::Stack(files) => files,
        }
    }

    pub(crate) fn name(&self) -> String {
        match self {
            Self::Sample(sample) => sample.name()[..1].to_uppercase() + &sample.name()[1..],
            Self::File(file) => file.name.clone(),
            Self::Stack(files) => format!("{} files", files.len()),
        }
    }
}
