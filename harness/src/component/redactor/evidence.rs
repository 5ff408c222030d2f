//! Tells how a redactor broke a rule.

use super::{coverage::Pattern, output::Output};
use crate::{
    adapter::redactor::{Event, Released},
    component::{
        input::{failure, moment},
        literal::{show, show_from},
    },
    report::{Judgement, Mark, Moment},
};

/// A stream, and what the redactor made of it.
pub(super) struct Played<'a> {
    pub(super) events: &'a [Event],
    pub(super) released: Released,
    pub(super) output: Output,
}

/// `how_much` of `pattern`, or of some secret, is in the output, which should have been `ideal`.
pub(super) fn shown(
    played: &Played,
    ideal: &[u8],
    pattern: Option<&Pattern>,
    how_much: &str,
) -> Judgement {
    let Some(pattern) = pattern else {
        return differs(played, ideal, None, format!("{how_much} of a secret shows"));
    };
    let secret = show(pattern.secret);
    let note = match pattern.encoding {
        None => format!("{how_much} of the secret {secret} shows"),
        Some(encoding) => format!(
            "{how_much} of {} shows, which is the secret {secret} as {encoding}",
            show(&pattern.bytes)
        ),
    };
    differs(played, ideal, Some(pattern.event), note)
}

pub(super) fn not_as_stated(played: &Played, expected: &[u8]) -> Judgement {
    differs(
        played,
        expected,
        None,
        "the case states this output".to_owned(),
    )
}

pub(super) fn text_changed(played: &Played, ideal: &[u8]) -> Judgement {
    let note = "harmless text was lost, changed or masked, or something was added to it";
    differs(played, ideal, None, note.to_owned())
}

pub(super) fn depends_on_cuts(played: &Played, whole: &Played) -> Judgement {
    let note = "the expected output is the redactor's own, when these writes are joined into one";
    differs(played, &whole.output.joined, None, note.to_owned())
}

/// After `event`, the redactor still had `bytes`.
pub(super) fn held(played: &Played, event: usize, bytes: &[u8], expected: String) -> Judgement {
    let observed = format!("{} is still held", show(bytes));
    failure(timeline(played, event + 1, None), expected, observed, [])
}

fn differs(played: &Played, expected: &[u8], origin: Option<usize>, note: String) -> Judgement {
    let observed = &played.output.joined;
    let alike = expected.iter().zip(observed).take_while(|(a, b)| a == b);
    let at = alike.count();
    let mut steps = timeline(played, played.events.len(), origin);
    let closed = format!("closes, and releases {}", show(&played.released.closed));
    steps.push(moment(played.events.len() + 1, LANE, closed));
    failure(
        steps,
        show_from(expected, at),
        show_from(observed, at),
        [note],
    )
}

const LANE: &str = "stream";

/// The first `count` events. Of many, those at each end and the `origin` are told.
fn timeline(played: &Played, count: usize, origin: Option<usize>) -> Vec<Moment> {
    const AT_EACH_END: usize = 8;
    let mut released = played.released.written.iter();
    let mut steps = Vec::new();
    for (index, event) in played.events[..count].iter().enumerate() {
        let out = matches!(event, Event::Write(_))
            .then(|| released.next())
            .flatten();
        let told = index < AT_EACH_END || index + AT_EACH_END >= count || origin == Some(index);
        let text = match event {
            _ if !told && index == AT_EACH_END => "(some steps are left out)".to_owned(),
            _ if !told => continue,
            Event::Secret(secret) => format!("registers {}", show(secret)),
            Event::Write(bytes) => {
                let out = show(out.map_or(&[], |out| out));
                format!("takes {}, and releases {out}", show(bytes))
            }
        };
        steps.push(Moment {
            mark: (origin == Some(index)).then_some(Mark::Origin),
            ..moment(index + 1, LANE, text)
        });
    }
    steps
}
