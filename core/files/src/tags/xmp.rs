//! Corrections to an XMP packet, which otherwise travels as text.

use std::ops::Range;

/// Previews, and pointers to gain maps, videos and further packets that came after the old image.
const STALE: [&str; 13] = [
    "xmp:Thumbnails",
    "xap:Thumbnails",
    "xmpNote:HasExtendedXMP",
    "Container:Directory",
    "GContainer:Directory",
    "hdrgm:Version",
    "GImage:Data",
    "GDepth:Data",
    "GCamera:MotionPhoto",
    "GCamera:MicroVideo",
    "GCamera:MicroVideoOffset",
    "Camera:MotionPhoto",
    "Camera:MicroVideo",
];

pub fn corrected(packet: &str, [width, height]: [usize; 2], was_oriented: bool) -> String {
    let mut packet = without(packet, &STALE);
    let sizes = [
        ("tiff:ImageWidth", width),
        ("tiff:ImageLength", height),
        ("exif:PixelXDimension", width),
        ("exif:PixelYDimension", height),
    ];
    for (name, number) in sizes.into_iter().chain(was_oriented.then_some(("tiff:Orientation", 1))) {
        if let Some(property) = find(&packet, name) {
            packet.replace_range(property.value, &number.to_string());
        }
    }
    packet
}

pub fn without_colour_space(packet: &str) -> String {
    without(packet, &["photoshop:ICCProfile", "photoshop:ColorMode", "exif:ColorSpace"])
}

fn without(packet: &str, names: &[&str]) -> String {
    let mut packet = packet.to_owned();
    for name in names {
        if let Some(property) = find(&packet, name) {
            packet.replace_range(property.whole, "");
        }
    }
    packet
}

struct Property {
    whole: Range<usize>,
    value: Range<usize>,
}

/// A property is an element, `<name>value</name>`, or an attribute, `name="value"`.
fn find(packet: &str, name: &str) -> Option<Property> {
    packet.match_indices(name).find_map(|(start, _)| {
        let (before, rest) = (&packet[..start], &packet[start + name.len()..]);
        let offset = |tail: &str| packet.len() - tail.len();
        if before.ends_with('<') && rest.starts_with(|next: char| next == '>' || next.is_whitespace()) {
            let (content, end_tag) = (rest.split_once('>')?.1, format!("</{name}>"));
            let end = offset(content) + content.find(&end_tag)?;
            return Some(Property { whole: start - 1..end + end_tag.len(), value: offset(content)..end });
        }
        let quoted = rest.trim_start().strip_prefix('=')?.trim_start();
        let content = quoted.strip_prefix(['"', '\'']).filter(|_| before.ends_with(char::is_whitespace))?;
        let end = offset(content) + content.find(&quoted[..1])?;
        Some(Property { whole: start..end + 1, value: offset(content)..end })
    })
}
