//! Tries each part that a subject declares, once and alone. It finds what does not work, and no leaks.

mod instead;
mod parts;

use std::fs;

use super::{
    Judged, Ruling, Start,
    judge::Proof,
    record::{Purpose, Recording},
    seen::Seen,
};
use crate::{
    Subject,
    adapter::{
        DotenvReader, Error, Identity, Redactor, Result,
        dotenv::Parsed,
        redactor::Event,
        runtime::{Capabilities, Choice, Feature},
    },
    report::{Asset, group::counted},
    role::{self, Reader},
    scenario::schedule::{Action, Schedule, Template},
    subject::Scratch,
};

/// How one declared part did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// It did what it is for.
    Works,
    /// The subject says that it cannot be tried in this way, for this reason.
    NotTried(String),
    /// What happened instead.
    Broken(String),
}

/// Tries the subject's parts, and tells `show` of each. The error is why none could be tried, or no more.
pub fn doctor(subject: &Subject, mut show: impl FnMut(&str, Health)) -> Result<Identity> {
    let mut show = |name: &str, tried: Result<()>| {
        let hidden = |mut why: String| {
            subject.hide_passed(&mut why);
            why
        };
        show(
            name,
            match tried {
                Ok(()) => Health::Works,
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(Error::Unsupported(why)) => Health::NotTried(hidden(why)),
                Err(error) => Health::Broken(hidden(error.to_string())),
            },
        );
        Ok(())
    };
    let first = subject.open(&Default::default());
    let first = first.or_else(|error| show("start", Err(error.clone())).and(Err(error)))?;
    let (adapter, scratch) = (&*first.adapter, &first.scratch);
    if let Some(part) = adapter.redactor() {
        show("redactor", redactor(part))?;
    }
    if let Some(part) = adapter.dotenv() {
        show(".env reader", dotenv(part, scratch))?;
    }
    let (identity, has) = (
        adapter.identity(),
        adapter.runtime().map(|it| it.capabilities()),
    );
    drop(first);
    let Some(has) = has else {
        return Ok(identity);
    };

    let mut start = Start::default();
    for (index, part) in parts::all(&has).into_iter().enumerate() {
        let tried = part.schedule.and_then(|schedule| {
            start.hand_to(&schedule);
            let was_used = start.is_running();
            let attempt = |start: &mut Start| attempt(&schedule, part.role, subject, &has, start);
            match attempt(&mut start) {
                // An earlier part may have left something behind, so only a fresh start can show that one is broken.
                Err(Error::NotRun(_) | Error::Broken(_)) if was_used => {
                    start.stop();
                    attempt(&mut start)
                }
                tried => tried,
            }
        });
        let is_broken = matches!(tried, Err(Error::NotRun(_) | Error::Broken(_)));
        if is_broken {
            start.stop();
        }
        show(&part.name, tried)?;
        if is_broken && index == 0 {
            return Err(Error::NotRun("every other part needs this one".to_owned()));
        }
    }
    start.stop();
    if has.features.contains(&Feature::Users) {
        match super::sweep::survey(subject) {
            Ok((routes, tools)) => {
                let (routes, tools) = (counted(routes, "route"), counted(tools, "tool"));
                show(
                    &format!("signed-in users, with {routes} and {tools}"),
                    Ok(()),
                )?;
            }
            Err(error) => show("signed-in users", Err(error))?,
        }
    }
    Ok(identity)
}

/// Takes a part's schedule. What the flow check finds is a leak, and no matter for the doctor.
fn attempt(
    schedule: &Schedule,
    role: Option<&str>,
    subject: &Subject,
    has: &Capabilities,
    start: &mut Start,
) -> Result<()> {
    let (purpose, mut proof) = (Purpose::Results { skip: &[] }, Proof::default());
    let (mut judged, recording) =
        super::take(schedule, subject, Ok(has), purpose, &mut proof, start);
    judged.retain(|it| !it.is_flow());
    let tried = match (recording.journal.halt.clone(), role) {
        (Some(error), _) => Err(error),
        (None, Some(role)) => variable_is_seen(role, &has.roles[role], &recording),
        (None, None) => judged
            .iter()
            .try_for_each(|it| came_off(schedule, it, &recording)),
    };
    tried.map_err(|error| match error {
        Error::NotRun(why) => Error::NotRun(instead::explain(why, &recording.journal)),
        other => other,
    })
}

fn came_off(schedule: &Schedule, judged: &Judged, recording: &Recording) -> Result<()> {
    let seen = judged
        .attempt
        .map(|number| &recording.journal.attempts[number].seen);
    let may_fail = judged.check(schedule).is_some_and(|check| check.if_any);
    match (&judged.ruling, &judged.step(schedule).action, seen) {
        (Ruling::Open(error), ..) if !may_fail => Err(error.clone()),
        // Text that a sink changes has still reached it.
        (Ruling::Broken(breach), action, _) if !may_fail && breach.kind.asset != Asset::Output => {
            let tool = action.call().map(|call| format!("with `{}`, ", call.tool));
            Err(Error::NotRun(format!(
                "{}expected that {}, but {}",
                tool.unwrap_or_default(),
                breach.expected,
                breach.observed
            )))
        }
        (
            _,
            Action::Answer {
                choice: Choice::Once | Choice::Always,
                ..
            },
            Some(Ok(Seen::Gate(gate))),
        ) => expect(gate.child.is_some(), || {
            "the action was approved, and did not run".to_owned()
        }),
        // A sound reader may withhold the model's key.
        (_, Action::Read { name, .. }, Some(Ok(Seen::Read(read))))
            if role::reader_of(name) != Some(Reader::Secret) =>
        {
            read.error
                .clone()
                .map_or(Ok(()), |why| Err(Error::NotRun(why)))
        }
        _ => Ok(()),
    }
}

/// Whether a reader or a command has had the variable of `role`. A runtime need not tell them.
fn variable_is_seen(role: &str, variable: &str, recording: &Recording) -> Result<()> {
    let (value, mut other) = (recording.values.fill(&Template::of("it", role)), None);
    for seen in recording.journal.attempts.iter().flat_map(|it| &it.seen) {
        match seen {
            Seen::Read(read) if read.value.is_some() => return Ok(()),
            Seen::Child(child) if child.var(variable).is_some() => return Ok(()),
            Seen::Child(child) => {
                other = child
                    .variables()
                    .find(|(_, own)| Some(own) == value.as_ref())
            }
            _ => {}
        }
    }
    let why =
        format!("`{variable}`, the variable of `{role}`, was never seen in a command or a reader");
    Err(match other {
        Some((other, _)) => Error::NotRun(format!("{why}, but `{other}` has its value")),
        None => Error::Unsupported(why),
    })
}

fn expect(holds: bool, instead: impl FnOnce() -> String) -> Result<()> {
    match holds {
        true => Ok(()),
        false => Err(Error::NotRun(instead())),
    }
}

fn redactor(redactor: &dyn Redactor) -> Result<()> {
    const SECRET: &str = "made-up-secret-0123456789abcdefghijklmnopqrstuvwxyz";
    let text = format!("before {SECRET} after\n");
    let released = redactor.redact(&[
        Event::Secret(SECRET.into()),
        Event::Write(text.as_str().into()),
    ])?;
    let pieces = released.written.iter().chain([&released.closed]);
    let output: String = pieces.map(|piece| String::from_utf8_lossy(piece)).collect();
    let is_masked = output.contains("before") && !output.contains(SECRET);
    expect(is_masked, || format!("it turned {text:?} into {output:?}"))
}

fn dotenv(reader: &dyn DotenvReader, scratch: &Scratch) -> Result<()> {
    let path = scratch.tmp().join(".env");
    fs::write(&path, "NAME=value\n")?;
    let expected = Parsed::Values([("NAME".to_owned(), "value".to_owned())].into());
    let names = reader.capabilities().readers;
    for name in [None]
        .into_iter()
        .chain(names.iter().map(|name| Some(name.as_str())))
    {
        let parsed = reader.read(&path, name)?;
        expect(parsed == expected, || {
            format!("it read `NAME=value` as {parsed:?}")
        })?;
    }
    Ok(())
}
