//! Finds secrets across the line breaks of wrapped base64.
//!
//! A secret can meet a break at any of its characters, so a form for each would take a hundred
//! times the memory. Instead, a second cursor sets out from each break that a secret may have
//! reached, and reads on as if the breaks were not there. A *break* is a run of blanks after a
//! full line of base64, so the end of an ordinary line is never held back.

use std::{collections::VecDeque, ops::Range};

use wide::u8x16;

use super::{Secrets, cursor::Cursor};

/// Ruby wraps at 60 columns, OpenSSL at 64, and MIME and coreutils at 76.
const FULL_LINE: usize = 60;
/// Room for CRLF and an indent.
const LONGEST_BREAK: usize = 32;
/// This many bytes are classified at once.
const WINDOW: usize = 16;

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
            let (piece, rest) = block.split_at(self.find_break(secrets, block));
            if let Some(joined) = &mut self.joined {
                joined.scan(secrets, piece, found);
                if !rest.is_empty() && !may_be_crossed(secrets, block, piece.len()) {
                    (self.line, self.joined) = (0, None);
                }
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

    /// Where the first break in `block` starts that a secret may cross, or else its length.
    fn find_break(&mut self, secrets: &Secrets, block: &[u8]) -> usize {
        let mut at = 0;
        loop {
            let length = base64_run(&block[at..]);
            (self.line, at) = (self.line + length, at + length);
            let Some(next) = block.get(at) else {
                return at;
            };
            let is_break = self.line >= FULL_LINE && next.is_ascii_whitespace();
            if is_break && (self.joined.is_some() || may_be_crossed(secrets, block, at)) {
                return at;
            }
            (self.line, at) = (0, skip_short_lines(block, at + 1));
        }
    }
}

/// Whether a secret may cross the break that starts at `at`. A log has a break after each long hash.
#[inline]
fn may_be_crossed(secrets: &Secrets, block: &[u8], at: usize) -> bool {
    let (before, after) = (&block[..at], block[at..].trim_ascii_start());
    let (Some(&before), Some(&after)) = (before.last_chunk(), after.first_chunk()) else {
        return true;
    };
    let mut layers = secrets.layers().iter();
    layers.any(|layer| layer.seams().may_span(before, after))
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
#[inline]
fn skip_short_lines(block: &[u8], from: usize) -> usize {
    /// A full line that starts up to this far before two windows takes in both.
    const LEAD: usize = FULL_LINE - 2 * WINDOW;
    let mut rest = &block[from..];
    while let Some(text) = rest.first_chunk::<FULL_LINE>() {
        let (windows, _) = text[LEAD..].as_chunks();
        let (first, second) = (u8x16::from(windows[0]), u8x16::from(windows[1]));
        // Blanks, quotes and full stops rule out nearly every line of a log. With two bits flipped,
        // they all sort before every character of base64.
        let flip = u8x16::splat(6);
        let lowest = (first ^ flip).min(second ^ flip);
        if lowest.min(u8x16::splat(b'.' ^ 6)).simd_eq(lowest).none() {
            break;
        }
        rest = &rest[LEAD + 1..];
    }
    block.len() - rest.len()
}

/// How many characters of either base64 alphabet `text` starts with.
#[inline]
fn base64_run(text: &[u8]) -> usize {
    let (windows, rest) = text.as_chunks();
    for (index, &window) in windows.iter().enumerate() {
        if let length @ ..WINDOW = base64_run_in(window) {
            return index * WINDOW + length;
        }
    }
    let mut last = [0; WINDOW];
    last[..rest.len()].copy_from_slice(rest);
    windows.len() * WINDOW + base64_run_in(last)
}

#[inline]
fn base64_run_in(window: [u8; WINDOW]) -> usize {
    let bytes = u8x16::from(window);
    let is = |mark: u8| bytes.simd_eq(u8x16::splat(mark));
    let within = |bytes: u8x16, low: u8, high: u8| {
        let clamped = bytes.max(u8x16::splat(low)).min(u8x16::splat(high));
        clamped.simd_eq(bytes)
    };
    let is_letter = within(bytes | u8x16::splat(0x20), b'a', b'z');
    let is_base64 = is_letter | within(bytes, b'/', b'9') | is(b'+') | is(b'-') | is(b'_');
    is_base64.to_bitmask().trailing_ones() as usize
}
