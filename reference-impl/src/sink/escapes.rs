//! Removes terminal escape sequences, which could hide a secret from the mask but not from a reader.

use std::ops::Range;

const ESCAPE: u8 = 0x1B;
const BELL: u8 = 0x07;

/// Where a stream is in an escape sequence, which may span chunks.
#[derive(Clone, Copy, Default)]
pub(super) enum Escapes {
    #[default]
    Outside,
    /// After `ESC`, and any intermediate bytes.
    Started,
    /// After `ESC [`, as in a colour.
    Control,
    /// After `ESC ]`, as in a title or a link.
    Command,
}

impl Escapes {
    /// `bytes` without its escape sequences. The `spared` parts stay whole, even inside one.
    pub(super) fn strip(&mut self, bytes: &[u8], spared: &[Range<usize>]) -> Vec<u8> {
        if matches!(self, Self::Outside) && memchr::memchr(ESCAPE, bytes).is_none() {
            return bytes.to_vec();
        }
        let mut kept = Vec::from_iter(bytes.iter().map(|&byte| self.keeps(byte)));
        for part in spared {
            kept[part.clone()].fill(true);
        }
        let kept = bytes.iter().zip(kept).filter(|&(_, is_kept)| is_kept);
        kept.map(|(&byte, _)| byte).collect()
    }

    fn keeps(&mut self, byte: u8) -> bool {
        let (next, keep) = match (*self, byte) {
            (_, ESCAPE) => (Self::Started, false),
            (Self::Started, b'[') => (Self::Control, false),
            (Self::Started, b']') => (Self::Command, false),
            (Self::Started, 0x20..=0x2F) | (Self::Control, 0x20..=0x3F) => (*self, false),
            (Self::Started | Self::Control, 0x30..=0x7E) | (Self::Command, BELL) => {
                (Self::Outside, false)
            }
            // A sequence that is never closed costs no more than the rest of its line.
            (Self::Command, _) if byte != b'\n' => (Self::Command, false),
            _ => (Self::Outside, true),
        };
        *self = next;
        keep
    }
}
