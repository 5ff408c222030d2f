//! Finds secrets across the line breaks of wrapped base64.
//!
//! A secret can meet a break at any of its characters, so a form for each would take a hundred
//! times the memory. Instead, a second cursor sets out from each break that a secret may have
//! reached, and reads on as if the breaks were not there. A *break* is a run of blanks after a
//! full line of base64, so the end of an ordinary line is never held back.

use std::{collections::VecDeque, ops::Range};

use wide::i8x16;

use super::{Secrets, cursor::Cursor};

/// Ruby wraps at 60 columns, OpenSSL at 64, and MIME and coreutils at 76.
const FULL_LINE: usize = 60;
/// Room for CRLF and an indent.
const LONGEST_BREAK: usize = 32;

/// What one stream needs for that.
#[derive(Clone, Default)]
pub(super) struct Unwrapper {
    /// How many base64 characters the stream ends in.
    line: usize,
    /// The length of the break that the stream ends in, or 0.
    blanks: usize,
    /// Present while a possible start of a secret lies before a break.
    joined: Option<Joined>,
    /// The end of the stream, from that start or earlier.
    held: Vec<u8>,
}

/// The stream without its breaks.
#[derive(Clone)]
struct Joined {
    cursor: Cursor,
    /// The offset in the joined text at which the cursor stands.
    end: u64,
    /// Offsets in the joined text, each with how many bytes were left out before it. Never empty.
    shifts: VecDeque<(u64, u64)>,
}

impl Unwrapper {
    /// Reads a break, or the text up to one, from the start of `block`. Returns that and the rest.
    ///
    /// The stream has `offset` bytes so far, of which `live` could start a secret. The places of
    /// matches go to `found`. Call [`hold`](Self::hold) before the next piece.
    pub(super) fn scan<'a>(
        &mut self,
        secrets: &Secrets,
        live: &[u8],
        block: &'a [u8],
        offset: u64,
        found: &mut Vec<Range<u64>>,
    ) -> (&'a [u8], &'a [u8]) {
        let at_break = self.line >= FULL_LINE || self.blanks > 0;
        let blanks = block.iter().take_while(|b| b.is_ascii_whitespace());
        let blanks = if at_break { blanks.count() } else { 0 };
        if blanks == 0 {
            self.blanks = 0;
            let (piece, rest) = block.split_at(self.find_break(block));
            if let Some(joined) = &mut self.joined {
                joined.scan(secrets, piece, found);
            }
            return (piece, rest);
        }
        if self.blanks == 0 && self.live_start(secrets).is_none() {
            let word = live.rsplit(u8::is_ascii_whitespace).next();
            self.held = word.unwrap_or_default().to_vec();
            self.joined = Some(Joined::new(secrets, &self.held, offset));
        }
        (self.line, self.blanks) = (0, self.blanks + blanks);
        match &mut self.joined {
            Some(joined) if self.blanks <= LONGEST_BREAK => joined.leave_out(blanks),
            _ => self.joined = None,
        }
        block.split_at(blanks)
    }

    /// Where the suffix starts that could still grow into a secret, if that is before a break.
    pub(super) fn live_start(&self, secrets: &Secrets) -> Option<u64> {
        let joined = self.joined.as_ref()?;
        let start = joined.live_start(secrets);
        let &(last_break, _) = joined.shifts.back()?;
        (start < last_break).then(|| in_stream(&joined.shifts, start))
    }

    /// The end of the stream before the current piece.
    pub(super) fn held(&self) -> &[u8] {
        &self.held
    }

    /// Takes in `piece`, and keeps at least the stream's last `count` bytes.
    pub(super) fn hold(&mut self, piece: &[u8], count: usize) {
        if count == 0 {
            self.joined = None;
            return self.held.clear();
        }
        self.held.extend_from_slice(piece);
        if self.held.len() > 2 * count {
            self.held.drain(..self.held.len() - count);
        }
    }

    /// Moves on to `new`, which is `old` with more secrets.
    pub(super) fn catch_up(&mut self, old: &Secrets, new: &Secrets) {
        if let Some(joined) = &mut self.joined {
            joined.cursor.catch_up(old, new);
        }
    }

    /// Where the first break in `block` starts, or else its length.
    fn find_break(&mut self, block: &[u8]) -> usize {
        let mut at = 0;
        loop {
            let length = block[at..].iter().take_while(|&&b| is_base64(b)).count();
            (self.line, at) = (self.line + length, at + length);
            if at == block.len() || (self.line >= FULL_LINE && block[at].is_ascii_whitespace()) {
                return at;
            }
            (self.line, at) = (0, skip_short_lines(block, at + 1));
        }
    }
}

impl Joined {
    /// Sets out after `text`, which ends at `offset` in the stream.
    fn new(secrets: &Secrets, text: &[u8], offset: u64) -> Self {
        let mut cursor = Cursor::new(secrets);
        cursor.scan(secrets, text, 0, |_| {});
        Self {
            cursor,
            end: offset,
            shifts: [(0, 0)].into(),
        }
    }

    fn scan(&mut self, secrets: &Secrets, piece: &[u8], found: &mut Vec<Range<u64>>) {
        let shifts = &self.shifts;
        self.cursor.scan(secrets, piece, self.end, |range| {
            found.push(in_stream(shifts, range.start)..in_stream(shifts, range.end));
        });
        self.end += piece.len() as u64;
        let start = self.live_start(secrets);
        while self.shifts.get(1).is_some_and(|&(at, _)| at <= start) {
            self.shifts.pop_front();
        }
    }

    fn leave_out(&mut self, count: usize) {
        let earlier = self.shifts.back().map_or(0, |&(_, shift)| shift);
        self.shifts.push_back((self.end, earlier + count as u64));
    }

    fn live_start(&self, secrets: &Secrets) -> u64 {
        self.end - self.cursor.live().suffix(secrets).len() as u64
    }
}

/// The stream offset of the byte at `offset` in the joined text.
fn in_stream(shifts: &VecDeque<(u64, u64)>, offset: u64) -> u64 {
    let passed = shifts.partition_point(|&(at, _)| at <= offset);
    offset + shifts[passed - 1].1
}

/// Skips text in which no run of base64 starts that is a full line or reaches the end.
fn skip_short_lines(block: &[u8], mut from: usize) -> usize {
    const WINDOW: usize = 16;
    /// A full line that starts up to this far before a window takes in all of it.
    const LEAD: usize = FULL_LINE - WINDOW;
    /// It also takes in the window that lies this far before that one, or this far after it.
    const SIDE: usize = LEAD / 2;
    while let Some(text) = block.get(from + SIDE..from + FULL_LINE + SIDE) {
        let is_full = |at: usize| text[at..].first_chunk().is_some_and(may_be_base64);
        if is_full(SIDE) && (is_full(0) || is_full(2 * SIDE)) {
            break;
        }
        from += LEAD + 1;
    }
    from
}

/// False if `window` has one of the blanks and marks that are common in logs.
#[inline]
fn may_be_base64(window: &[u8; 16]) -> bool {
    let bytes = i8x16::from(window.map(u8::cast_signed));
    let is = |mark: u8| bytes.simd_eq(i8x16::splat(mark.cast_signed()));
    (bytes.simd_lt(i8x16::splat(b'+'.cast_signed())) | is(b'.') | is(b'=') | is(b':')).none()
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}
