//! Links that open a page's `tin` blocks in the playground.
//!
//! They are in format 1, of docs/formats.md, which every release opens. Writing that here spares xtask the compiler.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use serde_json::json;

#[derive(Default)]
pub struct Examples {
    /// The last whole pipeline on the page, without its schedule.
    algorithm: String,
}

impl Examples {
    /// Takes the blocks in order, since one that is only a schedule belongs to the pipeline above it.
    pub fn link(&mut self, block: &str) -> String {
        let source = if block.starts_with("schedule") {
            format!("{}\n\n{block}", self.algorithm)
        } else {
            self.algorithm = block.split("\nschedule ").next().unwrap_or_default().trim_end().into();
            block.into()
        };
        let mut link = json!({ "source": source });
        if source.contains("gpu_tensor_cores") {
            let note = "\n# Browsers have no tensor cores, so this schedule is set aside.\n# schedule ";
            link["source"] = source.replace("\nschedule ", note).into();
            // Its inputs are matrices, whose sizes a photograph wouldn't fit.
            let inputs = source.lines().filter_map(|line| line.strip_prefix("input ")?.split(':').next());
            inputs.for_each(|name| link["inputs"][name] = "noise".into());
        } else if source.contains("\nschedule ") {
            // A schedule doesn't show in the picture.
            link["view"]["tab"] = "loops".into();
        }
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::best());
        let stream = encoder.write_all(link.to_string().as_bytes()).and_then(|()| encoder.finish());
        format!("../#v1.{}", URL_SAFE_NO_PAD.encode(stream.expect("a vector takes any bytes")))
    }
}
