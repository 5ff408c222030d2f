//! Tells values that harmless text is full of, so that masking them would mangle it.

/// A value of this many bytes seldom turns up by chance.
pub(super) const DISTINCTIVE: usize = 8;

/// Settings that are not short, and that logs mention all the same.
const COMMON: &[&str] = &[
    "127.0.0.1",
    "application",
    "critical",
    "database",
    "development",
    "disabled",
    "example.com",
    "http://localhost",
    "https://",
    "internal",
    "localhost",
    "password",
    "postgres",
    "postgresql",
    "production",
    "standard",
    "username",
];

/// Whether `value` could be a short word, number or name. `hunter2` and `a$b12` are not.
pub(super) fn is_short(value: &[u8]) -> bool {
    let is_usual = |byte: &u8| byte.is_ascii_alphanumeric() || b" ._-/:".contains(byte);
    let is_mixed =
        || value.iter().any(u8::is_ascii_alphabetic) && value.iter().any(u8::is_ascii_digit);
    match value.len() {
        ..4 => true,
        4..6 => value.iter().all(is_usual),
        6..DISTINCTIVE => value.iter().all(is_usual) && !is_mixed(),
        DISTINCTIVE.. => false,
    }
}

pub(super) fn is_common(value: &[u8]) -> bool {
    let mut common = COMMON.iter();
    common.any(|word| word.as_bytes().eq_ignore_ascii_case(value))
}
