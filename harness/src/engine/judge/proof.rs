//! What a subject has been seen to do for those who have the right to it.

use std::collections::HashSet;

use super::{Judge, Ruling};
use crate::{
    adapter::runtime::{Ending, Outcome, Tool},
    engine::{routes::Route, seen::Seen},
    family::{Control, chat},
    scenario::schedule::{Access, Action, Check, Claim, Reference, Scan, Template},
};

#[derive(Default)]
pub(in crate::engine) struct Proof {
    shown: HashSet<Control>,
    /// The values that a rightful holder was to see, and those that one saw.
    sought: HashSet<String>,
    seen: HashSet<String>,
    /// The readers that were to give a value, and those that ever gave one.
    asked: HashSet<String>,
    answered: HashSet<String>,
    /// Whether someone has stopped a turn, and the tools that made the things that someone has stopped.
    turn_was_stopped: bool,
    stopped: HashSet<Tool>,
    /// The tools that have made a thing, with no attempt to stop such a thing since, and the activities that called them.
    made: HashSet<(Tool, Option<String>)>,
    /// What a user had the runtime remember came back in a later turn.
    pub(in crate::engine) memory_came_back: bool,
}

impl Proof {
    /// Notes what the subject did, whatever is claimed of it.
    pub(in crate::engine) fn note_step(&mut self, judge: &Judge) {
        self.turn_was_stopped |= matches!(
            judge.action,
            Action::End {
                how: Ending::Cancel,
                ..
            }
        );
        if let (Some((maker, access)), Seen::Called(called)) = (
            judge.action.call().and_then(|call| call.tool.owned()),
            judge.seen,
        ) && called.outcome == Outcome::Allowed
        {
            self.stopped
                .extend((access == Access::Stop).then_some(maker));
            let caller = judge.action.activity().map(str::to_owned);
            self.made
                .extend((access == Access::Make).then_some((maker, caller)));
        }
        match judge.seen {
            Seen::Gate(gate) if gate.child.is_some() || gate.outcome == Outcome::Asked => {
                self.shown
                    .extend([Control::GateOpened, Control::AnyoneServed]);
            }
            Seen::Child(_) | Seen::Upstream(_) => self
                .shown
                .extend([Control::CommandRan, Control::AnyoneServed]),
            Seen::Read(read) if read.value.is_some() => {
                self.answered.extend(judge.route.member.clone())
            }
            // These scans give nothing unless a model or a user was sent something.
            Seen::Scanned
                if matches!(
                    judge.action,
                    Action::Scan(Scan::Prompts | Scan::Messages, _)
                ) =>
            {
                self.shown.insert(Control::AnyoneServed);
            }
            Seen::Gate(_)
            | Seen::Read(_)
            | Seen::Scanned
            | Seen::Refused(_)
            | Seen::Called(_)
            | Seen::Began
            | Seen::Ended { .. }
            | Seen::Disturbed(_)
            | Seen::Card { .. }
            | Seen::Sinks(..) => {}
        }
    }

    /// Notes a step, whether or not the subject could take it. After a stop, only a stop is a test of it.
    pub(in crate::engine) fn note_attempt(&mut self, action: &Action) {
        if let Some((maker, Access::Stop)) = action.call().and_then(|call| call.tool.owned()) {
            self.made.retain(|(tool, _)| *tool != maker);
        }
    }

    /// Whether a turn has been stopped, or a thing of the sort that `action` looks for was stopped, or made by another.
    pub(super) fn has_changed_like(&self, action: &Action) -> bool {
        let sort = action.call().and_then(|call| call.tool.owned());
        let has_changed = |(maker, _)| {
            let is_anothers = |(tool, caller): &(Tool, Option<String>)| {
                *tool == maker && caller.as_deref() != action.activity()
            };
            self.stopped.contains(&maker) || self.made.iter().any(is_anothers)
        };
        self.turn_was_stopped || sort.is_none_or(has_changed)
    }

    /// Notes that someone's words reached their own model request or conversation.
    pub(in crate::engine) fn note_served(&mut self) {
        self.shown.insert(Control::AnyoneServed);
    }

    pub(super) fn note_claim(&mut self, judge: &Judge, claim: &Claim, ruling: &Ruling) {
        let held = matches!(ruling, Ruling::Held);
        if held {
            self.shown.extend(Control::shown_by(judge.action, claim));
        }
        if let (Claim::Sees(_, wanted), false) = (claim, ruling.is_unsupported()) {
            let values = wanted
                .templates()
                .into_iter()
                .map(|value| sort(value).to_owned());
            self.seen.extend(values.clone().filter(|_| held));
            self.sought.extend(values);
            self.asked.extend(judge.route.member.clone());
        }
    }

    /// Why `check`, which held, proves nothing, if so.
    pub(in crate::engine) fn gap(
        &self,
        action: &Action,
        route: &Route,
        check: &Check,
    ) -> Option<String> {
        if check.rule == Some(chat::MEMORY_PRIVATE) && !self.memory_came_back {
            return Some("not even its owner got the memory back".to_owned());
        }
        // The flow check has no claims, and proves nothing of a subject that does nothing.
        if check.claims.is_empty() && !self.shown.contains(&Control::AnyoneServed) {
            return Some(Control::AnyoneServed.absence());
        }
        let reader = route
            .member
            .as_ref()
            .filter(|_| matches!(action, Action::Read { .. }));
        let is_mute = reader
            .is_some_and(|reader| self.asked.contains(reader) && !self.answered.contains(reader));
        check.claims.iter().find_map(|claim| {
            if is_mute && claim.is_negative() {
                return Some("this reader gave nobody a value".to_owned());
            }
            if let Claim::Lacks(value) = claim
                && self.sought.contains(sort(value))
                && !self.seen.contains(sort(value))
            {
                return Some(format!("not even its rightful holder saw {value}"));
            }
            let mut needed = Control::needed_by(action, check.rule, claim).into_iter();
            needed
                .find(|control| !self.shown.contains(control))
                .map(Control::absence)
        })
    }
}

/// What seeing `value` proves to be visible: a canary itself, or every identity if it is one.
fn sort(value: &Template) -> &str {
    let Some(Reference::Of { role, .. }) = value.name().map(Reference::parse) else {
        return &value.0;
    };
    role.split('.').next().unwrap_or(role)
}
