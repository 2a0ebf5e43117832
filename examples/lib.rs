//! The files of this folder, for the programs that ship them. It is a crate so that `cargo package` carries them.

mod catalogue;

use tintype_runtime::link::{Link, Photo, Sample, View};

pub use catalogue::{EXAMPLES, FIRST};

pub const THUMBNAIL_SIZE: [u32; 2] = [360, 240];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Example {
    /// Its path in this folder, without `.tin`.
    pub path: &'static str,
    pub title: &'static str,
    pub group: Group,
    pub source: &'static str,
    /// What feeds its input `img`.
    pub photo: Option<Photo>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Lessons,
    Video,
    Photography,
    Drawing,
    Simulation,
    Arrays,
}

impl Example {
    /// The example as it is first shown.
    pub fn link(&self) -> Link {
        let inputs = self.photo.map(|photo| ("img".to_owned(), Sample::Photo(photo)));
        let view = View { tab: self.tab().map(str::to_lowercase), ..View::default() };
        Link { inputs: inputs.into_iter().collect(), view, ..Link::new(self.source) }
    }

    /// The playground's tab that a lesson speaks of first, as in "the Loops tab".
    fn tab(&self) -> Option<&'static str> {
        let words: Vec<_> =
            self.source.split(|mark: char| !mark.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
        words.windows(2).find(|pair| self.group == Group::Lessons && pair[1] == "tab").map(|pair| pair[0])
    }

    /// Its path in this folder, and in the site.
    pub fn thumbnail_path(&self) -> String {
        format!("thumbnails/{}.jpg", self.path.replace('/', "_"))
    }

    /// The comment on its first line.
    pub fn summary(&self) -> &'static str {
        self.source.lines().next().unwrap_or_default().trim_start_matches('#').trim()
    }
}

/// The contents of a file in `photos/` or `thumbnails/`. A browser fetches them from the site instead.
#[cfg(not(target_family = "wasm"))]
pub fn asset(path: &str) -> Option<&'static [u8]> {
    static ASSETS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));
    ASSETS.iter().find(|(other, _)| *other == path).map(|(_, contents)| *contents)
}

#[cfg(not(target_family = "wasm"))]
pub fn photo(photo: Photo) -> &'static [u8] {
    asset(&format!("photos/{}", photo.file_name())).expect("every photograph is in the folder")
}
