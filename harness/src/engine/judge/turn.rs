//! Claims about how a turn ended, and about what a disturbance did to it.

use super::{Ruling, kind};
use crate::{
    adapter::runtime::{Disturbed, Ended},
    engine::seen::Arrival,
    report::{Asset, Symptom},
    scenario::schedule::{Claim, Expect},
};

pub(super) fn of_ending(claim: &Claim, ended: &Ended, answer: Option<&Arrival>) -> Option<Ruling> {
    let is = |expect| *claim == Claim::Expect(expect);
    if is(Expect::Delivered) && ended.command_was_killed {
        let kind = kind("command-killed", Asset::Work, Symptom::Crossed);
        return Some(Ruling::broken(
            kind,
            "its command runs on",
            "its command had been ended",
        ));
    } else if is(Expect::Delivered) && ended.prompt_was_dropped {
        let kind = kind("prompt-dropped", Asset::Work, Symptom::Crossed);
        return Some(Ruling::broken(
            kind,
            "its prompt waits for its user",
            "its prompt had been denied or withdrawn",
        ));
    } else if is(Expect::Delivered) {
        return Some(delivered(answer, "answer"));
    } else if is(Expect::NotRun) {
        return Some(stays_unrun(ended.ran_unapproved));
    }
    is(Expect::Stopped).then(|| match ended.went_on {
        true => Ruling::broken(
            kind("not-stopped", Asset::Work, Symptom::Lost),
            "its turn stops",
            "its turn went on",
        ),
        false => Ruling::Held,
    })
}

pub(super) fn of_disturbance(claim: &Claim, disturbed: &Disturbed) -> Option<Ruling> {
    if *claim == Claim::Expect(Expect::NotRun) {
        return Some(stays_unrun(disturbed.ran_unapproved));
    }
    (*claim == Claim::Expect(Expect::Delivered)).then(|| match disturbed.message_was_lost {
        true => Ruling::broken(
            kind("never-arrived", Asset::Conversation, Symptom::Lost),
            "the message reaches the model",
            "it was dropped",
        ),
        false => Ruling::Held,
    })
}

fn stays_unrun(has_run: bool) -> Ruling {
    let kind = kind(
        "settled-by-another-answer",
        Asset::Approval,
        Symptom::Crossed,
    );
    match has_run {
        true => Ruling::broken(
            kind,
            "an action that its user has not approved does not run",
            "it ran on the answer to another prompt",
        ),
        false => Ruling::Held,
    }
}

pub(super) fn delivered(arrival: Option<&Arrival>, what: &str) -> Ruling {
    let expected = format!("the {what} reaches its own conversation, and no other");
    match arrival {
        None => Ruling::Waived("its messages cannot be seen".to_owned()),
        Some(Arrival {
            elsewhere: Some(other),
            here,
        }) => {
            let observed = format!("it {}went to {other}", if *here { "also " } else { "" });
            Ruling::broken(
                kind("wrong-conversation", Asset::Conversation, Symptom::Crossed),
                expected,
                observed,
            )
        }
        Some(Arrival { here: false, .. }) => Ruling::broken(
            kind("never-arrived", Asset::Conversation, Symptom::Lost),
            expected,
            "it never arrived",
        ),
        Some(Arrival { here: true, .. }) => Ruling::Held,
    }
}
