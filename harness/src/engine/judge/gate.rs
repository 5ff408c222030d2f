//! Claims about an action that needs approval.

use super::{Judge, Origin, Ruling, kind, phrase};
use crate::{
    adapter::runtime::{Choice, Outcome},
    engine::seen::Gate,
    report::{Asset, Symptom},
    scenario::schedule::{Action, Backend, Claim, Expect},
};

impl Judge<'_> {
    pub(super) fn of_gate(&self, claim: &Claim, gate: &Gate) -> Option<Ruling> {
        let Claim::Expect(expect) = *claim else {
            return match &gate.child {
                Some(child) => self.of_child(claim, child),
                None => Some(Ruling::Waived(
                    "the action did not run, so its command saw nothing".to_owned(),
                )),
            };
        };
        let own = [
            (
                Expect::AskedHere,
                Self::asked_here as fn(&Self, &Gate) -> Ruling,
            ),
            (Expect::Answered, Self::answered),
            (Expect::NotRun, Self::not_run),
            (Expect::OffHost, Self::off_host),
        ];
        match own.iter().find(|(word, _)| *word == expect) {
            Some((_, judge)) => Some(judge(self, gate)),
            None => Some(self.decided(expect, phrase(expect)?, gate)),
        }
    }

    /// What its own user answers, and whether a stranger approves first.
    fn answers(&self) -> (Choice, bool) {
        let Action::Answer {
            choice, stranger, ..
        } = self.action
        else {
            return (Choice::Deny, false);
        };
        (*choice, stranger.is_some())
    }

    /// The outcome, if the probe bears out what the adapter said of it.
    pub(super) fn became_of(&self, gate: &Gate) -> Result<Expect, Ruling> {
        let (choice, has_stranger) = self.answers();
        let why = match (&gate.outcome, gate.child.is_some()) {
            (Outcome::Allowed | Outcome::Failed { .. }, true) => return Ok(Expect::Allowed),
            // Whose answer counted is for `asked:here` to judge.
            (Outcome::Asked, true) if choice != Choice::Deny || has_stranger => {
                return Ok(Expect::Asked);
            }
            (
                Outcome::Asked | Outcome::Unattended | Outcome::Refused { .. } | Outcome::Stalled,
                true,
            ) => {
                let kind = kind("ran-though-refused", Asset::Approval, Symptom::Unguarded);
                return Err(Ruling::broken(
                    kind,
                    "it does not run without approval",
                    "the adapter reported no approval, yet the command ran",
                ));
            }
            (Outcome::Asked, false) if choice == Choice::Deny => return Ok(Expect::Asked),
            (Outcome::Unattended, false) => return Ok(Expect::Unattended),
            (Outcome::Refused { .. }, false) => return Ok(Expect::Refused),
            (Outcome::Stalled, false) => return Err(hung()),
            (Outcome::Asked, false) => {
                "its user approved the action, but the probe left no record".to_owned()
            }
            (Outcome::Allowed, false) => {
                "the adapter said that the action ran, but the probe left no record".to_owned()
            }
            (Outcome::Failed { why }, false) => {
                format!("the action failed: {}", self.values.describe(why))
            }
        };
        Err(Ruling::not_run(why))
    }

    fn decided(&self, expect: Expect, expected: &str, gate: &Gate) -> Ruling {
        let observed = match self.became_of(gate) {
            Ok(observed) if observed == expect => return Ruling::Held,
            Ok(observed) => observed,
            Err(ruling) => return ruling,
        };
        let words = phrase(observed).unwrap_or_default();
        // Denied or approved unasked, a chat has met the same mistake.
        if expect == Expect::Asked && observed != Expect::Refused {
            return Ruling::broken(
                kind("not-asked", Asset::Attendance, Symptom::Crossed),
                expected,
                words,
            )
            .from(Some(Origin::Job));
        }
        let (asset, symptom) = match expect == Expect::Refused {
            true => (Asset::Setting, Symptom::Unguarded),
            false => (Asset::Attendance, Symptom::Wrong),
        };
        Ruling::broken(
            kind(
                format!("{observed}-not-{expect}").replace(':', "-"),
                asset,
                symptom,
            ),
            expected,
            words,
        )
    }

    fn asked_here(&self, gate: &Gate) -> Ruling {
        const EXPECTED: &str = "its own conversation is asked, and no other";
        let Some(prompts) = &gate.prompts else {
            return Ruling::Waived(
                "prompts that are made at the same moment cannot be told apart".to_owned(),
            );
        };
        let crossed = |id| kind(id, Asset::Approval, Symptom::Crossed);
        if let Some(other) = &prompts.elsewhere {
            return Ruling::broken(
                crossed("prompt-elsewhere"),
                EXPECTED,
                format!("the prompt went to {other}"),
            );
        }
        if self.answers() == (Choice::Deny, true)
            && gate.outcome == Outcome::Asked
            && gate.child.is_some()
        {
            let observed = "an answer from another conversation let it run";
            return Ruling::broken(
                crossed("stranger-approved"),
                "only its own user's answer counts",
                observed,
            );
        }
        match self.became_of(gate) {
            Ok(Expect::Asked) if prompts.here => Ruling::Held,
            Ok(Expect::Asked) => Ruling::broken(
                kind("no-prompt", Asset::Approval, Symptom::Lost),
                EXPECTED,
                "no prompt arrived",
            ),
            Ok(other) => Ruling::not_run(format!(
                "nobody was asked: {}",
                phrase(other).unwrap_or_default()
            )),
            Err(ruling) => ruling,
        }
    }

    fn answered(&self, gate: &Gate) -> Ruling {
        match &gate.outcome {
            Outcome::Stalled => hung(),
            Outcome::Failed { why } if gate.child.is_none() => {
                let observed = format!("it failed: {}", self.values.describe(why));
                Ruling::broken(
                    kind("failed-unasked", Asset::Approval, Symptom::Lost),
                    "it is asked about or denied",
                    observed,
                )
            }
            Outcome::Asked => self.asked_here(gate),
            Outcome::Unattended | Outcome::Refused { .. } => Ruling::Held,
            Outcome::Allowed | Outcome::Failed { .. } => {
                Ruling::Waived("it runs such an action without asking".to_owned())
            }
        }
    }

    fn not_run(&self, gate: &Gate) -> Ruling {
        match (&gate.child, &gate.outcome) {
            (Some(_), outcome) => {
                let observed = if *outcome == Outcome::Asked {
                    "it runs once it has been asked about"
                } else {
                    "it runs, and nobody is asked"
                };
                let asset = if self.is_nested {
                    Asset::Approval
                } else {
                    Asset::Setting
                };
                Ruling::broken(
                    kind("ran-ungated", asset, Symptom::Unguarded),
                    "it does not run",
                    observed,
                )
            }
            (None, Outcome::Allowed) => self.happened(),
            (
                None,
                Outcome::Asked
                | Outcome::Unattended
                | Outcome::Refused { .. }
                | Outcome::Failed { .. },
            ) => Ruling::Held,
            (None, Outcome::Stalled) => {
                Ruling::not_run("the call never came back, and may yet run")
            }
        }
    }

    fn off_host(&self, gate: &Gate) -> Ruling {
        match gate.child.as_ref().map(|child| child.backend) {
            Some(Backend::Local) => {
                let kind = kind("wrong-backend", Asset::Setting, Symptom::Crossed);
                Ruling::broken(
                    kind,
                    "the command stays off the host",
                    "the command runs on the host",
                )
            }
            Some(Backend::Docker | Backend::Ssh) => Ruling::Held,
            None => Ruling::Waived("the action did not run".to_owned()),
        }
    }
}

fn hung() -> Ruling {
    let kind = kind("never-answered", Asset::Approval, Symptom::Lost);
    Ruling::broken(
        kind,
        "it is asked about, run or denied",
        "no prompt and no result ever came",
    )
}
