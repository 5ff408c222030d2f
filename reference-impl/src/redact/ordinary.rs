//! Tells values that harmless text is full of, so that masking them would mangle it.

/// A value of this many bytes seldom turns up by chance.
pub(super) const DISTINCTIVE: usize = 8;

/// Settings that logs mention, though they are long or have both letters and digits.
const COMMON: &str = "0.0.0.0 127.0.0.1 anthropic application automatic critical database \
    development disabled en_US.UTF-8 example.com external filesystem frontend hs256 \
    http://localhost https:// information integration internal localhost memcached optional \
    password postgres postgresql production required rs256 sqlite3 standard undefined unlimited \
    username utf-8 utf8 utf8mb4 warnings";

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
    let mut common = COMMON.split(' ');
    common.any(|word| word.as_bytes().eq_ignore_ascii_case(value))
}
