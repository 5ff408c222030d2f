//! Keeps a subject's text from acting on whatever shows it.

/// `text` with every character that a terminal would obey, or that XML forbids,
/// spelt out as an escape. Line feeds stay.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_active(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// `json` with the same meaning, and none of what a terminal obeys, most of which JSON lets stand.
pub fn inert_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        if is_active(character) {
            safe.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            safe.push(character);
        }
    }
    safe
}

/// [`printable`], on one line.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', r"\n")
}

pub(super) fn is_active(character: char) -> bool {
    let breaks_or_reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    (character.is_control() && character != '\n')
        || breaks_or_reorders
        || matches!(character, '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_spelt_out_and_other_text_is_left() {
        assert_eq!(
            printable("é\x1b[2J\r\u{9b}\u{202e}\0\n<b>"),
            "é\\u{1b}[2J\\r\\u{9b}\\u{202e}\\u{0}\n<b>"
        );
        assert_eq!(one_line("a\nb"), r"a\nb");
    }
}
