//! The state of one stream.

use std::{fmt, ops::Range};

use super::{Secrets, automaton::State, cover::Cover};

/// A long write is taken in blocks of this size, which bounds the matches in
/// hand and lets the copy find the text still in cache.
const BLOCK: usize = 16 * 1024;

/// Masks one stream.
///
/// Starting one is cheap, whatever the number of secrets. Call
/// [`finish`](Self::finish) at the end, or an unfinished prefix of a secret is lost.
///
/// ```
/// use scopecheck_reference::redact::{Redactor, Secrets};
///
/// let mut redactor = Redactor::new(Secrets::new(["abcd"]));
/// let mut output = Vec::new();
/// redactor.push(b"1 abcd, ", &mut output);
/// redactor.add_secret("cdef");
/// redactor.push(b"2 abcdef, 3 abc", &mut output);
/// assert_eq!(output, b"1 [MASKED], 2 [MASKED], 3 ");
/// redactor.finish(&mut output);
/// assert_eq!(output, b"1 [MASKED], 2 [MASKED], 3 abc");
/// ```
#[derive(Clone)]
pub struct Redactor {
    secrets: Secrets,
    /// One for each layer of `secrets`.
    states: Vec<State>,
    /// The layer and state that spell the stream's live suffix, which is therefore never copied.
    live: (usize, State),
    cover: Cover,
    /// How many bytes have come in.
    taken: u64,
    /// How many of them have gone out or been masked.
    settled: u64,
    /// The output ends in a sentinel, which also stands for a secret that follows at once.
    masking: bool,
}

impl Redactor {
    /// Starts a stream.
    pub fn new(secrets: Secrets) -> Self {
        Self {
            states: vec![State::default(); secrets.layers().len()],
            secrets,
            live: Default::default(),
            cover: Cover::default(),
            taken: 0,
            settled: 0,
            masking: false,
        }
    }

    /// The secrets that this stream masks.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Masks `secret` too, wherever it starts from now on. Other streams are not affected.
    ///
    /// If it could be confused with the sentinel, the rest of the stream uses another.
    pub fn add_secret(&mut self, secret: impl AsRef<[u8]>) {
        let mut secrets = self.secrets.clone();
        secrets.insert(secret);

        // Only the last layer can be new. It catches up on the live suffix, whose matches are known.
        let layers = secrets.layers();
        let last = layers.len() - 1;
        self.states.truncate(last);
        let state = layers[last].scan(State::default(), self.live_suffix(), |_, _| {});
        self.states.push(state);
        self.secrets = secrets;
        self.live = self.deepest();
    }

    /// Takes the next piece of the stream, and appends to `output` whatever is now settled.
    #[inline]
    pub fn push(&mut self, input: &[u8], output: &mut Vec<u8>) {
        for block in input.chunks(BLOCK) {
            let before = self.live;
            self.scan(block);
            self.taken += block.len() as u64;
            let limit = self.taken - self.live_suffix().len() as u64;
            self.release(before, block, limit, output);
        }
    }

    /// Ends the stream, and appends to `output` what was held back.
    ///
    /// The redactor is then ready for another stream, with the same secrets.
    pub fn finish(&mut self, output: &mut Vec<u8>) {
        self.release(self.live, &[], self.taken, output);
        self.states.fill(State::default());
        self.live = Default::default();
        self.masking = false;
    }

    #[inline]
    fn scan(&mut self, block: &[u8]) {
        let offset = self.taken;
        if let ([layer], [state]) = (self.secrets.layers(), &mut *self.states) {
            *state = layer.scan(*state, block, |end, length| {
                self.cover.add(place(offset, end, length));
            });
            self.live = (0, *state);
        } else {
            self.scan_layers(block);
        }
    }

    fn scan_layers(&mut self, block: &[u8]) {
        let offset = self.taken;
        let mut found = Vec::new();
        for (layer, state) in self.secrets.layers().iter().zip(&mut self.states) {
            *state = layer.scan(*state, block, |end, length| {
                found.push(place(offset, end, length))
            });
        }
        found.sort_by_key(|range| range.end);
        for range in found {
            self.cover.add(range);
        }
        self.live = self.deepest();
    }

    /// Writes out everything before `limit`, where no later match can reach.
    /// `before` spells the bytes that came just before `block`.
    #[inline]
    fn release(&mut self, before: (usize, State), block: &[u8], limit: u64, output: &mut Vec<u8>) {
        let window = Window {
            earlier: self.secrets.layers()[before.0].prefix(before.1),
            block,
            block_start: self.taken - block.len() as u64,
        };
        while let Some(covered) = self.cover.take_first(limit.max(self.settled)) {
            if self.settled < covered.start {
                window.copy(self.settled..covered.start, output);
                self.masking = false;
            }
            if !self.masking {
                output.extend_from_slice(self.secrets.sentinel().as_bytes());
                self.masking = true;
            }
            self.settled = covered.end;
        }
        if self.settled < limit {
            window.copy(self.settled..limit, output);
            self.masking = false;
            self.settled = limit;
        }
    }

    #[inline]
    fn live_suffix(&self) -> &[u8] {
        let (layer, state) = self.live;
        self.secrets.layers()[layer].prefix(state)
    }

    fn deepest(&self) -> (usize, State) {
        let layers = self.secrets.layers();
        let states = self.states.iter().copied().enumerate();
        states
            .max_by_key(|&(layer, state)| layers[layer].prefix(state).len())
            .unwrap_or_default()
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor")
            .field("secrets", &self.secrets)
            .finish_non_exhaustive()
    }
}

/// The part of the stream that is in reach: a block, and the live suffix before it.
struct Window<'a> {
    earlier: &'a [u8],
    block: &'a [u8],
    block_start: u64,
}

impl Window<'_> {
    #[inline]
    fn copy(&self, range: Range<u64>, output: &mut Vec<u8>) {
        let in_earlier = |at| self.earlier.len() - self.block_start.saturating_sub(at) as usize;
        let in_block = |at: u64| at.saturating_sub(self.block_start) as usize;
        if range.start < self.block_start {
            append(
                &self.earlier[in_earlier(range.start)..in_earlier(range.end)],
                output,
            );
        }
        if range.end > self.block_start {
            append(
                &self.block[in_block(range.start)..in_block(range.end)],
                output,
            );
        }
    }
}

/// A stream that comes byte by byte would spend much of its time calling `memcpy`.
#[inline]
fn append(bytes: &[u8], output: &mut Vec<u8>) {
    match *bytes {
        [byte] => output.push(byte),
        _ => output.extend_from_slice(bytes),
    }
}

/// The stream offsets of a match that ends at `end` in the block that starts at `offset`.
#[inline]
fn place(offset: u64, end: usize, length: usize) -> Range<u64> {
    let end = offset + end as u64;
    end - length as u64..end
}
