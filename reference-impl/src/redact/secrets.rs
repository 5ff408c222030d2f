//! A compiled set of secrets.

use std::{fmt, sync::Arc};

use super::{Encoding, Redactor, SENTINEL, automaton::Automaton, encoding::all_forms, sentinel};

/// A compiled set of secrets. Clones share their tables, so cloning is cheap.
///
/// An empty secret is ignored. Compiling takes time and memory in proportion
/// to the secrets' total length, which must stay under 4 GiB.
///
/// ```
/// use scopecheck_reference::redact::Secrets;
///
/// let profile = Secrets::new(["hunter2"]);
/// let mut run = profile.clone();
/// run.insert("tok-123");
/// assert_eq!(run.mask_str("hunter2 tok-123"), "[MASKED] [MASKED]");
/// assert_eq!(profile.mask_str("hunter2 tok-123"), "[MASKED] tok-123");
/// assert!(!format!("{run:?}").contains("hunter2"));
/// ```
#[derive(Clone)]
pub struct Secrets {
    /// At least one, and each more than twice the size of the next. A late
    /// secret joins the small ones, so no secret is compiled more than log n times.
    layers: Arc<[Arc<Automaton>]>,
    encodings: Arc<[Encoding]>,
    sentinel: Arc<str>,
}

impl Secrets {
    /// Compiles `secrets`, to be masked only as they are written.
    pub fn new(secrets: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self::builder().build(secrets)
    }

    /// Starts a set with encodings or a sentinel of your choice.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Adds a secret, with this set's encodings. Clones and running streams are not affected.
    pub fn insert(&mut self, secret: impl AsRef<[u8]>) {
        self.extend([secret]);
    }

    /// Whether there is nothing to mask.
    pub fn is_empty(&self) -> bool {
        self.layers.iter().all(|layer| layer.size() == 0)
    }

    /// The text that stands in for a secret.
    ///
    /// It is the one asked for, unless that contains a secret, lies in one or
    /// overlaps one end to start, which could make the output spell the secret.
    ///
    /// ```
    /// use scopecheck_reference::redact::Secrets;
    ///
    /// assert_eq!(Secrets::new(["hunter2"]).sentinel(), "[MASKED]");
    /// assert_eq!(Secrets::new(["ASK"]).sentinel(), "<hidden>");
    /// ```
    #[inline]
    pub fn sentinel(&self) -> &str {
        &self.sentinel
    }

    /// Masks a whole text.
    pub fn mask(&self, text: &[u8]) -> Vec<u8> {
        let mut output = Vec::with_capacity(text.len());
        let mut redactor = Redactor::new(self.clone());
        redactor.push(text, &mut output);
        redactor.finish(&mut output);
        output
    }

    /// Masks a whole string. If a secret that is not UTF-8 takes part of a
    /// character, the rest of that character becomes U+FFFD.
    pub fn mask_str(&self, text: &str) -> String {
        String::from_utf8(self.mask(text.as_bytes()))
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }

    #[inline]
    pub(super) fn layers(&self) -> &[Arc<Automaton>] {
        &self.layers
    }

    /// Whether a secret is looked for across the line breaks of base64.
    pub(super) fn may_be_wrapped(&self) -> bool {
        self.encodings.contains(&Encoding::Base64Wrapped)
    }
}

/// Adds secrets, as [`Secrets::insert`] does, and compiles them together.
impl<S: AsRef<[u8]>> Extend<S> for Secrets {
    fn extend<I: IntoIterator<Item = S>>(&mut self, secrets: I) {
        let secrets = secrets.into_iter().map(|secret| secret.as_ref().to_vec());
        let forms = all_forms(secrets.collect(), &self.encodings);
        if forms.is_empty() && !self.layers.is_empty() {
            return;
        }

        let mut patterns: Vec<&[u8]> = forms.iter().map(Vec::as_slice).collect();
        let confused = |pattern: &&[u8]| sentinel::confusable(&self.sentinel, pattern);
        if patterns.iter().any(confused) {
            let mut all = patterns.clone();
            all.extend(self.layers.iter().flat_map(|layer| layer.patterns()));
            self.sentinel = sentinel::choose(&all).into();
        }

        let mut size: usize = forms.iter().map(Vec::len).sum();
        let mut kept = &*self.layers;
        while let [rest @ .., last] = kept
            && last.size() <= 2 * size
        {
            patterns.extend(last.patterns());
            size += last.size();
            kept = rest;
        }
        let merged = Arc::new(Automaton::new(patterns));
        self.layers = kept.iter().cloned().chain([merged]).collect();
    }
}

impl Default for Secrets {
    fn default() -> Self {
        Self::new([""; 0])
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets")
            .field("encodings", &self.encodings)
            .finish_non_exhaustive()
    }
}

/// The options of a set of [`Secrets`].
///
/// ```
/// use scopecheck_reference::redact::{Encoding, Secrets};
///
/// let secrets = Secrets::builder()
///     .encodings(&[Encoding::Json])
///     .sentinel("***")
///     .build([r#"say "hi""#]);
/// assert_eq!(secrets.mask_str(r#"{"pw":"say \"hi\""}"#), r#"{"pw":"***"}"#);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    encodings: Arc<[Encoding]>,
    sentinel: Arc<str>,
}

impl Builder {
    /// Masks these forms of each secret too. By default there are none.
    pub fn encodings(mut self, encodings: &[Encoding]) -> Self {
        self.encodings = encodings.into();
        self
    }

    /// Prefers this sentinel to [`SENTINEL`]. An empty one is never used,
    /// since the text on its two sides could join into a secret.
    pub fn sentinel(mut self, sentinel: &str) -> Self {
        self.sentinel = sentinel.into();
        self
    }

    /// Compiles `secrets`.
    pub fn build(self, secrets: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Secrets {
        let mut built = Secrets {
            layers: Arc::default(),
            encodings: self.encodings,
            sentinel: self.sentinel,
        };
        built.extend(secrets);
        built
    }
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            encodings: Arc::default(),
            sentinel: SENTINEL.into(),
        }
    }
}
