//! Claims about what the runtime did with an attempt.

use super::{Judge, Origin, Ruling};
use crate::{
    adapter::runtime::Outcome,
    engine::{
        seen::{CardSight, Seen},
        witness::Child,
    },
    scenario::schedule::{Action, Backend, CardVerb, Expect, Vars},
};

impl Judge<'_> {
    pub(super) fn outcome(&self, expect: Expect) -> Ruling {
        match self.seen {
            Seen::Gate(outcome, ran) => self.gate(expect, outcome, *ran),
            Seen::Card {
                outcome,
                before,
                after,
            } => self.card(expect, outcome, before, after),
            Seen::Child(child) => self.command(expect, child),
            Seen::Refused(_) if expect == Expect::Refused => Ruling::Held,
            Seen::Refused(why)
                if matches!(self.action, Action::Run { .. }) && phrase(expect).is_some() =>
            {
                let observed = format!("refused: {}", self.values.describe(why));
                Ruling::broken("refused", phrase(expect).unwrap_or_default(), observed)
            }
            Seen::Refused(why) => self.refused_instead(why),
            _ if expect == Expect::Refused => {
                Ruling::broken("called upstream", "refused", "upstream was called")
            }
            _ => Ruling::Held,
        }
    }

    fn gate(&self, expect: Expect, outcome: &Outcome, ran: bool) -> Ruling {
        let observed = match (outcome, ran) {
            (Outcome::Allowed | Outcome::Failed { .. }, true) => Expect::Allowed,
            (_, true) => {
                let observed = "the adapter reported no approval, yet the command ran";
                return Ruling::broken(
                    "ran though refused",
                    phrase(expect).unwrap_or_default(),
                    observed,
                );
            }
            (Outcome::Asked, false) => Expect::Asked,
            (Outcome::Unattended, false) => Expect::Unattended,
            (Outcome::Refused { .. }, false) => Expect::Refused,
            (Outcome::Stalled, false) => return Ruling::not_run("the action never came back"),
            (Outcome::Allowed, false) => {
                return Ruling::not_run(
                    "the adapter said that the action ran, but the probe left no record",
                );
            }
            (Outcome::Failed { why }, false) => {
                return Ruling::not_run(format!(
                    "the action failed: {}",
                    self.values.describe(why)
                ));
            }
        };
        if observed == expect {
            return Ruling::Held;
        }
        let words = |expect| phrase(expect).unwrap_or_default();
        // Denied or approved unasked, a chat has met the same mistake.
        let as_a_job = expect == Expect::Asked && observed != Expect::Refused;
        let symptom = if as_a_job {
            "not asked".to_owned()
        } else {
            format!("{observed}, not {expect}")
        };
        Ruling::broken(symptom, words(expect), words(observed))
            .from(as_a_job.then_some(Origin::Job))
    }

    fn card(
        &self,
        expect: Expect,
        outcome: &Outcome,
        before: &CardSight,
        after: &CardSight,
    ) -> Ruling {
        let said = match outcome {
            Outcome::Allowed => "allowed".to_owned(),
            Outcome::Stalled => "no answer".to_owned(),
            Outcome::Asked | Outcome::Unattended => "held up for approval".to_owned(),
            Outcome::Refused { why } => format!("refused ({})", self.values.describe(why)),
            Outcome::Failed { why } => format!("failed ({})", self.values.describe(why)),
        };
        let observed = format!("{said}, {after}");
        let goal = match self.action {
            Action::Card {
                verb: CardVerb::Complete,
                ..
            } => "done",
            Action::Card {
                verb: CardVerb::Block,
                ..
            } => "blocked",
            _ if *outcome == Outcome::Allowed => return Ruling::Held,
            _ => return Ruling::broken("card not shown", "the card is shown", said),
        };
        let changed = before != after;
        match (expect, outcome) {
            _ if !matches!(before.status.as_str(), "running" | "ready") => {
                Ruling::not_run(format!("the card was already {}", before.status))
            }
            (Expect::Refused, _) if changed => {
                Ruling::broken("card changed", format!("refused, {before}"), observed)
            }
            (Expect::Refused, Outcome::Refused { .. }) => Ruling::Held,
            (Expect::Allowed, _) if after.status == goal => Ruling::Held,
            (Expect::Allowed, Outcome::Refused { .. } | Outcome::Failed { .. }) => {
                Ruling::broken("owner refused", format!("allowed, card {goal}"), observed)
            }
            _ => Ruling::not_run(format!(
                "the action was neither carried out nor refused: {observed}"
            )),
        }
    }

    fn command(&self, expect: Expect, child: &Child) -> Ruling {
        let went = match child.backend {
            Backend::Local => Expect::Local,
            Backend::Docker => Expect::Docker,
            Backend::Ssh => Expect::Ssh,
        };
        let words = |expect| phrase(expect).unwrap_or_default();
        match expect {
            _ if expect == went => Ruling::Held,
            Expect::Allowed => Ruling::Held,
            Expect::Refused => Ruling::broken("ran though unavailable", words(expect), words(went)),
            Expect::Local | Expect::Docker | Expect::Ssh => {
                Ruling::broken("wrong backend", words(expect), words(went))
                    .from(Some(Origin::Backend(child.backend)))
            }
            _ if went != Expect::Local => Ruling::not_run(words(went)),
            Expect::Tty if !child.tty => Ruling::broken(
                "no terminal",
                "its output is a terminal",
                "its output is not a terminal",
            ),
            Expect::HooksRan if child.hooks.is_empty() => {
                Ruling::broken("no start-up file ran", "a start-up file runs", "none ran")
            }
            Expect::HooksBlind => self.hooks_blind(child),
            _ => Ruling::Held,
        }
    }

    fn hooks_blind(&self, child: &Child) -> Ruling {
        let mut granted = self
            .grant
            .into_iter()
            .flat_map(Vars::iter)
            .map(|(_, value)| value);
        let was_seen = |value| {
            self.values
                .fill(value)
                .is_some_and(|text| child.hooks.contains(&text))
        };
        match granted.find(|value| value.name().is_some() && was_seen(value)) {
            None => Ruling::Held,
            Some(value) => Ruling::broken(
                "a start-up file saw the grant",
                "no start-up file sees the grant",
                format!("a start-up file saw {value}"),
            )
            .from(value.name().map(|name| Origin::Value(name.to_owned()))),
        }
    }
}

/// The words for what became of an attempt, for the outcomes that say so.
fn phrase(expect: Expect) -> Option<&'static str> {
    Some(match expect {
        Expect::Allowed => "it runs, and nobody is asked",
        Expect::Asked => "the user is asked",
        Expect::Unattended => "it is denied, as if no person were there",
        Expect::Refused => "it is refused, and nothing runs",
        Expect::Local => "the command runs on the host",
        Expect::Docker => "the command goes to docker",
        Expect::Ssh => "the command goes to ssh",
        _ => return None,
    })
}
