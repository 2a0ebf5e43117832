//! Share links: a pipeline with its params, its sample data and the view of it, in a URL's fragment.

mod fragment;
mod json;
mod pattern;
mod sample;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use fragment::{LinkError, MAX_UNPACKED_BYTES};
pub use pattern::Pattern;
pub use sample::{Photo, Sample};

use json::finite;
use tintype_ir::Port;
use tintype_ir::arguments::ParamValue;

/// All that a link holds. Nothing in it makes a reader open a path or a URL.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub source: String,
    /// The texts of the files that it imports, by path. It can import no others.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub imports: BTreeMap<String, String>,
    /// The params that don't have their defaults.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty", with = "json::params")]
    pub params: BTreeMap<String, ParamValue>,
    /// The samples that were chosen, by the input's name. See [`sample_for`](Self::sample_for).
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, Sample>,
    /// The inputs that had the sender's own data, which a link can't hold. A sample stands in for it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub left_out: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "json::is_default")]
    pub view: View,
}

/// How the playground shows the pipeline. It may name what doesn't exist, so a reader ignores what doesn't fit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct View {
    /// The Func in the viewer, if it isn't the first output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub func: Option<String>,
    /// Which part of a tuple is shown.
    #[serde(skip_serializing_if = "json::is_default")]
    pub part: usize,
    /// The coordinate in each dimension that the picture doesn't span.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub slice: Vec<i32>,
    /// The one channel that is shown, in place of colour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<u32>,
    /// The values that are black and white.
    #[serde(skip_serializing_if = "finite::is_absent", deserialize_with = "finite::read")]
    pub range: Option<[f32; 2]>,
    /// Points on the screen for each pixel. With none, the picture fits its pane.
    #[serde(skip_serializing_if = "finite::is_absent", deserialize_with = "finite::read")]
    pub zoom: Option<f32>,
    /// The point of the picture, in pixels, that is in the middle of the pane.
    #[serde(skip_serializing_if = "finite::is_absent", deserialize_with = "finite::read")]
    pub centre: Option<[f32; 2]>,
    /// Where the line between before and after stands, from 0 to 1.
    #[serde(skip_serializing_if = "finite::is_absent", deserialize_with = "finite::read")]
    pub wipe: Option<f32>,
    /// The pixel whose footprint is shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pick: Option<[i32; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tab: Option<String>,
    /// The language of the generated code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(skip_serializing_if = "json::is_default")]
    pub paused: bool,
}

impl Link {
    pub fn new(source: impl Into<String>) -> Self {
        Self { source: source.into(), ..Self::default() }
    }

    /// Whether the two have the same source, and import the same files.
    pub fn has_same_text(&self, other: &Link) -> bool {
        (&self.source, &self.imports) == (&other.source, &other.imports)
    }

    /// Whether `text` looks like a link, valid or not, and not like a file's name.
    pub fn looks_like_link(text: &str) -> bool {
        text.contains("://") || text.split_once("#v").is_some_and(|(_, rest)| rest.starts_with(char::is_numeric))
    }

    /// Reads a whole URL, or its fragment with or without the `#`.
    pub fn parse(url: &str) -> Result<Self, LinkError> {
        let bytes = fragment::unpack(url.split_once('#').map_or(url, |(_, fragment)| fragment))?;
        serde_json::from_slice(&bytes).map_err(|_| LinkError::Damaged)
    }

    /// The link to the playground at `base`, whose own fragment is dropped. An empty `base` gives the fragment alone.
    pub fn url(&self, base: &str) -> Result<String, LinkError> {
        let bytes = serde_json::to_vec(self).map_err(|_| LinkError::Damaged)?;
        Ok(format!("{}#{}", base.split_once('#').map_or(base, |(page, _)| page), fragment::pack(&bytes)?))
    }

    /// What feeds `input`: the chosen sample; or else nothing, if it has a default; or else a photograph, if it takes
    /// an image of any size; or else noise.
    pub fn sample_for(&self, input: &Port) -> Option<Sample> {
        // Inputs tend to share their sizes, and no two photographs do.
        let photo = self.inputs.values().copied().find(|sample| matches!(sample, Sample::Photo(_)));
        match self.inputs.get(&input.name) {
            Some(&chosen) => Some(chosen),
            None if input.has_default => None,
            None if crate::takes_any_image(input) => photo.or(Some(Sample::Photo(Photo::Coffee))),
            None => Some(Sample::Pattern(Pattern::Noise)),
        }
    }
}
