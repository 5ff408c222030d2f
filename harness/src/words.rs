//! Closed vocabularies, and help with a word that is nearly right.

/// Declares an enum whose variants are words in files and on the wire.
macro_rules! words {
    (
        $(#[$meta:meta])*
        $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+ }
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $(#[$meta])*
        #[non_exhaustive]
        #[allow(unreachable_pub, reason = "the module decides whether a vocabulary is public")]
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)+
        }

        #[allow(dead_code, unreachable_pub, reason = "not every vocabulary needs both")]
        impl $name {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The word for this variant.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

/// The member of `known` that `word` is a slip for, or a part of, if any is that close.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    /// One letter in this many may be wrong. Beyond that, a suggestion misleads more than it helps.
    const LETTERS_PER_SLIP: usize = 3;
    /// No word that we know is longer, and comparing takes quadratic time.
    const LONGEST: usize = 200;
    let word = Some(word.to_lowercase()).filter(|word| word.len() <= LONGEST)?;
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let slips = strsim::osa_distance(&word, &candidate);
        let is_part = word.len() > LETTERS_PER_SLIP && candidate.contains(&word);
        (slips <= word.len() / LETTERS_PER_SLIP || is_part).then_some(slips)
    };
    let close = known
        .into_iter()
        .filter_map(|candidate| Some((distance(candidate)?, candidate)));
    close.min().map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn only_a_close_word_is_suggested() {
        let known = ["scan", "card", "begin", "expect", "cron/chat-during-job"];
        for (word, near) in [
            ("say", None),
            ("cwd", None),
            ("bgein", Some("begin")),
            ("Expects", Some("expect")),
            ("chat-during", Some("cron/chat-during-job")),
        ] {
            assert_eq!(nearest(word, known), near, "{word}");
        }
    }
}
