//! The state of one stream.

use std::{fmt, ops::Range};

use super::{
    Secrets,
    cover::Cover,
    cursor::{Cursor, Live},
    wrapped::Unwrapper,
};

/// A long write is taken in blocks of this size, which bounds the matches in
/// hand and lets the copy find the text still in cache.
const BLOCK: usize = 16 * 1024;
/// Up to this length, a call would be a good part of the cost of a write.
const SHORT_WRITE: usize = 64;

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
    cursor: Cursor,
    /// Present if the secrets may come in wrapped base64.
    unwrapper: Option<Box<Unwrapper>>,
    cover: Cover,
    /// How many bytes have come in.
    taken: u64,
    /// How many of them have gone out or been masked.
    settled: u64,
    /// The output ends in a sentinel, which also stands for a secret that follows at once.
    masking: bool,
    /// Present if secrets go out unmasked. It says where in the output they went.
    located: Option<Vec<Range<usize>>>,
}

impl Redactor {
    /// Starts a stream.
    pub fn new(secrets: Secrets) -> Self {
        Self {
            cursor: Cursor::new(&secrets),
            unwrapper: secrets.may_be_wrapped().then(Box::default),
            secrets,
            cover: Cover::default(),
            taken: 0,
            settled: 0,
            masking: false,
            located: None,
        }
    }

    /// Starts a stream that masks nothing, for a caller that wants to know where the secrets are.
    #[cfg(feature = "runtime")]
    pub(crate) fn locating(secrets: Secrets) -> Self {
        Self {
            located: Some(Vec::new()),
            ..Self::new(secrets)
        }
    }

    /// The parts of the output that lie in secrets, since the last call.
    #[cfg(feature = "runtime")]
    pub(crate) fn take_located(&mut self) -> Vec<Range<usize>> {
        self.located
            .as_mut()
            .map(std::mem::take)
            .unwrap_or_default()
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
        self.cursor.catch_up(&self.secrets, &secrets);
        if let Some(unwrapper) = &mut self.unwrapper {
            unwrapper.catch_up(&self.secrets, &secrets);
        }
        self.secrets = secrets;
    }

    /// Takes the next piece of the stream, and appends to `output` whatever is now settled.
    #[inline]
    pub fn push(&mut self, input: &[u8], output: &mut Vec<u8>) {
        match self.unwrapper.is_none() && input.len() <= SHORT_WRITE {
            true => self.push_block(input, output),
            false => self.push_blocks(input, output),
        }
    }

    /// It is never inlined, so that its speed does not depend on how the caller is compiled.
    #[inline(never)]
    fn push_blocks(&mut self, input: &[u8], output: &mut Vec<u8>) {
        let mut unwrapper = self.unwrapper.take();
        for block in input.chunks(BLOCK) {
            match &mut unwrapper {
                Some(unwrapper) => self.push_wrapped(unwrapper, block, output),
                None => self.push_block(block, output),
            }
        }
        self.unwrapper = unwrapper;
    }

    #[inline(always)]
    fn push_block(&mut self, block: &[u8], output: &mut Vec<u8>) {
        let before = self.cursor.live();
        let found = |range| self.cover.add(range);
        self.cursor.scan(&self.secrets, block, self.taken, found);
        self.taken += block.len() as u64;
        self.release(before, &[], block, self.live_start(), output);
    }

    /// Ends the stream, and appends to `output` what was held back.
    ///
    /// The redactor is then ready for another stream, with the same secrets.
    pub fn finish(&mut self, output: &mut Vec<u8>) {
        let unwrapper = self.unwrapper.take();
        let held = unwrapper.as_deref().map_or(&[][..], Unwrapper::held);
        self.release(self.cursor.live(), held, &[], self.taken, output);
        *self = Self {
            located: self.located.take(),
            ..Self::new(self.secrets.clone())
        };
    }

    /// As [`push`](Self::push), and finds the secrets that lie across line breaks too.
    fn push_wrapped(&mut self, unwrapper: &mut Unwrapper, mut block: &[u8], output: &mut Vec<u8>) {
        let mut found = Vec::new();
        while !block.is_empty() {
            let (secrets, before) = (&self.secrets, self.cursor.live());
            let live = before.suffix(secrets);
            let piece;
            (piece, block) = unwrapper.scan(secrets, live, block, self.taken, &mut found);
            let add = |range| found.push(range);
            self.cursor.scan(secrets, piece, self.taken, add);
            found.sort_by_key(|range| range.end);
            found.drain(..).for_each(|range| self.cover.add(range));
            self.taken += piece.len() as u64;

            let start = unwrapper.live_start(secrets).unwrap_or(self.taken);
            let limit = self.live_start().min(start);
            self.release(before, unwrapper.held(), piece, limit, output);
            unwrapper.hold(piece, (self.taken - start) as usize);
        }
    }

    /// Where the suffix starts that could still grow into a secret.
    #[inline]
    fn live_start(&self) -> u64 {
        self.taken - self.cursor.live().suffix(&self.secrets).len() as u64
    }

    /// Writes out everything before `limit`, where no later match can reach.
    /// `before` and `held` both end just before `block`, and the longer has all that is unsettled.
    #[inline(always)]
    fn release(
        &mut self,
        before: Live,
        held: &[u8],
        block: &[u8],
        limit: u64,
        output: &mut Vec<u8>,
    ) {
        let live = before.suffix(&self.secrets);
        let window = Window {
            earlier: if held.len() > live.len() { held } else { live },
            block,
            block_start: self.taken - block.len() as u64,
        };
        while let Some(covered) = self.cover.take_first(limit.max(self.settled)) {
            if self.settled < covered.start {
                window.copy(self.settled..covered.start, output);
                self.masking = false;
            }
            if let Some(located) = &mut self.located {
                let start = output.len();
                window.copy(self.settled.max(covered.start)..covered.end, output);
                located.push(start..output.len());
            } else if !self.masking {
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
