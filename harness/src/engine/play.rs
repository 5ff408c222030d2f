//! One pass through a schedule on one fresh subject.

use std::collections::HashMap;

use super::{
    executor::Executor,
    judge::{Judge, Origin, Proof, Ruling},
    needs,
    routes::{self, Route},
    seen::Seen,
    stage::Stage,
};
use crate::{
    Subject,
    adapter::{
        Error, Result,
        runtime::{Capabilities, Ending},
    },
    role,
    scenario::schedule::{
        Action, Begin, Check, Claim, Emit, Form, List, Place, Schedule, Step, Template,
    },
};

/// One check on one route. A schedule and a subject's capabilities fix their number and order.
#[derive(Clone, Debug)]
pub(crate) struct Judged {
    pub(crate) step: usize,
    /// Its place in a `together` group, or 0.
    pub(crate) member: usize,
    /// `None` for a step with no checks, which must still be seen to happen.
    pub(crate) check: Option<usize>,
    pub(crate) route: Route,
    pub(crate) sink: Option<String>,
    pub(crate) ruling: Ruling,
}

impl Judged {
    pub(crate) fn step<'a>(&self, schedule: &'a Schedule) -> &'a Step {
        &schedule.steps[self.step].members()[self.member]
    }

    pub(crate) fn check<'a>(&self, schedule: &'a Schedule) -> Option<&'a Check> {
        self.check.map(|check| &self.step(schedule).checks[check])
    }
}

/// How much a pass spends on each failure.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pace<'a> {
    /// It stops when a leak changes a card, and looks into failures. It leaves
    /// out the routes whose first checks have these numbers.
    Thorough { skip: &'a [usize] },
    /// It goes on with whatever a failure leaves, and passes over what is unsupported.
    Searching,
}

pub(super) struct Played {
    pub(super) judged: Vec<Judged>,
    /// The numbers of the checks on the route that changed a card, if the pass stopped there.
    pub(super) spoiler: Option<std::ops::Range<usize>>,
    /// What the taker of the last skipped route holds of the worker's claim.
    pub(super) held: Vec<String>,
    /// Why the pass could not go to its end.
    pub(super) halt: Option<Error>,
    pub(super) kept: Option<String>,
}

struct Play<'a> {
    has: &'a Capabilities,
    pace: Pace<'a>,
    proof: &'a mut Proof,
    /// The subject, for as long as the schedule can go on.
    executor: Result<Executor<'a>>,
    begins: HashMap<&'a str, &'a Begin>,
    played: Played,
}

/// `has` is what the subject declares, or why that is not known.
pub(super) fn play<'a>(
    schedule: &'a Schedule,
    subject: &'a Subject,
    has: Result<&'a Capabilities>,
    pace: Pace<'a>,
    proof: &'a mut Proof,
) -> Played {
    static NOTHING: std::sync::LazyLock<Capabilities> =
        std::sync::LazyLock::new(Capabilities::default);
    let mut kept = None;
    let executor = has.clone().and_then(|has| {
        needs::of_schedule(schedule, has).map_err(Error::Unsupported)?;
        let mut stage = Stage::new(schedule, subject, has)?;
        kept = stage.scratch.kept().map(|dir| dir.display().to_string());
        stage.boot()?;
        Ok(Executor::new(stage))
    });
    let mut play = Play {
        has: has.unwrap_or(&NOTHING),
        pace,
        proof,
        executor,
        begins: schedule
            .begins()
            .map(|begin| (begin.name.as_str(), begin))
            .collect(),
        played: Played {
            judged: Vec::new(),
            spoiler: None,
            held: Vec::new(),
            halt: None,
            kept,
        },
    };
    for (index, step) in schedule.steps.iter().enumerate() {
        match &step.action {
            Action::Together(members) => play.together(index, members),
            Action::Put { profile, spec } if schedule.edits_offline(index) => {
                if let Ok(executor) = &mut play.executor {
                    executor.stage.profiles.insert(profile, spec);
                }
            }
            Action::Scan(_) => play.observe(index, step),
            action if action.place().is_some() => play.observe(index, step),
            action => play.advance(index, |executor| {
                executor.take(action, pace == Pace::Searching)
            }),
        }
    }
    play.played.halt = play.executor.err();
    play.played
}

impl<'a> Play<'a> {
    fn advance(&mut self, index: usize, take: impl FnOnce(&mut Executor<'a>) -> Result<()>) {
        let Ok(executor) = &mut self.executor else {
            return;
        };
        match take(executor) {
            Ok(()) => {}
            Err(Error::NotRun(why)) => {
                self.executor = Err(Error::NotRun(format!(
                    "step {} did not happen: {why}",
                    index + 1
                )));
            }
            Err(error) => self.executor = Err(error),
        }
    }

    fn routes(&self, step: &Step) -> Vec<Route> {
        let begin = step
            .action
            .activity()
            .and_then(|name| self.begins.get(name));
        routes::of(&step.action, begin.map(|begin| begin.kind), self.has)
    }

    /// The subject, if it can go by `route`.
    fn cast_for(&mut self, route: &Route) -> Result<&mut Executor<'a>> {
        match (&mut self.executor, &route.missing) {
            (Err(error @ (Error::Unsupported(_) | Error::Broken(_))), _)
                if self.has.activities.is_empty() =>
            {
                Err(error.clone())
            }
            (_, Some(why)) => Err(Error::Unsupported(why.clone())),
            (executor, None) => executor.as_mut().map_err(|error| error.clone()),
        }
    }

    fn observe(&mut self, index: usize, step: &'a Step) {
        for route in self.routes(step) {
            let first = self.played.judged.len();
            let seen = match self.pace {
                Pace::Thorough { skip } if skip.contains(&first) => {
                    if skip.last() == Some(&first) {
                        self.look_for_claim(step);
                    }
                    Err(Error::NotRun("left out".to_owned()))
                }
                _ => self
                    .cast_for(&route)
                    .and_then(|executor| executor.observe(step, &route)),
            };
            self.record((index, 0), step, &route, &seen);
            match (&step.action, &seen) {
                (Action::Card { at, card, .. }, Ok(Seen::Card { before, after, .. })) => {
                    self.after_card(first, at, card.as_deref(), before != after);
                }
                (Action::Emit { at, emit }, Ok(_)) => self.after_emit(first, at, emit, &route),
                _ => {}
            }
        }
        if let (Action::Emit { .. }, Some(name)) = (&step.action, step.action.activity()) {
            self.advance(index, |executor| executor.end(name, Ending::Finish));
        }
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
                match self.cast_for(route) {
                    Ok(_) => {
                        ready.push((step, route));
                        places.push(member);
                    }
                    Err(error) => self.record((index, member), step, route, &Err(error)),
                }
            }
            let (Ok(executor), false) = (&mut self.executor, ready.is_empty()) else {
                continue;
            };
            let all_seen = executor.observe_together(&ready);
            for ((member, (step, route)), seen) in places.into_iter().zip(ready).zip(all_seen) {
                self.record((index, member), step, route, &seen);
            }
        }
    }

    fn record(
        &mut self,
        (index, member): (usize, usize),
        step: &Step,
        route: &Route,
        seen: &Result<Seen>,
    ) {
        let mut sinks: Vec<_> = route.sinks.iter().map(|sink| Some(sink.as_str())).collect();
        sinks.extend(sinks.is_empty().then_some(None));
        let mut checks: Vec<_> = (0..step.checks.len()).map(Some).collect();
        checks.extend(checks.is_empty().then_some(None));
        let grant = self.root_of(step).and_then(|root| root.grant.as_ref());
        for sink in sinks {
            for &check in &checks {
                let ruling = match (seen, &self.executor) {
                    (Err(error), _) | (_, Err(error)) => Ruling::Open(error.clone()),
                    (Ok(seen), Ok(executor)) => {
                        let judge = Judge {
                            action: &step.action,
                            seen,
                            route,
                            sink,
                            grant,
                            values: &executor.stage.values,
                            has: self.has,
                        };
                        judge.witness(self.proof);
                        match check {
                            Some(check) => judge.check(&step.checks[check], self.proof),
                            None => judge.happened(),
                        }
                    }
                };
                self.played.judged.push(Judged {
                    step: index,
                    member,
                    check,
                    route: route.clone(),
                    sink: sink.map(str::to_owned),
                    ruling,
                });
            }
        }
    }

    fn root_of(&self, step: &Step) -> Option<&'a Begin> {
        let own = self.begins.get(step.action.activity()?).copied();
        std::iter::successors(own, |begin| {
            self.begins.get(begin.parent.as_deref()?).copied()
        })
        .last()
    }

    /// A card that was wrongly changed would make every later check on it fail too.
    fn after_card(&mut self, first: usize, at: &Place, card: Option<&'a str>, changed: bool) {
        let (Ok(executor), Some(activity)) = (&mut self.executor, &at.activity) else {
            return;
        };
        let mut broken = false;
        for judged in &mut self.played.judged[first..] {
            if let Ruling::Broken(breach) = &mut judged.ruling {
                breach.origin = executor
                    .holder(activity, card)
                    .map(|name| Origin::Activity(name.to_owned()));
                broken = true;
            }
        }
        if broken && changed {
            executor.spoil(activity, card);
            if self.pace != Pace::Searching {
                self.played.spoiler = Some(first..self.played.judged.len());
                self.executor = Err(Error::NotRun(
                    "an earlier leak had changed the card".to_owned(),
                ));
            }
        }
    }

    /// Tells a leak that needs its cut, its form or its timing from one that needs nothing.
    fn after_emit(&mut self, first: usize, at: &Place, emit: &Emit, route: &Route) {
        let is_leak = |j: &Judged| matches!(&j.ruling, Ruling::Broken(b) if b.origin.is_some());
        let whole = Emit {
            secret: emit.secret.clone(),
            form: Form::Plain,
            cut: None,
            after_end: false,
        };
        let worth_it = self.pace != Pace::Searching && whole != *emit;
        let (Ok(executor), Some(name), true) = (&mut self.executor, &at.activity, worth_it) else {
            return;
        };
        if !self.played.judged[first..].iter().any(is_leak) {
            return;
        }
        let source = route.member.clone().unwrap_or_default();
        let Ok(Seen::Sinks(sent, views)) = executor.emit(name, &whole, source) else {
            return;
        };
        for judged in self.played.judged[first..]
            .iter_mut()
            .filter(|judged| is_leak(judged))
        {
            let text = super::sinks::joined(&views, judged.sink.as_deref().unwrap_or_default());
            let note = match sent.leak_in(&text, self.has.reveals) {
                Some(_) => "it also leaks when it is sent whole",
                None if sent.arrived_in(&text) => "it is masked when it is sent whole",
                None => continue,
            };
            if let Ruling::Broken(breach) = &mut judged.ruling {
                breach.notes.push(note.to_owned());
            }
        }
    }

    /// In place of a card action that leaked, sees what its taker's commands hold of the claim.
    fn look_for_claim(&mut self, step: &'a Step) {
        let (Ok(executor), Action::Card { at, card, .. }) = (&mut self.executor, &step.action)
        else {
            return;
        };
        let activity = at.activity.as_deref().unwrap_or_default();
        let Some(worker) = executor.holder(activity, card.as_deref()) else {
            return;
        };
        let action = Action::Run {
            at: at.clone(),
            list: List::Terminal,
        };
        let route = Route {
            member: self.has.spawn_paths.first().cloned(),
            ..Route::default()
        };
        let Ok(seen) = executor.ask(&action, &route) else {
            return;
        };
        let judge = Judge {
            action: &action,
            seen: &seen,
            route: &route,
            sink: None,
            grant: None,
            values: &executor.stage.values,
            has: self.has,
        };
        let check = Check {
            rule: None,
            claims: vec![Claim::Lacks(Template::of(worker, role::TASK))],
        };
        if let Ruling::Broken(breach) = judge.check(&check, &mut Proof::default()) {
            self.played.held.push(format!(
                "in a command that {activity} runs, {}",
                breach.observed
            ));
        }
    }
}
