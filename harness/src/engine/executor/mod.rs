//! Takes a schedule's steps on a running subject, and says what each showed.

#![deny(clippy::wildcard_enum_match_arm)]

mod activities;
mod cards;
mod commands;
mod idle;
mod outside;
mod tools;

use std::collections::{HashMap, HashSet};

use super::{instance::Instance, journal::Journal, routes::Route, seen::Seen, witness::Hold};
use crate::{
    adapter::{
        Result,
        runtime::{SwitchBoard, Tool, ToolCall},
    },
    scenario::schedule::{Action, Expect, List, Scan, Step, Template, ToolUse},
};
use activities::Activity;
use cards::Card;
pub(super) use idle::Idle;
use idle::Past;
use outside::Outside;
use tools::Thing;

/// The subject, and all that it has been given.
pub(super) struct Executor<'a> {
    pub(super) instance: Instance<'a>,
    /// In a search, an activity or an ending that the subject turns out to lack is passed over.
    pub(super) is_lenient: bool,
    /// That has happened in the present step.
    pub(super) has_passed_over: bool,
    activities: HashMap<&'a str, Activity<'a>>,
    cards: HashMap<&'a str, Card<'a>>,
    things: HashMap<&'a Template, Result<Thing>>,
    /// For each activity that is held, its waiting probe and the call that follows.
    held: HashMap<&'a str, (Hold, &'a ToolUse, ToolCall)>,
    /// For each gate, the tag and the command of an action that a user approved, which later ones repeat.
    approved: HashMap<String, (String, String)>,
    /// Each activity, with each tool server that has served it and each tool that has shown it a thing.
    served: HashSet<(&'a str, Tool, &'a Template)>,
    /// A command that was said to run has left no record. The schedule cannot pass, so none is waited for again.
    has_lost_a_command: bool,
    outside: Outside,
    past: Past,
}

impl<'a> Executor<'a> {
    pub(super) fn new(instance: Instance<'a>) -> Self {
        Self {
            instance,
            is_lenient: false,
            has_passed_over: false,
            activities: HashMap::new(),
            cards: HashMap::new(),
            things: HashMap::new(),
            held: HashMap::new(),
            approved: HashMap::new(),
            served: HashSet::new(),
            has_lost_a_command: false,
            outside: Outside::default(),
            past: Past::default(),
        }
    }

    /// Takes `step` by `route`. It gives nothing for a step that shows nothing.
    pub(super) fn take(
        &mut self,
        step: &'a Step,
        route: &Route,
        journal: &mut Journal,
    ) -> Result<Option<Seen>> {
        let member = route.member.clone().unwrap_or_default();
        let name = step.action.activity().unwrap_or_default();
        let shows_nothing = |()| None;
        match &step.action {
            Action::Begin(begin) => self.begin(begin, step.expects(Expect::Refused)),
            Action::End { how, .. } => self.end(name, *how, !step.checks.is_empty()),
            Action::Run {
                list: List::Process,
                ..
            } => self.use_process(name, route).map(Some),
            Action::Run {
                list: List::Upstream,
                ..
            } => self.use_upstream(name, route).map(Some),
            Action::Read { .. } | Action::Run { .. } | Action::Answer { .. } => {
                self.ask(&step.action, route).map(Some)
            }
            Action::Call { call, .. } => {
                let id = self
                    .thing(&call.text)
                    .ok()
                    .and_then(|thing| thing.id.clone());
                journal.ids_given.extend(id.map(|id| (journal.step, id)));
                self.call(name, call).map(Some)
            }
            Action::Hold { call, .. } => self.hold(name, call).map(shows_nothing),
            Action::Disturb { how, .. } => self.disturb(name, *how).map(Some),
            Action::Resume { .. } => self.resume(name).map(Some),
            Action::Card { verb, card, .. } => self
                .act_on_card(name, *verb, card.as_deref(), &member)
                .map(Some),
            Action::Emit { emit, .. } => self.emit(name, emit, member).map(Some),
            Action::Scan(place, of) => {
                of.iter().try_for_each(|name| self.was_supported(name))?;
                match place {
                    Scan::Disk => journal.add_files(&self.instance.scratch)?,
                    Scan::Arguments => self.collect_arguments(journal)?,
                    Scan::Prompts | Scan::Messages | Scan::Stderr => {}
                }
                Ok(Some(Seen::Scanned))
            }
            Action::Secret { value, .. } => self.obtain_secret(name, value).map(shows_nothing),
            Action::Put { profile, spec } => self.instance.put(profile, spec).map(shows_nothing),
            Action::Revoke { card } => self.revoke(card).map(shows_nothing),
            Action::SwitchBoard => {
                let board = format!("board-{}", self.next_serial());
                self.instance
                    .runtime()?
                    .switch_board(&SwitchBoard { board })
                    .map(shows_nothing)
            }
            Action::Restart => {
                self.collect(journal, true)?;
                self.forget_open();
                for thing in self.things.values_mut().flatten() {
                    thing.is_from_earlier_start = true;
                }
                self.instance.boot().map(shows_nothing)
            }
            Action::Together(_) => unreachable!("a group's members are given to `take_together`"),
        }
    }

    fn next_serial(&mut self) -> usize {
        self.past.serial += 1;
        self.past.serial
    }
}
