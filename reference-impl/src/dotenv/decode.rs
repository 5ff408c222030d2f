//! Turns a text file, as some editor saved it, into a string.

use super::{Error, Problem, Warning, error::line_after, windows_1252};

/// A file's text, with no byte-order mark and no NUL, and with LF for every line end.
pub(crate) struct Decoded {
    pub(crate) text: String,
    pub(crate) warning: Option<Warning>,
}

/// Reads UTF-8, UTF-16 or Windows-1252. The only error is [`Error::Malformed`].
pub(crate) fn decode(bytes: &[u8]) -> Result<Decoded, Error> {
    // Without a mark, UTF-16 shows by the zero half of its first character, which is ASCII.
    let decoded = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        [1..0x80, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0, 1..0x80, ..] => utf16(bytes, u16::from_be_bytes)?,
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => eight_bit(rest),
    };
    match decoded.text.split_once('\0') {
        Some((before, _)) => Err(Error::after(before, Problem::Nul)),
        None => Ok(decoded),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Decoded, Error> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let broken = |before: &str| Error::after(&unify_line_ends(before), Problem::BrokenUtf16);
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| broken(&text))?);
    }
    if !odd_byte.is_empty() {
        return Err(broken(&text));
    }
    Ok(Decoded {
        text: unify_line_ends(&text),
        warning: None,
    })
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
        text.extend(line.iter().copied().map(windows_1252::decode));
    }
    Decoded {
        text: unify_line_ends(&text),
        warning,
    }
}

fn unify_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}
