//! Skips text in which no secret can start.
//!
//! A *gram* is a few bytes in a row. Every pattern is at least `stride + gram - 1`
//! bytes long, so wherever one starts, one of its first `stride` grams falls on
//! a multiple of `stride`. Looking up one gram in each stride is then enough.

/// Grams are cut from one load of this many bytes.
pub(super) const WORD: usize = size_of::<u64>();

/// Below this length, grams turn up too often in ordinary text to be worth a longer stride.
const SHORTEST_USEFUL_GRAM: usize = 4;

/// One look-up to a cache line is already as fast as memory, and longer strides need larger tables.
const LONGEST_STRIDE: usize = 64;

pub(super) struct Filter {
    gram: usize,
    stride: usize,
    /// The first `stride` grams of each pattern.
    leading: GramSet,
    /// The very first gram of each pattern.
    first: GramSet,
}

impl Filter {
    /// No pattern may be empty.
    pub(super) fn new(patterns: &[&[u8]]) -> Self {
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
            gram,
            stride,
            leading,
            first,
        }
    }

    /// The filter never rules out a place where this many bytes of a pattern match.
    pub(super) fn gram(&self) -> usize {
        self.gram
    }

    /// The first place, at or after `from`, where a pattern may start. The
    /// last few bytes of `text` are too few to judge, and count as such places.
    pub(super) fn next_start(&self, text: &[u8], mut from: usize) -> usize {
        let unjudged = text.len().saturating_sub(WORD - 1);
        while from < unjudged {
            let mut probe = from + self.stride - 1;
            while probe < unjudged && !self.leading.may_hold(text, probe) {
                probe += self.stride;
            }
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

/// A Bloom filter of grams, which sets two bits of one word for each.
struct GramSet {
    /// A power of two in length.
    words: Box<[u64]>,
    /// Multiplying by this hashes a word's first `gram` bytes and shifts out the rest.
    multiplier: u64,
}

impl GramSet {
    /// 2^64 divided by the golden ratio, which spreads similar keys well.
    const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
    /// The index takes the hash's top bits, and the bit numbers lie below them.
    const INDEX_BITS: u32 = 20;
    const FEWEST_WORDS: usize = 128;

    fn new(gram: usize, capacity: usize) -> Self {
        let words = capacity
            .next_power_of_two()
            .clamp(Self::FEWEST_WORDS, 1 << Self::INDEX_BITS);
        Self {
            words: vec![0; words].into(),
            multiplier: Self::SPREAD << (8 * (WORD - gram)),
        }
    }

    fn insert(&mut self, gram: &[u8]) {
        let mut word = [0; WORD];
        word[..gram.len()].copy_from_slice(gram);
        let (index, bits) = self.locate(word);
        self.words[index] |= bits;
    }

    /// `text` must have a whole word at `at`.
    #[inline]
    fn may_hold(&self, text: &[u8], at: usize) -> bool {
        let mut word = [0; WORD];
        word.copy_from_slice(&text[at..at + WORD]);
        let (index, bits) = self.locate(word);
        self.words[index] & bits == bits
    }

    #[inline]
    fn locate(&self, word: [u8; WORD]) -> (usize, u64) {
        let hash = u64::from_le_bytes(word).wrapping_mul(self.multiplier);
        let index = (hash >> (u64::BITS - Self::INDEX_BITS)) as usize & (self.words.len() - 1);
        let bits = 1 << (hash >> 58) | 1 << (hash >> 38 & 63);
        (index, bits)
    }
}
