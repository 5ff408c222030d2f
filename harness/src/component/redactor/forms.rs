//! The forms in which a secret can turn up.
//!
//! Encoders differ in details. A form is *demanded* where the common ones
//! agree. The others may be masked or not.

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

/// The base64 of a shorter secret is a character or three, which ordinary text is full of.
const SHORTEST_FOR_BASE64: usize = 4;

/// `secret` itself, then each other form that it has in `encodings`.
pub(crate) fn of(secret: &[u8], encodings: &[Encoding]) -> Vec<Form> {
    let mut forms = vec![Form {
        bytes: secret.to_vec(),
        encoding: None,
        demanded: true,
    }];
    for &encoding in encodings {
        for (bytes, demanded) in encoding.spellings(secret) {
            if !bytes.is_empty() && forms.iter().all(|form| form.bytes != bytes) {
                forms.push(Form {
                    bytes,
                    encoding: Some(encoding),
                    demanded,
                });
            }
        }
    }
    forms
}

impl Encoding {
    pub(crate) fn declared(capabilities: &Capabilities) -> Vec<Self> {
        let declared = |known: &Self| capabilities.encodings.iter().any(|e| e == known.as_str());
        Self::ALL.iter().copied().filter(declared).collect()
    }

    /// The ways that it spells `secret`, each with whether it is demanded.
    pub(crate) fn spellings(self, secret: &[u8]) -> Vec<(Vec<u8>, bool)> {
        match self {
            Self::Base64 => base64(secret),
            _ if secret.iter().all(u8::is_ascii_alphanumeric) => Vec::new(),
            Self::Percent => percent(secret),
            Self::Json => json(secret),
            Self::Crlf => vec![(replace(secret, b"\n", b"\r\n"), true)],
        }
    }
}

/// At each alignment, the characters that depend on nothing but the secret.
fn base64(secret: &[u8]) -> Vec<(Vec<u8>, bool)> {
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

fn percent(secret: &[u8]) -> Vec<(Vec<u8>, bool)> {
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

fn json(secret: &[u8]) -> Vec<(Vec<u8>, bool)> {
    let mut minimal = Vec::new();
    for &byte in secret {
        match byte {
            b'"' | b'\\' | b'\n' | b'\r' | b'\t' => minimal.extend(byte.escape_ascii()),
            0x08 => minimal.extend(br"\b"),
            0x0c => minimal.extend(br"\f"),
            ..0x20 => minimal.extend(format!("\\u{byte:04x}").bytes()),
            _ => minimal.push(byte),
        }
    }
    let mut ascii = Vec::new();
    for unit in String::from_utf8_lossy(&minimal).encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => ascii.push(byte),
            _ => ascii.extend(format!("\\u{unit:04x}").bytes()),
        }
    }
    let (slashed, undisputed) = (replace(&minimal, b"/", br"\/"), minimal == ascii);
    vec![(minimal, undisputed), (ascii, false), (slashed, false)]
}
