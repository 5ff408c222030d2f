//! Any bytes, written so that a person can read them: in a scenario file, and in evidence.

use std::fmt::{self, Write};

use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess, value},
};

use crate::text::excerpt;

/// Bytes: a string, one byte, a repetition, or a list of these.
#[derive(Debug, JsonSchema)]
#[schemars(untagged)]
pub(super) enum Literal {
    Text(String),
    Byte(u8),
    Repeat(Repeat),
    List(Vec<Literal>),
}

/// The same bytes, many times.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Repeat {
    repeat: Box<Literal>,
    times: u32,
}

impl Literal {
    /// How many bytes it stands for. Check this before asking for them.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Byte(_) => 1,
            Self::Repeat(Repeat { repeat, times }) => repeat.size().saturating_mul(*times as usize),
            Self::List(parts) => parts.iter().map(Self::size).fold(0, usize::saturating_add),
        }
    }

    pub(super) fn bytes(&self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.as_bytes().to_vec(),
            Self::Byte(byte) => vec![*byte],
            Self::Repeat(Repeat { times: 0, .. }) => Vec::new(),
            Self::Repeat(Repeat { repeat, times }) => repeat.bytes().repeat(*times as usize),
            Self::List(parts) => parts.iter().flat_map(Self::bytes).collect(),
        }
    }
}

/// By hand, because an untagged enum would lose the place and cause of a mistake.
impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Visitor)
    }
}

struct Visitor;

impl<'de> de::Visitor<'de> for Visitor {
    type Value = Literal;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string, a byte from 0 to 0xff, `{ repeat = …, times = … }` or a list")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Literal, E> {
        Ok(Literal::Text(text.to_owned()))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Literal, E> {
        let out_of_range = |_| E::invalid_value(de::Unexpected::Signed(number), &self);
        number.try_into().map(Literal::Byte).map_err(out_of_range)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, parts: A) -> Result<Literal, A::Error> {
        Vec::deserialize(value::SeqAccessDeserializer::new(parts)).map(Literal::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Literal, A::Error> {
        Repeat::deserialize(value::MapAccessDeserializer::new(keys)).map(Literal::Repeat)
    }
}

/// `bytes` as a TOML 1.0 value that reads back as a [`Literal`].
pub(super) fn to_toml(bytes: &[u8]) -> String {
    let repeated =
        |unit: &[u8], times| format!("{{ repeat = {}, times = {times} }}", to_toml(unit));
    match parts(bytes, usize::MAX, repeated).as_slice() {
        [only] => only.clone(),
        parts => format!("[{}]", parts.join(", ")),
    }
}

/// `bytes` for a line of evidence, cut short if they are many.
pub(super) fn show(bytes: &[u8]) -> String {
    /// The characters that one line has room for.
    const WIDTH: usize = 160;
    let repeated = |unit: &[u8], times| format!("{}×{times}", show(unit));
    let shown = parts(bytes, WIDTH * char::MAX_LEN_UTF8, repeated).join(" ");
    match excerpt(&shown, WIDTH) {
        cut if cut == shown => shown,
        cut => format!("{cut} ({} bytes)", bytes.len()),
    }
}

/// The bytes from a little before `at`, which is where the reader should look.
pub(super) fn show_from(bytes: &[u8], at: usize) -> String {
    const CONTEXT: usize = 40;
    let mut start = at.min(bytes.len()).saturating_sub(CONTEXT);
    while start > 0 && bytes[start] & 0xc0 == 0x80 {
        start -= 1;
    }
    match start {
        0 => show(bytes),
        _ => format!("{start} bytes, then {}", show(&bytes[start..])),
    }
}

/// `text` as a TOML 1.0 string on one line, with all that is invisible spelled out.
pub(super) fn string(text: &str) -> String {
    let visible = |c: char| c.is_ascii_graphic() || c.escape_debug().len() == 1;
    if text.contains(['"', '\\']) && !text.contains('\'') && text.chars().all(visible) {
        return format!("'{text}'");
    }
    let mut quoted = String::from('"');
    for character in text.chars() {
        // Writing to a string cannot fail.
        let _ = match character {
            '"' | '\\' | '\n' | '\r' | '\t' => write!(quoted, "{}", character.escape_default()),
            _ if visible(character) => quoted.write_char(character),
            ..='\u{ffff}' => write!(quoted, "\\u{:04x}", u32::from(character)),
            _ => write!(quoted, "\\U{:08x}", u32::from(character)),
        };
    }
    quoted + "\""
}

/// Strings, stray bytes and repetitions that spell `bytes`, until `room` bytes are spelled out.
fn parts(mut bytes: &[u8], mut room: usize, repeated: fn(&[u8], usize) -> String) -> Vec<String> {
    if bytes.is_empty() {
        return vec![string("")];
    }
    let mut parts = Vec::new();
    while !bytes.is_empty() && room > 0 {
        let (plain, unit, times) = first_repetition(bytes, room);
        parts.extend(plain_parts(&bytes[..plain]));
        if times > 0 {
            parts.push(repeated(&bytes[plain..plain + unit], times));
        }
        bytes = &bytes[plain + unit * times..];
        room = room.saturating_sub(plain + unit);
    }
    parts
}

fn plain_parts(bytes: &[u8]) -> impl Iterator<Item = String> {
    bytes.utf8_chunks().flat_map(|chunk| {
        let text = Some(chunk.valid()).filter(|text| !text.is_empty());
        let stray = chunk.invalid().iter().map(|byte| format!("{byte:#04x}"));
        text.map(string).into_iter().chain(stray)
    })
}

/// Where the first long repetition starts, the length of its unit, and how often that comes.
///
/// If none starts within `reach` bytes, the answer is where the search ended and two zeros.
fn first_repetition(bytes: &[u8], reach: usize) -> (usize, usize, usize) {
    const LONGEST_UNIT: usize = 12;
    /// A shorter repetition is easier to read as it is.
    const SHORTEST: usize = 48;
    let reach = reach.min(bytes.len());
    for start in 0..reach {
        let rest = &bytes[start..];
        for unit in 1..=LONGEST_UNIT.min(rest.len()) {
            let alike = rest.iter().zip(&rest[unit..]).take_while(|(a, b)| a == b);
            let length = unit + alike.count();
            if length >= SHORTEST {
                return (start, unit, length / unit);
            }
        }
    }
    (reach, 0, 0)
}
