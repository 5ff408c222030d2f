//! Secrets that resemble themselves and each other.

use super::alphabet::{Alphabet, other_case};
use crate::{
    adapter::redactor::Capabilities,
    component::redactor::{Encoding, length},
    fuzz::choices::Choices,
};

/// Lengths at which a counter, a bit set or a window tends to run out.
///
/// Some correct matchers take quadratic time to compile, and minutes for a longer secret.
const LIMITS: &[(usize, usize)] = &[
    (20, 32),
    (20, 64),
    (14, 128),
    (16, 256),
    (8, 512),
    (8, 1024),
    (4, 2048),
    (5, 4096),
    (2, 8192),
];

pub(super) fn generate(
    choices: &mut Choices,
    alphabet: &Alphabet,
    declared: &Capabilities,
    focus: Option<Encoding>,
) -> Vec<Vec<u8>> {
    let count = choices.size(&[
        (300, 1..=1),
        (320, 2..=2),
        (240, 3..=4),
        (90, 5..=20),
        (22, 33..=70),
        (8, 101..=300),
        (1, 1001..=1100),
        (19, 0..=0),
    ]);
    let shortest = declared
        .min_length
        .max(if focus.is_some_and(Encoding::is_base64) {
            4
        } else {
            1
        });
    if count > 100 {
        // With one stem, so many stay quick to compile.
        let stem = alphabet.row(choices, shortest.saturating_sub(4).max(1));
        let numbered = |number| [&stem, format!("{number:04}").as_bytes()].concat();
        return (0..count.min((64 << 10) / stem.len()))
            .map(numbered)
            .collect();
    }
    let mut secrets: Vec<Vec<u8>> = Vec::new();
    for number in 0..count {
        let mut secret = match count {
            // So many would all be alike in a small alphabet, and losing one would not show.
            17.. if choices.chance(90) => {
                let serial = format!("{:04}", number * 7919 % 10_000);
                [
                    alphabet.few(choices, 2),
                    serial.into(),
                    alphabet.few(choices, 2),
                ]
                .concat()
            }
            _ if !secrets.is_empty() && choices.chance(60) => {
                let earlier = choices.pick(&secrets);
                relative(choices, alphabet, earlier)
            }
            _ => match focus.filter(|focus| focus.is_part() && choices.chance(80)) {
                Some(part) => with_part(choices, alphabet, part),
                None => fresh(choices, alphabet, shortest, count <= 4),
            },
        };
        while length(&secret, declared) < shortest {
            secret.extend(alphabet.row(choices, 1));
        }
        secrets.push(secret);
    }
    if count <= 16 && choices.chance(6) {
        // Keys of one vendor share a long start, and signed tokens a long end.
        let size = choices.within(8..=40);
        let shared = alphabet.row(choices, size);
        let (shared, none) = (shared.as_slice(), [].as_slice());
        let (before, after) = *choices.pick(&[(shared, none), (none, shared), (shared, shared)]);
        for secret in &mut secrets {
            *secret = [before, secret.as_slice(), after].concat();
        }
    }
    // A relative is as often registered before its original as after it.
    if choices.chance(50) {
        secrets.reverse();
    }
    secrets
}

fn fresh(
    choices: &mut Choices,
    alphabet: &Alphabet,
    shortest: usize,
    may_be_long: bool,
) -> Vec<u8> {
    if may_be_long && choices.chance(5) {
        let limit = choices.weighted(LIMITS);
        let count = limit - 1 + choices.size(&[(3, 0..=2), (2, 3..=70)]);
        return long(choices, alphabet, count);
    }
    let count = shortest + choices.size(&[(60, 0..=3), (28, 4..=12), (12, 13..=45)]);
    match choices.below(10) {
        0..=5 => alphabet.row(choices, count),
        // Its start comes again, so a failed match can hide the beginning of a real one.
        6 | 7 => {
            let unit = alphabet.few(choices, 3);
            let times = count.div_ceil(unit.len()).max(2);
            [unit.repeat(times), alphabet.few(choices, 2)].concat()
        }
        // It ends as it starts, so it can overlap itself.
        8 => {
            let border = alphabet.few(choices, 3);
            let middle = alphabet.row(choices, count / 2);
            [&border[..], &middle, &border].concat()
        }
        _ => {
            let spaces: [&[u8]; 5] = [b"", b"\n", b" ", b"\r\n", b"\n\n"];
            let (first, second) = (alphabet.row(choices, count), alphabet.few(choices, 4));
            let mut space = || *choices.pick(&spaces);
            [space(), &first, space(), &second, space()].concat()
        }
    }
}

/// Several lines, a padded value or a URL, whose parts are long enough to mask or too short.
fn with_part(choices: &mut Choices, alphabet: &Alphabet, kind: Encoding) -> Vec<u8> {
    let part = |choices: &mut Choices| {
        let count = choices.size(&[(6, 11..=24), (2, 0..=2), (2, 3..=10)]);
        let digits = choices.row(
            &["4", "7", "q", "%40"][..if kind == Encoding::UrlPassword { 4 } else { 3 }],
            count,
        );
        [alphabet.few(choices, 2), digits].concat()
    };
    if kind == Encoding::UrlPassword {
        let start = *choices.pick(&["pg://app:", "redis://:", "jdbc:x+y://a.b:"]);
        let end = *choices.pick(&["@db", "@db.test:5432/orders", "@[::1]/x?ssl=true"]);
        return [start.as_bytes(), &part(choices), end.as_bytes()].concat();
    }
    let lines = if kind == Encoding::Lines {
        choices.within(2..=5)
    } else {
        1
    };
    let line_end = *choices.pick(&["\n", "\n", "\r\n"]);
    let line = |_| {
        let (before, after) = *choices.pick(&[("", ""), ("  ", ""), ("", " "), ("\t", "\n")]);
        [before.as_bytes(), &part(choices), after.as_bytes()].concat()
    };
    Vec::from_iter((0..lines).map(line)).join(line_end.as_bytes())
}

/// A key of about `count` bytes: all on one line, or on many as in a PEM file.
fn long(choices: &mut Choices, alphabet: &Alphabet, count: usize) -> Vec<u8> {
    /// A longer secret that resembles itself takes some matchers minutes to compile.
    const LONGEST_ALIKE: usize = 130;
    const DIGITS: [&str; 16] = [
        "0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "q", "j", "v", "w", "y", "z",
    ];
    if count <= LONGEST_ALIKE && choices.chance(50) {
        return alphabet.row(choices, count);
    }
    let mut secret = choices.row(&DIGITS, count - 1);
    if choices.chance(30) {
        secret
            .iter_mut()
            .skip(24)
            .step_by(65)
            .for_each(|b| *b = b'\n');
    }
    [secret, alphabet.row(choices, 1)].concat()
}

fn relative(choices: &mut Choices, alphabet: &Alphabet, earlier: &[u8]) -> Vec<u8> {
    let (head, tail) = earlier.split_at(alphabet.cut(choices, earlier));
    let extra = alphabet.few(choices, 4);
    match choices.below(13) {
        0 => [earlier, &extra].concat(),
        1 => [&extra, earlier].concat(),
        2 => [&extra, earlier, &alphabet.few(choices, 3)].concat(),
        3 => head.to_vec(),
        4 => tail.to_vec(),
        5 => tail[..alphabet.cut(choices, tail)].to_vec(),
        6 => [tail, &extra].concat(),
        7 => [&extra, head].concat(),
        8 => [head, &extra].concat(),
        9 => [&extra, tail].concat(),
        10 => alphabet.near_miss(choices, earlier),
        11 => other_case(earlier),
        _ => earlier.to_vec(),
    }
}
