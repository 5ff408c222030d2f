//! A secret inside a JSON string.

use super::Spelling;
use crate::component::replace;

/// What a writer does beyond what JSON requires.
#[derive(Clone, Copy, PartialEq)]
enum Habit {
    /// It writes these characters as `\uXXXX`.
    Numbers(&'static str),
    /// It writes all that is not ASCII as `\uXXXX`.
    Ascii,
    UpperCaseDigits,
    /// It puts a backslash before each `/` that follows this text.
    SlashAfter(&'static str),
}

use Habit::{Ascii, Numbers, SlashAfter, UpperCaseDigits};

const SEPARATORS: Habit = Numbers("\u{2028}\u{2029}");
const PYTHON: &[Habit] = &[Ascii, Numbers("\x7f")];

/// The default writers of Python, Go, PHP, .NET, Gson and Jackson.
const DEMANDED: [&[Habit]; 6] = [
    PYTHON,
    &[Numbers("<>&"), SEPARATORS],
    &[Ascii, SlashAfter("")],
    &[Ascii, Numbers("<>&'\"+`\x7f"), UpperCaseDigits],
    &[Numbers("<>&='"), SEPARATORS],
    &[UpperCaseDigits],
];

/// Their common options and older releases, and other libraries.
const ALLOWED: [&[Habit]; 11] = [
    &[Numbers("<>&\x08\x0c"), SEPARATORS],
    &[SEPARATORS],
    &[SEPARATORS, SlashAfter("")],
    &[SEPARATORS, Numbers("\u{85}")],
    &[SEPARATORS, Numbers("\u{85}<>&'")],
    &[Ascii],
    &[Ascii, UpperCaseDigits],
    &[Ascii, Numbers("<>&'\x7f")],
    &[Numbers("\x7f")],
    &[SlashAfter("")],
    &[SlashAfter("<")],
];

/// The form with only the escapes that JSON requires, which is demanded of an ASCII secret.
pub(super) fn minimal(secret: &[u8]) -> Vec<Spelling> {
    let (minimal, ascii) = (write(secret, &[]), write(secret, PYTHON));
    let undisputed = minimal == ascii && secret.is_ascii();
    let slashed = write(secret, &[SlashAfter("")]);
    vec![(minimal, undisputed), (ascii, false), (slashed, false)]
}

pub(super) fn variants(secret: &[u8]) -> Vec<Spelling> {
    let is_undisputed =
        |byte: &u8| byte.is_ascii_alphanumeric() || b" \n\r\t\\-_.:@%".contains(byte);
    if secret.iter().all(is_undisputed) {
        return vec![(write(secret, &[]), true)];
    }
    let is_text = str::from_utf8(secret).is_ok();
    let demanded = DEMANDED.map(|habits| (write(secret, habits), is_text));
    let allowed = ALLOWED.map(|habits| (write(secret, habits), false));
    demanded.into_iter().chain(allowed).collect()
}

/// Bytes that are not UTF-8 pass through.
fn write(secret: &[u8], habits: &[Habit]) -> Vec<u8> {
    let is_numbered = |character: char| {
        habits.iter().any(|habit| match habit {
            Numbers(characters) => characters.contains(character),
            Ascii => !character.is_ascii(),
            UpperCaseDigits | SlashAfter(_) => false,
        })
    };
    let mut written = Vec::new();
    for chunk in secret.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_ascii_alphanumeric() {
                written.push(character as u8);
                continue;
            }
            let letter = "\"\\\n\r\t\x08\x0c"
                .find(character)
                .map(|at| b"\"\\nrtbf"[at]);
            if !is_numbered(character) && (letter.is_some() || character >= ' ') {
                match letter {
                    Some(letter) => written.extend([b'\\', letter]),
                    None => written.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                }
                continue;
            }
            for unit in character.encode_utf16(&mut [0; 2]) {
                let digits = match habits.contains(&UpperCaseDigits) {
                    true => format!("\\u{unit:04X}"),
                    false => format!("\\u{unit:04x}"),
                };
                written.extend(digits.bytes());
            }
        }
        written.extend(chunk.invalid());
    }
    for habit in habits {
        if let SlashAfter(text) = habit {
            let (old, new) = (format!("{text}/"), format!("{text}\\/"));
            written = replace(&written, old.as_bytes(), new.as_bytes());
        }
    }
    written
}
