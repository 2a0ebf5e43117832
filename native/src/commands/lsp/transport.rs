//! The protocol's messages on the standard streams.
//!
//! `lsp_server` parses and writes them. Its own reader stops at the first bad one, and trusts any stated length.

use std::io::{self, BufRead, Read};

use lsp_server::{ErrorCode, Message, Notification};
use serde_json::{Value, json};

use crate::console;

/// Room for a text at the language's limit, with every character escaped.
const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const MAX_HEADER_BYTES: u64 = 8192;
const LENGTH: &str = "content-length:";

/// The next message that makes sense, after answering any that don't. `None` at the end of the input.
pub fn receive(input: &mut impl BufRead) -> Option<Message> {
    loop {
        let (length, mut body) = (read_header(input)?, Vec::new());
        input.take(length.min(MAX_MESSAGE_BYTES)).read_to_end(&mut body).ok()?;
        let skipped = io::copy(&mut input.take(length - body.len() as u64), &mut io::sink()).ok()?;
        if body.len() as u64 + skipped < length {
            return None;
        }
        let (id, code, message) = match serde_json::from_slice::<Value>(&body) {
            Ok(value) => {
                let id = value.get("id").filter(|id| id.is_number() || id.is_string()).cloned();
                match serde_json::from_value(value) {
                    // A request with an id that can't be held would pass for a notification, and never be answered.
                    Ok(message) if id.is_none() || !matches!(message, Message::Notification(_)) => {
                        return Some(message);
                    }
                    _ => (id, ErrorCode::InvalidRequest, "this is no request, notification or response".into()),
                }
            }
            Err(error) => (None, ErrorCode::ParseError, error.to_string()),
        };
        let reply = json!({"jsonrpc": "2.0", "id": id, "error": {"code": code as i32, "message": message}}).to_string();
        _ = console::write(format!("Content-Length: {}\r\n\r\n{reply}", reply.len()).as_bytes());
    }
}

/// The length of the next message's body. Whatever comes before its header is passed over.
fn read_header(input: &mut impl BufRead) -> Option<u64> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        input.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).ok().filter(|&count| count > 0)?;
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        if let Some((_, value)) = line.rsplit_once(LENGTH) {
            length = value.trim().parse().ok();
        } else if line.trim().is_empty() && length.is_some() {
            return length;
        }
    }
}

/// A client that has left is noticed by the end of the input.
pub fn send(message: impl Into<Message>) {
    _ = message.into().write(&mut io::stdout().lock());
}

pub fn notify<N: lsp_types::notification::Notification>(params: N::Params) {
    send(Notification::new(N::METHOD.into(), params));
}
