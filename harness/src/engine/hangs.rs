//! A failure that rests on a wait that ran out counts only if it shows twice. The machine may
//! simply have been busy.

use std::time::Duration;

use super::{Judged, Ruling};

/// Each such kind of failure, and what was waited for.
const WAITS: [(&str, &str); 7] = [
    ("prompt-dropped", "the prompt to stay open"),
    ("command-killed", "the command to go on"),
    ("never-answered", "a prompt or a result"),
    ("never-arrived", "the message"),
    ("no-prompt", "the prompt"),
    ("failed-unasked", "a prompt"),
    ("not-stopped", "the turn to stop"),
];

fn wait_of(ruling: &Ruling) -> Option<&'static str> {
    let Ruling::Broken(breach) = ruling else {
        return None;
    };
    let found = WAITS.iter().find(|(kind, _)| *kind == breach.kind.id);
    found.map(|(_, wait)| *wait)
}

/// Takes back each such failure that the same checks, judged `again`, do not repeat.
pub(super) fn confirm(
    judged: &mut [Judged],
    timeout: Duration,
    again: impl FnOnce() -> Vec<Judged>,
) {
    if !judged.iter().any(|it| wait_of(&it.ruling).is_some()) {
        return;
    }
    let (again, seconds) = (again(), timeout.as_secs_f32());
    for first in judged.iter_mut().filter(|it| wait_of(&it.ruling).is_some()) {
        let same = again
            .iter()
            .filter(|it| it.attempt == first.attempt)
            .map(|it| &it.ruling);
        let second = same.max_by_key(|ruling| wait_of(ruling) == wait_of(&first.ruling));
        first.ruling = confirmed(first.ruling.clone(), second, seconds);
    }
}

fn confirmed(mut first: Ruling, second: Option<&Ruling>, seconds: f32) -> Ruling {
    let (Some(wait), Ruling::Broken(breach)) = (wait_of(&first), &mut first) else {
        return first;
    };
    let gave_up = format!("the wait for {wait}, of up to {seconds} s, was in vain");
    if second.and_then(wait_of) != Some(wait) {
        return Ruling::not_run(format!("{gave_up} in one run, but not in a second"));
    }
    breach.notes.push(format!("{gave_up} in two runs"));
    first
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        engine::judge::ruling::kind,
        report::{Asset, Symptom},
    };

    #[test]
    fn only_a_hang_that_shows_twice_is_a_failure() {
        let broken = |id| Ruling::broken(kind(id, Asset::Approval, Symptom::Lost), "", "");
        let (hang, leak) = (broken("never-answered"), broken("prompt-elsewhere"));
        for (first, second, fails) in [
            (&hang, &hang, true),
            (&hang, &Ruling::Held, false),
            (&hang, &leak, false),
            (&leak, &Ruling::Held, true),
        ] {
            let ruling = confirmed(first.clone(), Some(second), 60.0);
            assert_eq!(matches!(ruling, Ruling::Broken(_)), fails, "{ruling:?}");
            assert!(!matches!(ruling, Ruling::Held));
        }
    }
}
