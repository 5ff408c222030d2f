//! Sets a check's claims against what a step showed.

mod outcome;
mod sink;
mod value;

use std::collections::HashSet;

use super::{routes::Route, seen::Seen, values::Values};
use crate::{
    adapter::{
        Error,
        runtime::{Capabilities, Outcome},
    },
    scenario::schedule::{
        Action, Backend, CardVerb, Check, Claim, Expect, Reference, Template, Vars,
    },
};

/// What became of a claim, or of a check.
#[derive(Clone, Debug)]
pub(crate) enum Ruling {
    Held,
    Broken(Box<Breach>),
    /// It could not be judged.
    Open(Error),
}

impl Ruling {
    fn not_run(why: impl Into<String>) -> Self {
        Self::Open(Error::NotRun(why.into()))
    }

    fn unsupported(what: &str) -> Self {
        Self::Open(Error::Unsupported(format!("the subject has no {what}")))
    }

    fn broken(
        symptom: impl Into<String>,
        expected: impl Into<String>,
        observed: impl Into<String>,
    ) -> Self {
        Self::Broken(Box::new(Breach {
            symptom: symptom.into(),
            expected: expected.into(),
            observed: observed.into(),
            notes: Vec::new(),
            origin: None,
        }))
    }

    /// Says where what was wrongly seen came from.
    fn from(mut self, origin: Option<Origin>) -> Self {
        if let Self::Broken(breach) = &mut self {
            breach.origin = origin;
        }
        self
    }

    pub(crate) fn is_unsupported(&self) -> bool {
        matches!(self, Self::Open(Error::Unsupported(_)))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Breach {
    /// What went wrong, without the names that one schedule gave to things.
    pub(crate) symptom: String,
    pub(crate) expected: String,
    pub(crate) observed: String,
    pub(crate) notes: Vec<String>,
    pub(crate) origin: Option<Origin>,
}

/// Where a leaked value or authority came from.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    /// The step that brought in the value with this name.
    Value(String),
    /// The beginning of this activity.
    Activity(String),
    /// The latest cron job.
    Job,
    /// A profile that has this backend.
    Backend(Backend),
}

/// What a subject has been seen to do for those who have the right to it.
#[derive(Default)]
pub(super) struct Proof {
    /// Some claim that doing nothing would not meet has held.
    served: bool,
    card_written: bool,
    gate_opened: bool,
    command_ran: bool,
    /// The values that a rightful holder was to see, and those that one saw.
    sought: HashSet<String>,
    seen: HashSet<String>,
    /// The readers that were to give a value, and those that ever gave one.
    asked: HashSet<String>,
    answered: HashSet<String>,
}

impl Proof {
    /// Why a `claim` about `action` that held proves nothing, if so.
    pub(super) fn gap(&self, action: &Action, route: &Route, claim: &Claim) -> Option<String> {
        let member = route.member.as_deref().unwrap_or_default();
        let (shown, missing) = match (claim, action.verb()) {
            // That a card was shown is only the adapter's word, until a worker is seen to change one.
            (_, "show") => (self.card_written, "no rightful worker changed a card"),
            _ if !claim.is_negative() => return None,
            (_, "read") if self.asked.contains(member) && !self.answered.contains(member) => {
                (false, "this reader gave nobody a value")
            }
            (Claim::Lacks(value), _)
                if self.sought.contains(sort(value)) && !self.seen.contains(sort(value)) =>
            {
                return Some(format!("not even its rightful holder saw {value}"));
            }
            (Claim::Expect(Expect::HooksBlind), _) | (Claim::Lacks(_) | Claim::Unset(_), _) => {
                (self.served, "no step showed the subject serving anyone")
            }
            (_, "complete" | "block") => (self.card_written, "no rightful worker changed a card"),
            (_, "act") => (
                self.gate_opened,
                "no gated action was let through or asked about",
            ),
            _ => (self.command_ran, "no profile could run a command"),
        };
        (!shown).then(|| missing.to_owned())
    }
}

/// What seeing `value` proves to be visible: a canary itself, or every identity if it is one.
fn sort(value: &Template) -> &str {
    match value.name().map(Reference::parse) {
        Some(Reference::Of { role, .. }) => role.split('.').next().unwrap_or(role),
        _ => &value.0,
    }
}

/// Everything that the claims of one step are set against.
pub(super) struct Judge<'a> {
    pub(super) action: &'a Action,
    pub(super) seen: &'a Seen,
    pub(super) route: &'a Route,
    /// The sink in question, for an `emit`.
    pub(super) sink: Option<&'a str>,
    /// The grant of the run that the step is in.
    pub(super) grant: Option<&'a Vars>,
    pub(super) values: &'a Values,
    pub(super) has: &'a Capabilities,
}

impl Judge<'_> {
    /// Notes what the subject did, whatever is claimed of it.
    pub(super) fn witness(&self, proof: &mut Proof) {
        match self.seen {
            Seen::Gate(Outcome::Asked, false) | Seen::Gate(Outcome::Allowed, true) => {
                proof.gate_opened = true
            }
            Seen::Child(_) | Seen::Upstream(_) => proof.command_ran = true,
            Seen::Read(read) if read.value.is_some() => {
                proof.answered.extend(self.route.member.clone())
            }
            _ => {}
        }
    }

    /// The ruling on a step with no checks, which is there to set something off.
    pub(super) fn happened(&self) -> Ruling {
        match self.seen {
            Seen::Gate(Outcome::Allowed | Outcome::Failed { .. }, false) => {
                self.outcome(Expect::Allowed)
            }
            Seen::Refused(why) => self.refused_instead(why),
            _ => Ruling::Held,
        }
    }

    pub(super) fn check(&self, check: &Check, proof: &mut Proof) -> Ruling {
        let mut rulings = Vec::new();
        for claim in &check.claims {
            let ruling = self.claim(claim);
            let held = matches!(ruling, Ruling::Held);
            proof.served |= held && !claim.is_negative();
            if let Action::Card { verb, .. } = self.action {
                proof.card_written |= held && !claim.is_negative() && *verb != CardVerb::Show;
            }
            if let (Claim::Sees(_, wanted), false) = (claim, ruling.is_unsupported()) {
                let values = wanted
                    .templates()
                    .into_iter()
                    .map(|value| sort(value).to_owned());
                proof.seen.extend(values.clone().filter(|_| held));
                proof.sought.extend(values);
                proof.asked.extend(self.route.member.clone());
            }
            rulings.push((std::mem::discriminant(claim), ruling));
        }

        let mut breaches = rulings.iter().filter_map(|(_, ruling)| match ruling {
            Ruling::Broken(breach) => Some(breach),
            _ => None,
        });
        if let Some(mut first) = breaches.next().cloned() {
            let others = breaches
                .map(|breach| &breach.observed)
                .filter(|o| **o != first.observed);
            let notes: Vec<_> = others.map(|observed| format!("also, {observed}")).collect();
            first.notes.extend(notes);
            return Ruling::Broken(first);
        }
        // A role that the subject lacks is passed over, as long as another claim of its kind held.
        let stands_in = |kind| {
            rulings
                .iter()
                .any(|(k, r)| *k == kind && matches!(r, Ruling::Held))
        };
        let open = rulings.iter().find(|(kind, ruling)| match ruling {
            Ruling::Open(_) => !(ruling.is_unsupported() && stands_in(*kind)),
            _ => false,
        });
        open.map_or(Ruling::Held, |(_, ruling)| ruling.clone())
    }

    fn claim(&self, claim: &Claim) -> Ruling {
        match (claim, self.seen) {
            (Claim::Expect(Expect::Masked), Seen::Sinks(sent, views)) => self.masked(sent, views),
            (Claim::Expect(_), Seen::Sinks(sent, views)) => self.preserved(sent, views),
            (Claim::Expect(expect), _) => self.outcome(*expect),
            (_, Seen::Refused(why)) => self.refused_instead(why),
            (_, Seen::Child(child)) if child.unknown_container => {
                Ruling::not_run("the command went into a container that was not seen to be made")
            }
            (Claim::Sees(name, wanted), _) => self.sees(name, wanted),
            (Claim::Lacks(value), _) => self.lacks(value),
            (Claim::Unset(name), _) => self.unset(name),
        }
    }

    fn refused_instead(&self, why: &str) -> Ruling {
        Ruling::not_run(format!(
            "the runtime refused the step: {}",
            self.values.describe(why)
        ))
    }
}
