//! Text that refers to values which exist only while a scenario runs.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Text in which `$name` stands for a value.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub(crate) struct Template(pub(crate) String);

/// What a name after `$` refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reference<'a> {
    /// The scratch home folder.
    Home,
    /// The image that the subject declares as its default.
    DefaultImage,
    /// The value of a role for an activity: `$alice.session.chat`.
    Of { activity: &'a str, role: &'a str },
    /// A fresh canary.
    Canary,
}

impl<'a> Reference<'a> {
    pub(crate) const HOME: &'static str = "home";
    pub(crate) const DEFAULT_IMAGE: &'static str = "default-image";

    pub(crate) fn parse(name: &'a str) -> Self {
        match (name, name.split_once('.')) {
            (Self::HOME, _) => Self::Home,
            (Self::DEFAULT_IMAGE, _) => Self::DefaultImage,
            (_, Some((activity, role))) => Self::Of { activity, role },
            (_, None) => Self::Canary,
        }
    }
}

impl Template {
    /// The text that is only a reference to `name`.
    pub(crate) fn to(name: &str) -> Self {
        Self(format!("${name}"))
    }

    pub(crate) fn of(activity: &str, role: &str) -> Self {
        Self(format!("${activity}.{role}"))
    }

    /// The literal text before the first reference, then each reference with the text after it.
    fn parts(&self) -> (&str, impl Iterator<Item = (&str, &str)>) {
        let mut parts = self.0.split('$');
        let lead = parts.next().unwrap_or_default();
        let in_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let split = move |part: &str| part.find(|c| !in_name(c)).unwrap_or(part.len());
        (lead, parts.map(move |part| part.split_at(split(part))))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.parts().1.map(|(name, _)| name)
    }

    /// The name, if the text is one reference and nothing else.
    pub(crate) fn name(&self) -> Option<&str> {
        self.names().next().filter(|n| n.len() + 1 == self.0.len())
    }

    /// Whether it is one reference to a fresh value, and nothing else.
    pub(crate) fn is_canary(&self) -> bool {
        self.name().map(Reference::parse) == Some(Reference::Canary)
    }

    /// The text with each reference replaced, or `None` if one has no value.
    pub(crate) fn fill<'v>(&self, value: impl Fn(&str) -> Option<&'v str>) -> Option<String> {
        let (lead, rest) = self.parts();
        let mut text = lead.to_owned();
        for (name, literal) in rest {
            text.push_str(value(name)?);
            text.push_str(literal);
        }
        Some(text)
    }
}

impl From<&str> for Template {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
