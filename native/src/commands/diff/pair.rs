//! Lines up the values of two files, whatever their formats, depths and channels.

use tintype_runtime::files::Decoded;
use tintype_runtime::{Array, Scalar, Type};

pub struct Pair<'a> {
    sides: [Side<'a>; 2],
    /// Those of the values that are compared.
    pub extents: Vec<usize>,
    /// Whether the two have different depths, so that each goes from 0 to 1.
    pub is_rescaled: bool,
    /// The distance from black to white.
    pub peak: f64,
}

struct Side<'a> {
    array: &'a Array,
    is_text: bool,
    /// Black and white, for shades.
    levels: Option<[f64; 2]>,
    /// `None` where arrays are compared element by element.
    layout: Option<Layout>,
}

#[derive(Clone, Copy)]
struct Layout {
    size: [usize; 2],
    channels: usize,
    pages: usize,
    is_interleaved: bool,
}

impl<'a> Pair<'a> {
    /// `None` if their sizes differ.
    pub fn new(a: &'a Decoded, b: &'a Decoded, is_text: [bool; 2]) -> Option<Self> {
        let image = [a, b].into_iter().find(|it| it.metadata.is_of_image());
        let (layouts, extents) = match image {
            None => {
                // A CSV has two dimensions even where it holds a vector.
                let long =
                    |it: &Decoded| Vec::from_iter(it.array.extents().iter().copied().filter(|&extent| extent != 1));
                ([None; 2], (long(a) == long(b)).then(|| a.array.extents().to_vec())?)
            }
            Some(image) => {
                let [a, b] = [Layout::of(a, image.array.extents())?, Layout::of(b, image.array.extents())?];
                let channels = a.common_channels(b).filter(|_| a.pages == b.pages)?;
                let mut extents = vec![a.size[0], a.size[1], channels, a.pages];
                while extents.len() > 2 && extents.pop_if(|last| *last == 1).is_some() {}
                ([Some(a), Some(b)], extents)
            }
        };
        let sides = [(0, a), (1, b)].map(|(side, it)| Side {
            array: &it.array,
            is_text: is_text[side],
            levels: levels(it),
            layout: layouts[side],
        });
        let [first, second] = [sides[0].levels, sides[1].levels];
        let is_rescaled = image.is_some() && first.zip(second).is_some_and(|(first, second)| first != second);
        let peak = first.or(second).filter(|_| !is_rescaled).map(|[black, white]| white - black);
        let greatest = || a.array.scalars().map(|value| value.to_f64().abs()).fold(1.0, f64::max);
        Some(Self {
            sides,
            extents,
            is_rescaled,
            peak: peak.unwrap_or_else(|| if is_rescaled { 1.0 } else { greatest() }),
        })
    }

    pub fn count(&self) -> usize {
        self.extents.iter().product()
    }

    /// NaN equals NaN, and is infinitely far from any number.
    pub fn difference(&self, index: usize) -> f64 {
        let values = self.sides.each_ref().map(|side| side.value(index, self.extents.get(2).copied().unwrap_or(1)));
        // An `f64` would round 64-bit integers.
        if let [Some(a), Some(b)] = values
            && !(self.is_rescaled || a.ty.is_float() || b.ty.is_float())
        {
            return a.to_i128().abs_diff(b.to_i128()) as f64;
        }
        let is_single = self.sides.iter().any(|side| side.array.ty() == Type::F32);
        let [a, b] = [0, 1].map(|side| {
            let [black, white] = self.sides[side].levels.unwrap_or([0.0, 1.0]);
            let value = values[side].map_or(white, Scalar::to_f64);
            let value = if self.is_rescaled { (value - black) / (white - black) } else { value };
            // Beside an `f32`, a scaled shade or a decimal from a CSV can be expected only to round to it.
            if is_single && (self.is_rescaled || self.sides[side].is_text) { f64::from(value as f32) } else { value }
        });
        match (a - b).abs() {
            _ if a == b || a.is_nan() && b.is_nan() => 0.0,
            difference if difference.is_nan() => f64::INFINITY,
            difference => difference,
        }
    }

    pub fn coordinates(&self, index: usize) -> Vec<usize> {
        self.extents.iter().scan(index, |rest, extent| Some(std::mem::replace(rest, *rest / extent) % extent)).collect()
    }

    /// As a picture: the values from one pixel to the next, and the size.
    pub fn picture(&self) -> (usize, [usize; 2]) {
        match self.extents[..] {
            [channels @ 1..=4, width, height] if height > 4 && self.sides[0].layout.is_none() => {
                (channels, [width, height])
            }
            [width, height, ..] => (1, [width, height]),
            _ => (1, [self.count(), 1]),
        }
    }
}

impl Side<'_> {
    /// `None` for an alpha that the file lacks. Grey serves as each colour.
    fn value(&self, index: usize, channels: usize) -> Option<Scalar> {
        let Some(layout) = self.layout else { return Some(self.array.get(index)) };
        let pixels = layout.size[0] * layout.size[1];
        let (pixel, wanted, page) = (index % pixels, index / pixels % channels, index / pixels / channels);
        let channel = match layout.channels {
            own if own == channels => wanted,
            own if has_alpha(channels) && wanted == channels - 1 => has_alpha(own).then_some(own - 1)?,
            own => wanted.min(colours(own) - 1),
        };
        let within = if layout.is_interleaved { pixel * layout.channels + channel } else { channel * pixels + pixel };
        Some(self.array.get(page * pixels * layout.channels + within))
    }
}

impl Layout {
    /// How `data` holds an image with the size and the pages in these extents, if it does.
    fn of(data: &Decoded, image: &[usize]) -> Option<Self> {
        let size = [image[0], image[1]];
        let (channels, pages, is_interleaved) = match *data.array.extents() {
            [width, height] if [width, height] == size => (1, 1, false),
            [width, height, pages] if [width, height] == size && image[3] > 1 => (1, pages, false),
            [width, height, channels, ref pages @ ..] if [width, height] == size => {
                (channels, pages.iter().product(), false)
            }
            [channels, width, height, ref pages @ ..] if [width, height] == size && !data.metadata.is_of_image() => {
                (channels, pages.iter().product(), true)
            }
            _ => return None,
        };
        Some(Self { size, channels, pages, is_interleaved })
    }

    fn common_channels(self, other: Self) -> Option<usize> {
        let both = [self.channels, other.channels];
        match both {
            [a, b] if a == b => Some(a),
            [a @ 1..=4, b @ 1..=4] => Some(colours(a).max(colours(b)) + usize::from(has_alpha(a) || has_alpha(b))),
            _ => None,
        }
    }
}

fn colours(channels: usize) -> usize {
    if channels >= 3 { 3 } else { 1 }
}

fn has_alpha(channels: usize) -> bool {
    matches!(channels, 2 | 4)
}

/// Black and white. Wide integers are no shades, and have none.
fn levels(data: &Decoded) -> Option<[f64; 2]> {
    match data.array.ty() {
        _ if data.metadata.is_of_image() => data.metadata.levels(),
        ty if ty.is_float() => Some([0.0, 1.0]),
        ty => (ty.bytes() <= 2).then(|| <[i128; 2]>::from(ty.integer_range()).map(|end| end as f64)),
    }
}

pub fn shape(data: &Decoded) -> String {
    match *data.array.extents() {
        [width, height, channels, pages] if data.metadata.is_of_image() => {
            let pages = if pages > 1 { format!(" in {pages} pages") } else { String::new() };
            let bands = if channels > 4 { format!(" with {channels} bands") } else { String::new() };
            format!("{width} by {height}{bands}{pages}")
        }
        ref extents => format!("an array with the extents {extents:?}"),
    }
}
