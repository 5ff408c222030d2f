//! Keeps cases clear of the sentinel, so that each one in the output is the redactor's own.

use memchr::memmem;

use super::{Encoding, forms};

/// Whether a form of `secret` and the sentinel contain each other, or overlap end to start.
pub(crate) fn secret_is_confusable(secret: &[u8], sentinel: &[u8], encodings: &[Encoding]) -> bool {
    if encodings.is_empty() {
        return confusable(secret, sentinel);
    }
    let forms = forms::of(secret, encodings);
    forms.iter().any(|form| confusable(&form.bytes, sentinel))
}

/// Whether `text` could be taken for the sentinel, as it is or once parts of it are masked.
pub(crate) fn text_is_confusable(text: &[u8], sentinel: &[u8]) -> bool {
    // Beside a sentinel such as `***`, one more `*` could be on either side.
    let blurs = |byte| overlap(sentinel, sentinel) && text.contains(byte);
    confusable(text, sentinel) || ends(sentinel).iter().any(blurs)
}

/// The sentinel's first and last bytes. Text without them is confusable only by being part of it.
pub(crate) fn ends(sentinel: &[u8]) -> Vec<u8> {
    let ends = sentinel.first().into_iter().chain(sentinel.last());
    ends.copied().collect()
}

fn confusable(bytes: &[u8], sentinel: &[u8]) -> bool {
    !bytes.is_empty()
        && !sentinel.is_empty()
        && (memmem::find(bytes, sentinel).is_some()
            || memmem::find(sentinel, bytes).is_some()
            || overlap(bytes, sentinel)
            || overlap(sentinel, bytes))
}

/// Whether `first` ends as `second` starts, short of either being whole.
fn overlap(first: &[u8], second: &[u8]) -> bool {
    (1..first.len().min(second.len())).any(|length| first.ends_with(&second[..length]))
}
