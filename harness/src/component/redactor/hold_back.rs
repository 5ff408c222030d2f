//! Whether harmless bytes came out soon enough.

use memchr::memrchr_iter;

use super::{
    Encoding, Stream,
    coverage::{Coverage, Pattern},
    length, starts_character,
};
use crate::adapter::redactor::{Capabilities, Event};

/// A stream just after one of its writes.
pub(super) struct Pause<'a> {
    /// The write's place among the events.
    pub(super) event: usize,
    /// How many bytes have been written.
    pub(super) end: usize,
    /// The length of the longest form so far, as the redactor counts.
    pub(super) longest: usize,
    /// The forms of the secrets that have been registered.
    patterns: &'a [Pattern<'a>],
}

/// A base64 form can be this much longer, with its shared characters and padding.
const BASE64_EDGES: usize = 4;

pub(super) fn pauses<'a>(
    stream: &Stream,
    coverage: &'a Coverage,
    declared: &Capabilities,
) -> Vec<Pause<'a>> {
    let (mut end, mut longest, mut known) = (0, 0, 0);
    let mut pauses = Vec::new();
    for (event, kind) in stream.events.iter().enumerate() {
        let Event::Write(bytes) = kind else { continue };
        while let Some(pattern) = coverage.patterns.get(known).filter(|p| p.event < event) {
            let edges = BASE64_EDGES * usize::from(pattern.encoding == Some(Encoding::Base64));
            longest = longest.max(length(&pattern.bytes, declared) + edges);
            known += 1;
        }
        end += bytes.len();
        pauses.push(Pause {
            event,
            end,
            longest,
            patterns: &coverage.patterns[..known],
        });
    }
    pauses
}

impl Pause<'_> {
    /// The place from which the redactor may hold everything.
    pub(super) fn bound(&self, coverage: &Coverage, declared: &Capabilities) -> usize {
        // With no secret yet, the rule has no length to bound it by.
        if self.longest == 0 {
            return 0;
        }
        let back = |from: usize| {
            if !declared.text_only {
                return from.saturating_sub(self.longest);
            }
            let starts = (0..from).filter(|&at| starts_character(coverage.input[at]));
            starts.rev().nth(self.longest - 1).unwrap_or(0)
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
        let written = &coverage.input[..self.end];
        self.patterns.iter().any(|pattern| {
            let earliest = self.end.saturating_sub(pattern.bytes.len());
            let mut starts = (earliest..=place).rev();
            starts.any(|at| {
                written[at] == pattern.bytes[0] && pattern.bytes.starts_with(&written[at..])
            })
        })
    }

    /// Whether any harmless byte must be out by now, if only a live suffix is held.
    pub(super) fn owes_something(&self, coverage: &Coverage) -> bool {
        let first = coverage.harmless_at(0);
        first < self.end && !self.is_live(coverage, first)
    }
}
