//! Tries each part that a subject declares, once and alone. It finds what does not work, and no leaks.

mod attempts;
mod parts;
mod session;

use std::fs;

use self::session::{Session, Setup};
use crate::{
    Subject,
    adapter::{
        DotenvReader, Error, Identity, Redactor, Result, dotenv::Parsed, redactor::Event,
        runtime::Feature,
    },
    report::group::counted,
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

    let mut running: Option<(Setup, Session)> = None;
    for (index, part) in parts::all(&has).into_iter().enumerate() {
        let mut used = running.take().filter(|(setup, _)| *setup == part.setup);
        // An earlier part may have left something behind, so only a fresh start can show that one is broken.
        let tried = match used
            .as_mut()
            .map(|(_, session)| session.attempt(&*part.attempt))
        {
            Some(tried @ (Ok(()) | Err(Error::Unsupported(_) | Error::Interrupted))) => tried,
            Some(Err(_)) | None => {
                used = None;
                Session::start(subject, &has, &part.setup).and_then(|session| {
                    let (_, session) = used.insert((part.setup, session));
                    session.attempt(&*part.attempt)
                })
            }
        };
        let is_broken = matches!(tried, Err(Error::NotRun(_) | Error::Broken(_)));
        running = used.filter(|_| !is_broken);
        show(&part.name, tried)?;
        if is_broken && index == 0 {
            return Err(Error::NotRun("every other part needs this one".to_owned()));
        }
    }
    drop(running);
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
