//! The inside of a quoted string, as Python and bash print it.
//!
//! A secret may be only a part of the string, and the rest decides which quotes are used. So each
//! function gives every form that the secret could take.

use std::io::Write;

/// As `repr` and `ascii` write a `str`, and as `repr` writes `bytes`.
pub(super) fn python(secret: &[u8]) -> Vec<Vec<u8>> {
    let as_bytes = || secret.iter().map(|&byte| char::from(byte));
    let mut forms = Vec::new();
    for quote in ['\'', '"'] {
        forms.push(python_string(as_bytes(), quote, is_printable_ascii));
        if let Ok(text) = str::from_utf8(secret) {
            forms.push(python_string(text.chars(), quote, is_printable_ascii));
            forms.push(python_string(text.chars(), quote, is_printable));
        }
    }
    forms
}

/// As `set -x` writes a word: in `'...'`, or in `$'...'` under a UTF-8 locale or the C locale.
pub(super) fn shell(secret: &[u8]) -> Vec<Vec<u8>> {
    let between_quotes: Vec<_> = secret.split(|&byte| byte == b'\'').collect();
    vec![
        between_quotes.join(&br"'\''"[..]),
        // BusyBox, and Python's `shlex.quote`.
        between_quotes.join(&br#"'"'"'"#[..]),
        ansi_c(secret, |character| !character.is_control()),
        ansi_c(secret, is_printable_ascii),
    ]
}

fn python_string(
    characters: impl Iterator<Item = char>,
    quote: char,
    is_shown: fn(char) -> bool,
) -> Vec<u8> {
    let mut form = String::new();
    for character in characters {
        match (character, u32::from(character)) {
            ('\\' | '\n' | '\r' | '\t', _) => form.extend(character.escape_default()),
            _ if character == quote => form.extend(['\\', quote]),
            _ if is_shown(character) => form.push(character),
            (_, code @ ..0x100) => form += &format!("\\x{code:02x}"),
            (_, code @ ..0x1_0000) => form += &format!("\\u{code:04x}"),
            (_, code) => form += &format!("\\U{code:08x}"),
        }
    }
    form.into()
}

fn ansi_c(secret: &[u8], is_shown: fn(char) -> bool) -> Vec<u8> {
    let octal = |bytes: &[u8], form: &mut Vec<u8>| {
        for byte in bytes {
            write!(form, "\\{byte:03o}").expect("a vector takes any write");
        }
    };
    let mut form = Vec::new();
    for chunk in secret.utf8_chunks() {
        for character in chunk.valid().chars() {
            let mut buffer = [0; 4];
            let bytes = character.encode_utf8(&mut buffer).as_bytes();
            match "\x07\x08\t\n\x0b\x0c\r\x1b\\'".find(character) {
                Some(at) => form.extend([b'\\', br"abtnvfrE\'"[at]]),
                None if is_shown(character) => form.extend(bytes),
                None => octal(bytes, &mut form),
            }
        }
        octal(chunk.invalid(), &mut form);
    }
    form
}

fn is_printable_ascii(character: char) -> bool {
    matches!(character, ' '..='~')
}

/// Rust and Python agree on what is printable, except for a combining mark at a string's start.
fn is_printable(character: char) -> bool {
    is_printable_ascii(character) || format!("a{character}").escape_debug().count() == 2
}
