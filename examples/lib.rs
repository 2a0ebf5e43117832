//! The files of this folder, for the programs that ship them. It is a crate so that `cargo package` carries them.

mod catalogue;

use tintype_runtime::link::{Link, Photo, Sample};

pub use catalogue::{EXAMPLES, FIRST};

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
    Photography,
    Drawing,
    Simulation,
    Arrays,
}

impl Example {
    /// The example as it is first shown.
    pub fn link(&self) -> Link {
        let inputs = self.photo.map(|photo| ("img".to_owned(), Sample::Photo(photo)));
        Link { inputs: inputs.into_iter().collect(), ..Link::new(self.source) }
    }

    /// The comment on its first line.
    pub fn summary(&self) -> &'static str {
        self.source.lines().next().unwrap_or_default().trim_start_matches('#').trim()
    }
}

/// The contents of a photograph's file. A browser fetches them instead, from `photos/`.
#[cfg(not(target_family = "wasm"))]
pub fn photo(photo: Photo) -> &'static [u8] {
    match photo {
        Photo::Coffee => include_bytes!("photos/coffee.png"),
        Photo::Chelsea => include_bytes!("photos/chelsea.png"),
        Photo::Rocket => include_bytes!("photos/rocket.jpg"),
        Photo::Camera => include_bytes!("photos/camera.png"),
    }
}
