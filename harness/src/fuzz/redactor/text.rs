//! Text that holds the secrets, and much that nearly does.

use std::ops::Range;

use base64::{Engine, engine::general_purpose::STANDARD};

use super::alphabet::{Alphabet, other_case};
use crate::{
    component::redactor::{Encoding, sentinel, wrapped::WIDTHS},
    fuzz::choices::Choices,
};

/// The usual sizes of a buffer, a block or a window.
pub(super) const BUFFERS: &[usize] = &[
    16, 32, 64, 100, 128, 256, 512, 1000, 1024, 2048, 4096, 8192, 10_000, 16_384, 32_768, 65_536,
    131_072,
];
/// No piece is added to a text that is this long already.
const FULL: usize = 160 << 10;

const HARMLESS: &[&str] = &[
    " ",
    "\n",
    "~",
    "; ",
    "ok\n",
    "\r\n",
    " 42%\r",
    "\n\n",
    "  \n",
    "\t",
    "\x1b[1m",
    "\x1b[",
    "\x1b]0;",
    "\u{feff}",
    "$ ",
    "é",
    "\0",
    "12 of 30 tests run, 0 failing\n",
];

pub(super) struct Text {
    pub(super) bytes: Vec<u8>,
    /// Where secrets were put on purpose, each with its number. Others lie there by chance.
    pub(super) planted: Vec<(usize, Range<usize>)>,
}

struct Writer<'a, 'd> {
    choices: &'a mut Choices<'d>,
    alphabet: &'a Alphabet,
    secrets: &'a [Vec<u8>],
    focus: Option<Encoding>,
    text: Text,
}

pub(super) fn generate(
    choices: &mut Choices,
    alphabet: &Alphabet,
    secrets: &[Vec<u8>],
    focus: Option<Encoding>,
) -> Text {
    let text = Text {
        bytes: Vec::new(),
        planted: Vec::new(),
    };
    let mut writer = Writer {
        choices,
        alphabet,
        secrets,
        focus,
        text,
    };
    if writer.choices.chance(7) {
        writer.across_buffers();
    }
    for _ in 0..writer
        .choices
        .size(&[(40, 1..=3), (50, 4..=9), (10, 10..=30)])
    {
        writer.piece();
    }
    if secrets.len() > 4 && writer.choices.chance(70) {
        for (number, secret) in secrets.iter().enumerate() {
            writer.plant(number, secret);
            writer.push(b" ");
        }
    }
    if writer.choices.chance(25) {
        let count = writer.choices.within(8..=120);
        writer.filler(count);
    }
    writer.text
}

impl Writer<'_, '_> {
    fn push(&mut self, bytes: &[u8]) {
        if self.text.bytes.len() < FULL {
            self.text.bytes.extend_from_slice(bytes);
        }
    }

    fn plant(&mut self, number: usize, bytes: &[u8]) {
        let start = self.text.bytes.len();
        self.push(bytes);
        self.text
            .planted
            .push((number, start..self.text.bytes.len()));
    }

    /// Exactly `count` bytes: one long line, short lines, or wide characters.
    fn filler(&mut self, count: usize) {
        let unit = *self.choices.pick(&[".", ".", "~~ ~~~~\n", "…", "~\r"]);
        self.push(unit.repeat(count / unit.len()).as_bytes());
        self.push(&b".".repeat(count % unit.len()));
    }

    /// Puts a secret on or beside the edge of each usual buffer, up to some size.
    fn across_buffers(&mut self) {
        let count = self
            .choices
            .size(&[(45, 1..=10), (35, 11..=13), (20, 14..=BUFFERS.len())]);
        let skipped = *self.choices.pick(&[0, 0, count - 1]);
        for &edge in &BUFFERS[skipped..count] {
            let number = self.choices.below(self.secrets.len());
            let secret = self.secrets.get(number).map_or(&b"\xe2\x80\xa6"[..], |s| s);
            let form = self.form(secret);
            let inside = self.choices.below(form.len());
            let before = *self
                .choices
                .pick(&[inside, inside, 1, form.len() - 1, 0, form.len()]);
            if let Some(gap) = edge.checked_sub(before + self.text.bytes.len()) {
                self.filler(gap);
                self.plant(number, &form);
            }
        }
        let after = self
            .choices
            .size(&[(3, 0..=0), (1, 1..=self.text.bytes.len().min(9000) + 1)]);
        self.filler(after);
    }

    fn piece(&mut self) {
        if self.secrets.is_empty() || self.choices.chance(25) {
            let piece = match self.choices.chance(50) {
                true => self.choices.pick(HARMLESS).as_bytes().to_vec(),
                false => self.alphabet.few(self.choices, 6),
            };
            return self.push(&piece);
        }
        let number = self.choices.below(self.secrets.len());
        let secret = self.form(&self.secrets[number]);
        let (head, tail) = secret.split_at(self.alphabet.cut(self.choices, &secret));
        match self.choices.below(20) {
            0..=7 => self.plant(number, &secret),
            8..=10 => self.push(head),
            11 | 12 => {
                self.push(head);
                self.plant(number, &secret);
            }
            13 => self.push(tail),
            14 => {
                let near_miss = self.alphabet.near_miss(self.choices, &secret);
                self.push(&near_miss);
            }
            15 => self.lookalike(&secret, head.len()),
            16 => self.repeated(number, &secret),
            _ => {
                self.plant(number, &secret);
                for _ in 0..self
                    .choices
                    .size(&[(80, 1..=1), (18, 2..=4), (2, 30..=300)])
                {
                    self.overlapping();
                }
            }
        }
    }

    /// What a redactor that trims, folds case or works by lines would take for `secret`.
    fn lookalike(&mut self, secret: &[u8], cut: usize) {
        let lines: Vec<_> = secret.split(|&byte| byte == b'\n').collect();
        let between = self
            .choices
            .pick(&["\n", "\r", " ", "\0", "\x1b[0m"])
            .as_bytes();
        let lookalike = match self.choices.below(4) {
            0 => other_case(secret),
            1 => secret.trim_ascii().to_vec(),
            2 => self.choices.pick(&lines).to_vec(),
            _ => [&secret[..cut], between, &secret[cut..]].concat(),
        };
        self.push(&lookalike);
    }

    fn repeated(&mut self, number: usize, secret: &[u8]) {
        let times =
            self.choices
                .size(&[(80, 2..=4), (14, 9..=40), (5, 101..=300), (1, 1001..=1100)]);
        let between = *self.choices.pick(&["", " ", "\n"]);
        for _ in 0..times.min(2 + (16 << 10) / secret.len()) {
            self.plant(number, secret);
            self.push(between.as_bytes());
        }
    }

    /// Adds the rest of a secret whose start the text already ends with, or else all of one.
    fn overlapping(&mut self) {
        const DEEPEST: usize = 64;
        const CANDIDATES: usize = 4;
        let first = self.choices.below(self.secrets.len());
        let numbers = (first..first + CANDIDATES).map(|number| number % self.secrets.len());
        let mut overlaps = numbers.filter_map(|number| {
            let secret = &self.secrets[number];
            let mut lengths = (1..secret.len().min(DEEPEST)).rev();
            Some((
                number,
                lengths.find(|&n| self.text.bytes.ends_with(&secret[..n]))?,
            ))
        });
        let (number, shared) = overlaps.next().unwrap_or((first, 0));
        if self.secrets[number].len() <= DEEPEST || shared > 0 {
            self.plant(number, &self.secrets[number][shared..]);
        }
    }

    /// `secret` as it is, or in the encoding that the stream is about.
    fn form(&mut self, secret: &[u8]) -> Vec<u8> {
        let Some(encoding) = self.focus.filter(|_| self.choices.chance(75)) else {
            return secret.to_vec();
        };
        if !encoding.is_base64() {
            let mut spellings = encoding.spellings(secret);
            // A spelling that is only allowed comes up when there is no other.
            if spellings.iter().any(|&(_, demanded)| demanded) {
                spellings.retain(|&(_, demanded)| demanded);
            }
            return match spellings.as_slice() {
                [] => secret.to_vec(),
                spellings => self.choices.pick(spellings).0.clone(),
            };
        }
        let width = (encoding == Encoding::Base64Wrapped).then(|| *self.choices.pick(&WIDTHS));
        let before = match width {
            // The first line ends inside the secret, or at its edge.
            Some(width) => (width / 4 * 3).saturating_sub(self.choices.below(secret.len() + 1)),
            None => self.choices.below(6),
        };
        let after = self.choices.below(4);
        let before = self.choices.row(&["u", ":", "\n", "?"], before);
        let after = self.choices.row(&["\n", "@", "~", " "], after);
        let encoded = STANDARD.encode([&before, secret, &after].concat());
        let Some(width) = width else {
            return encoded.into();
        };
        let line_end = *self.choices.pick(&["\n", "\n", "\r\n"]);
        let lines = encoded.as_bytes().chunks(width);
        lines
            .flat_map(|line| [line_end.as_bytes(), line].concat())
            .collect()
    }
}

impl Text {
    /// Changes whatever could be taken for `mask`, the redactor's sentinel.
    pub(super) fn keep_clear_of(&mut self, mask: &[u8], text_only: bool) {
        if !sentinel::text_is_confusable(&self.bytes, mask) {
            return;
        }
        let neutral = (b'!'..=b'~').rev().find(|byte| !mask.contains(byte));
        let ends = sentinel::ends(mask);
        // To change one byte of a wide character would leave text that is not UTF-8.
        let all_wide = text_only && !ends.is_ascii();
        for byte in &mut self.bytes {
            if ends.contains(byte) || (all_wide && !byte.is_ascii()) {
                *byte = neutral.unwrap_or(0);
            }
        }
        if sentinel::text_is_confusable(&self.bytes, mask) {
            self.bytes.fill(neutral.unwrap_or(0));
        }
    }
}
