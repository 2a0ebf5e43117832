//! The header of a YUV4MPEG2 stream: one line of tags. Each frame is then a line that opens with `FRAME`, and its planes.

use super::pixel_format::{Layout, NamedFormat, PixelFormat};
use super::stream_format::{FrameRate, Range, Siting, StreamFormat};

pub const MAGIC: &str = "YUV4MPEG2 ";
pub const FRAME: &str = "FRAME";
/// Far more than any program writes.
pub const MAX_LINE_BYTES: u64 = 4096;

const RANGE: &str = "XCOLORRANGE=";
/// Repeats the colour space for old programs.
const SUBSAMPLING: &str = "XYSCSS=";

/// The tags in their order, so that those which Tintype doesn't know pass through.
#[derive(Clone)]
pub struct Header(Vec<String>);

impl Header {
    /// For progressive frames with square pixels, whose format is still to be [set](Self::with_format).
    pub fn new(rate: FrameRate) -> Self {
        Self::parse(&format!("W0 H0 F{rate} Ip A1:1"))
    }

    /// `line` is what follows the [`MAGIC`].
    pub fn parse(line: &str) -> Self {
        Self(line.split_ascii_whitespace().map(str::to_owned).collect())
    }

    pub fn line(&self) -> String {
        format!("{MAGIC}{}\n", self.0.join(" "))
    }

    /// `None` if it is missing or `0:0`, which says that it is unknown.
    pub fn rate(&self) -> Option<FrameRate> {
        self.get("F")?.parse().ok()
    }

    pub fn format(&self) -> Result<StreamFormat, String> {
        let side = |tag: &str, noun: &str| {
            let text = self.get(tag).ok_or_else(|| format!("its header gives no {noun}"))?;
            let side = text.parse::<i32>().ok().filter(|&side| side > 0);
            side.map(|side| side as usize).ok_or_else(|| format!("its header gives the {noun} as `{text}`"))
        };
        let size = [side("W", "width")?, side("H", "height")?];
        if let Some(text) = self.get("F").filter(|text| self.rate().is_none() && !text.starts_with("0:")) {
            return Err(format!("its header gives the frame rate as `{text}`"));
        }
        let name = self.get("C").or(self.get(SUBSAMPLING)).unwrap_or("420jpeg").to_ascii_lowercase();
        let (pixels, siting) = colour_space(&name).ok_or_else(|| format!("its colour space, `{name}`, is unknown"))?;
        let assumed = StreamFormat::assumed(size, NamedFormat { pixels, is_jpeg: false });
        let range = match self.get(RANGE) {
            Some("FULL") => Range::Full,
            Some("LIMITED") => Range::Limited,
            _ => assumed.range,
        };
        match self.get("I") {
            Some("m") => Err("it mixes interlaced and progressive frames".into()),
            scan => Ok(StreamFormat { range, siting, is_interlaced: matches!(scan, Some("t" | "b")), ..assumed }),
        }
    }

    #[must_use]
    pub fn with_rate(mut self, rate: FrameRate) -> Self {
        self.set("F", &rate.to_string());
        self
    }

    /// Changes only the tags that no longer hold. `None` if y4m has no name for the pixel format.
    pub fn with_format(mut self, format: &StreamFormat) -> Option<Self> {
        let (name, old) = (colour_space_name(format.pixels, format.siting)?, self.format().ok());
        self.set("W", &format.size[0].to_string());
        self.set("H", &format.size[1].to_string());
        let has_same_pixels = old.is_some_and(|old| (old.pixels, old.siting) == (format.pixels, format.siting));
        if !has_same_pixels || old.is_some_and(|old| old.range != format.range) {
            // FFmpeg reads under 100 bytes of a header, so this makes room.
            self.0.retain(|tag| !tag.starts_with(SUBSAMPLING));
            self.set("C", &name);
            self.set(RANGE, if format.range == Range::Full { "FULL" } else { "LIMITED" });
        }
        Some(self)
    }

    fn get(&self, tag: &str) -> Option<&str> {
        self.0.iter().rev().find_map(|written| written.strip_prefix(tag))
    }

    fn set(&mut self, tag: &str, value: &str) {
        match self.0.iter_mut().rfind(|written| written.starts_with(tag)) {
            Some(written) => *written = format!("{tag}{value}"),
            None => self.0.push(format!("{tag}{value}")),
        }
    }
}

pub fn holds(pixels: PixelFormat) -> bool {
    colour_space_name(pixels, Siting::Left).is_some()
}

fn colour_space(name: &str) -> Option<(PixelFormat, Siting)> {
    let (format, siting) = match name {
        "420" | "420jpeg" => ("yuv420p".into(), Siting::Centre),
        "420mpeg2" => ("yuv420p".into(), Siting::Left),
        "420paldv" => ("yuv420p".into(), Siting::TopLeft),
        "444alpha" => ("yuva444p".into(), Siting::Left),
        _ if name.starts_with("mono") => (name.replacen("mono", "gray", 1), Siting::Left),
        _ => (format!("yuv{name}{}", if name.contains('p') { "" } else { "p" }), Siting::Left),
    };
    Some((format.parse::<NamedFormat>().ok().map(|named| named.pixels).filter(|&pixels| holds(pixels))?, siting))
}

fn colour_space_name(pixels: PixelFormat, siting: Siting) -> Option<String> {
    let digits = pixels.subsampling_name().unwrap_or_default();
    Some(match (pixels.layout, pixels.bits, pixels.has_alpha) {
        (Layout::Grey, 8, _) => "mono".into(),
        (Layout::Grey, bits @ 9..=16, _) => format!("mono{bits}"),
        (Layout::Yuv([1, 1]), 8, true) => "444alpha".into(),
        (Layout::Yuv([2, 2]), 8, false) => ["420jpeg", "420mpeg2", "420paldv"][siting as usize].into(),
        (Layout::Yuv([_, 1]), 8, false) => digits.into(),
        (Layout::Yuv([1 | 2, 1] | [2, 2]), bits, false) => format!("{digits}p{bits}"),
        _ => return None,
    })
}
