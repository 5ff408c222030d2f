//! The filter that all text passes through: known secrets and escapes out, then token shapes.

use std::{
    fmt, mem,
    sync::{Arc, Mutex},
};

use secrecy::{ExposeSecret, SecretString};

use super::{escapes::Escapes, pattern::Pattern};
use crate::{
    Variables, names,
    redact::{self, Encoding, Redactor},
    scope::Scope,
    system::lock,
    tools::ToolServer,
};

/// A shorter value in a `.env` is a port or a flag, and masking it would damage ordinary text.
const SHORTEST_SECRET: usize = 8;

/// A launch variable is masked if its name has one of these in it.
const SECRET_WORDS: &[&str] = &["CREDENTIAL", "KEY", "PASSWORD", "SECRET", "TOKEN"];

/// Turns one stream of raw output into text that may be shown.
pub trait Filter: Send {
    /// Takes a chunk, and returns what can be released.
    fn write(&mut self, chunk: &[u8]) -> String;

    /// Ends the stream, and returns the rest.
    fn close(&mut self) -> String;
}

/// The secrets that one activity's text is masked for. Clones share them.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    values: Vec<SecretString>,
    compiled: Option<redact::Secrets>,
}

impl Secrets {
    pub(super) fn of(scope: &Scope) -> Self {
        let secrets = Self::default();
        if let Some(parent) = &scope.parent {
            lock(&secrets.0).values = lock(&parent.streams.secrets(parent).0).values.clone();
        }
        for secret in scope.parts().to_mask(scope) {
            secrets.add(secret.expose_secret());
        }
        secrets
    }

    /// Forgets every secret.
    #[cfg(feature = "unstable-seams")]
    pub fn clear(&self) {
        *lock(&self.0) = Known::default();
    }

    /// Forgets each secret that `other` has too.
    #[cfg(feature = "unstable-seams")]
    pub fn subtract(&self, other: &Self) {
        let theirs = lock(&other.0).values.clone();
        let mut known = lock(&self.0);
        let is_theirs = |ours: &str| theirs.iter().any(|secret| secret.expose_secret() == ours);
        known.values.retain(|ours| !is_theirs(ours.expose_secret()));
        known.compiled = None;
    }

    pub(super) fn add(&self, secret: &str) {
        if !secret.is_empty() {
            let mut known = lock(&self.0);
            known.values.push(secret.into());
            known.compiled = None;
        }
    }

    pub(crate) fn appear_in(&self, text: &str) -> bool {
        let appears = |secret: &SecretString| text.contains(secret.expose_secret());
        lock(&self.0).values.iter().any(appears)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secrets({})", lock(&self.0).values.len())
    }
}

impl Known {
    fn compiled(&mut self) -> redact::Secrets {
        let values = self.values.iter().map(ExposeSecret::expose_secret);
        let compile = || {
            redact::Secrets::builder()
                .encodings(Encoding::ALL)
                .build(values)
        };
        self.compiled.get_or_insert_with(compile).clone()
    }
}

/// Looks for the secrets of a list that may still grow.
struct Exact {
    secrets: Secrets,
    start: fn(redact::Secrets) -> Redactor,
    /// Made at the first chunk, since most commands print nothing.
    redactor: Option<Redactor>,
    /// How many of `secrets` the redactor knows.
    registered: usize,
}

impl Exact {
    fn new(secrets: Secrets, start: fn(redact::Secrets) -> Redactor) -> Self {
        Self {
            secrets,
            start,
            redactor: None,
            registered: 0,
        }
    }

    fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut masked = Vec::new();
        self.redactor().push(chunk, &mut masked);
        masked
    }

    fn finish(&mut self) -> Vec<u8> {
        let mut masked = Vec::new();
        if let Some(redactor) = &mut self.redactor {
            redactor.finish(&mut masked);
        }
        masked
    }

    fn redactor(&mut self) -> &mut Redactor {
        let mut known = lock(&self.secrets.0);
        let registered = mem::replace(&mut self.registered, known.values.len());
        if let Some(redactor) = &mut self.redactor {
            for late in known.values.iter().skip(registered) {
                redactor.add_secret(late.expose_secret());
            }
        }
        self.redactor
            .get_or_insert_with(|| (self.start)(known.compiled()))
    }
}

pub(crate) struct Mask {
    /// Finds the secrets that `escapes` must spare: a stray escape would swallow the first bytes
    /// of one. It masks none, or `plain` would miss a coloured secret that overlaps it.
    raw: Exact,
    escapes: Escapes,
    plain: Exact,
    pattern: Pattern,
    /// The first bytes of a character whose rest has not come.
    partial: Vec<u8>,
}

impl Mask {
    pub(crate) fn new(secrets: Secrets) -> Self {
        Self {
            raw: Exact::new(secrets.clone(), Redactor::locating),
            escapes: Escapes::default(),
            plain: Exact::new(secrets, Redactor::new),
            pattern: Pattern::default(),
            partial: Vec::new(),
        }
    }

    /// Strips and masks what `raw` has just `released`.
    fn mask(&mut self, released: &[u8]) -> Vec<u8> {
        let secrets = self.raw.redactor().take_located();
        self.plain.push(&self.escapes.strip(released, &secrets))
    }
}

impl Filter for Mask {
    fn write(&mut self, chunk: &[u8]) -> String {
        let released = self.raw.push(chunk);
        let masked = self.mask(&released);
        let mut ready = mem::take(&mut self.partial);
        self.pattern.write(&masked, &mut ready);
        let last = ready.utf8_chunks().last().map_or(&[][..], |c| c.invalid());
        if str::from_utf8(last).is_err_and(|error| error.error_len().is_none()) {
            self.partial = ready.split_off(ready.len() - last.len());
        }
        String::from_utf8_lossy(&ready).into_owned()
    }

    fn close(&mut self) -> String {
        let held = self.raw.finish();
        let mut masked = Vec::new();
        if !held.is_empty() {
            masked = self.mask(&held);
        }
        masked.extend(self.plain.finish());
        let mut rest = mem::take(&mut self.partial);
        self.pattern.write(&masked, &mut rest);
        self.pattern.close(&mut rest);
        String::from_utf8_lossy(&rest).into_owned()
    }
}

/// The secrets that an activity has when it begins.
pub(crate) fn secrets_of(scope: &Scope) -> Vec<SecretString> {
    let launch = scope.launch.share(&scope.profile.name);
    let variables = scope
        .servers
        .iter()
        .map(ToolServer::variables)
        .chain([&launch]);
    let named_as_secret = variables
        .flat_map(Variables::iter)
        .filter(|(name, _)| sounds_secret(name));
    let from_file = scope.profile.dotenv.iter().flat_map(Variables::iter);
    let configured = named_as_secret
        .chain(from_file)
        .filter(|(name, value)| value.len() >= SHORTEST_SECRET && !names::is_terminal_setting(name))
        .map(|(_, value)| value);
    let credential = scope.grant.as_ref().and_then(|g| g.get(names::CREDENTIAL));
    let values = configured.chain(credential).map(SecretString::from);
    values.chain(scope.caller_key.clone()).collect()
}

fn sounds_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asserts that `text` is `shown` so, in chunks of any size.
    fn assert_shown(values: &[&str], text: &str, shown: &str) {
        for size in 1..=text.len() {
            let secrets = Secrets::default();
            values.iter().for_each(|value| secrets.add(value));
            let mut mask = Mask::new(secrets);
            let chunks = text.as_bytes().chunks(size);
            let written = String::from_iter(chunks.map(|chunk| mask.write(chunk)));
            assert_eq!(written + &mask.close(), shown, "{text:?} by {size}");
        }
    }

    #[test]
    fn a_stray_escape_does_not_expose_a_secret() {
        for text in [
            "\x1bmade-up-secret",
            "\x1b[made-up-secret",
            "made-up\x1b[1m-secret",
        ] {
            assert_shown(&["made-up-secret"], text, "[MASKED]");
        }
    }

    #[test]
    fn a_coloured_secret_is_masked_whatever_other_secret_overlaps_it() {
        let (secret, line) = ("first-second-third", "first-second-third-fourth");
        for (other, shown) in [
            ("first-sec", "[MASKED]-fourth"),
            ("-second-", "[MASKED]-fourth"),
            ("ond-third", "[MASKED]-fourth"),
            ("third-fourth", "[MASKED]"),
        ] {
            for at in 0..=line.len() {
                let text = format!("{}\x1b[1m{}", &line[..at], &line[at..]);
                assert_shown(&[secret, other], &text, shown);
            }
        }
    }
}
