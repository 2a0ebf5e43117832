//! How a frame's samples are laid out in planes, under FFmpeg's names.

use std::fmt;
use std::str::FromStr;

use tintype_runtime::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PixelFormat {
    pub layout: Layout,
    /// Of a sample: 8 to 16 for integers, which are little-endian, and 32 for floats.
    pub bits: u32,
    pub has_alpha: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Grey,
    /// A plane each for Y, Cb and Cr, with the pixels that a chroma sample covers across and down.
    Yuv([usize; 2]),
    /// 4:2:0, with Cb and Cr interleaved in the second plane.
    Nv12,
    /// A plane each for green, blue and red.
    Gbr,
    /// One plane, with the channels in this order.
    Packed(&'static str),
}

/// Where a channel's samples are.
#[derive(Clone, Copy)]
pub struct Component {
    pub plane: usize,
    /// Its place among the plane's interleaved channels, if the plane has several.
    pub lane: Option<usize>,
}

const SUBSAMPLINGS: [(&str, [usize; 2]); 6] =
    [("444", [1, 1]), ("422", [2, 1]), ("420", [2, 2]), ("440", [1, 2]), ("411", [4, 1]), ("410", [4, 4])];
const PACKED: [(&str, &str, u32); 10] = [
    ("rgb24", "rgb", 8),
    ("bgr24", "bgr", 8),
    ("rgba", "rgba", 8),
    ("bgra", "bgra", 8),
    ("argb", "argb", 8),
    ("abgr", "abgr", 8),
    ("rgb48", "rgb", 16),
    ("bgr48", "bgr", 16),
    ("rgba64", "rgba", 16),
    ("bgra64", "bgra", 16),
];

impl PixelFormat {
    pub const fn new(layout: Layout, bits: u32) -> Self {
        Self { layout, bits, has_alpha: false }
    }

    pub fn sample_type(self) -> Type {
        match self.bits {
            8 => Type::U8,
            32 => Type::F32,
            _ => Type::U16,
        }
    }

    /// The greatest sample, or 1 for floats.
    pub fn white(self) -> f64 {
        if self.bits == 32 { 1.0 } else { f64::from((1 << self.bits) - 1) }
    }

    pub fn is_rgb(self) -> bool {
        matches!(self.layout, Layout::Gbr | Layout::Packed(_))
    }

    pub fn is_grey(self) -> bool {
        self.layout == Layout::Grey
    }

    /// The pixels that a chroma sample covers, across and down.
    pub fn subsampling(self) -> [usize; 2] {
        match self.layout {
            Layout::Yuv(factors) => factors,
            Layout::Nv12 => [2, 2],
            _ => [1, 1],
        }
    }

    /// As in `420`, for planar YCbCr.
    pub fn subsampling_name(self) -> Option<&'static str> {
        SUBSAMPLINGS.iter().find(|(_, factors)| self.layout == Layout::Yuv(*factors)).map(|(name, _)| *name)
    }

    /// Y, Cb and Cr, or R, G and B, or Y alone; and then any alpha.
    pub fn components(self) -> Vec<Component> {
        let whole = |plane| Component { plane, lane: None };
        let mut components = match self.layout {
            Layout::Grey => vec![whole(0)],
            Layout::Yuv(_) => [0, 1, 2].map(whole).into(),
            Layout::Gbr => [2, 0, 1].map(whole).into(),
            Layout::Nv12 => {
                vec![whole(0), Component { plane: 1, lane: Some(0) }, Component { plane: 1, lane: Some(1) }]
            }
            Layout::Packed(order) => {
                let lanes = "rgba".chars().filter_map(|channel| order.find(channel));
                return lanes.map(|lane| Component { plane: 0, lane: Some(lane) }).collect();
            }
        };
        components.extend(self.has_alpha.then_some(whole(3)));
        components
    }

    /// The extents of each plane.
    pub fn planes(self, [width, height]: [usize; 2]) -> Vec<Vec<usize>> {
        let [across, down] = self.subsampling();
        let (full, chroma) = (vec![width, height], vec![width.div_ceil(across), height.div_ceil(down)]);
        let mut planes = match self.layout {
            Layout::Grey => vec![full.clone()],
            Layout::Yuv(_) | Layout::Gbr => vec![full.clone(), chroma.clone(), chroma],
            Layout::Nv12 => vec![full.clone(), vec![2, chroma[0], chroma[1]]],
            Layout::Packed(order) => return vec![vec![order.len(), width, height]],
        };
        planes.extend(self.has_alpha.then_some(full));
        planes
    }

    /// It saturates rather than overflows.
    pub fn frame_bytes(self, size: [usize; 2]) -> u64 {
        let sample = self.sample_type().bytes() as u64;
        let bytes = |plane: Vec<usize>| plane.iter().fold(sample, |bytes, &extent| bytes.saturating_mul(extent as u64));
        self.planes(size).into_iter().map(bytes).fold(0, u64::saturating_add)
    }

    fn parse(name: &str) -> Option<Self> {
        let name = name.strip_suffix("le").unwrap_or(name);
        if let Some(&(_, order, bits)) = PACKED.iter().find(|(packed, ..)| *packed == name) {
            return Some(Self { layout: Layout::Packed(order), bits, has_alpha: order.contains('a') });
        }
        let others = [("gray", Layout::Grey, false), ("gbrp", Layout::Gbr, false), ("gbrap", Layout::Gbr, true)];
        let others = others.map(|(prefix, layout, has_alpha)| (prefix.to_owned(), layout, has_alpha));
        let yuv = SUBSAMPLINGS.iter().flat_map(|&(digits, factors)| {
            ["", "a"].map(|alpha| (format!("yuv{alpha}{digits}p"), Layout::Yuv(factors), !alpha.is_empty()))
        });
        let planar = others.into_iter().chain(yuv).find_map(|(prefix, layout, has_alpha)| {
            let bits = match name.strip_prefix(&prefix)? {
                "" => 8,
                "f32" if !matches!(layout, Layout::Yuv(_)) => 32,
                bits @ ("9" | "10" | "12" | "14" | "16") => bits.parse().ok()?,
                _ => return None,
            };
            Some(Self { layout, bits, has_alpha })
        });
        planar.or((name == "nv12").then_some(Self::new(Layout::Nv12, 8)))
    }
}

impl fmt::Display for PixelFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let alpha = if self.has_alpha { "a" } else { "" };
        let depth = match self.bits {
            8 => String::new(),
            32 => "f32le".into(),
            bits => format!("{bits}le"),
        };
        match self.layout {
            Layout::Grey => write!(f, "gray{depth}"),
            Layout::Yuv(_) => write!(f, "yuv{alpha}{}p{depth}", self.subsampling_name().unwrap_or_default()),
            Layout::Nv12 => f.write_str("nv12"),
            Layout::Gbr => write!(f, "gbr{alpha}p{depth}"),
            Layout::Packed(order) if self.bits > 8 => write!(f, "{order}{}le", 16 * order.len()),
            Layout::Packed(order) => write!(f, "{order}{}", if self.has_alpha { "" } else { "24" }),
        }
    }
}

/// A pixel format as an option names it. FFmpeg's `yuvj` formats also say that the range is full.
#[derive(Clone, Copy, Debug)]
pub struct NamedFormat {
    pub pixels: PixelFormat,
    pub is_jpeg: bool,
}

impl FromStr for NamedFormat {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let name = name.to_ascii_lowercase();
        let pixels = PixelFormat::parse(&name.replacen("yuvj", "yuv", 1)).ok_or(
            "expected one of FFmpeg's names: yuv420p, yuv422p, yuv444p, gray or gbrp, each also with a depth as in \
             yuv420p10le; or nv12, rgb24, bgr24, rgba, bgra, rgb48le, rgba64le, grayf32le or gbrpf32le",
        )?;
        Ok(Self { pixels, is_jpeg: name.starts_with("yuvj") })
    }
}
