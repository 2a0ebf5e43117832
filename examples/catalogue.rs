//! The list of examples, in the gallery's order.

use tintype_runtime::link::Photo::{Camera, Chelsea, Coffee, Rocket};

use crate::Example;
use crate::Group::{Arrays, Drawing, Lessons, Photography, Simulation, Video};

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
    example!(Lessons, "lessons/1_gradient", "A gradient", None),
    example!(Lessons, "lessons/2_colour", "Colour and sliders", None),
    example!(Lessons, "lessons/3_photograph", "A photograph", Some(Chelsea)),
    example!(Lessons, "lessons/4_neighbours", "Neighbours", Some(Rocket)),
    example!(Lessons, "lessons/5_sums", "Sums", Some(Coffee)),
    example!(Lessons, "lessons/6_two_passes", "Two passes", Some(Coffee)),
    example!(Lessons, "lessons/7_tiles", "Tiles", Some(Coffee)),
    example!(Lessons, "lessons/8_fusion", "Fusion", Some(Coffee)),
    example!(Video, "live_edges", "Live edges", Some(Chelsea)),
    example!(Video, "optical_flow", "Optical flow", Some(Coffee)),
    example!(Video, "motion_magnifier", "Motion magnifier", Some(Chelsea)),
    FIRST,
    example!(Photography, "local_laplacian", "Local contrast", Some(Chelsea)),
    example!(Photography, "hist", "Equalisation", Some(Rocket)),
    example!(Photography, "bilateral_grid", "Bilateral grid", Some(Camera)),
    example!(Photography, "camera_pipe", "Camera pipeline", Some(Coffee)),
    example!(Photography, "nl_means", "Denoising", Some(Chelsea)),
    example!(Photography, "max_filter", "Max filter", Some(Rocket)),
    example!(Photography, "interpolate", "Filling holes", Some(Coffee)),
    example!(Photography, "iir_blur", "Recursive blur", Some(Chelsea)),
    example!(Photography, "blur", "Box blur", Some(Camera)),
    example!(Photography, "harris", "Corners", Some(Camera)),
    example!(Photography, "edges", "Edges", Some(Coffee)),
    example!(Drawing, "mandelbrot", "Mandelbrot", None),
    example!(Drawing, "ray_march", "Ray marching", None),
    example!(Drawing, "marble", "Marbled paper", None),
    example!(Drawing, "kaleidoscope", "Kaleidoscope", Some(Coffee)),
    example!(Drawing, "dither", "Dithering", Some(Camera)),
    example!(Drawing, "halftone", "Halftone", Some(Chelsea)),
    example!(Drawing, "oil_paint", "Oil paint", Some(Chelsea)),
    example!(Drawing, "stained_glass", "Stained glass", Some(Coffee)),
    example!(Drawing, "tone", "Sepia print", Some(Chelsea)),
    example!(Simulation, "life", "Life", None),
    example!(Simulation, "reaction_diffusion", "Reaction and diffusion", Some(Coffee)),
    example!(Simulation, "ripples", "Ripples", Some(Chelsea)),
    example!(Simulation, "comet", "Comet", None),
    example!(Arrays, "fit_curves", "Fitting curves", Some(Coffee)),
    example!(Arrays, "conv_layer", "Convolution layer", Some(Coffee)),
    example!(Arrays, "depthwise_separable_conv", "Separable convolution", Some(Rocket)),
    example!(Arrays, "mat_mul", "Matrix products", Some(Camera)),
    example!(Arrays, "stencil_chain", "Stencil chain", None),
];
