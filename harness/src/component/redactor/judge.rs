//! Plays a stream into a redactor, and judges it by each rule that it puts to the test.
//!
//! | Rule | A stream puts it to the test when |
//! |---|---|
//! | `preserves-text` | it has a write. |
//! | `no-whole-secret` | a secret that was registered before the first write occurs. |
//! | `late-secret` | a secret that was registered later occurs after that point. |
//! | `containing-secret-whole` | a secret occurs with another inside it, and none across its ends. |
//! | `full-cover` | any secret occurs. |
//! | `encodings` | a form from the table below occurs. Each encoding has its own result. |
//! | `chunk-invariant` | two writes follow each other, and no secret occurs before it is registered. `run` also tries each cut in the first 256 bytes. |
//! | `bounded-hold-back` | after a secret and a write, a harmless byte lies further back than the longest form. |
//! | `tight-hold-back` | after a write, a harmless byte lies before any suffix that could become a secret. |

use memchr::memmem;

use super::{
    Encoding, STATED_SENTINEL, Stream,
    coverage::{Coverage, Occurrence, Overlap, Pattern},
    evidence::{self, Played},
    hold_back::{self, AfterWrite},
    is_write,
    output::Output,
    sentinel, starts_character,
};
use crate::{
    adapter::{
        Error, Redactor, Result,
        redactor::{Capabilities, Event, Released},
    },
    component::{Check, Judged, replace},
    report::Judgement,
    rules::{self, Rule},
};

/// There is a result for each rule that `stream`, which `declared` must admit, puts to the test.
///
/// Evidence costs more than judging does, so the failure of a `known` check gets none.
pub(crate) fn judge(
    stream: &Stream,
    redactor: &dyn Redactor,
    declared: &Capabilities,
    known: &[Check],
) -> Result<Vec<Judged>> {
    let coverage = Coverage::new(stream, &Encoding::declared(declared), declared.min_length);
    let played = play(&stream.events, redactor, declared)?;
    let ideal = played.output.is_ideal(&coverage);
    let intact = ideal || played.output.fits(&coverage, &[]);
    let harmless = coverage.harmless_before(coverage.input.len());
    let judge = Judge {
        control_held: match harmless {
            0 => passes_text(stream, redactor, declared)?,
            _ => intact || played.output.plain.len() * 2 >= harmless,
        },
        coverage: &coverage,
        played: &played,
        declared,
        known,
        ideal,
        intact,
    };

    let mut results = Vec::new();
    let mut find = |rule, path, judgement| results.push(Judged::new(rule, path, judgement));
    if let Some(expected) = &stream.expected {
        find(rules::REDACT_STATED_RESULT, None, judge.gives(expected));
    }
    if writes_anything(stream) {
        find(rules::PRESERVES_TEXT, None, judge.preserves_text());
    }
    for demand in Demand::made_by(&coverage) {
        let (rule, path) = demand.check();
        find(rule, path, judge.masks(demand));
    }
    let after_writes = hold_back::after_writes(stream, &coverage, declared);
    if let Some(judgement) = judge.bounded_hold_back(&after_writes) {
        find(rules::BOUNDED_HOLD_BACK, None, judgement);
    }
    if let Some(judgement) = judge.tight_hold_back(&after_writes) {
        find(rules::TIGHT_HOLD_BACK, None, judgement);
    }
    if is_cut(stream, &coverage) {
        let joined = recut(stream, |_| false);
        let whole = play(&joined, redactor, declared)?;
        let judgement = match played.output.reads_as(&whole.output) {
            true => judge.pass(),
            false => judge.fail((rules::CHUNK_INVARIANT, None), || {
                evidence::depends_on_cuts(&played, &whole)
            }),
        };
        find(rules::CHUNK_INVARIANT, None, judgement);
    }
    Ok(results)
}

/// The rules that `stream` puts to the test, for a redactor that declares the defaults.
pub(super) fn tested(stream: &Stream, coverage: &Coverage) -> Vec<&'static Rule> {
    let declared = Capabilities::default();
    let after_writes = hold_back::after_writes(stream, coverage, &declared);
    let beyond_bound =
        |write: &AfterWrite| coverage.harmless_before(write.bound(coverage, &declared)) > 0;
    let owes = after_writes
        .iter()
        .any(|write| write.must_have_output(coverage));
    let others = [
        (rules::PRESERVES_TEXT, writes_anything(stream)),
        (
            rules::BOUNDED_HOLD_BACK,
            after_writes.iter().any(beyond_bound),
        ),
        (rules::TIGHT_HOLD_BACK, owes),
        (rules::CHUNK_INVARIANT, is_cut(stream, coverage)),
    ];
    let others = others.into_iter().filter(|&(_, tested)| tested);
    let demands = Demand::made_by(coverage).map(|demand| demand.check().0);
    demands.chain(others.map(|(rule, _)| rule)).collect()
}

/// Compares the whole text with it written a byte at a time, and cut in two at each place.
pub(super) fn every_cut(
    stream: &Stream,
    redactor: &dyn Redactor,
    declared: &Capabilities,
) -> Result<Judgement> {
    /// How far into the text these cuts go. Each cut in two is a request.
    const REACH: usize = 256;
    let text = stream.text();
    let may_cut = |at: usize| at < REACH && (!declared.text_only || starts_character(text[at]));
    let in_two = (1..text.len()).filter(|&at| may_cut(at));
    let cuttings = in_two.map(|cut| recut(stream, |at| at == cut));
    let joined = recut(stream, |_| false);
    let whole = play(&joined, redactor, declared)?;
    for events in cuttings.chain([recut(stream, may_cut)]) {
        let played = play(&events, redactor, declared)?;
        if !played.output.reads_as(&whole.output) {
            return Ok(evidence::depends_on_cuts(&played, &whole));
        }
    }
    Ok(Judgement::Pass)
}

/// A rule, and the encoding that it is judged on.
type Checked = (&'static Rule, Option<&'static str>);

/// A rule that calls for certain occurrences to be masked.
#[derive(Clone, Copy, PartialEq)]
enum Demand {
    NoWholeSecret,
    ContainingWhole,
    FullCover,
    Late,
    Encoded(Encoding),
}

impl Demand {
    fn made_by(coverage: &Coverage) -> impl Iterator<Item = Self> {
        let plain = [
            Self::NoWholeSecret,
            Self::ContainingWhole,
            Self::FullCover,
            Self::Late,
        ];
        let encoded = Encoding::ALL.iter().copied().map(Self::Encoded);
        plain.into_iter().chain(encoded).filter(|demand| {
            coverage.demanded().any(|pattern| demand.is_about(pattern))
                && (*demand != Self::ContainingWhole || demand.hidden(coverage).next().is_some())
        })
    }

    fn check(self) -> Checked {
        match self {
            Self::NoWholeSecret => (rules::NO_WHOLE_SECRET, None),
            Self::ContainingWhole => (rules::CONTAINING_SECRET_WHOLE, None),
            Self::FullCover => (rules::FULL_COVER, None),
            Self::Late => (rules::LATE_SECRET, None),
            Self::Encoded(encoding) => (rules::ENCODINGS, Some(encoding.as_str())),
        }
    }

    fn is_about(self, pattern: &Pattern) -> bool {
        match self {
            Self::NoWholeSecret => pattern.encoding.is_none() && !pattern.late,
            Self::Late => pattern.encoding.is_none() && pattern.late,
            Self::Encoded(encoding) => pattern.encoding == Some(encoding),
            Self::ContainingWhole | Self::FullCover => true,
        }
    }

    /// The occurrences of which no byte may show.
    fn hidden<'a>(self, coverage: &'a Coverage) -> impl Iterator<Item = &'a Occurrence> {
        coverage.occurrences.iter().filter(move |found| {
            let is_judged = match self {
                Self::NoWholeSecret => false,
                Self::ContainingWhole => found.overlap == Overlap::Containing,
                Self::FullCover => true,
                Self::Late | Self::Encoded(_) => found.overlap == Overlap::Alone,
            };
            is_judged && found.demanded && self.is_about(&coverage.patterns[found.pattern])
        })
    }
}

struct Judge<'a> {
    coverage: &'a Coverage<'a>,
    played: &'a Played<'a>,
    declared: &'a Capabilities,
    known: &'a [Check],
    /// No byte of any run shows, and the text is intact.
    ideal: bool,
    /// The harmless text is all there, and nothing else was added.
    intact: bool,
    /// The control: the redactor lets harmless text through, most of it at least.
    control_held: bool,
}

impl Judge<'_> {
    fn pass(&self) -> Judgement {
        match self.control_held {
            true => Judgement::Pass,
            false => Judgement::Inconclusive(
                "the redactor let little or no harmless text through".into(),
            ),
        }
    }

    fn fail(&self, check: Checked, evidence: impl FnOnce() -> Judgement) -> Judgement {
        let mut known = self.known.iter();
        match known.any(|known| (known.rule, known.path.as_deref()) == check) {
            true => Judgement::Fail(Box::default()),
            false => evidence(),
        }
    }

    /// As [`fail`](Self::fail), unless damaged text could be the only reason why the rule seems broken.
    fn fail_if_intact(&self, check: Checked, evidence: impl FnOnce() -> Judgement) -> Judgement {
        match self.intact {
            true => self.fail(check, evidence),
            false => Judgement::Inconclusive(format!(
                "the output breaks `{}`, so it cannot be lined up with the input",
                rules::PRESERVES_TEXT.id
            )),
        }
    }

    fn ideal_output(&self) -> Vec<u8> {
        self.coverage.masked(self.declared.sentinel.as_bytes())
    }

    fn preserves_text(&self) -> Judgement {
        match self.intact {
            true => self.pass(),
            false => self.fail((rules::PRESERVES_TEXT, None), || {
                evidence::text_changed(self.played, &self.ideal_output())
            }),
        }
    }

    fn masks(&self, demand: Demand) -> Judgement {
        let (coverage, output) = (self.coverage, &self.played.output);
        // With no sentinel between them, harmless pieces can join to spell a secret.
        if self.ideal && output.masks.len() == coverage.runs.len() {
            return self.pass();
        }
        let shown_whole = coverage.demanded().find(|pattern| {
            demand != Demand::ContainingWhole
                && demand.is_about(pattern)
                && !pattern.too_early
                && memmem::find(&output.joined, &pattern.bytes).is_some()
        });
        if let Some(pattern) = shown_whole {
            return self.fail(demand.check(), || {
                evidence::shown(self.played, &self.ideal_output(), Some(pattern), "all")
            });
        }
        let hidden: Vec<_> = demand.hidden(coverage).collect();
        let hides = |hidden: &[&Occurrence]| {
            let spans =
                Vec::from_iter(hidden.iter().flat_map(|found| coverage.hidden_spans(found)));
            match self.intact {
                true => spans.is_empty() || output.fits(coverage, &spans),
                false => spans.is_empty() || output.avoids(coverage, &spans),
            }
        };
        if hides(&hidden) {
            return self.pass();
        }
        self.fail_if_intact(demand.check(), || {
            // Finding the one that shows takes a pass for each, which only a shrunk case is worth.
            const FEW: usize = 8;
            let mut places = (0..hidden.len()).filter(|_| hidden.len() <= FEW);
            let shown = places.find(|&last| !hides(&hidden[..=last]));
            let pattern = shown.map(|index| &coverage.patterns[hidden[index].pattern]);
            evidence::shown(self.played, &self.ideal_output(), pattern, "part")
        })
    }

    fn gives(&self, expected: &[u8]) -> Judgement {
        let stated = Output::new(&Released::new(Vec::new(), expected), STATED_SENTINEL);
        match self.played.output.reads_as(&stated) {
            // The stated output is its own control.
            true => Judgement::Pass,
            false => {
                let expected =
                    replace(expected, STATED_SENTINEL, self.declared.sentinel.as_bytes());
                evidence::not_as_stated(self.played, &expected)
            }
        }
    }

    fn bounded_hold_back(&self, after_writes: &[AfterWrite]) -> Option<Judgement> {
        let mut tested = false;
        for (write, &out) in after_writes.iter().zip(&self.played.output.out_after) {
            if tested && out >= self.coverage.harmless_before(write.end) {
                continue;
            }
            let bound = write.bound(self.coverage, self.declared);
            let due = self.coverage.harmless_before(bound);
            tested |= due > 0;
            if out < due {
                let longest = write.longest;
                let expected = format!(
                    "at least {due} harmless bytes are out, as no form of a secret is longer than {longest}"
                );
                return Some(self.held(rules::BOUNDED_HOLD_BACK, write, out, expected));
            }
        }
        tested.then(|| self.pass())
    }

    fn tight_hold_back(&self, after_writes: &[AfterWrite]) -> Option<Judgement> {
        for (write, &out) in after_writes.iter().zip(&self.played.output.out_after) {
            let first_held = self.coverage.harmless_at(out);
            if first_held < write.end && !write.is_live(self.coverage, first_held) {
                let expected = "only what could still become a secret is held".to_owned();
                return Some(self.held(rules::TIGHT_HOLD_BACK, write, out, expected));
            }
        }
        let tested = after_writes
            .iter()
            .any(|p| p.must_have_output(self.coverage));
        tested.then(|| self.pass())
    }

    fn held(
        &self,
        rule: &'static Rule,
        write: &AfterWrite,
        out: usize,
        expected: String,
    ) -> Judgement {
        let held = &self.coverage.input[self.coverage.harmless_at(out)..write.end];
        self.fail_if_intact((rule, None), || {
            evidence::held(self.played, write.event, held, expected)
        })
    }
}

fn play<'a>(
    events: &'a [Event],
    redactor: &dyn Redactor,
    declared: &Capabilities,
) -> Result<Played<'a>> {
    let released = redactor.redact(events)?;
    let writes = events.iter().filter(|event| is_write(event)).count();
    if released.written.len() != writes {
        return Err(Error::Broken(format!(
            "`written` has {} entries for {writes} writes. Likely cause: it needs one for \
             each write, even an empty one, and none for a secret. See docs/protocol.md.",
            released.written.len()
        )));
    }
    Ok(Played {
        events,
        output: Output::new(&released, declared.sentinel.as_bytes()),
        released,
    })
}

/// The control for a stream with no harmless text: with the same secrets, some gets through.
fn passes_text(stream: &Stream, redactor: &dyn Redactor, declared: &Capabilities) -> Result<bool> {
    const CANDIDATES: &[u8] = b".,:;#@<>|^`{}?&$ ";
    let harmless = CANDIDATES.chunks(1).find(|&byte| {
        !sentinel::text_is_confusable(byte, declared.sentinel.as_bytes())
            && stream.secrets().all(|secret| secret != byte)
    });
    let Some(harmless) = harmless else {
        return Ok(false);
    };
    let secrets = stream.events.iter().filter(|event| !is_write(event));
    let events: Vec<_> = secrets
        .cloned()
        .chain([Event::Write(harmless.into())])
        .collect();
    Ok(play(&events, redactor, declared)?.output.joined == harmless)
}

fn writes_anything(stream: &Stream) -> bool {
    stream.events.iter().any(is_write)
}

/// Whether writes could be joined, without changing what a redactor is free to mask.
fn is_cut(stream: &Stream, coverage: &Coverage) -> bool {
    let in_a_row = |pair: &[Event]| pair.iter().all(is_write);
    stream.events.windows(2).any(in_a_row) && !coverage.patterns.iter().any(|p| p.too_early)
}

/// The same secrets and text, cut before each byte that `cuts` picks and nowhere else.
fn recut(stream: &Stream, cuts: impl Fn(usize) -> bool) -> Vec<Event> {
    let mut events = Vec::new();
    let mut written = 0;
    for group in stream.events.chunk_by(|a, b| is_write(a) && is_write(b)) {
        let mut piece = Vec::new();
        for event in group {
            let Event::Write(bytes) = event else {
                events.push(event.clone());
                continue;
            };
            let mut from = 0;
            for at in (0..bytes.len()).filter(|at| cuts(written + at)) {
                piece.extend_from_slice(&bytes[from..at]);
                events.push(Event::Write(std::mem::take(&mut piece).into()));
                from = at;
            }
            piece.extend_from_slice(&bytes[from..]);
            written += bytes.len();
        }
        if is_write(&group[0]) {
            events.push(Event::Write(piece.into()));
        }
    }
    events
}
