//! Windows-1252, the usual 8-bit text, in which every byte is some character.

/// Bytes 0x80 to 0x9f. All the others are the code point of the same number.
const FROM_0X80: [char; 32] = [
    '€', '\u{81}', '‚', 'ƒ', '„', '…', '†', '‡', 'ˆ', '‰', 'Š', '‹', 'Œ', '\u{8d}', 'Ž', '\u{8f}',
    '\u{90}', '‘', '’', '“', '”', '•', '–', '—', '˜', '™', 'š', '›', 'œ', '\u{9d}', 'ž', 'Ÿ',
];

pub(super) fn decode(byte: u8) -> char {
    match byte {
        0x80..0xa0 => FROM_0X80[usize::from(byte - 0x80)],
        _ => char::from(byte),
    }
}

/// `None` if `text` has a character that the encoding lacks.
pub(crate) fn encode(text: &str) -> Option<Vec<u8>> {
    let byte_of = |character| {
        let mut candidates = u8::try_from(character).into_iter().chain(0x80..0xa0);
        candidates.find(|&byte| decode(byte) == character)
    };
    text.chars().map(byte_of).collect()
}
