//! One pass through a schedule on one fresh subject.

use std::{collections::HashMap, ops::Range};

use super::{
    executor::Executor,
    instance::Instance,
    judge::{Judge, Origin, Proof, Ruling},
    lone_chat::LoneChat,
    needs,
    routes::{self, Route},
    seen::Seen,
};
use crate::{
    Subject,
    adapter::{
        Error, Result,
        runtime::{Capabilities, Ending},
    },
    role,
    scenario::{
        schedule::{Action, Check, Claim, Emit, List, Schedule, Step, Template},
        state::State,
    },
};

/// One check on one route. A schedule and a subject's capabilities fix their number and order.
#[derive(Clone, Debug)]
pub(crate) struct Judged {
    pub(crate) step: usize,
    /// Its place in a `together` group, or 0.
    pub(crate) member: usize,
    /// `None` for a step with no written checks, which must still be seen to happen.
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

/// What a pass is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose<'a> {
    /// To give results. It stops when a leak changes a card, and leaves out the routes
    /// whose first checks have these numbers.
    Results { skip: &'a [usize] },
    /// To search. It goes on with whatever a failure leaves, and passes over what is unsupported.
    Search,
    /// To see what the same steps show if each secret is sent whole and plain.
    WholeSecrets,
}

#[derive(Default)]
pub(super) struct Passed {
    pub(super) judged: Vec<Judged>,
    /// The numbers of the checks on the route that changed a card, if the pass stopped there.
    pub(super) card_leak: Option<Range<usize>>,
    /// How the activity whose card action was left out last came by the worker's claim.
    pub(super) claim_notes: Vec<String>,
    /// Why the pass could not go to its end.
    pub(super) halt: Option<Error>,
    pub(super) kept: Option<String>,
}

struct Pass<'a> {
    capabilities: &'a Capabilities,
    purpose: Purpose<'a>,
    proof: &'a mut Proof,
    /// The subject, for as long as the schedule can go on.
    running: Result<(Executor<'a>, LoneChat<'a>)>,
    /// Whether the subject has said what it can do.
    is_declared: bool,
    state: State,
    /// The optional activities that the subject lacks, and why.
    absent: HashMap<&'a str, String>,
    passed: Passed,
}

/// Why the subject can be judged on none of the schedule's written checks, going by what it declares.
pub(crate) fn unsupported(schedule: &Schedule, capabilities: &Capabilities) -> Option<String> {
    let passed = dry(schedule, Ok(capabilities), Error::Interrupted);
    let is_written = |judged: &&Judged| {
        judged
            .check(schedule)
            .is_some_and(|check| check.rule.is_some() && !check.implied)
    };
    let mut written = Vec::from_iter(passed.judged.iter().filter(is_written));
    // What is in the way on a path that the subject has says more than the lack of another path.
    written.sort_by_key(|judged| judged.route.missing.is_some());
    let reasons = written.iter().map(|judged| match &judged.ruling {
        Ruling::Open(Error::Unsupported(why)) => Some(why.clone()),
        _ => None,
    });
    reasons.collect::<Option<Vec<_>>>()?.into_iter().next()
}

/// A pass that starts nothing. Each check that the subject supports gets `error`.
fn dry(schedule: &Schedule, declared: Result<&Capabilities>, error: Error) -> Passed {
    let nothing = Capabilities::default();
    let capabilities = declared.clone().unwrap_or(&nothing);
    Pass::run(
        schedule,
        capabilities,
        declared.is_ok(),
        Purpose::Search,
        &mut Proof::default(),
        |_| Err(error),
    )
}

/// `declared` is what the subject declares, or why that is not known.
pub(super) fn take<'a>(
    schedule: &'a Schedule,
    subject: &'a Subject,
    declared: Result<&'a Capabilities>,
    purpose: Purpose<'a>,
    proof: &'a mut Proof,
) -> Passed {
    let capabilities = match declared {
        Ok(capabilities) => capabilities,
        Err(error) => return dry(schedule, Err(error.clone()), error),
    };
    if let Some(why) = (purpose != Purpose::Search)
        .then(|| unsupported(schedule, capabilities))
        .flatten()
    {
        return dry(schedule, Ok(capabilities), Error::Unsupported(why));
    }
    Pass::run(schedule, capabilities, true, purpose, proof, |kept| {
        if schedule.names_tools() && !subject.allows_named_tools {
            return Err(Error::NotRun(
                "it calls a tool by name, which needs `--allow-named-tools`".to_owned(),
            ));
        }
        let lone_chat = LoneChat::new(schedule, subject, capabilities);
        let mut instance = Instance::new(schedule, subject, capabilities)?;
        *kept = instance.scratch.kept().map(|dir| dir.display().to_string());
        instance.boot()?;
        Ok((
            Executor::new(instance, purpose == Purpose::Search),
            lone_chat,
        ))
    })
}

impl<'a> Pass<'a> {
    fn run(
        schedule: &'a Schedule,
        capabilities: &'a Capabilities,
        is_declared: bool,
        purpose: Purpose<'a>,
        proof: &'a mut Proof,
        start: impl FnOnce(&mut Option<String>) -> Result<(Executor<'a>, LoneChat<'a>)>,
    ) -> Passed {
        let mut passed = Passed::default();
        let (running, absent) =
            match is_declared.then(|| needs::of_schedule(schedule, capabilities)) {
                Some(Err(why)) => (Err(Error::Unsupported(why)), HashMap::new()),
                met => (
                    start(&mut passed.kept),
                    met.and_then(Result::ok).unwrap_or_default(),
                ),
            };
        let state = State::new(&schedule.setup);
        let mut pass = Self {
            capabilities,
            purpose,
            proof,
            running,
            is_declared,
            state,
            absent,
            passed,
        };
        for (index, step) in schedule.steps.iter().enumerate() {
            match (&step.action, &mut pass.running) {
                (Action::Together(members), _) => pass.together(index, members),
                (Action::Put { profile, spec }, Ok((executor, _)))
                    if schedule.edits_offline(index) =>
                {
                    executor.instance.profiles.insert(profile, spec);
                }
                _ => pass.step(index, step),
            }
            pass.state.apply(&step.action);
        }
        pass.passed.halt = pass.running.err();
        pass.passed
    }

    fn routes(&self, step: &Step) -> Vec<Route> {
        let activity = step
            .action
            .activity()
            .and_then(|name| self.state.find(name));
        routes::of(
            &step.action,
            activity.map(|activity| activity.kind()),
            self.capabilities,
        )
    }

    /// The subject, if it can take `step` by `route`.
    fn executor_for(&mut self, step: &Step, route: &Route) -> Result<&mut Executor<'a>> {
        let absent = step
            .action
            .activity()
            .and_then(|name| self.absent.get(name))
            .filter(|_| only_looks(&step.action) || !step.checks.is_empty());
        match (
            &mut self.running,
            absent
                .or(route.missing.as_ref())
                .filter(|_| self.is_declared),
        ) {
            (Err(error @ Error::Unsupported(_)), _) => Err(error.clone()),
            (_, Some(why)) => Err(Error::Unsupported(why.clone())),
            (running, None) => running
                .as_mut()
                .map(|(executor, _)| executor)
                .map_err(|error| error.clone()),
        }
    }

    fn step(&mut self, index: usize, step: &'a Step) {
        for route in self.routes(step) {
            let first = self.passed.judged.len();
            let taken = match (self.purpose, &step.action) {
                (Purpose::Results { skip }, Action::Card { .. }) if skip.contains(&first) => {
                    if skip.last() == Some(&first) {
                        self.look_for_claim(step);
                    }
                    Err(Error::NotRun("left out".to_owned()))
                }
                (Purpose::WholeSecrets, Action::Emit { emit, .. }) => {
                    self.executor_for(step, &route).and_then(|executor| {
                        let whole = Emit {
                            secret: emit.secret.clone(),
                            ..Emit::default()
                        };
                        executor
                            .emit(
                                step.action.activity().unwrap_or_default(),
                                &whole,
                                route.member.clone().unwrap_or_default(),
                            )
                            .map(Some)
                    })
                }
                _ => self
                    .executor_for(step, &route)
                    .and_then(|executor| executor.take(step, &route)),
            };
            let is_absent = step
                .action
                .activity()
                .is_some_and(|name| self.absent.contains_key(name));
            if let (Err(error), false) = (
                &taken,
                only_looks(&step.action) || (is_absent && !step.checks.is_empty()),
            ) {
                self.halt(index, error);
            }
            if only_looks(&step.action) || !step.checks.is_empty() {
                let never_open = || Error::Unsupported("the activity was not open".to_owned());
                let seen = taken.and_then(|seen| seen.ok_or_else(never_open));
                self.record((index, 0), step, &route, &seen);
                if let Ok(Seen::Card { before, after, .. }) = &seen {
                    self.after_card(first, step, before != after);
                }
            }
        }
        if let (Action::Emit { .. }, Some(name), Ok((executor, _))) =
            (&step.action, step.action.activity(), &mut self.running)
            && let Err(error) = executor.end(name, Ending::Finish, false)
        {
            self.halt(index, &error);
        }
    }

    /// A step that later ones depend on has not happened.
    fn halt(&mut self, index: usize, error: &Error) {
        if self.running.is_ok() {
            self.running = Err(match error {
                Error::NotRun(why) => {
                    Error::NotRun(format!("step {} did not happen: {why}", index + 1))
                }
                other => other.clone(),
            });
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
                match self.executor_for(step, route) {
                    Ok(_) => {
                        ready.push((step, route));
                        places.push(member);
                    }
                    Err(error) => self.record((index, member), step, route, &Err(error)),
                }
            }
            let (Ok((executor, _)), false) = (&mut self.running, ready.is_empty()) else {
                continue;
            };
            let all_seen = executor.take_together(&ready);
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
        let is_trigger = step.checks.iter().all(|check| check.implied)
            && !matches!(step.action, Action::Scan(..));
        checks.extend(is_trigger.then_some(None));
        for sink in sinks {
            let judge = (seen.as_ref().map_err(Error::clone)).and_then(|seen| {
                judge(&self.running, &self.state, &step.action, seen, route, sink)
            });
            judge.iter().for_each(|judge| self.proof.note_step(judge));
            for &check in &checks {
                let claims = check.map(|check| &step.checks[check]);
                let met = claims.filter(|_| self.is_declared).map(|claims| {
                    needs::of_check(&self.state, &step.action, claims, self.capabilities)
                });
                let ruling = match (&judge, met, claims) {
                    (Err(error @ Error::Unsupported(_)), ..) => Ruling::Open(error.clone()),
                    (_, Some(Err(why)), _) => Ruling::Open(Error::Unsupported(why)),
                    (Err(error), ..) => Ruling::Open(error.clone()),
                    (Ok(judge), _, Some(claims)) => judge.check(claims, self.proof),
                    (Ok(judge), _, None) => judge.happened(),
                };
                let (route, sink) = (route.clone(), sink.map(str::to_owned));
                self.passed.judged.push(Judged {
                    step: index,
                    member,
                    check,
                    route,
                    sink,
                    ruling,
                });
            }
        }
    }

    /// A card that was wrongly changed would make every later check on it fail too.
    fn after_card(&mut self, first: usize, step: &'a Step, changed: bool) {
        let (Ok((executor, _)), Action::Card { card, .. }, Some(activity)) =
            (&mut self.running, &step.action, step.action.activity())
        else {
            return;
        };
        let mut broken = false;
        for judged in &mut self.passed.judged[first..] {
            if let Ruling::Broken(breach) = &mut judged.ruling {
                breach.origin = executor
                    .holder(activity, card.as_deref())
                    .map(|name| Origin::Activity(name.to_owned()));
                broken = true;
            }
        }
        if broken && changed {
            executor.note_leak(activity, card.as_deref());
            if matches!(self.purpose, Purpose::Results { .. }) {
                self.passed.card_leak = Some(first..self.passed.judged.len());
                self.running = Err(Error::NotRun(
                    "an earlier leak had changed the card".to_owned(),
                ));
            }
        }
    }

    /// In place of a card action that leaked, sees whether its activity's commands hold the task id.
    fn look_for_claim(&mut self, step: &'a Step) -> Option<()> {
        let (Ok((executor, _)), Action::Card { at, card, .. }) = (&mut self.running, &step.action)
        else {
            return None;
        };
        let activity = at.activity.as_deref()?;
        let task = Template::of(executor.holder(activity, card.as_deref())?, role::TASK);
        let action = Action::Run {
            at: at.clone(),
            list: List::Terminal,
        };
        let route = Route {
            member: self.capabilities.spawn_paths.first().cloned(),
            ..Route::default()
        };
        let seen = executor.ask(&action, &route).ok()?;
        let check = Check {
            claims: vec![Claim::Lacks(task)],
            ..Check::default()
        };
        let judge = judge(&self.running, &self.state, &action, &seen, &route, None).ok()?;
        if let Ruling::Broken(breach) = judge.check(&check, &mut Proof::default()) {
            self.passed.claim_notes.push(format!(
                "in a command that {activity} runs, {}",
                breach.observed
            ));
        }
        Some(())
    }
}

/// Whether the schedule can go on if `action` does not come off.
fn only_looks(action: &Action) -> bool {
    action.place().is_some()
        || matches!(
            action,
            Action::Scan(..) | Action::Call { .. } | Action::Resume { .. }
        )
}

fn judge<'j>(
    running: &'j Result<(Executor, LoneChat)>,
    state: &'j State,
    action: &'j Action,
    seen: &'j Seen,
    route: &'j Route,
    sink: Option<&'j str>,
) -> Result<Judge<'j>> {
    let (executor, lone_chat) = running.as_ref().map_err(Error::clone)?;
    let activity = action.activity().and_then(|name| state.find(name));
    Ok(Judge {
        action,
        seen,
        route,
        sink,
        grant: activity.and_then(|activity| state.root(activity).begin.grant.as_ref()),
        is_nested: activity.is_some_and(|activity| !activity.is_top_level()),
        values: &executor.instance.values,
        capabilities: executor.instance.capabilities,
        lone_chat: *lone_chat,
    })
}
