//! Finds a form of a secret across the line breaks of wrapped base64.

use std::ops::Range;

use memchr::memmem::Finder;

/// The widths at which OpenSSL, and MIME and coreutils, wrap.
pub(crate) const WIDTHS: [usize; 2] = [64, 76];
/// A run of this many base64 characters may be a wrapped line. Ruby wraps here.
const SHORTEST_LINE: usize = 60;

/// A stream's input, with some runs of blanks left out.
pub(super) struct Unwrapped {
    pub(super) bytes: Vec<u8>,
    /// The place in the input of each of `bytes`.
    places: Vec<usize>,
    /// The places in `bytes` at which blanks were left out.
    joints: Vec<usize>,
    /// Only a base64 form may be masked across these blanks.
    pub(super) only_base64: bool,
}

impl Unwrapped {
    /// The ways to join the lines of `input` that a redactor is free to use. It may look for base64
    /// across any line end, and for any form across the blanks after a full line of base64.
    pub(super) fn all(input: &[u8]) -> Vec<Self> {
        let has_line_end = |blanks: Range<usize>| input[blanks].contains(&b'\n');
        let follows_line = |blanks: Range<usize>| line_before(input, blanks.start) >= SHORTEST_LINE;
        let ways = [
            Self::new(input, true, has_line_end),
            Self::new(input, false, follows_line),
        ];
        ways.into_iter()
            .filter(|way| !way.joints.is_empty())
            .collect()
    }

    fn new(input: &[u8], only_base64: bool, leaves_out: impl Fn(Range<usize>) -> bool) -> Self {
        let (mut places, mut joints) = (Vec::new(), Vec::new());
        for (run, is_blank) in runs(input, 0..input.len()) {
            match is_blank && leaves_out(run.clone()) {
                true => joints.push(places.len()),
                false => places.extend(run),
            }
        }
        Self {
            bytes: places.iter().map(|&place| input[place]).collect(),
            places,
            joints,
            only_base64,
        }
    }

    /// How many of `bytes` come before `place` in the input.
    pub(super) fn count_before(&self, place: usize) -> usize {
        self.places.partition_point(|&kept| kept < place)
    }

    /// The stretch of the input that a stretch of `bytes`, which is not empty, comes from.
    pub(super) fn in_input(&self, span: Range<usize>) -> Range<usize> {
        self.places[span.start]..self.places[span.end - 1] + 1
    }

    /// The occurrences of `form` in `bytes` that have a joint in them, or within `margin` of them.
    pub(super) fn find_at_joints(&self, form: &[u8], margin: usize) -> Vec<Range<usize>> {
        let finder = Finder::new(form);
        let (mut found, mut from) = (Vec::new(), 0);
        while let Some(start) = finder.find(&self.bytes[from..]).map(|at| from + at) {
            let next = self
                .joints
                .partition_point(|&joint| joint + margin <= start);
            let Some(&joint) = self.joints.get(next) else {
                break;
            };
            let earliest = (joint + 1).saturating_sub(form.len() + margin);
            found.extend((start >= earliest).then_some(start..start + form.len()));
            from = earliest.max(start + 1);
        }
        found
    }
}

/// Whether `span` has line breaks, and all of them are where the common tools put them.
pub(super) fn is_usual(input: &[u8], span: Range<usize>) -> bool {
    let mut breaks = runs(input, span)
        .filter(|(_, is_blank)| *is_blank)
        .peekable();
    breaks.peek().is_some()
        && breaks.all(|(run, _)| {
            let width = line_before(input, run.start);
            WIDTHS.contains(&width) && matches!(&input[run], b"\n" | b"\r\n")
        })
}

/// The runs of blanks and of other bytes in `span`, each with whether it is of blanks.
pub(super) fn runs(input: &[u8], span: Range<usize>) -> impl Iterator<Item = (Range<usize>, bool)> {
    let mut end = span.start;
    let alike = |a: &u8, b: &u8| a.is_ascii_whitespace() == b.is_ascii_whitespace();
    input[span].chunk_by(alike).map(move |run| {
        end += run.len();
        (end - run.len()..end, run[0].is_ascii_whitespace())
    })
}

pub(super) fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/-_".contains(byte)
}

/// How many base64 characters come just before `place`.
fn line_before(input: &[u8], place: usize) -> usize {
    input[..place]
        .iter()
        .rev()
        .take_while(|byte| is_base64(byte))
        .count()
}
