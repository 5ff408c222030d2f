//! Masks GitHub tokens that nobody registered, by their shape.

const PREFIX: &[u8] = b"ghp_";
/// A real token has 36 characters after its prefix. Fewer than this is a word.
const SHORTEST: usize = PREFIX.len() + 20;
const MASKED: &[u8] = b"[TOKEN]";

#[derive(Default)]
pub(super) struct Pattern {
    /// Bytes that may yet become a token.
    held: Vec<u8>,
    /// A token was masked, and has not ended.
    in_token: bool,
}

impl Pattern {
    pub(super) fn write(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        for &byte in bytes {
            self.in_token &= byte.is_ascii_alphanumeric();
            if !self.in_token {
                self.push(byte, out);
            }
        }
    }

    pub(super) fn close(&mut self, out: &mut Vec<u8>) {
        out.append(&mut self.held);
    }

    fn push(&mut self, byte: u8, out: &mut Vec<u8>) {
        self.held.push(byte);
        // The prefix can start again inside a near miss, as in `ghp_ghp_`.
        let start = (0..self.held.len()).find(|&start| could_start_token(&self.held[start..]));
        out.extend(self.held.drain(..start.unwrap_or(self.held.len())));
        if self.held.len() == SHORTEST {
            self.held.clear();
            self.in_token = true;
            out.extend(MASKED);
        }
    }
}

fn could_start_token(bytes: &[u8]) -> bool {
    match bytes.strip_prefix(PREFIX) {
        Some(rest) => rest.iter().all(u8::is_ascii_alphanumeric),
        None => PREFIX.starts_with(bytes),
    }
}
