//! Small helpers for text that came from outside.

/// Stands where text was cut.
pub(crate) const CUT: &str = "…";

/// `text`, cut to `limit` characters and marked if it was cut.
pub(crate) fn excerpt(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}{CUT}", &text[..end]),
        None => text.to_owned(),
    }
}

/// Puts `mask` in place of `secret`, also where quoting has escaped, indented or [cut](CUT) it.
pub(crate) fn hide(text: &mut String, secret: &str, mask: &str) {
    /// Anything shorter is no secret, and would match ordinary words.
    const SHORTEST: usize = 6;
    let may_be_respelt = |c: char| !matches!(c, ' '..='~') || matches!(c, '"' | '\\');
    let pieces = std::iter::once(secret).chain(secret.split(may_be_respelt));
    for piece in pieces.filter(|piece| piece.len() >= SHORTEST) {
        *text = text.replace(piece, mask);
        if !text.contains(CUT) {
            continue;
        }
        let lengths = (SHORTEST..piece.len()).rev();
        for start in lengths.clone().filter_map(|length| piece.get(..length)) {
            *text = text.replace(&[start, CUT].concat(), &[mask, CUT].concat());
        }
        for end in lengths.filter_map(|length| piece.get(piece.len() - length..)) {
            *text = text.replace(&[CUT, end].concat(), &[CUT, mask].concat());
        }
    }
}

/// `word`, quoted so that a shell reads it as one word.
pub(crate) fn shell_word(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "/.:_-+@,".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_however_it_was_quoted() {
        const SECRET: &str = "first-line-4f9a\nsecond\"line-27c1";
        let cases = [
            (format!("a {SECRET} b"), "a $S b"),
            (SECRET.replace('\n', "\n  "), "$S\n  $S\"$S"),
            (format!("{SECRET:?}"), r#""$S\n$S\"$S""#),
            (excerpt(SECRET, 12), "$S…"),
            (format!("{CUT}ne-27c1 b"), "…$S b"),
            ("first-line".to_owned(), "first-line"),
        ];
        for (mut text, hidden) in cases {
            hide(&mut text, SECRET, "$S");
            assert_eq!(text, hidden);
        }
    }
}
