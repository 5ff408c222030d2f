//! Chooses the text that stands in for a secret.

use memchr::memmem;

/// The sentinel, unless another is asked for or a secret could be confused with it.
pub const SENTINEL: &str = "[MASKED]";

/// The first candidate that none of `patterns` can be confused with.
///
/// No candidate needs escaping in a JSON string. Only a set made for the
/// purpose rules them all out, and it gets [`SENTINEL`].
pub(super) fn choose(patterns: &[&[u8]]) -> String {
    let words = [SENTINEL, "<hidden>", "(withheld)"].map(String::from);
    let block_elements = '\u{2580}'..='\u{259f}';
    let marks = "*#~?^@%+=_-!|".chars().chain(block_elements);
    let marks = marks.chain('A'..='Z').chain('a'..='z').chain('0'..='9');
    words
        .into_iter()
        .chain(marks.map(|mark| mark.to_string().repeat(3)))
        .find(|word| !patterns.iter().any(|pattern| confusable(word, pattern)))
        .unwrap_or_else(|| SENTINEL.to_owned())
}

/// Whether `sentinel`, alone or with the text beside it, could spell `pattern`.
pub(super) fn confusable(sentinel: &str, pattern: &[u8]) -> bool {
    let sentinel = sentinel.as_bytes();
    let overlap_by =
        |length| sentinel.ends_with(&pattern[..length]) || pattern.ends_with(&sentinel[..length]);
    memmem::find(sentinel, pattern).is_some()
        || memmem::find(pattern, sentinel).is_some()
        || (1..sentinel.len().min(pattern.len())).any(overlap_by)
}
