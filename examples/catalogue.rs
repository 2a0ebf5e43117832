//! The list of examples, in the gallery's order.

use tintype_runtime::link::Photo::{Camera, Chelsea, Coffee};

use crate::Example;
use crate::Group::Photography;

macro_rules! example {
    ($group:ident, $path:literal, $title:literal, $photo:expr) => {
        Example {
            path: $path,
            title: $title,
            group: $group,
            source: include_str!(concat!($path, ".tin")),
            photo: $photo,
        }
    };
}

/// What a newcomer sees.
pub const FIRST: Example = example!(Photography, "unsharp", "Unsharp mask", Some(Coffee));

pub static EXAMPLES: &[Example] = &[
    FIRST,
    example!(Photography, "tone", "Sepia print", Some(Chelsea)),
    example!(Photography, "edges", "Edges", Some(Camera)),
];
