//! The parts of a secret that a program may print alone.
//!
//! Redactors draw the line for "too short to mask" in different places. So a long part is demanded,
//! a middling one is allowed, and a short one is harmless text.

use memchr::{memchr, memmem, memrchr};

use super::Spelling;
use crate::component::replace;

/// In bytes.
const SHORTEST_ALLOWED: usize = 4;
/// In characters.
const SHORTEST_DEMANDED: usize = 12;

pub(super) fn lines(secret: &[u8]) -> Vec<Spelling> {
    let mut parts = Vec::new();
    for line in secret.split(|&byte| byte == b'\n') {
        parts.extend(trims(line, line.len() < secret.len()));
        for piece in line.split(|&byte| byte == b'\r') {
            parts.extend(trims(piece, false));
        }
    }
    // Without a line end there are no lines, only the secret itself.
    parts.retain(|_| secret.contains(&b'\n') || secret.contains(&b'\r'));
    sized(parts)
}

pub(super) fn trimmed(secret: &[u8]) -> Vec<Spelling> {
    let words = secret.split(u8::is_ascii_whitespace);
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let mut parts = trims(secret, true);
    // As a shell's `echo $SECRET` prints it.
    parts.push((words.join(&b' '), false));
    sized(parts)
}

/// The password of a well-formed URL is demanded. Whatever else could be a credential is allowed.
pub(super) fn url_passwords(secret: &[u8]) -> Vec<Spelling> {
    let count = |text: &str| memmem::find_iter(secret, text).count();
    let is_well_formed = count("://") == 1 && count("@") == 1;
    let mut parts = Vec::new();
    let with_gaps = replace(secret, b"://", b"\n://");
    let words = with_gaps.split(u8::is_ascii_whitespace);
    for url in words.filter_map(|word| word.strip_prefix(b"://")) {
        let host_end = url.iter().position(|byte| b"/?#".contains(byte));
        let host_end = host_end.unwrap_or(url.len());
        for at in [&url[..host_end], url]
            .map(|text| memrchr(b'@', text))
            .into_iter()
            .flatten()
        {
            let colon = memchr(b':', &url[..at]);
            parts.push((&url[..colon.unwrap_or(at)], false));
            parts.extend(colon.map(|colon| (&url[colon + 1..at], is_well_formed && at < host_end)));
        }
        for parameter in url.split(|byte| b"?&;".contains(byte)).skip(1) {
            parts.extend(memchr(b'=', parameter).map(|at| (&parameter[at + 1..], false)));
        }
    }
    let both = |(part, demanded): (&[u8], bool)| {
        [(part.to_vec(), demanded), (percent_decoded(part), demanded)]
    };
    sized(parts.into_iter().flat_map(both).collect())
}

/// `text` as it is, and as ASCII's and Unicode's idea of a blank trim it. Where the two agree, the
/// trimmed text is as `demanded`.
fn trims(text: &[u8], demanded: bool) -> Vec<Spelling> {
    let ascii = text.trim_ascii();
    let unicode = str::from_utf8(text).map_or(ascii, |text| text.trim().as_bytes());
    let spellings = [
        (ascii, demanded && ascii == unicode),
        (unicode, false),
        (text, false),
    ];
    spellings
        .map(|(part, demanded)| (part.to_vec(), demanded))
        .into()
}

/// Drops the short parts, and demands only those that are long and plainly no ruler or padding.
fn sized(mut parts: Vec<Spelling>) -> Vec<Spelling> {
    parts.retain(|(part, _)| part.len() >= SHORTEST_ALLOWED);
    for (part, demanded) in &mut parts {
        let text = String::from_utf8_lossy(part);
        let mut letters = text.chars().filter(|c| c.is_alphanumeric());
        let first = letters.next();
        let is_odd_blank = |c: char| (c.is_whitespace() || c.is_control()) && !" \t\n".contains(c);
        *demanded &= text.chars().count() >= SHORTEST_DEMANDED
            && letters.any(|letter| Some(letter) != first)
            && !text.contains(is_odd_blank);
    }
    parts
}

fn percent_decoded(text: &[u8]) -> Vec<u8> {
    let mut pieces = text.split(|&byte| byte == b'%');
    let mut decoded = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let digit = |at: usize| char::from(*piece.get(at)?).to_digit(16);
        match digit(0).zip(digit(1)) {
            Some((high, low)) => decoded.extend([&[(high * 16 + low) as u8], &piece[2..]].concat()),
            None => decoded.extend([b"%", piece].concat()),
        }
    }
    decoded
}
