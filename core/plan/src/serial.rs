//! Plans as bytes: a header with Tintype's version, the plan in MessagePack, and a CRC-32 of both.
//!
//! The checksum catches damage, not forgery. Safety rests on the verifier, which every loaded plan goes through.

use serde::Deserialize;
use tintype_ir::diagnostic::Diagnostic;

use crate::{Limits, Plan, Target, Verified, ViolationKind, verify};

const MAGIC: &[u8] = b"tintype plan ";
/// The encoding follows the types' definitions, so a plan loads only in the version that saved it.
const VERSION: &[u8] = concat!(env!("CARGO_PKG_VERSION"), "\n").as_bytes();
/// Bounds the decoder's recursion. A nested block takes two levels: its statement, and its list.
const MAX_DEPTH: usize = 2 * Limits::MAX_NESTING as usize + 16;

impl Plan {
    /// The bytes that [`load`] takes.
    pub fn save(&self) -> Vec<u8> {
        let mut bytes = [MAGIC, VERSION].concat();
        rmp_serde::encode::write(&mut bytes, self).expect("a plan is plain data, and a Vec takes any write");
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }
}

/// Decodes a [saved](Plan::save) plan, and verifies it for `target`. The bytes need not be trusted.
///
/// The error's kind is `Unsupported` for a plan from another version, `Limit` for one that `target` can't run, and
/// `File` for anything else.
pub fn load(bytes: &[u8], target: &Target) -> Result<Verified, Diagnostic> {
    verify(decode(bytes)?, target).map_err(|violation| match violation.kind {
        ViolationKind::ExceedsTarget => Diagnostic::limit(None, format!("this device can't run the plan: {violation}"))
            .hint("compile the pipeline for this device"),
        ViolationKind::Malformed | ViolationKind::Unproved => damaged(violation),
    })
}

fn decode(bytes: &[u8]) -> Result<Plan, Diagnostic> {
    let framed = bytes.split_last_chunk().filter(|(contents, _)| contents.starts_with(MAGIC));
    let (contents, checksum) = framed.ok_or_else(|| Diagnostic::file(None, "this is not a saved plan"))?;
    if crc32fast::hash(contents) != u32::from_le_bytes(*checksum) {
        return Err(damaged("its checksum is wrong"));
    }
    let encoded = contents[MAGIC.len()..].strip_prefix(VERSION).ok_or_else(|| {
        Diagnostic::unsupported(None, "the plan was saved by another version of Tintype")
            .hint("compile the pipeline again")
    })?;
    let mut decoder = rmp_serde::Deserializer::from_read_ref(encoded);
    decoder.set_max_depth(MAX_DEPTH);
    Plan::deserialize(&mut decoder).map_err(|error| damaged(error.to_string().escape_debug()))
}

fn damaged(reason: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::file(None, format!("the plan is damaged: {reason}"))
}
