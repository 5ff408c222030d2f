//! The other forms in which a secret turns up.

use std::{fmt, str::FromStr};

use base64::{
    Engine,
    engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD},
};
use encoding_rs::WINDOWS_1252;

use super::{json::JsonStyle, parts, quoting};

/// A shorter secret's base64 is a few letters, which ordinary text is full of.
const SHORTEST_IN_BASE64: usize = 4;

/// A way of writing a secret, or a part of it, that can be masked along with the secret itself.
///
/// ```
/// use scopecheck_reference::redact::Encoding;
///
/// assert_eq!("json-ascii".parse(), Ok(Encoding::JsonAscii));
/// assert_eq!(Encoding::Base64.name(), "base64");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// Standard base64, at each of three alignments. The characters that depend
    /// on the secret alone are masked, so up to four bits show at each edge.
    /// A secret of under four bytes is not masked in this form.
    Base64,
    /// As `Base64`, in the alphabet with `-` and `_`.
    Base64Url,
    /// `%XX`, in upper case, for every byte but letters, digits and `-._~`.
    Percent,
    /// The ways in which common URL libraries depart from `Percent`: lower-case
    /// digits, `+` for a space, and leaving `/` or some of `!*'()` alone.
    PercentVariants,
    /// The inside of a JSON string, with only the escapes that JSON requires.
    Json,
    /// As `Json`, with `\uXXXX` for all but printable ASCII, as Python writes it.
    JsonAscii,
    /// CRLF for each LF, as a terminal writes it.
    Crlf,
    /// The 8-bit text of older Windows programs.
    Windows1252,
    /// As `Base64`, also where it is wrapped at 60 columns or more, and perhaps indented.
    Base64Wrapped,
    /// The ways in which the JSON writers of Go, PHP, .NET, Java and others depart from `Json`.
    JsonVariants,
    /// Each line of eight bytes or more, without its outer blanks, of a secret of several lines.
    Lines,
    /// The secret without its outer blanks, and with one space for each run of blanks inside it.
    Trimmed,
    /// The password or token of a URL in the secret, as it is written and percent-decoded.
    UrlPassword,
    /// The inside of a `str` or `bytes`, as Python's `repr` and `ascii` write it.
    PythonRepr,
    /// The inside of a quoted word, as bash's `set -x` writes it.
    ShellTrace,
}

impl Encoding {
    /// Every encoding.
    pub const ALL: &[Self] = &[
        Self::Base64,
        Self::Base64Url,
        Self::Percent,
        Self::PercentVariants,
        Self::Json,
        Self::JsonAscii,
        Self::Crlf,
        Self::Windows1252,
        Self::Base64Wrapped,
        Self::JsonVariants,
        Self::Lines,
        Self::Trimmed,
        Self::UrlPassword,
        Self::PythonRepr,
        Self::ShellTrace,
    ];

    /// Those that stand for a part of a secret, which programs print alone. A part is masked in
    /// the other encodings too. One so short that it would mangle ordinary text is left out.
    pub const PARTS: &[Self] = &[Self::Lines, Self::Trimmed, Self::UrlPassword];

    /// The name that [`FromStr`] reads.
    pub fn name(self) -> &'static str {
        match self {
            Self::Base64 => "base64",
            Self::Base64Url => "base64-url",
            Self::Percent => "percent",
            Self::PercentVariants => "percent-variants",
            Self::Json => "json",
            Self::JsonAscii => "json-ascii",
            Self::Crlf => "crlf",
            Self::Windows1252 => "windows-1252",
            Self::Base64Wrapped => "base64-wrapped",
            Self::JsonVariants => "json-variants",
            Self::Lines => "lines",
            Self::Trimmed => "trimmed",
            Self::UrlPassword => "url-password",
            Self::PythonRepr => "python-repr",
            Self::ShellTrace => "shell-trace",
        }
    }

    /// A form may be empty, or the same as the secret.
    fn forms(self, secret: &[u8]) -> Vec<Vec<u8>> {
        let text = str::from_utf8(secret).ok();
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._".contains(byte);
        match self {
            // Most secrets are tokens, which no style changes.
            Self::PercentVariants | Self::JsonVariants | Self::PythonRepr | Self::ShellTrace
                if secret.iter().all(is_plain) =>
            {
                Vec::new()
            }
            // The stream's matcher steps over the line breaks, so wrapping needs no more forms.
            Self::Base64 | Self::Base64Wrapped => base64_cores(secret, &STANDARD_NO_PAD),
            Self::Base64Url => base64_cores(secret, &URL_SAFE_NO_PAD),
            Self::Percent => vec![PercentStyle::STRICT.encode(secret)],
            Self::PercentVariants => {
                Vec::from(PercentStyle::VARIANTS.map(|style| style.encode(secret)))
            }
            Self::Json => vec![JsonStyle::MINIMAL.encode(secret)],
            Self::JsonAscii => vec![JsonStyle::PYTHON.encode(secret)],
            Self::JsonVariants => JsonStyle::variants(secret),
            Self::PythonRepr => quoting::python(secret),
            Self::ShellTrace => quoting::shell(secret),
            Self::Lines => parts::lines(secret),
            Self::Trimmed => parts::trimmed(secret),
            Self::UrlPassword => parts::url_passwords(secret),
            Self::Crlf => {
                let lines: Vec<_> = secret.split(|&byte| byte == b'\n').collect();
                vec![lines.join(&b"\r\n"[..])]
            }
            Self::Windows1252 => match text.map(|text| WINDOWS_1252.encode(text)) {
                Some((form, _, false)) => vec![form.into_owned()],
                Some((_, _, true)) | None => Vec::new(),
            },
        }
    }
}

/// `secrets` and their parts, each as it is and in the other `encodings`. No form is empty.
pub(super) fn all_forms(mut secrets: Vec<Vec<u8>>, encodings: &[Encoding]) -> Vec<Vec<u8>> {
    let (parts, spellings): (Vec<Encoding>, _) =
        encodings.iter().partition(|e| Encoding::PARTS.contains(e));
    for encodings in [parts, spellings] {
        secrets.sort_unstable();
        secrets.dedup();
        for index in 0..secrets.len() {
            let mut forms = Vec::new();
            for encoding in &encodings {
                forms.extend(encoding.forms(&secrets[index]));
            }
            forms.sort_unstable();
            forms.dedup();
            forms.retain(|form| *form != secrets[index]);
            secrets.append(&mut forms);
        }
    }
    secrets.retain(|form| !form.is_empty());
    secrets
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Encoding {
    type Err = UnknownEncoding;

    fn from_str(name: &str) -> Result<Self, UnknownEncoding> {
        let known = Self::ALL.iter().find(|encoding| encoding.name() == name);
        known
            .copied()
            .ok_or_else(|| UnknownEncoding(name.to_owned()))
    }
}

/// A name that no [`Encoding`] has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no encoding is called {0:?}")]
pub struct UnknownEncoding(String);

/// The characters that depend on `secret` alone, after 0, 1 and 2 other bytes.
fn base64_cores(secret: &[u8], engine: &impl Engine) -> Vec<Vec<u8>> {
    if secret.len() < SHORTEST_IN_BASE64 {
        return Vec::new();
    }
    let core = |before: usize| {
        let padded = [&[0; 2][..before], secret].concat();
        let whole_characters = (8 * before).div_ceil(6)..8 * padded.len() / 6;
        let encoded = engine.encode(&padded).into_bytes();
        encoded[whole_characters].to_vec()
    };
    (0..3).map(core).collect()
}

struct PercentStyle {
    /// Left alone, along with letters and digits.
    kept: &'static [u8],
    plus_for_space: bool,
    digits: &'static [u8; 16],
}

impl PercentStyle {
    const STRICT: Self = Self {
        kept: b"-._~",
        plus_for_space: false,
        digits: b"0123456789ABCDEF",
    };

    const VARIANTS: [Self; 5] = [
        Self {
            digits: b"0123456789abcdef",
            ..Self::STRICT
        },
        // Python's `quote`.
        Self {
            kept: b"-._~/",
            ..Self::STRICT
        },
        // Python's `urlencode`.
        Self {
            plus_for_space: true,
            ..Self::STRICT
        },
        // JavaScript's `encodeURIComponent`.
        Self {
            kept: b"-._~!*'()",
            ..Self::STRICT
        },
        // JavaScript's `URLSearchParams`.
        Self {
            kept: b"-._*",
            plus_for_space: true,
            ..Self::STRICT
        },
    ];

    fn encode(&self, secret: &[u8]) -> Vec<u8> {
        let digit = |nibble: u8| self.digits[usize::from(nibble)];
        let mut form = Vec::with_capacity(secret.len());
        for &byte in secret {
            if byte.is_ascii_alphanumeric() || self.kept.contains(&byte) {
                form.push(byte);
            } else if byte == b' ' && self.plus_for_space {
                form.push(b'+');
            } else {
                form.extend([b'%', digit(byte >> 4), digit(byte & 0xf)]);
            }
        }
        form
    }
}
