//! The forms in which a secret can turn up.
//!
//! Encoders differ in details. A form is *demanded* where the common ones
//! agree. The others may be masked or not.

mod json;
mod parts;

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};

use crate::{adapter::redactor::Capabilities, component::replace};

words! {
    /// Another form of a secret that a redactor may declare.
    Encoding {
        /// Base64, at any of its three alignments.
        Base64 = "base64",
        /// Percent-encoding, as in a URL.
        Percent = "percent",
        /// The inside of a JSON string.
        Json = "json",
        /// Each line feed as CRLF, as a PTY sends it.
        Crlf = "crlf",
        /// Base64 in lines of 64 or 76 characters.
        Base64Wrapped = "base64-wrapped",
        /// The inside of a JSON string, as each major language writes it.
        JsonVariants = "json-variants",
        /// The secret without its outer blanks.
        Trimmed = "trimmed",
        /// Each substantial line of a secret of several lines.
        Lines = "lines",
        /// The password of a secret that is a URL.
        UrlPassword = "url-password",
    }
}

/// A secret as some bytes.
#[derive(Clone, Debug)]
pub(crate) struct Form {
    pub(crate) bytes: Vec<u8>,
    /// `None` for the secret itself.
    pub(crate) encoding: Option<Encoding>,
    pub(crate) demanded: bool,
}

/// Some bytes, and whether they are demanded.
type Spelling = (Vec<u8>, bool);

/// The base64 of a shorter secret is a character or three, which ordinary text is full of.
const SHORTEST_FOR_BASE64: usize = 4;

/// `secret` itself, then each other form that it has in `encodings`.
pub(crate) fn of(secret: &[u8], encodings: &[Encoding]) -> Vec<Form> {
    let spell = |text: &[u8], encoding: Encoding| {
        let spellings = encoding.spellings(text).into_iter();
        spellings.map(move |(bytes, demanded)| Form {
            bytes,
            encoding: Some(encoding),
            demanded,
        })
    };
    let mut all = vec![Form {
        bytes: secret.to_vec(),
        encoding: None,
        demanded: true,
    }];
    all.extend(encodings.iter().flat_map(|&e| spell(secret, e)));
    // A part may be masked in the other encodings too.
    let parts = all
        .iter()
        .filter(|f| f.encoding.is_some_and(Encoding::is_part));
    for part in BTreeSet::from_iter(parts.map(|form| form.bytes.clone())) {
        let others = encodings.iter().filter(|encoding| !encoding.is_part());
        let encoded = others.flat_map(|&encoding| spell(&part, encoding));
        all.extend(encoded.map(|form| Form {
            demanded: false,
            ..form
        }));
    }
    // Of forms with the same bytes, the first that is demanded stays.
    all.sort_by_key(|form| !form.demanded);
    let mut seen = BTreeSet::new();
    all.retain(|form| !form.bytes.is_empty() && seen.insert(form.bytes.clone()));
    all
}

impl Encoding {
    pub(crate) fn declared(capabilities: &Capabilities) -> Vec<Self> {
        let declared = |known: &Self| capabilities.encodings.iter().any(|e| e == known.as_str());
        Self::ALL.iter().copied().filter(declared).collect()
    }

    /// Whether it stands for a part of a secret, and not for all of it.
    pub(crate) fn is_part(self) -> bool {
        matches!(self, Self::Lines | Self::Trimmed | Self::UrlPassword)
    }

    pub(crate) fn is_base64(self) -> bool {
        matches!(self, Self::Base64 | Self::Base64Wrapped)
    }

    /// The ways that it spells `secret`, each with whether it is demanded.
    ///
    /// Those of `Base64Wrapped` have no line breaks yet.
    pub(crate) fn spellings(self, secret: &[u8]) -> Vec<Spelling> {
        if !self.is_base64() && secret.iter().all(u8::is_ascii_alphanumeric) {
            return Vec::new();
        }
        match self {
            Self::Base64 | Self::Base64Wrapped => base64(secret),
            Self::Percent => percent(secret),
            Self::Json => json::minimal(secret),
            Self::JsonVariants => json::variants(secret),
            Self::Crlf => vec![(replace(secret, b"\n", b"\r\n"), true)],
            Self::Lines => parts::lines(secret),
            Self::Trimmed => parts::trimmed(secret),
            Self::UrlPassword => parts::url_passwords(secret),
        }
    }
}

/// At each alignment, the characters that depend on nothing but the secret.
fn base64(secret: &[u8]) -> Vec<Spelling> {
    let standard = [0, 1, 2].map(|before: usize| {
        let encoded = STANDARD_NO_PAD.encode([&[0; 2][..before], secret].concat());
        let (first_bit, end_bit) = (8 * before, 8 * (before + secret.len()));
        let own = encoded.as_bytes().get(first_bit.div_ceil(6)..end_bit / 6);
        own.unwrap_or_default().to_vec()
    });
    let url_safe = |form: &Vec<u8>| (replace(&replace(form, b"+", b"-"), b"/", b"_"), false);
    let url_safe = standard.each_ref().map(url_safe);
    let demanded = standard.map(|form| (form, secret.len() >= SHORTEST_FOR_BASE64));
    demanded.into_iter().chain(url_safe).collect()
}

fn percent(secret: &[u8]) -> Vec<Spelling> {
    const UNRESERVED: &[u8] = b"-._~";
    let encode = |kept: &[u8], digits: &[u8; 16]| {
        let mut encoded = Vec::new();
        for &byte in secret {
            if byte.is_ascii_alphanumeric() || kept.contains(&byte) {
                encoded.push(byte);
            } else {
                let digit = |value: u8| digits[usize::from(value)];
                encoded.extend([b'%', digit(byte >> 4), digit(byte & 15)]);
            }
        }
        encoded
    };
    let upper = |kept: &[u8]| encode(kept, b"0123456789ABCDEF");
    let disputed = secret.iter().any(|byte| b"!*'()~".contains(byte));
    vec![
        (upper(UNRESERVED), !disputed),
        (encode(UNRESERVED, b"0123456789abcdef"), false),
        (upper(b""), false),
        (upper(b"-._~/"), false),
        (upper(b"-._~!*'()"), false),
        (replace(&upper(b"-._~ "), b" ", b"+"), false),
    ]
}
