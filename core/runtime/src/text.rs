//! Decodes a source file's bytes.

use crate::Diagnostic;

/// Decodes UTF-8, or UTF-16 with a byte order mark, and drops the mark. Errors name the file as `file_name`.
///
/// Malformed text is refused, since saving it again would replace the bytes that could not be read.
///
/// ```
/// use tintype_runtime::decode_text;
///
/// assert_eq!(decode_text(b"\xef\xbb\xbf# caf\xc3\xa9", "a.tin").unwrap(), "# café");
/// assert_eq!(decode_text(b"\xff\xfe#\0\xe9\0", "a.tin").unwrap(), "#é");
/// assert!(decode_text(b"\n# caf\xe9", "a.tin").unwrap_err().message.starts_with("a.tin is not UTF-8 text: line 2"));
/// ```
pub fn decode_text(bytes: &[u8], file_name: &str) -> Result<String, Diagnostic> {
    // The standard library's decoders, since encoding_rs would add its legacy tables to the playground's download.
    let text = match bytes {
        [0xff, 0xfe, units @ ..] => utf16(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => utf16(units, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, bytes @ ..] | bytes => str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
            let line = 1 + bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
            format!("is not UTF-8 text: line {line} has the byte {:#04X}", bytes[error.valid_up_to()])
        }),
    };
    text.map_err(|cause| Diagnostic::file(None, format!("{file_name} {cause}")).hint("save it as UTF-8"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, rest) = bytes.as_chunks();
    let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>());
    text.ok().filter(|_| rest.is_empty()).ok_or_else(|| "is marked as UTF-16, and is not valid UTF-16".into())
}
