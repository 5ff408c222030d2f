//! Whether harmless bytes came out soon enough.

use memchr::memrchr_iter;

use super::{
    Encoding, Stream,
    coverage::{BASE64_EDGES, Coverage, Pattern},
    length, starts_character,
};
use crate::adapter::redactor::{Capabilities, Event};

/// A stream just after one of its writes.
pub(super) struct AfterWrite<'a> {
    /// The write's place among the events.
    pub(super) event: usize,
    /// How many bytes have been written.
    pub(super) end: usize,
    /// The length of the longest form so far, as the redactor counts.
    pub(super) longest: usize,
    /// The forms of the secrets that have been registered.
    patterns: &'a [Pattern<'a>],
}

pub(super) fn after_writes<'a>(
    stream: &Stream,
    coverage: &'a Coverage,
    declared: &Capabilities,
) -> Vec<AfterWrite<'a>> {
    let (mut end, mut longest, mut known) = (0, 0, 0);
    let mut after_writes = Vec::new();
    for (event, kind) in stream.events.iter().enumerate() {
        let Event::Write(bytes) = kind else { continue };
        while let Some(pattern) = coverage.patterns.get(known).filter(|p| p.event < event) {
            let edges =
                BASE64_EDGES * usize::from(pattern.encoding.is_some_and(Encoding::is_base64));
            longest = longest.max(length(&pattern.bytes, declared) + edges);
            known += 1;
        }
        end += bytes.len();
        after_writes.push(AfterWrite {
            event,
            end,
            longest,
            patterns: &coverage.patterns[..known],
        });
    }
    after_writes
}

impl AfterWrite<'_> {
    /// The place from which the redactor may hold everything.
    pub(super) fn bound(&self, coverage: &Coverage, declared: &Capabilities) -> usize {
        // With no secret yet, the rule has no length to bound it by.
        if self.longest == 0 {
            return 0;
        }
        let back_in = |text: &[u8], from: usize| {
            if !declared.text_only {
                return from.saturating_sub(self.longest);
            }
            let starts = (0..from).filter(|&at| starts_character(text[at]));
            starts.rev().nth(self.longest - 1).unwrap_or(0)
        };
        let back = |from: usize| {
            let unwrapped = coverage
                .unwrapped
                .iter()
                .filter(|text| text.count_before(from) > 0);
            let places = unwrapped.map(|text| {
                let start = back_in(&text.bytes, text.count_before(from));
                text.in_input(start..start + 1).start
            });
            places.fold(back_in(&coverage.input, from), usize::min)
        };
        let line_start = |from: usize| {
            let mut starts = memrchr_iter(b'\n', &coverage.input[..from]).map(|at| at + 1);
            // A line feed inside a secret may never reach the line buffer.
            let harmless = |&start: &usize| {
                coverage.harmless_before(start) > coverage.harmless_before(start - 1)
            };
            starts.find(harmless).unwrap_or(0)
        };
        if declared.line_buffered {
            // The line buffer may stand before the matcher or after it.
            back(line_start(self.end)).min(line_start(back(self.end)))
        } else {
            back(self.end)
        }
    }

    /// Whether the byte at `place` belongs to a secret that later input might complete.
    pub(super) fn is_live(&self, coverage: &Coverage, place: usize) -> bool {
        // Whether a suffix of `written`, which starts before `limit`, is the start of `form`.
        let starts = |form: &[u8], written: &[u8], limit: usize| {
            let mut starts = (written.len().saturating_sub(form.len())..limit).rev();
            starts.any(|at| written[at] == form[0] && form.starts_with(&written[at..]))
        };
        self.patterns.iter().any(
            |Pattern {
                 bytes, encoding, ..
             }| {
                let is_base64 = encoding.is_some_and(Encoding::is_base64);
                let mut unwrapped = coverage
                    .unwrapped
                    .iter()
                    .filter(|text| is_base64 || !text.only_base64);
                starts(bytes, &coverage.input[..self.end], place + 1)
                    || unwrapped.any(|text| {
                        let written = &text.bytes[..text.count_before(self.end)];
                        starts(bytes, written, text.count_before(place + 1))
                    })
            },
        )
    }

    /// Whether any harmless byte must be out by now, if only a live suffix is held.
    pub(super) fn must_have_output(&self, coverage: &Coverage) -> bool {
        let first = coverage.harmless_at(0);
        first < self.end && !self.is_live(coverage, first)
    }
}
