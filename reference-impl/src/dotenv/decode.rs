//! Turns a text file, as some editor saved it, into a string.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::{Error, Problem, Warning, error::line_after};

/// A file's text, with no byte-order mark and no NUL, and with LF for every line end.
pub(crate) struct Decoded {
    pub(crate) text: String,
    pub(crate) warning: Option<Warning>,
}

/// Reads UTF-8, UTF-16 or Windows-1252. The only error is [`Error::Malformed`].
pub(crate) fn decode(bytes: &[u8]) -> Result<Decoded, Error> {
    let decoded = match (Encoding::for_bom(bytes), bytes) {
        (Some((encoding, mark)), _) if encoding == UTF_8 => eight_bit(&bytes[mark..]),
        (Some((encoding, mark)), _) => utf16(encoding, &bytes[mark..])?,
        // Without a mark, UTF-16 shows by the zero half of its first character, which is ASCII.
        (None, [1..0x80, 0, ..]) => utf16(UTF_16LE, bytes)?,
        (None, [0, 1..0x80, ..]) => utf16(UTF_16BE, bytes)?,
        (None, _) => eight_bit(bytes),
    };
    match decoded.text.split_once('\0') {
        Some((before, _)) => Err(Error::after(before, Problem::Nul)),
        None => Ok(decoded),
    }
}

fn utf16(encoding: &'static Encoding, bytes: &[u8]) -> Result<Decoded, Error> {
    let (text, damaged) = encoding.decode_without_bom_handling(bytes);
    let text = unify_line_ends(&text);
    match text.split_once(char::REPLACEMENT_CHARACTER) {
        Some((before, _)) if damaged => Err(Error::after(before, Problem::BrokenUtf16)),
        _ => Ok(Decoded {
            text,
            warning: None,
        }),
    }
}

/// Goes line by line, so that one line from an old editor does not garble the UTF-8 of the others.
fn eight_bit(bytes: &[u8]) -> Decoded {
    let mut text = String::with_capacity(bytes.len());
    let mut warning = None;
    for line in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
        if let Ok(line) = str::from_utf8(line) {
            text.push_str(line);
            continue;
        }
        warning.get_or_insert_with(|| Warning::LegacyText {
            line: line_after(&unify_line_ends(&text)),
        });
        text.push_str(&WINDOWS_1252.decode_without_bom_handling(line).0);
    }
    Decoded {
        text: unify_line_ends(&text),
        warning,
    }
}

fn unify_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}
