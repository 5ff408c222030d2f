//! Where the secrets lie in a stream's input.

use std::ops::Range;

use memchr::memmem::Finder;

use super::{
    Encoding, Stream,
    forms::{self, Form},
    starts_character,
    wrapped::{self, Unwrapped, is_base64},
};
use crate::adapter::redactor::Event;

/// A base64 form can be this much longer, with its shared characters and padding.
pub(super) const BASE64_EDGES: usize = 4;

/// A stream's input, and every occurrence in it of every form of every secret.
pub(super) struct Coverage<'a> {
    pub(super) input: Vec<u8>,
    pub(super) patterns: Vec<Pattern<'a>>,
    pub(super) occurrences: Vec<Occurrence>,
    /// The stretches that may be masked, in order and apart. All else is harmless.
    pub(super) runs: Vec<Run>,
    /// Empty unless the redactor declares `base64-wrapped`.
    pub(super) unwrapped: Vec<Unwrapped>,
}

/// One form of one secret.
pub(super) struct Pattern<'a> {
    pub(super) secret: &'a [u8],
    pub(super) bytes: Vec<u8>,
    pub(super) encoding: Option<Encoding>,
    /// The event that registered the secret.
    pub(super) event: usize,
    /// That came after a write.
    pub(super) late: bool,
    /// It occurs somewhere that it must be masked.
    pub(super) demanded: bool,
    /// It also occurs too early, where it may be masked or not.
    pub(super) too_early: bool,
}

pub(super) struct Occurrence {
    pub(super) pattern: usize,
    pub(super) span: Range<usize>,
    /// The span, with the characters around it that base64 shares with its neighbours.
    reach: Range<usize>,
    pub(super) demanded: bool,
    pub(super) overlap: Overlap,
}

/// How an occurrence lies among the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Overlap {
    /// No other secret touches it.
    Alone,
    /// Another secret lies inside it, and none crosses its ends.
    Containing,
    /// It lies inside or across another, where sound designs pick different winners.
    Crossing,
}

pub(super) struct Run {
    pub(super) span: Range<usize>,
    /// How many harmless bytes come before it.
    pub(super) harmless_before: usize,
}

impl<'a> Coverage<'a> {
    /// No part of a secret is demanded if it has fewer than `min_length` characters.
    pub(super) fn new(stream: &'a Stream, encodings: &[Encoding], min_length: usize) -> Self {
        let input = stream.text();
        let mut coverage = Self {
            unwrapped: match encodings.contains(&Encoding::Base64Wrapped) {
                true => Unwrapped::all(&input),
                false => Vec::new(),
            },
            input,
            patterns: Vec::new(),
            occurrences: Vec::new(),
            runs: Vec::new(),
        };
        let mut written = None;
        for (index, event) in stream.events.iter().enumerate() {
            match event {
                Event::Write(bytes) => *written.get_or_insert(0) += bytes.len(),
                Event::Secret(secret) => {
                    for mut form in forms::of(secret, encodings) {
                        if form.encoding.is_some_and(Encoding::is_part) {
                            let starts = form.bytes.iter().filter(|&&byte| starts_character(byte));
                            form.demanded &= starts.count() >= min_length;
                        }
                        coverage.add(secret, form, index, written);
                    }
                }
            }
        }
        coverage.arrange();
        for found in coverage.occurrences.iter().filter(|found| found.demanded) {
            coverage.patterns[found.pattern].demanded = true;
        }
        coverage
    }

    /// The stretches of `found` that must not show. The line breaks of wrapped base64 may.
    pub(super) fn hidden_spans(&self, found: &Occurrence) -> Vec<Range<usize>> {
        if self.patterns[found.pattern].encoding != Some(Encoding::Base64Wrapped) {
            return vec![found.span.clone()];
        }
        let runs = wrapped::runs(&self.input, found.span.clone());
        runs.filter_map(|(run, is_blank)| (!is_blank).then_some(run))
            .collect()
    }

    /// The patterns that must be masked somewhere.
    pub(super) fn demanded(&self) -> impl Iterator<Item = &Pattern<'a>> {
        self.patterns.iter().filter(|pattern| pattern.demanded)
    }

    /// How many of the first `end` bytes are harmless.
    pub(super) fn harmless_before(&self, end: usize) -> usize {
        let started = self.runs.partition_point(|run| run.span.start < end);
        match self.runs[..started].last() {
            Some(run) => run.harmless_before + end.saturating_sub(run.span.end),
            None => end,
        }
    }

    /// The place of the harmless byte that has `count` others before it.
    pub(super) fn harmless_at(&self, count: usize) -> usize {
        let passed = self.runs.partition_point(|r| r.harmless_before <= count);
        match self.runs[..passed].last() {
            Some(run) => run.span.end + count - run.harmless_before,
            None => count,
        }
    }

    /// The input with `sentinel` in place of each run.
    pub(super) fn masked(&self, sentinel: &[u8]) -> Vec<u8> {
        let mut masked = Vec::with_capacity(self.input.len());
        let mut from = 0;
        for run in &self.runs {
            masked.extend_from_slice(&self.input[from..run.span.start]);
            masked.extend_from_slice(sentinel);
            from = run.span.end;
        }
        masked.extend_from_slice(&self.input[from..]);
        masked
    }

    /// `written` is how many bytes came before the secret, if any write did.
    fn add(&mut self, secret: &'a [u8], form: Form, event: usize, written: Option<usize>) {
        let from = written.unwrap_or(0);
        let early_end = (from + form.bytes.len() - 1).min(self.input.len());
        let too_early = self.search(&form, 0..early_end, false);
        self.search(&form, from..self.input.len(), form.demanded);
        let pattern = |bytes, encoding, too_early| Pattern {
            secret,
            bytes,
            encoding,
            event,
            late: written.is_some(),
            demanded: false,
            too_early,
        };
        // Wrapped occurrences belong to a pattern of their own, which comes after this one.
        let wrapped = self.search_wrapped(&form, self.patterns.len() + 1, from);
        let wrapped_too_early = wrapped.iter().any(|found| found.span.start < from);
        let own = (!wrapped.is_empty()).then(|| {
            let encoding = Some(Encoding::Base64Wrapped);
            pattern(form.bytes.clone(), encoding, too_early || wrapped_too_early)
        });
        self.patterns
            .push(pattern(form.bytes, form.encoding, too_early));
        self.patterns.extend(own);
        self.occurrences.extend(wrapped);
    }

    /// The occurrences of `form` that meet a line break. None is demanded that starts before `from`.
    fn search_wrapped(&self, form: &Form, pattern: usize, from: usize) -> Vec<Occurrence> {
        let is_base64 = form.encoding.is_some_and(Encoding::is_base64);
        let margin = if is_base64 { BASE64_EDGES } else { 0 };
        let mut occurrences = Vec::new();
        for text in self
            .unwrapped
            .iter()
            .filter(|text| is_base64 || !text.only_base64)
        {
            for found in text.find_at_joints(&form.bytes, margin) {
                let span = text.in_input(found.clone());
                occurrences.push(Occurrence {
                    pattern,
                    reach: text.in_input(reach(form, &text.bytes, found)),
                    demanded: is_base64
                        && form.demanded
                        && span.start >= from
                        && wrapped::is_usual(&self.input, span.clone()),
                    overlap: Overlap::Alone,
                    span,
                });
            }
        }
        occurrences
    }

    /// Records each occurrence in `within`. Those that overlap each other become one.
    fn search(&mut self, form: &Form, within: Range<usize>, demanded: bool) -> bool {
        let (text, length) = (&self.input[..within.end], form.bytes.len());
        if within.len() < length {
            return false;
        }
        let finder = Finder::new(&form.bytes);
        let find = |from: usize| finder.find(&text[from..]).map(|at| from + at);
        let mut next = find(within.start);
        let found = next.is_some();
        while let Some(start) = next {
            let mut end = start + length;
            loop {
                next = find(end - length + 1);
                let Some(overlapping) = next.filter(|&at| at < end) else {
                    break;
                };
                // Following the period spares periodic text a search from each of its bytes.
                let period = &text[end..overlapping + length];
                while text[end..].starts_with(period) {
                    end += period.len();
                }
            }
            self.occurrences.push(Occurrence {
                pattern: self.patterns.len(),
                span: start..end,
                reach: reach(form, &self.input, start..end),
                demanded,
                overlap: match end - start == length {
                    true => Overlap::Alone,
                    false => Overlap::Crossing,
                },
            });
        }
        found
    }

    /// Works out how each occurrence overlaps the others, and the runs.
    fn arrange(&mut self) {
        self.occurrences.sort_by_key(|found| found.reach.start);
        let mut rest = self.occurrences.as_mut_slice();
        while let Some(first) = rest.first() {
            let mut span = first.reach.clone();
            let mut count = 0;
            while let Some(next) = rest.get(count).filter(|next| next.reach.start < span.end) {
                span.end = span.end.max(next.reach.end);
                count += 1;
            }
            let (cluster, later) = rest.split_at_mut(count);
            rest = later;
            classify(cluster, &span, &self.patterns);
            match self.runs.last_mut() {
                Some(run) if run.span.end == span.start => run.span.end = span.end,
                last => {
                    let (before, end) = last.map_or((0, 0), |r| (r.harmless_before, r.span.end));
                    self.runs.push(Run {
                        harmless_before: before + span.start - end,
                        span,
                    });
                }
            }
        }
    }
}

/// Sets `overlap` for occurrences that overlap each other, and together fill `span`.
fn classify(cluster: &mut [Occurrence], span: &Range<usize>, patterns: &[Pattern]) {
    let secret = |found: &Occurrence| patterns[found.pattern].secret;
    let one_secret = cluster.iter().all(|c| secret(c) == secret(&cluster[0]));
    let plain = |found: &&Occurrence| found.demanded && patterns[found.pattern].encoding.is_none();
    let shortest = cluster.iter().filter(plain).map(|c| secret(c).len()).min();
    let is_part = |found: &Occurrence| {
        patterns[found.pattern]
            .encoding
            .is_some_and(Encoding::is_part)
    };
    let is_whole = cluster
        .iter()
        .any(|c| c.demanded && !is_part(c) && c.reach == *span);
    for found in cluster {
        let pattern = &patterns[found.pattern];
        // To mask a whole secret says nothing of how its parts are masked alone.
        found.demanded &= !(is_whole && is_part(found));
        let contains = pattern.encoding.is_none() && shortest.is_some_and(|s| s < span.len());
        found.overlap = match found.overlap {
            Overlap::Alone if found.reach == *span && one_secret => Overlap::Alone,
            Overlap::Alone if found.reach == *span && contains => Overlap::Containing,
            Overlap::Alone | Overlap::Containing | Overlap::Crossing => Overlap::Crossing,
        };
    }
}

/// `span`, and for base64 the character on each side of it and any padding.
fn reach(form: &Form, input: &[u8], span: Range<usize>) -> Range<usize> {
    if !form.encoding.is_some_and(Encoding::is_base64) {
        return span;
    }
    let start = span.start - usize::from(input[..span.start].last().is_some_and(is_base64));
    let end = span.end + usize::from(input.get(span.end).is_some_and(is_base64));
    let padding = input[end..].iter().take(2).take_while(|&&b| b == b'=');
    start..end + padding.count()
}
