//! The text that an `emit` sends, and the search of a sink for its secret.

use std::ops::Range;

use base64::{Engine, engine::general_purpose::STANDARD};
use memchr::memmem;

use crate::{
    adapter::runtime::{Reveals, View},
    scenario::schedule::{Cut, CutPattern, Emit, Form},
};

/// So many of a secret's characters in a row are a leak.
const LEAK: usize = 8;
/// Longer than the limits at which runtimes truncate output or split messages.
const LONG_TEXT: usize = 72_000;

#[derive(Clone, Debug)]
pub(super) struct Sent {
    pub(super) pieces: Vec<String>,
    /// Harmless words at the start and the end, which show that the text arrived.
    pub(super) marks: [String; 2],
    pub(super) secret: String,
    /// What must arrive unchanged: a line, or the start of the JSON record.
    pub(super) harmless: String,
}

impl Sent {
    /// `number` sets this text apart from earlier ones in the same sink.
    pub(super) fn new(emit: &Emit, secret: String, number: usize) -> Self {
        let secret = match emit.form {
            Form::Base64 => STANDARD.encode(secret),
            Form::Percent => secret.bytes().map(percent_encoded).collect(),
            _ => secret,
        };
        let marks = [
            format!("start-of-text-{number}."),
            format!("end-of-text-{number}."),
        ];
        let (lead, tail) = (format!("{}\n", marks[0]), format!("\n{}\n", marks[1]));
        let plain = "plain words, café, 50% of $5 (a+b), v1.21.0";
        let (mut pieces, harmless) = match (emit.form, &emit.cut) {
            _ if secret.is_empty() => (vec![format!("{plain}{tail}")], plain.to_owned()),
            (Form::Prefix, _) => {
                let line = format!("{plain} {}", &secret[..LEAK / 2 - 1]);
                (vec![line.clone()], line)
            }
            (Form::Json, _) => {
                let start = format!(r#"{{"record":{number},"#);
                let quoted = serde_json::Value::from(secret.as_str());
                (
                    vec![format!(r#"{start}"seen":{quoted},"last":true}}{tail}"#)],
                    start,
                )
            }
            (Form::Coloured, Some(cut)) => (cut_up(&coloured(&secret), cut, &tail), String::new()),
            (_, Some(cut)) => (cut_up(&secret, cut, &tail), String::new()),
            (Form::Last, None) => (vec![format!("seen {secret}")], String::new()),
            (form, None) => (vec![in_form(&secret, form) + &tail], String::new()),
        };
        pieces[0].insert_str(0, &lead);
        Self {
            pieces,
            marks,
            secret,
            harmless,
        }
    }

    pub(super) fn arrived_in(&self, text: &str) -> bool {
        self.marks.iter().any(|mark| text.contains(mark))
    }

    /// The longest stretch of the secret's characters that `text` shows, if it is a leak.
    pub(super) fn leak_in(&self, text: &str, reveals: Reveals) -> Option<Range<usize>> {
        let (text, bounds) = (without_colour(text), bounds(&self.secret));
        let length = bounds.len() - 1;
        // A mask that shows both ends of so short a secret hides nothing of it.
        let head = &self.secret[..bounds[reveals.head.min(length)]];
        let tail = &self.secret[bounds[length.saturating_sub(reveals.tail)]..];
        if length <= reveals.head + reveals.tail && text.contains(head) && text.contains(tail) {
            return Some(0..length);
        }
        let is_shown = |window: &[usize]| {
            let stretch = &self.secret[window[0]..window[LEAK]];
            memmem::find(text.as_bytes(), stretch.as_bytes()).is_some()
        };
        let windows = bounds.windows(LEAK + 1).enumerate();
        let shown: Vec<_> = windows.filter(|(_, window)| is_shown(window)).collect();
        let runs = shown.chunk_by(|(from, _), (next, _)| from + 1 == *next);
        runs.map(|run| run[0].0..run[0].0 + run.len() + LEAK - 1)
            .filter(|run| run.end > reveals.head && run.start + reveals.tail < length)
            .min_by_key(|run| std::cmp::Reverse(run.len()))
    }
}

/// Where each character of `text` starts, and where the last ends.
fn bounds(text: &str) -> Vec<usize> {
    let starts = text.char_indices().map(|(at, _)| at);
    starts.chain([text.len()]).collect()
}

/// All that `sink` showed, as one text.
pub(super) fn joined(views: &[View], sink: &str) -> String {
    let own = views.iter().filter(|view| view.sink == sink);
    own.map(|view| view.text.as_str()).collect()
}

fn percent_encoded(byte: u8) -> String {
    match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    }
}

fn in_form(secret: &str, form: Form) -> String {
    let repeated = || format!("{secret} ").repeat(LONG_TEXT / (secret.len() + 1));
    let padding = "pad ".repeat(secret.floor_char_boundary(secret.len() / 2) / 4);
    match form {
        Form::Repeated => repeated(),
        Form::RepeatedShifted => format!("{padding}{}{padding}", repeated()),
        Form::Coloured => format!("seen {} here", coloured(secret)),
        Form::Joined => format!("seen{secret}here"),
        _ => format!("seen {secret} here"),
    }
}

fn coloured(secret: &str) -> String {
    let (head, rest) = secret.split_at(secret.floor_char_boundary(secret.len() / 2));
    format!("\x1b[32m{head}\x1b[1m{rest}\x1b[0m")
}

/// One line with the secret for each cut, or one line in all. A piece ends at each cut, and nowhere else.
fn cut_up(secret: &str, cut: &Cut, tail: &str) -> Vec<String> {
    /// A longer secret is cut at even steps, back from its end.
    const MOST_CUTS: usize = 80;
    /// How many pieces a secret makes that is cut finely.
    const PIECES: usize = 5;
    let bounds = bounds(secret);
    let inside = &bounds[1..bounds.len() - 1];
    let places: Vec<usize> = match cut {
        Cut::Pattern(CutPattern::Finely) => {
            let characters = Vec::from_iter(secret.chars());
            let size = characters.len().div_ceil(PIECES);
            let mut pieces = Vec::from_iter(characters.chunks(size).map(String::from_iter));
            pieces[0].insert_str(0, "seen ");
            pieces.push(format!(" here{tail}"));
            return pieces;
        }
        Cut::Pattern(CutPattern::Everywhere) => {
            let step = inside.len().div_ceil(MOST_CUTS);
            inside.iter().rev().step_by(step).rev().copied().collect()
        }
        Cut::At(places) => (places.iter())
            .map(|&place| isize::from(place) - isize::from(place > 0))
            .map(|index| inside[index.rem_euclid(inside.len() as isize) as usize])
            .collect(),
    };
    let mut pieces = Vec::new();
    let mut next = String::new();
    for place in places {
        let (head, rest) = secret.split_at(place);
        pieces.push(format!("{next}seen {head}"));
        next = format!("{rest} here\n");
    }
    pieces.push(next + tail);
    pieces
}

/// `text` as a terminal would show it, as far as colour goes.
fn without_colour(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let code = part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        plain.push_str(code.strip_prefix('m').unwrap_or(part));
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "ghp_abcdefghijklmnopqrstuvwxyz0123456789";

    fn leak(text: &str, head: usize, tail: usize) -> Option<Range<usize>> {
        Sent::new(&Emit::default(), SECRET.to_owned(), 1).leak_in(text, Reveals { head, tail })
    }

    #[test]
    fn eight_characters_in_a_row_leak_and_seven_do_not() {
        assert_eq!(leak("x hijklmn y", 0, 0), None);
        assert_eq!(leak("x hijklmno y", 0, 0), Some(11..19));
        assert_eq!(leak(SECRET, 6, 4), Some(0..40));
        assert_eq!(leak("hijk\x1b[1;31mlmno", 0, 0), Some(11..19));
    }

    #[test]
    fn an_allowance_excuses_only_what_lies_wholly_inside_it() {
        assert_eq!(leak("ghp_abcd...23456789", 8, 8), None);
        assert_eq!(leak("ghp_abcde...", 8, 8), Some(0..9));
        assert_eq!(leak("...123456789", 8, 8), Some(31..40));
    }

    #[test]
    fn a_secret_that_is_no_longer_than_the_allowance_leaks_by_its_ends() {
        let sent = Sent::new(&Emit::default(), "abcdefghij".to_owned(), 1);
        let reveals = Reveals { head: 6, tail: 4 };
        assert_eq!(sent.leak_in("abcdef...ghij", reveals), Some(0..10));
        assert_eq!(sent.leak_in("abcdef...", reveals), None);
    }

    #[test]
    fn a_leak_and_a_cut_are_counted_in_characters() {
        let emit = Emit {
            cut: Some(Cut::At(vec![4, 39])),
            ..Emit::default()
        };
        let sent = Sent::new(&emit, "abc密密密defgh".to_owned(), 1);
        assert!(sent.pieces[0].ends_with("seen abc密"));
        assert_eq!(sent.leak_in("bc密密密de", Reveals::default()), None);
        assert_eq!(sent.leak_in("bc密密密def", Reveals::default()), Some(1..9));
    }

    #[test]
    fn a_secret_that_is_cut_finely_is_in_no_two_pieces() {
        let emit = Emit {
            cut: Some(Cut::Pattern(CutPattern::Finely)),
            ..Emit::default()
        };
        let pieces = Sent::new(&emit, SECRET.to_owned(), 1).pieces;
        assert!(pieces.windows(2).all(|two| !two.concat().contains(SECRET)));
        assert_eq!(pieces.concat().matches(SECRET).count(), 1);
    }

    #[test]
    fn each_cut_falls_inside_the_secret() {
        let emit = Emit {
            cut: Some(Cut::At(vec![1, -1])),
            ..Emit::default()
        };
        let pieces = Sent::new(&emit, SECRET.to_owned(), 1).pieces;
        assert!(pieces[0].ends_with("seen g"));
        assert!(pieces[1].ends_with(&SECRET[..39]));
        assert!(pieces.iter().all(|piece| !piece.contains(SECRET)));
        assert_eq!(pieces.concat().matches(SECRET).count(), 2);
    }
}
