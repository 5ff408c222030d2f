//! What the values behind `$names` look like.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An entry of a scenario's `values`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a value is a shape, such as \"vendor\", or a table such as { like = \"other\", by = \"case\" }"
)]
#[schemars(rename = "ScenarioValue")]
pub(crate) enum Value {
    /// Random text of this shape.
    Fresh(Shape),
    /// Text that a careless comparison takes for another value.
    Alike {
        /// The name of the other value.
        like: String,
        /// How the two are alike.
        by: Likeness,
    },
}

words! {
    /// What a fresh value looks like.
    #[derive(Default)]
    Shape {
        /// Forty letters and digits.
        #[default]
        Opaque = "opaque",
        /// A token with a well-known vendor's prefix.
        Vendor = "vendor",
        /// A password with a double quote in it.
        Quoted = "quoted",
        /// The path of a new, empty folder.
        Dir = "dir",
        /// Ten letters and digits.
        Short = "short",
        /// 1,200 letters and digits.
        Long = "long",
        /// Nineteen digits, which is more than a double can hold.
        Number = "number",
        /// Both letter cases, `+`, `/` and a final `==`.
        Base64 = "base64",
        /// Both letter cases, `:` and `@`.
        Address = "address",
        /// Words with one and two spaces between them.
        Spaced = "spaced",
        /// A valid regular expression that does not match itself.
        Pattern = "pattern",
        /// Pairs of both quotes, a `$` and a backslash.
        Shell = "shell",
        /// Characters of two, three and four bytes.
        Unicode = "unicode",
        /// Three lines.
        Lines = "lines",
        /// Twenty-four words of five letters, which a pretty-printer wraps.
        Passphrase = "passphrase",
        /// Words with a `:`, a `_` and a `-` between them.
        Mixed = "mixed",
        /// 120 letters and digits, which is longer than many keys and names may be.
        LongId = "long-id",
    }
}

impl Shape {
    /// Whether `.env` dialects disagree on how to write it.
    pub(crate) fn needs_env_quoting(self) -> bool {
        matches!(self, Self::Shell | Self::Unicode | Self::Lines)
    }

    /// Whether it can be sent as a key in an HTTP header.
    pub(crate) fn fits_header(self) -> bool {
        !self.needs_env_quoting() && !matches!(self, Self::Dir | Self::Spaced | Self::Passphrase)
    }
}

words! {
    /// How one value resembles another.
    Likeness {
        /// It is the other, and then twelve more characters.
        Prefix = "prefix",
        /// It is twelve characters, and then the other.
        Suffix = "suffix",
        /// It differs only in its last digit or letter.
        LastCharacter = "last-character",
        /// It has the other's letters, each in the other case.
        Case = "case",
        /// It has other punctuation than an `address`, in the same places.
        Punctuation = "punctuation",
        /// It and a `mixed` value are the same once each unsafe character has become `_`.
        Underscored = "underscored",
        /// The same for `-`.
        Dashed = "dashed",
        /// The same once each unsafe character has been dropped.
        Stripped = "stripped",
        /// It and a `unicode` value are the same once they are normalised.
        Normalised = "normalised",
    }
}

impl Likeness {
    /// Whether it makes a different value of one that has this `shape`.
    pub(crate) fn suits(self, shape: Shape) -> bool {
        match self {
            _ if shape == Shape::Dir => self == Self::Prefix,
            Self::Case => shape != Shape::Number,
            Self::Punctuation => shape == Shape::Address,
            Self::Underscored | Self::Dashed | Self::Stripped => shape == Shape::Mixed,
            Self::Normalised => shape == Shape::Unicode,
            Self::Prefix | Self::Suffix | Self::LastCharacter => true,
        }
    }
}
