//! Skips text in which no secret can start.
//!
//! A *gram* is a few bytes in a row. If every pattern is at least `stride + gram - 1` bytes long,
//! then wherever one starts, one of its first `stride` grams falls on a multiple of `stride`.
//! Looking up one gram in each stride is then enough. One short pattern would cut the stride for
//! all, so the few shortest get a vectorised search of their own.

use aho_corasick::{Span, packed};

/// Grams are cut from one load of this many bytes.
pub(super) const WORD: usize = size_of::<u64>();

/// Below this length, grams turn up too often in ordinary text to be worth a longer stride.
const SHORTEST_USEFUL_GRAM: usize = 4;

/// One look-up to a cache line is already as fast as memory, and longer strides need larger tables.
const LONGEST_STRIDE: usize = 64;

/// A pattern of this length allows a stride that is as fast as the vectorised search.
const LONG: usize = 24;

/// The vectorised search finds too many false starts with more patterns than this.
const MOST_SHORT_PATTERNS: usize = 16;

/// The automaton reads less text than this faster by itself.
const SHORTEST_TEXT: usize = 24;

/// After a shorter skip the filter rests, for twice as many bytes each time in a row.
const WORTHWHILE_SKIP: usize = 24;
const SHORTEST_REST: usize = 32;
const LONGEST_REST: usize = 1024;

pub(super) struct Filter {
    /// Finds the first [`WORD`] bytes of the short patterns, or all of one that has no more.
    short: Option<packed::Searcher>,
    long: Option<Strided>,
}

impl Filter {
    /// No pattern may be empty.
    pub(super) fn new(patterns: &[&[u8]]) -> Self {
        let mut patterns = patterns.to_vec();
        patterns.sort_by_key(|pattern| pattern.len());
        // The second search must pay for itself with a longer stride.
        let limit =
            (patterns.get(MOST_SHORT_PATTERNS)).map_or(LONG, |next| LONG.min(next.len() * 3 / 4));
        let (short, long) = patterns.split_at(patterns.partition_point(|p| p.len() < limit));
        let starts = short
            .iter()
            .map(|pattern| &pattern[..pattern.len().min(WORD)]);
        // There is none if there are no short patterns, or the processor lacks the instructions.
        let short = packed::Searcher::new(starts);
        let long = if short.is_some() { long } else { &patterns };
        Self {
            short,
            long: (!long.is_empty()).then(|| Strided::new(long)),
        }
    }
}

/// A filter at work on one text.
pub(super) struct Skipper<'a> {
    filter: &'a Filter,
    text: &'a [u8],
    /// For the short and the long patterns, the place just after the next possible start. Each
    /// search goes on from there, however often the other stops.
    searched: [usize; 2],
    resumes_at: usize,
    /// How long the next rest is.
    rest: usize,
}

impl<'a> Skipper<'a> {
    #[inline]
    pub(super) fn new(filter: &'a Filter, text: &'a [u8]) -> Self {
        Self {
            filter,
            text,
            searched: [0; 2],
            resumes_at: if text.len() < SHORTEST_TEXT {
                text.len()
            } else {
                0
            },
            rest: SHORTEST_REST,
        }
    }

    /// It skips nothing before this place, which is in the text or at its end.
    #[inline]
    pub(super) fn resumes_at(&self) -> usize {
        self.resumes_at
    }

    /// A later place from which a search can start afresh, if it is at `at` and has matched the
    /// last `depth` bytes. Neither `at` nor `at - depth` may go back between calls.
    #[inline]
    pub(super) fn skip(&mut self, at: usize, depth: usize) -> Option<usize> {
        if at < self.resumes_at || at == self.text.len() {
            return None;
        }
        let start = self.next_start(at.checked_sub(depth)?);
        if start + SHORTEST_TEXT > self.text.len() {
            self.resumes_at = self.text.len();
        } else if start < at + WORTHWHILE_SKIP {
            self.resumes_at = self.text.len().min(at + self.rest);
            self.rest = LONGEST_REST.min(2 * self.rest);
        } else {
            self.rest = SHORTEST_REST;
        }
        (start >= at).then_some(start)
    }

    /// The first place, at or after `from`, where a pattern may start. The last few bytes of the
    /// text are too few to judge, and count as such places.
    fn next_start(&mut self, from: usize) -> usize {
        let (text, [short, long]) = (self.text, &mut self.searched);
        let unjudged = text.len().saturating_sub(WORD - 1).max(from);
        if *short <= from {
            let find = |short: &packed::Searcher| short.find_in(text, Span::from(from..text.len()));
            let found = self.filter.short.as_ref().and_then(find);
            *short = 1 + found.map_or(unjudged, |found| found.start().min(unjudged));
        }
        if *long <= from {
            let find = |long: &Strided| long.next_start(text, from);
            *long = 1 + self.filter.long.as_ref().map_or(unjudged, find);
        }
        (*short).min(*long) - 1
    }
}

/// Tells where two pieces of text cannot join into a pattern.
pub(super) struct Seams {
    gram: usize,
    /// Every gram of each pattern.
    all: GramSet,
}

impl Seams {
    pub(super) fn new(patterns: &[&[u8]]) -> Self {
        // A single byte lies on one side or the other.
        let lengths = patterns.iter().map(|it| it.len()).filter(|&it| it > 1);
        let gram = lengths.clone().fold(WORD, usize::min);
        let mut all = GramSet::new(gram, lengths.sum());
        for window in patterns.iter().flat_map(|pattern| pattern.windows(gram)) {
            all.insert(window);
        }
        Self { gram, all }
    }

    /// False if no pattern that starts in `before` ends in `after`, or goes on through it.
    #[inline]
    pub(super) fn may_span(&self, before: [u8; WORD], after: [u8; WORD]) -> bool {
        let (before, after) = (u64::from_le_bytes(before), u64::from_le_bytes(after));
        let word = |taken: usize| before >> (8 * (WORD - taken)) | after << (8 * taken);
        (1..self.gram).any(|taken| self.all.may_hold_word(word(taken)))
    }
}

struct Strided {
    stride: usize,
    /// The first `stride` grams of each pattern.
    leading: GramSet,
    /// The very first gram of each pattern.
    first: GramSet,
}

impl Strided {
    fn new(patterns: &[&[u8]]) -> Self {
        let lengths = patterns.iter().map(|pattern| pattern.len());
        let shortest = lengths.min().unwrap_or(WORD);
        let gram = (shortest / 2)
            .clamp(SHORTEST_USEFUL_GRAM, WORD)
            .min(shortest);
        let stride = (shortest - gram + 1).min(LONGEST_STRIDE);

        let mut leading = GramSet::new(gram, patterns.len() * stride);
        let mut first = GramSet::new(gram, patterns.len() * 4);
        for pattern in patterns {
            first.insert(&pattern[..gram]);
            for window in pattern.windows(gram).take(stride) {
                leading.insert(window);
            }
        }
        Self {
            stride,
            leading,
            first,
        }
    }

    fn next_start(&self, text: &[u8], mut from: usize) -> usize {
        let unjudged = text.len().saturating_sub(WORD - 1);
        while from < unjudged {
            let probe = self
                .leading
                .next_hit(text, from + self.stride - 1, self.stride);
            from = probe + 1 - self.stride;
            let until = unjudged.min(probe + 1);
            while from < until {
                if self.first.may_hold(text, from) {
                    return from;
                }
                from += 1;
            }
        }
        from
    }
}

/// A Bloom filter of grams, which sets three bits of one word for each.
struct GramSet {
    /// A power of two in length.
    words: Box<[u64]>,
    /// Multiplying by this hashes a word's first `gram` bytes and shifts out the rest.
    multiplier: u64,
}

/// 2^64 divided by the golden ratio, which spreads similar keys well.
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// The bits that a hash can choose. Looking them up is faster than shifting them into place.
static BITS: [u64; 1024] = {
    let (mut table, mut at) = ([0; 1024], 0);
    while at < table.len() {
        let hash = (at as u64).wrapping_mul(SPREAD);
        table[at] = 1 << (at % 64) | 1 << (hash >> 58) | 1 << (hash >> 45 & 63);
        at += 1;
    }
    table
};

impl GramSet {
    /// The hash's top bits choose from [`BITS`], and the word's index lies below them.
    const BITS_SHIFT: u32 = u64::BITS - BITS.len().ilog2();
    const INDEX_SHIFT: u32 = 38;
    const FEWEST_WORDS: usize = 128;
    const MOST_WORDS: usize = 1 << 20;
    /// This many look-ups share one check of the text's length.
    const BATCH: usize = 4;

    fn new(gram: usize, capacity: usize) -> Self {
        let words = (capacity / 2)
            .next_power_of_two()
            .clamp(Self::FEWEST_WORDS, Self::MOST_WORDS);
        Self {
            words: vec![0; words].into(),
            multiplier: SPREAD << (8 * (WORD - gram)),
        }
    }

    fn insert(&mut self, gram: &[u8]) {
        let mut word = [0; WORD];
        word[..gram.len()].copy_from_slice(gram);
        let (index, bits) = self.locate(u64::from_le_bytes(word));
        self.words[index] |= bits;
    }

    /// The first of `at`, `at + stride` and so on whose gram may be in the set, or lacks a whole word.
    #[inline(never)]
    fn next_hit(&self, text: &[u8], mut at: usize, stride: usize) -> usize {
        // With these bounds known, the compiler checks no index in the loop.
        assert!(stride <= LONGEST_STRIDE && !self.words.is_empty());
        const REACH: usize = GramSet::BATCH * LONGEST_STRIDE;
        while let Some(batch) = text.get(at..).and_then(<[u8]>::first_chunk::<REACH>) {
            if let Some(hit) = (0..Self::BATCH).find(|n| self.may_hold(batch, n * stride)) {
                return at + hit * stride;
            }
            at += Self::BATCH * stride;
        }
        while at + WORD <= text.len() && !self.may_hold(text, at) {
            at += stride;
        }
        at
    }

    /// `text` must have a whole word at `at`.
    #[inline]
    fn may_hold(&self, text: &[u8], at: usize) -> bool {
        let mut word = [0; WORD];
        word.copy_from_slice(&text[at..at + WORD]);
        self.may_hold_word(u64::from_le_bytes(word))
    }

    #[inline]
    fn may_hold_word(&self, word: u64) -> bool {
        let (index, bits) = self.locate(word);
        self.words[index] & bits == bits
    }

    #[inline]
    fn locate(&self, word: u64) -> (usize, u64) {
        let hash = word.wrapping_mul(self.multiplier);
        let index = (hash >> Self::INDEX_SHIFT) as usize & (self.words.len() - 1);
        (index, BITS[(hash >> Self::BITS_SHIFT) as usize])
    }
}
