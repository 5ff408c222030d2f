//! Where the secrets lie in a stream's input.

use std::ops::Range;

use memchr::memmem::Finder;

use super::{Encoding, Stream, forms};
use crate::adapter::redactor::Event;

/// A stream's input, and every occurrence in it of every form of every secret.
pub(super) struct Coverage<'a> {
    pub(super) input: Vec<u8>,
    pub(super) patterns: Vec<Pattern<'a>>,
    pub(super) occurrences: Vec<Occurrence>,
    /// The stretches that may be masked, in order and apart. All else is harmless.
    pub(super) runs: Vec<Run>,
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
    pub(super) company: Company,
}

/// How an occurrence lies among the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Company {
    /// No other secret touches it.
    Alone,
    /// Another secret lies inside it, and none crosses its ends.
    Containing,
    /// It lies inside or across another, where sound designs pick different winners.
    Tangled,
}

pub(super) struct Run {
    pub(super) span: Range<usize>,
    /// How many harmless bytes come before it.
    pub(super) harmless_before: usize,
}

impl<'a> Coverage<'a> {
    pub(super) fn new(stream: &'a Stream, encodings: &[Encoding]) -> Self {
        let mut coverage = Self {
            input: stream.text(),
            patterns: Vec::new(),
            occurrences: Vec::new(),
            runs: Vec::new(),
        };
        let mut written = None;
        for (index, event) in stream.events.iter().enumerate() {
            match event {
                Event::Write(bytes) => *written.get_or_insert(0) += bytes.len(),
                Event::Secret(secret) => {
                    for form in forms::of(secret, encodings) {
                        coverage.add(secret, form, index, written);
                    }
                }
            }
        }
        coverage.arrange();
        coverage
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
    fn add(&mut self, secret: &'a [u8], form: forms::Form, event: usize, written: Option<usize>) {
        let from = written.unwrap_or(0);
        let early_end = (from + form.bytes.len() - 1).min(self.input.len());
        let too_early = self.search(&form, 0..early_end, false);
        let in_time = self.search(&form, from..self.input.len(), form.demanded);
        self.patterns.push(Pattern {
            secret,
            encoding: form.encoding,
            event,
            late: written.is_some(),
            demanded: in_time && form.demanded,
            too_early,
            bytes: form.bytes,
        });
    }

    /// Records each occurrence in `within`. Those that overlap each other become one, tangled.
    fn search(&mut self, form: &forms::Form, within: Range<usize>, demanded: bool) -> bool {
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
                reach: match form.encoding {
                    Some(Encoding::Base64) => with_shared_characters(&self.input, start..end),
                    _ => start..end,
                },
                demanded,
                company: match end - start == length {
                    true => Company::Alone,
                    false => Company::Tangled,
                },
            });
        }
        found
    }

    /// Works out each occurrence's company, and the runs.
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
            settle(cluster, &span, &self.patterns);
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

/// Settles the company of occurrences that overlap each other, and together fill `span`.
fn settle(cluster: &mut [Occurrence], span: &Range<usize>, patterns: &[Pattern]) {
    let secret = |found: &Occurrence| patterns[found.pattern].secret;
    let one_secret = cluster.iter().all(|c| secret(c) == secret(&cluster[0]));
    let plain = |found: &&Occurrence| found.demanded && patterns[found.pattern].encoding.is_none();
    let shortest = cluster.iter().filter(plain).map(|c| secret(c).len()).min();
    for found in cluster {
        let pattern = &patterns[found.pattern];
        let contains = pattern.encoding.is_none() && shortest.is_some_and(|s| s < span.len());
        found.company = match found.company {
            Company::Alone if found.reach == *span && one_secret => Company::Alone,
            Company::Alone if found.reach == *span && contains => Company::Containing,
            _ => Company::Tangled,
        };
    }
}

/// Widens `span` by the base64 character on each side of it, and by any padding.
fn with_shared_characters(input: &[u8], span: Range<usize>) -> Range<usize> {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
    let start = span.start - usize::from(input[..span.start].last().is_some_and(is_base64));
    let end = span.end + usize::from(input.get(span.end).is_some_and(is_base64));
    let padding = input[end..].iter().take(2).take_while(|&&b| b == b'=');
    start..end + padding.count()
}
