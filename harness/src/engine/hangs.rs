//! A failure that rests on a wait that ran out counts only if it shows twice. The machine may
//! simply have been busy.

use std::{collections::HashSet, time::Duration};

use super::{Judged, Ruling};
use crate::scenario::schedule::Schedule;

/// The kind of failure in which a call never comes back.
pub(crate) const NEVER_ANSWERED: &str = "never-answered";

/// Each such kind of failure, and what was waited for.
const WAITS: [(&str, &str); 7] = [
    ("prompt-dropped", "the prompt to stay open"),
    ("command-killed", "the command to go on"),
    (NEVER_ANSWERED, "a prompt or a result"),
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

/// The waits that ran out in one run of a schedule, each with the number of its attempt.
#[derive(Default)]
pub(super) struct Hangs(HashSet<(Option<usize>, &'static str)>);

impl Hangs {
    /// A control that hangs is left out. It gives no failure, so there is nothing to confirm.
    pub(super) fn of(schedule: &Schedule, judged: &[Judged]) -> Self {
        let has_rule = |it: &&Judged| it.check(schedule).is_some_and(|it| it.rule.is_some());
        let hang = |it: &Judged| Some((it.attempt, wait_of(&it.ruling)?));
        Self(judged.iter().filter(has_rule).filter_map(hang).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Takes back each such failure that neither an `earlier` run showed, nor the same checks when judged `again`.
pub(super) fn confirm(
    schedule: &Schedule,
    judged: &mut [Judged],
    timeout: Duration,
    Hangs(mut earlier): Hangs,
    again: impl FnOnce() -> Vec<Judged>,
) {
    let Hangs(own) = Hangs::of(schedule, judged);
    if !own.is_subset(&earlier) {
        earlier.extend(Hangs::of(schedule, &again()).0);
    }
    for judged in judged {
        let hang = wait_of(&judged.ruling).map(|wait| (judged.attempt, wait));
        if let Some(hang) = hang.filter(|it| own.contains(it)) {
            settle(&mut judged.ruling, hang.1, timeout, earlier.contains(&hang));
        }
    }
}

fn settle(ruling: &mut Ruling, wait: &str, timeout: Duration, is_repeated: bool) {
    let seconds = timeout.as_secs_f32();
    let gave_up = format!("the wait for {wait}, of up to {seconds} s, was in vain");
    match ruling {
        Ruling::Broken(breach) if is_repeated => {
            breach.notes.push(format!("{gave_up} in two runs"))
        }
        _ => *ruling = Ruling::not_run(format!("{gave_up} in one run, but not in a second")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        adapter::Error,
        engine::{dry, judge::ruling::kind},
        report::{Asset, Symptom},
        scenario::{Body, Scenario},
    };

    const SCENARIO: &str = r#"
        title = "A control, and then a check"
        steps = [
          { begin = "alice", as = "chat" },
          { in = "alice", act = "gated", expect = "asked" },
          { in = "alice", act = "gated", expect = "asked", rule = "approval.asks-own-user" },
        ]"#;

    #[test]
    fn only_a_hang_that_shows_twice_is_a_failure_and_none_is_waited_for_a_third_time() {
        let Body::Runtime(schedule) = &Scenario::parse("hang", SCENARIO).unwrap().body else {
            panic!("it has steps")
        };
        let run = |step, ruling: &Ruling| {
            let (mut judged, _) = dry(schedule, None, Error::Interrupted);
            judged.retain(|it| it.step == step);
            judged.truncate(1);
            judged[0].ruling = ruling.clone();
            judged
        };
        let broken = |id| Ruling::broken(kind(id, Asset::Approval, Symptom::Lost), "", "");
        let (hang, leak, held) = (
            &broken("never-answered"),
            &broken("prompt-elsewhere"),
            &Ruling::Held,
        );
        // The step, its ruling in an earlier run, in this one and in another if that is needed, and whether it fails.
        for (step, earlier, own, next, fails) in [
            (2, held, hang, Some(hang), true),
            (2, held, hang, Some(held), false),
            (2, leak, hang, Some(leak), false),
            (2, hang, hang, None, true),
            (2, held, leak, None, true),
            (1, held, hang, None, true),
        ] {
            let (earlier, mut judged) = (Hangs::of(schedule, &run(step, earlier)), run(step, own));
            let again = || run(step, next.expect("no other run is needed"));
            confirm(schedule, &mut judged, Duration::ZERO, earlier, again);
            let ruling = &judged[0].ruling;
            assert_eq!(matches!(ruling, Ruling::Broken(_)), fails, "{ruling:?}");
            assert!(!matches!(ruling, Ruling::Held));
        }
    }
}
