//! What a subject gives to a chat that is alone in a fresh process.
//!
//! A runtime need not tell its children who they work for, nor let a reader see the model's key.
//! So a missing value is a failure only if the subject promised it, or gives it to such a chat.

use std::collections::BTreeSet;

use super::{
    executor::Executor,
    instance::Instance,
    journal::Journal,
    needs,
    routes::{self, Route},
    seen::Seen,
    start::Start,
};
use crate::{
    Subject,
    adapter::{
        Error, Result,
        runtime::{Capabilities, Kind, Promise},
    },
    role,
    scenario::schedule::{
        Action, Begin, Claim, LAUNCH_PROFILE, List, Place, Schedule, Step, Template,
    },
    subject::Given,
};

const NAME: &str = "alone";
const OPTIONAL: [&str; 3] = [role::CHAT, role::USER, role::UPSTREAM_KEY];

#[derive(Clone, Copy, Default)]
pub(super) struct LoneChat<'a> {
    promises: Option<&'a BTreeSet<Promise>>,
    /// Absent if the schedule has no claim that depends on it.
    given: Option<&'a Result<Given>>,
}

impl<'a> LoneChat<'a> {
    /// Starts the subject for such a chat, if `schedule` depends on it and none has run yet.
    pub(super) fn new(
        schedule: &Schedule,
        subject: &'a Subject,
        capabilities: &'a Capabilities,
        start: &mut Start,
    ) -> Self {
        let depends = |step: &Step| {
            let is_declared = |name: &str| capabilities.roles.contains_key(name);
            let is_open = |name: &str| {
                is_declared(name)
                    && promise(&step.action, name)
                        .is_some_and(|p| !capabilities.promises.contains(&p))
            };
            let mut claims = step.checks.iter().flat_map(|check| &check.claims);
            matches!(&step.action, Action::Read { name, .. } if is_open(name))
                || claims.any(|claim| match claim {
                    Claim::Sees(name, _) => is_open(name),
                    Claim::Unset(name) => is_declared(name) && role::MARKS.contains(&name.as_str()),
                    _ => false,
                })
        };
        let is_needed = schedule.all_steps().any(depends);
        let given = is_needed.then(|| {
            subject.lone_chat.get_or_init(|| {
                start.make_room(subject);
                look(subject, capabilities)
            })
        });
        Self {
            promises: Some(&capabilities.promises),
            given,
        }
    }

    /// Whether `name` must have a value when `action` is taken by `route`.
    pub(super) fn is_owed(self, action: &Action, route: &Route, name: &str) -> Result<bool> {
        let is_optional = promise(action, name)
            .zip(self.promises)
            .is_some_and(|(one, made)| !made.contains(&one));
        match self.given.filter(|_| is_optional) {
            None | Some(Err(Error::Unsupported(_))) => Ok(true),
            Some(Err(error)) => Err(Error::NotRun(format!(
                "it has no {name}, and whether a chat that is alone gets one is not known: {error}"
            ))),
            Some(Ok(given)) => Ok(given.contains(&(place(action, route), name.to_owned()))),
        }
    }

    /// Whether even such a chat's commands have the mark `name`.
    pub(super) fn has_mark(self, action: &Action, name: &str) -> bool {
        let mark = (place(action, &Route::default()), name.to_owned());
        role::MARKS.contains(&name)
            && matches!(self.given, Some(Ok(given)) if given.contains(&mark))
    }
}

/// The promise without which `action` need not show a value for `name`.
fn promise(action: &Action, name: &str) -> Option<Promise> {
    match (matches!(action, Action::Read { .. }), name) {
        (true, role::CHAT | role::USER) => Some(Promise::ReaderIdentity),
        (true, role::UPSTREAM_KEY) => Some(Promise::ReadableKey),
        (false, role::CHAT | role::USER) => Some(Promise::ChildIdentity),
        _ => None,
    }
}

/// Each reader stands alone. What one spawn path gives, all of them owe; likewise the shared processes.
fn place(action: &Action, route: &Route) -> String {
    match action.list() {
        None => format!("reader {}", route.member.as_deref().unwrap_or_default()),
        Some(List::Process) => List::Process.to_string(),
        Some(_) => List::Terminal.to_string(),
    }
}

fn look(subject: &Subject, capabilities: &Capabilities) -> Result<Given> {
    let at = Place {
        activity: Some(NAME.to_owned()),
        ..Place::default()
    };
    let begin = Begin {
        name: NAME.to_owned(),
        conversation: Some(NAME.to_owned()),
        ..Begin::default()
    };
    needs::of_begin(&begin, None, capabilities).map_err(Error::Unsupported)?;
    let mut schedule = Schedule::default();
    if let (Some(profile), Ok(())) = (
        schedule.setup.profiles.get_mut(LAUNCH_PROFILE),
        needs::of_variable(role::UPSTREAM_KEY, capabilities),
    ) {
        profile.env.set(role::UPSTREAM_KEY, Template::to("key"));
    }
    let reads = OPTIONAL.map(|name| Action::Read {
        at: at.clone(),
        name: name.to_owned(),
    });
    let runs = [List::Terminal, List::Process].map(|list| Action::Run {
        at: at.clone(),
        list,
    });
    let actions = [Action::Begin(Box::new(begin))]
        .into_iter()
        .chain(reads)
        .chain(runs);
    schedule.steps = actions.map(Step::from).collect();

    let subject = subject.clone().keep_scratch(false);
    let mut instance = Instance::new(&schedule, &subject, capabilities, false)?;
    instance.boot()?;
    let (mut executor, mut given) = (Executor::new(instance), Given::new());
    for step @ Step { action, .. } in &schedule.steps {
        for route in routes::of(action, Some(Kind::Chat), capabilities)
            .iter()
            .filter(|route| route.missing.is_none())
        {
            let has_value = |value: Option<&str>| value.is_some_and(|value| !value.is_empty());
            let names = match (action, executor.take(step, route, &mut Journal::default())) {
                (Action::Read { name, .. }, Ok(Some(Seen::Read(read))))
                    if has_value(read.value.as_deref()) =>
                {
                    vec![name.as_str()]
                }
                (_, Ok(Some(Seen::Child(child)))) => {
                    let has = |name: &&str| {
                        has_value(
                            role::variable(name, capabilities)
                                .and_then(|variable| child.var(&variable)),
                        )
                    };
                    OPTIONAL
                        .iter()
                        .chain(role::MARKS)
                        .copied()
                        .filter(has)
                        .collect()
                }
                // One path that does not work leaves the others to tell.
                (Action::Run { .. }, Err(Error::NotRun(_)))
                | (_, Ok(_) | Err(Error::Unsupported(_))) => Vec::new(),
                (_, Err(error)) => return Err(error),
            };
            given.extend(
                names
                    .into_iter()
                    .map(|name| (place(action, route), name.to_owned())),
            );
        }
    }
    Ok(given)
}
