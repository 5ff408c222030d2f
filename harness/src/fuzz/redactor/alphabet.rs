//! The symbols that one stream is made of.

use crate::{
    adapter::redactor::Capabilities,
    component::redactor::{Encoding, starts_character},
    fuzz::choices::Choices,
};

/// Symbols that trip one kind of implementation, with `|` between them.
const WHITESPACE: &str = "\n|\n|\r|\r\n| |\t|\x0b|\x0c|\u{85}|\u{2028}";
const LINE_ENDS: &str = "\n|\n|\n|\r| ";
const PATTERN_SYNTAX: &str = r".|*|+|?|(|)|[|]|{|}|^|$|\|-|%|&|\1|$&|%s";
const ESCAPED_IN_URLS: &str = " |/|+|=|&|%|@|:|#|?|\"|\n|é|-|.|_|%2F";
const ESCAPED_IN_JSON: &str = "\"|\"|\\|\\|\n|\t|\r|/|\x01|\x1f|\x08|'|<";
const ESCAPED_BY_SOME: &str = "<|>|&|'|=|+|/|</|\"|é|😀|\u{2028}|\x7f|\x1b|\x08";
/// Characters that share bytes, change length with their case, combine, or stand for damage.
const UNICODE: &str = "é|è|É|e\u{301}|ß|İ|日|本|😀|😁|\u{fffd}|\u{feff}|\u{a0}|\u{200b}|Ａ";
const CONTROLS: &str = "\0|\0|\x1b|\x1b[0m|\x1b[31m|\x08|\x7f|\x1a|\x04";
const NOT_UTF8: &[u8] = b"\xff\xfe\x80\xc3\xa9\xe2\xf0\xed\xa0\xbf\x00";
const TOKEN: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";

pub(super) struct Alphabet {
    pub(super) symbols: Vec<Vec<u8>>,
    text_only: bool,
}

#[derive(Clone)]
enum Theme {
    Letters,
    Token,
    BothCases,
    Listed(&'static str),
    Characters,
    Sentinel,
    NotUtf8,
    Bytes,
}

impl Alphabet {
    pub(super) fn new(
        choices: &mut Choices,
        declared: &Capabilities,
        focus: Option<Encoding>,
    ) -> Self {
        let binary = usize::from(!declared.text_only);
        let theme = match focus {
            Some(Encoding::Percent) if choices.chance(80) => Theme::Listed(ESCAPED_IN_URLS),
            Some(Encoding::Json) if choices.chance(85) => Theme::Listed(ESCAPED_IN_JSON),
            Some(Encoding::JsonVariants) if choices.chance(85) => Theme::Listed(ESCAPED_BY_SOME),
            Some(Encoding::Crlf) => Theme::Listed(LINE_ENDS),
            _ => choices.weighted(&[
                (30, Theme::Letters),
                (10, Theme::Token),
                (4, Theme::BothCases),
                (5, Theme::Listed(LINE_ENDS)),
                (6, Theme::Listed(WHITESPACE)),
                (7, Theme::Listed(PATTERN_SYNTAX)),
                (2, Theme::Listed(ESCAPED_IN_JSON)),
                (10, Theme::Listed(UNICODE)),
                (5, Theme::Listed(CONTROLS)),
                (8, Theme::Characters),
                (3, Theme::Sentinel),
                (6 * binary, Theme::NotUtf8),
                (6 * binary, Theme::Bytes),
            ]),
        };
        // A secret that starts or ends with one of the sentinel's letters would often be dropped.
        let free = (b'a'..=b'z').filter(|letter| !declared.sentinel.as_bytes().contains(letter));
        let count = choices.weighted(&[(5, 2), (2, 1), (3, 3)]);
        let mut symbols: Vec<_> = free.chain([b'0']).take(count).map(|b| vec![b]).collect();
        let one_byte_each = |bytes: &[u8]| bytes.chunks(1).map(<[u8]>::to_vec).collect();
        let pool: Vec<Vec<u8>> = match theme {
            Theme::Letters => Vec::new(),
            Theme::Token => return Self::of(one_byte_each(TOKEN), declared),
            Theme::BothCases => symbols.iter().map(|s| s.to_ascii_uppercase()).collect(),
            Theme::Listed(PATTERN_SYNTAX) => listed(PATTERN_SYNTAX).chain([vec![b'|']]).collect(),
            Theme::Listed(list) => listed(list).collect(),
            Theme::Characters => (0..8)
                .map(|_| choices.character().to_string().into())
                .collect(),
            Theme::Sentinel => declared
                .sentinel
                .chars()
                .map(|c| c.to_string().into())
                .collect(),
            Theme::NotUtf8 => one_byte_each(NOT_UTF8),
            Theme::Bytes if choices.chance(30) => {
                return Self::of((0..=u8::MAX).map(|byte| vec![byte]).collect(), declared);
            }
            Theme::Bytes => (0..8).map(|_| vec![choices.below(256) as u8]).collect(),
        };
        if !pool.is_empty() {
            symbols.truncate(choices.weighted(&[(4, 1), (4, 2), (1, 0)]));
            for _ in 0..choices.within(1..=4) {
                symbols.push(choices.pick(&pool).clone());
            }
        }
        Self::of(symbols, declared)
    }

    fn of(symbols: Vec<Vec<u8>>, declared: &Capabilities) -> Self {
        Self {
            symbols,
            text_only: declared.text_only,
        }
    }

    pub(super) fn row(&self, choices: &mut Choices, count: usize) -> Vec<u8> {
        choices.row(&self.symbols, count)
    }

    /// From one to `most` symbols.
    pub(super) fn few(&self, choices: &mut Choices, most: usize) -> Vec<u8> {
        let count = choices.within(1..=most);
        self.row(choices, count)
    }

    /// A place at which `bytes` may be cut: inside them if it can be, and often next to an end.
    pub(super) fn cut(&self, choices: &mut Choices, bytes: &[u8]) -> usize {
        let last = bytes.len().saturating_sub(1);
        let place = match choices.below(4) {
            0 => last,
            1 => last.min(1),
            _ => choices.within(last.min(1)..=last),
        };
        floor(bytes, place, self.text_only)
    }

    /// `bytes` with one place changed: a symbol put in, or in place of another.
    pub(super) fn near_miss(&self, choices: &mut Choices, bytes: &[u8]) -> Vec<u8> {
        let start = choices.below(bytes.len());
        let start = floor(
            bytes,
            *choices.pick(&[bytes.len() - 1, start, 0]),
            self.text_only,
        );
        let follows = |byte: &&u8| self.text_only && !starts_character(**byte);
        let end = start + 1 + bytes[start + 1..].iter().take_while(follows).count();
        let end = *choices.pick(&[end, end, start]);
        [&bytes[..start], &self.row(choices, 1), &bytes[end..]].concat()
    }
}

fn listed(list: &str) -> impl Iterator<Item = Vec<u8>> {
    list.split('|').map(Vec::from)
}

/// The last place up to `place` at which `bytes` may be cut.
pub(super) fn floor(bytes: &[u8], mut place: usize, text_only: bool) -> usize {
    while text_only
        && bytes
            .get(place)
            .is_some_and(|&byte| !starts_character(byte))
    {
        place -= 1;
    }
    place
}

/// `bytes` with each letter in its other case.
pub(super) fn other_case(bytes: &[u8]) -> Vec<u8> {
    match str::from_utf8(bytes) {
        Ok(text) if text.to_uppercase() == text => text.to_lowercase().into(),
        Ok(text) => text.to_uppercase().into(),
        Err(_) => bytes.to_ascii_uppercase(),
    }
}
