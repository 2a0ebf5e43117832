//! Filters between subsampled chroma and one sample for each pixel.
//!
//! Each way down undoes its way up exactly, so chroma doesn't blur however many pipelines a video passes through. The
//! pairs are the low-pass filters of biorthogonal wavelets.

use crate::video::stream_format::{Siting, StreamFormat};

/// The resampling along one axis.
pub struct Resampler {
    filter: Filter,
    axis: usize,
    pixels: usize,
    factor: usize,
}

enum Filter {
    /// Up by repeating, and down by the mean.
    Box,
    /// For samples on every other pixel: up linearly, and down by CDF 5/3's analysis filter.
    Cosited,
    /// For samples between two pixels: up along the slope between their neighbours, and down by the mean.
    Centred,
    /// As `Box`, within each field.
    Fields,
}

impl Resampler {
    /// `axis` is 0 across and 1 down.
    pub fn new(format: &StreamFormat, axis: usize) -> Self {
        let factor = format.pixels.subsampling()[axis];
        let filter = match (factor, axis, format.siting) {
            (2, 1, _) if format.is_interlaced => Filter::Fields,
            (2, _, Siting::TopLeft) | (2, 0, Siting::Left) => Filter::Cosited,
            (2, ..) => Filter::Centred,
            _ => Filter::Box,
        };
        Self { filter, axis, pixels: format.size[axis], factor }
    }

    /// The value at the pixel `(x, y)`, from the Func of the samples.
    pub fn up(&self, samples: &str) -> String {
        let (i, last) = (self.variable(), self.pixels - 1);
        let at = |index: String| self.read(samples, &index, last / self.factor);
        match self.filter {
            Filter::Box => at(format!("{i} / {}", self.factor)),
            Filter::Cosited => format!("({} + {}) * 0.5", at(format!("{i} / 2")), at(format!("({i} + 1) / 2"))),
            Filter::Centred => {
                let [before, own, after] = [" - 1", "", " + 1"].map(|step| at(format!("{i} / 2{step}")));
                // The last of an odd number of pixels has a sample to itself.
                format!("{own} + ({after} - {before}) * select({i} % 2 == 1, 0.125, {i} == {last}, 0.0, -0.125)")
            }
            Filter::Fields => at(format!("{i} / 4 * 2 + {i} % 2")),
        }
    }

    /// The sample at `(x, y)`, from the Func of the pixels.
    pub fn down(&self, pixels: &str) -> String {
        let (i, last, factor) = (self.variable(), self.pixels - 1, self.factor);
        let at = |offset: i32| self.read(pixels, &format!("{factor} * {i} + {offset}"), last);
        match self.filter {
            Filter::Box | Filter::Centred => {
                format!("({}) / {factor}.0", (0..factor as i32).map(at).collect::<Vec<_>>().join(" + "))
            }
            Filter::Cosited => {
                format!("0.75 * {} + 0.25 * ({} + {}) - 0.125 * ({} + {})", at(0), at(-1), at(1), at(-2), at(2))
            }
            Filter::Fields => {
                let first = format!("{i} / 2 * 4 + {i} % 2");
                let second = format!("select({first} + 2 > {last}, {first}, {first} + 2)");
                format!("({} + {}) * 0.5", self.read(pixels, &first, last), self.read(pixels, &second, last))
            }
        }
    }

    fn variable(&self) -> char {
        ['x', 'y'][self.axis]
    }

    fn read(&self, func: &str, index: &str, last: usize) -> String {
        let index = format!("clamp({index}, 0, {last})");
        if self.axis == 0 { format!("{func}({index}, y)") } else { format!("{func}(x, {index})") }
    }
}
