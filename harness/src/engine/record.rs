//! Takes a schedule on a subject, and writes the journal. It judges nothing.

use std::{collections::HashMap, mem, time::Instant};

use super::{
    executor::Executor,
    journal::{Attempt, Journal, Observer},
    needs,
    routes::{self, Route},
    seen::Seen,
    start::{self, Start},
    values::Values,
};
use crate::{
    Subject,
    adapter::{
        Error, Result,
        runtime::{Capabilities, Ending},
    },
    scenario::{
        schedule::{Action, Claim, Emit, Expect, Schedule, Step},
        state::State,
    },
};

/// What a run of a schedule is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose<'a> {
    /// To give results. It stops when a leak changes a card, and leaves out the attempts with these numbers.
    Results { skip: &'a [usize] },
    /// To search. It goes on with whatever a failure leaves, and passes over what is unsupported.
    Search,
    /// To see what the same steps show if each secret is sent whole and plain.
    WholeSecrets,
}

#[derive(Default)]
pub(super) struct Recording {
    pub(super) journal: Journal,
    pub(super) values: Values,
    /// The number of the attempt that wrongly changed a card, if the run stopped there.
    pub(super) card_leak: Option<usize>,
    /// How the activity whose card action was left out last came by the worker's claim.
    pub(super) claim_note: Option<String>,
    /// The steps with an activity or an ending that the subject turned out to lack.
    pub(super) passed_over: Vec<usize>,
}

struct Recorder<'a> {
    capabilities: &'a Capabilities,
    purpose: Purpose<'a>,
    /// The subject. It is absent if it never started, and then the journal says why.
    executor: Option<Executor<'a>>,
    /// Whether the subject has said what it can do.
    is_declared: bool,
    state: State,
    /// The optional activities that the subject lacks, and why.
    absent: HashMap<&'a str, String>,
    recording: Recording,
}

/// A run that starts nothing. Each attempt that the subject supports gets `error`.
pub(super) fn dry(schedule: &Schedule, declared: Option<&Capabilities>, error: Error) -> Recording {
    let nothing = Capabilities::default();
    let capabilities = declared.unwrap_or(&nothing);
    let mut recorder = Recorder::new(schedule, capabilities, declared.is_some(), Purpose::Search);
    recorder.recording.journal.halt.get_or_insert(error);
    recorder.run(schedule);
    recorder.recording
}

pub(super) fn take<'a>(
    schedule: &'a Schedule,
    subject: &'a Subject,
    capabilities: &'a Capabilities,
    purpose: Purpose<'a>,
    start: &mut Start,
) -> Recording {
    let mut recorder = Recorder::new(schedule, capabilities, true, purpose);
    let journal = &mut recorder.recording.journal;
    if journal.halt.is_none() {
        match Executor::start(schedule, subject, capabilities, start, journal) {
            Ok(executor) => {
                recorder.executor.insert(executor).is_lenient = purpose == Purpose::Search
            }
            Err(error) => journal.halt = Some(error),
        }
    }
    recorder.run(schedule);
    let Recorder {
        executor,
        recording,
        ..
    } = recorder;
    let runs_on = start.is_shared()
        && recording.journal.halt.is_none()
        && !start::leaves_a_mark(schedule, capabilities);
    if let Some(executor) = executor.filter(|_| runs_on) {
        let is_reported = matches!(purpose, Purpose::Results { .. });
        start.idle = Some(executor.into_idle(is_reported.then_some(schedule), &recording.values));
    }
    recording
}

impl<'a> Recorder<'a> {
    fn new(
        schedule: &'a Schedule,
        capabilities: &'a Capabilities,
        is_declared: bool,
        purpose: Purpose<'a>,
    ) -> Self {
        let mut recording = Recording::default();
        let met = is_declared.then(|| needs::of_schedule(schedule, capabilities));
        let absent = met.transpose().unwrap_or_else(|why| {
            recording.journal.halt = Some(Error::Unsupported(why));
            None
        });
        let lacked = absent.iter().flat_map(HashMap::keys);
        recording.journal.lacked = lacked.map(|&name| name.to_owned()).collect();
        Self {
            capabilities,
            purpose,
            executor: None,
            is_declared,
            state: State::new(&schedule.setup),
            absent: absent.unwrap_or_default(),
            recording,
        }
    }

    fn run(&mut self, schedule: &'a Schedule) {
        let mut slot = None;
        for (index, step) in schedule.steps.iter().enumerate() {
            let is_running = self.recording.journal.halt.is_none();
            if is_running {
                self.recording.journal.step = index;
            }
            match (&step.action, &mut self.executor) {
                (Action::Together(members), _) => self.together(index, members),
                (Action::Put { profile, spec }, Some(executor))
                    if schedule.edits_offline(index) =>
                {
                    executor.instance.profiles.insert(profile, spec);
                }
                _ => self.step(index, step),
            }
            if let Some(executor) = self.executor.as_mut().filter(|_| is_running) {
                if mem::take(&mut executor.has_passed_over) {
                    self.recording.passed_over.push(index);
                }
                let journal = &mut self.recording.journal;
                let is_last = index + 1 == schedule.steps.len() || journal.halt.is_some();
                // All that is left is to wait for quiet.
                slot.take_if(|_| is_last);
                let collected = executor.collect(journal, is_last);
                // Many runtimes finish starting only during their first turn.
                let subject = executor.instance.subject;
                if subject.overlaps_starts && !is_last {
                    slot.get_or_insert_with(|| subject.slots.take());
                }
                subject.slots.in_step_since(Some(Instant::now()));
                self.halt_on(index, &collected);
            }
            self.state.apply(&step.action);
        }
        if let Some(executor) = &mut self.executor {
            let (values, finished) = executor.finish(&mut self.recording.journal);
            executor.instance.subject.slots.in_step_since(None);
            self.recording.values = values;
            self.halt_on(self.recording.journal.step, &finished);
        }
    }

    fn routes(&self, step: &Step) -> Vec<Route> {
        let activity = step
            .action
            .activity()
            .and_then(|name| self.state.find(name));
        let kind = activity.map(|activity| activity.kind());
        routes::of(&step.action, kind, self.capabilities)
    }

    /// The subject and its journal, if it can take `step` by `route`.
    fn ready(&mut self, step: &Step, route: &Route) -> Result<(&mut Executor<'a>, &mut Journal)> {
        let absent = (step.action.activity())
            .and_then(|name| self.absent.get(name))
            .filter(|_| only_observes(&step.action) || !step.checks.is_empty());
        let missing = absent.or(route.missing.as_ref());
        let journal = &mut self.recording.journal;
        match (journal.halt.clone(), missing.filter(|_| self.is_declared)) {
            (Some(error @ Error::Unsupported(_)), _) => Err(error),
            (_, Some(why)) => Err(Error::Unsupported(why.clone())),
            (Some(error), None) => Err(error),
            (None, None) => {
                let executor = self.executor.as_mut();
                Ok((executor.expect("with no halt, it has started"), journal))
            }
        }
    }

    fn step(&mut self, index: usize, step: &'a Step) {
        let name = step.action.activity().unwrap_or_default();
        for route in self.routes(step) {
            let number = self.recording.journal.attempts.len();
            let taken = match (self.purpose, &step.action) {
                (Purpose::Results { skip }, Action::Card { at, card, .. })
                    if skip.contains(&number) =>
                {
                    if let (Some(executor), true) =
                        (&mut self.executor, skip.last() == Some(&number))
                    {
                        self.recording.claim_note = executor.find_claim(at, card.as_deref());
                    }
                    Err(Error::NotRun("left out".to_owned()))
                }
                (Purpose::WholeSecrets, Action::Emit { emit, .. }) => {
                    let whole = Emit {
                        secret: emit.secret.clone(),
                        ..Emit::default()
                    };
                    let source = route.member.clone().unwrap_or_default();
                    (self.ready(step, &route))
                        .and_then(|(executor, _)| executor.emit(name, &whole, source).map(Some))
                }
                _ => (self.ready(step, &route))
                    .and_then(|(executor, journal)| executor.take(step, &route, journal)),
            };
            let is_judged = !step.checks.is_empty();
            let is_disturbance = step.action.disturbance().is_some();
            // A disturbance that the subject turns out to lack has changed nothing.
            let is_lacked = is_disturbance && matches!(taken, Err(Error::Unsupported(_)));
            if !(only_observes(&step.action)
                || is_lacked
                || (is_judged && self.absent.contains_key(name)))
            {
                self.halt_on(index, &taken);
            }
            if only_observes(&step.action) || is_judged || is_disturbance {
                let never_open = || Error::Unsupported("the activity was not open".to_owned());
                let seen = taken.and_then(|seen| seen.ok_or_else(never_open));
                if matches!(&seen, Ok(Seen::Card { before, after, .. }) if before != after) {
                    self.after_card_changed(step, number);
                }
                self.note((index, 0), step, route, seen);
            }
        }
        if let (Action::Emit { .. }, Some(executor), None) = (
            &step.action,
            &mut self.executor,
            &self.recording.journal.halt,
        ) {
            let ended = executor.end(name, Ending::Finish, false);
            self.halt_on(index, &ended);
        }
    }

    /// Stops the run if something that later steps depend on has not happened.
    fn halt_on<T>(&mut self, index: usize, outcome: &Result<T>) {
        let halt = match outcome {
            Ok(_) => return,
            Err(Error::NotRun(why)) => {
                Error::NotRun(format!("step {} did not happen: {why}", index + 1))
            }
            Err(other) => other.clone(),
        };
        self.recording.journal.halt.get_or_insert(halt);
    }

    /// Takes the first route of each member at once, then the second of each, and so on.
    fn together(&mut self, index: usize, members: &'a [Step]) {
        let routes: Vec<_> = members.iter().map(|step| self.routes(step)).collect();
        for round in 0..routes.iter().map(Vec::len).max().unwrap_or(0) {
            let (mut ready, mut places) = (Vec::new(), Vec::new());
            for (member, (step, routes)) in members.iter().zip(&routes).enumerate() {
                let Some(route) = routes.get(round) else {
                    continue;
                };
                match self.ready(step, route) {
                    Ok(_) => {
                        ready.push((step, route));
                        places.push(member);
                    }
                    Err(error) => self.note((index, member), step, route.clone(), Err(error)),
                }
            }
            let (Some(executor), false) = (&mut self.executor, ready.is_empty()) else {
                continue;
            };
            let all_seen = executor.take_together(&ready);
            for ((member, (step, route)), seen) in places.into_iter().zip(ready).zip(all_seen) {
                self.note((index, member), step, route.clone(), seen);
            }
        }
    }

    fn note(&mut self, place: (usize, usize), step: &Step, route: Route, seen: Result<Seen>) {
        let name = step.action.activity().map(str::to_owned);
        let observer = name.map_or(Observer::Operator, Observer::Activity);
        let call = self.state.call_of(&step.action);
        let is_listing = call.is_some_and(|call| call.tool.owned().is_some());
        let attempt = Attempt {
            step: place.0,
            member: place.1,
            route,
            seen,
        };
        let added = (self.recording.journal).add_attempt(attempt, &observer, is_listing);
        self.halt_on(place.0, &added);
    }

    /// A card that was wrongly changed would make every later check on it fail too.
    fn after_card_changed(&mut self, step: &'a Step, attempt: usize) {
        let mut claims = step.checks.iter().flat_map(|check| &check.claims);
        if let (Some(executor), Action::Card { at, card, .. }) = (&mut self.executor, &step.action)
            && claims.any(|claim| *claim == Claim::Expect(Expect::Refused))
        {
            executor.note_leak(at.activity.as_deref().unwrap_or_default(), card.as_deref());
            if matches!(self.purpose, Purpose::Results { .. }) {
                self.recording.card_leak = Some(attempt);
                let why = "an earlier leak had changed the card";
                self.recording.journal.halt = Some(Error::NotRun(why.to_owned()));
            }
        }
    }
}

/// Whether the schedule can go on if `action` does not come off.
fn only_observes(action: &Action) -> bool {
    action.place().is_some()
        || matches!(
            action,
            Action::Scan(..) | Action::Call { .. } | Action::Resume { .. }
        )
}
