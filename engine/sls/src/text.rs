//! Turns a file's bytes into text, whatever editor saved it.

use saltmarsh_model::{Diagnostic, Location};

/// Reads UTF-8 or UTF-16, drops a byte order mark, and ends every line with `\n` alone.
pub fn decode(bytes: &[u8], file: &str) -> Result<String, Diagnostic> {
    let text = match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            return Err(unreadable("this file is encoded as UTF-32", file, 0));
        }
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes, file)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes, file)?,
        [1..=0x7f, 0, 1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes, file)?,
        [0, 1..=0x7f, 0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes, file)?,
        [0xef, 0xbb, 0xbf, rest @ ..] => utf8(rest, file)?,
        _ => utf8(bytes, file)?,
    };
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

fn utf8(bytes: &[u8], file: &str) -> Result<String, Diagnostic> {
    std::str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
        let (valid, rest) = bytes.split_at(error.valid_up_to());
        let byte = rest.first().copied().unwrap_or_default();
        let line = valid.split(|byte| *byte == b'\n').count();
        unreadable(
            &format!("this file is not valid UTF-8: it has the byte {byte:#04x}"),
            file,
            line,
        )
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16, file: &str) -> Result<String, Diagnostic> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<String, _>>()
        .ok()
        .filter(|_| odd.is_empty())
        .ok_or_else(|| unreadable("this file starts as UTF-16 but is not valid UTF-16", file, 0))
}

fn unreadable(message: &str, file: &str, line: usize) -> Diagnostic {
    let line = u32::try_from(line).unwrap_or(0);
    Diagnostic::error(message).at(Location::new(file, line, 0)).help("save it as UTF-8")
}
