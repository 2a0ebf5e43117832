//! The plan as text, for people to read: its signature, buffers and steps, and then its kernels.
//!
//! docs/exporting.md describes the notation. Nothing parses it; plans are exchanged in their serialised form.

mod kernel;
mod matrix;

use std::fmt;

use index_vec::IndexVec;
use tintype_ir::ValueRange;

use crate::names::{Namer, entry_points, identifier};
use crate::{BufferId, Layout, Listing, Log, ParamSpec, Part, Role, Signature, SitePart, Step, Verified};

/// The rest of a longer table is elided.
const MAX_TABLE_WORDS: usize = 8;

type BufferNames = IndexVec<BufferId, String>;

impl Verified {
    pub fn listing(&self) -> Listing {
        let mut namer = Namer::default();
        let buffers: BufferNames =
            self.buffers.iter().map(|buffer| format!("@{}", namer.fresh(&buffer.name))).collect();
        let entry_points = entry_points(&self.kernels);
        let header =
            [signature(&self.signature), self.buffer_lines(&buffers), self.step_lines(&buffers, &entry_points)];
        let kernels = self.kernels.iter().zip(&entry_points).map(|(it, name)| kernel::print(it, name, &buffers));
        Listing::from_sections(header.into_iter().chain(kernels))
    }

    fn buffer_lines(&self, names: &BufferNames) -> Listing {
        let (mut listing, Signature { inputs, outputs, .. }) = (Listing::default(), &self.signature);
        for (buffer, name) in self.buffers.iter().zip(names) {
            let role = match &buffer.role {
                Role::Input { index, part, is_streamed } => {
                    self.port("input", &inputs[*index].name, part, *is_streamed)
                }
                Role::Output { index, part, is_streamed } => {
                    self.port("output", &outputs[*index].name, part, *is_streamed)
                }
                Role::Constant(contents) => table(contents),
                Role::Intermediate => "intermediate".into(),
                Role::Log => "log".into(),
            };
            listing.push(&format!("buffer {}: {} bytes, {role}", with_label(name, &buffer.name), buffer.bytes), None);
        }
        self.log.iter().for_each(|log| log_lines(log, &names[log.buffer], &mut listing));
        listing
    }

    fn port(&self, direction: &str, name: &str, part: &Part, is_streamed: bool) -> String {
        let mut text = format!("{direction} {}", quoted_unless_plain(name));
        if self.is_partitioned {
            text += &format!(", part {:?} at {:?}", part.layout.extents(), part.origin);
        }
        text += &format!(", strides {:?}", part.layout.strides());
        if is_streamed { text + ", streamed" } else { text }
    }

    fn step_lines(&self, buffers: &BufferNames, entry_points: &[String]) -> Listing {
        let mut listing = Listing::without_origins("steps {\n");
        let mut depth = 1;
        for &step in &self.steps {
            depth -= usize::from(matches!(step, Step::OddRounds | Step::EndLoop));
            let line = match step {
                Step::Dispatch(kernel) => format!("dispatch {}", entry_points[kernel]),
                Step::Copy { from, to, offset_bytes } => {
                    format!("copy {} to {} + {offset_bytes} bytes", buffers[from], buffers[to])
                }
                Step::Loop { rounds, until } => {
                    let until = until.map_or(String::new(), |flag| format!(" until {}", buffers[flag]));
                    format!("loop {rounds} rounds{until}, even {{")
                }
                Step::OddRounds => "} odd {".into(),
                Step::EndLoop => "}".into(),
            };
            listing.push_indented(depth, &line, None);
            depth += usize::from(matches!(step, Step::Loop { .. } | Step::OddRounds));
        }
        listing.push("}", None);
        listing
    }
}

impl fmt::Display for Verified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.listing().text)
    }
}

fn signature(Signature { sizes, inputs, outputs, params }: &Signature) -> Listing {
    let mut listing = Listing::default();
    let array =
        |name: &str, layout: &Layout| format!("{}: {}{:?}", quoted_unless_plain(name), layout.ty(), layout.extents());
    for (name, value) in sizes {
        listing.push(&format!("size {} = {value}", quoted_unless_plain(name)), None);
    }
    for input in inputs {
        let default = if input.default.is_some() { ", has a default" } else { "" };
        let source = input.fed_by.map(|index| format!(" from {}", quoted_unless_plain(&outputs[index].name)));
        listing
            .push(&format!("input {}{}{default}", array(&input.name, &input.layout), source.unwrap_or_default()), None);
    }
    for output in outputs {
        listing.push(&format!("output {}", array(&output.name, &output.layout)), None);
    }
    params.iter().for_each(|spec| listing.push(&param(spec), Some(spec.declared.span.start)));
    listing
}

fn param(ParamSpec { declared, value, is_fixed }: &ParamSpec) -> String {
    let mut text = format!("param {}: {} = {value}", quoted_unless_plain(&declared.name), value.ty);
    if let Some(ValueRange { low, high, includes_high }) = declared.range {
        text += &format!(" in {low}{}{high}", if includes_high { "..=" } else { ".." });
    }
    if let Some(driver) = declared.driver {
        text += &format!(" from {}", driver.name());
    }
    if *is_fixed { text + ", fixed" } else { text }
}

fn table(contents: &[u8]) -> String {
    let (words, _) = contents.as_chunks();
    let mut shown: Vec<_> =
        words.iter().take(MAX_TABLE_WORDS).map(|&it| format!("{:#x}", u32::from_le_bytes(it))).collect();
    shown.extend((words.len() > MAX_TABLE_WORDS).then(|| "...".into()));
    format!("constant [{}]", shown.join(", "))
}

fn log_lines(log: &Log, buffer: &str, listing: &mut Listing) {
    listing.push(&format!("log {buffer}: {} prints of {} words {{", log.capacity, log.record_words), None);
    let part = |part: &SitePart| match part {
        SitePart::Text(text) => format!(" {text:?}"),
        SitePart::Value(ty) => format!(" {ty}"),
    };
    for (number, site) in log.sites.iter().enumerate() {
        let line = format!("site {number}:{}", site.parts.iter().map(part).collect::<String>());
        listing.push_indented(1, &line, Some(site.span.start));
    }
    listing.push("}", None);
}

/// The author's text, escaped and in quotes unless it is already an identifier.
fn quoted_unless_plain(text: &str) -> String {
    if identifier(text) == text { text.into() } else { format!("{text:?}") }
}

/// A generated name, and then the author's `label` in quotes if the name doesn't spell it.
fn with_label(name: &str, label: &str) -> String {
    if identifier(label) == label { name.into() } else { format!("{name} {label:?}") }
}
