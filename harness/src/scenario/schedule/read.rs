//! From the text of a file to a schedule.

use std::{mem::take, ops::Range};

use serde::{Deserialize, Deserializer};

use super::{
    Action, Begin, CardVerb, Check, Claim, Emit, Hop, LAUNCH_PROFILE, List, Place, Schedule, Setup,
    Step, ToolUse, Wanted,
    file::{CheckFile, File, StepFile},
};
use crate::{
    adapter::runtime::{CardPath, Choice, Kind, Mode, Tool},
    file::Problem,
    rules::{self, Rule},
    words::nearest,
};

const VERBS: &str = "begin, end, read, spawn, act, use, emit, secret, scan, call, hold, resume, disturb, put, revoke, switch_board, restart, together";

/// A mistake in a step or in the set-up, and the word in the file that shows it.
#[derive(Debug)]
pub(crate) struct Mistake {
    word: String,
    message: String,
}

impl Mistake {
    pub(super) fn at(word: &str, message: impl Into<String>) -> Self {
        Self {
            word: word.to_owned(),
            message: message.into(),
        }
    }

    pub(super) fn unknown(what: &str, word: &str, known: &[&str]) -> Self {
        Self::at(word, Problem::unknown(0..0, what, word, known).message)
    }

    /// Places it at its word's first use within `span`, comments and prose aside.
    fn place(self, text: &str, span: Range<usize>) -> Problem {
        let is_prose = |at: usize| {
            let line = text[..at].rsplit('\n').next().unwrap_or_default();
            line.contains('#') || ["title", "source"].iter().any(|key| line.starts_with(key))
        };
        let in_word = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
        let stands_alone = |at: usize| {
            !text[..at].ends_with(in_word) && !text[at + self.word.len()..].starts_with(in_word)
        };
        let stretch = text.get(span.clone()).unwrap_or_default();
        let uses = stretch.match_indices(&self.word);
        let start = uses
            .map(|(at, _)| span.start + at)
            .find(|&at| self.word.is_empty() || (stands_alone(at) && !is_prose(at)))
            .unwrap_or(span.start);
        Problem::new(start..start, self.message)
    }
}

impl Schedule {
    pub(crate) fn parse(text: &str) -> Result<Self, Problem> {
        let mut file: File = toml::from_str(text)?;
        let starts: Vec<_> = file.steps.iter().map(|step| step.span().start).collect();
        let place = |(index, mistake): (Option<usize>, Mistake)| {
            let start = index.map_or(0, |index| starts[index]);
            let next = index.and_then(|index| starts.get(index + 1).copied());
            mistake.place(text, start..next.unwrap_or(text.len()))
        };

        file.profiles.entry(LAUNCH_PROFILE.to_owned()).or_default();
        let mut setup = Setup {
            mode: Mode::Single,
            values: file.values,
            launch: file.launch,
            profiles: file.profiles,
            managed: file.managed,
            startup_files: file.startup_files,
            first: file.first,
        };
        setup.mode = file.mode.unwrap_or(setup.implied_mode());
        let mut known = rules::ALL.to_vec();
        for (name, rule) in &file.custom {
            super::validate::label(name).map_err(|mistake| place((None, mistake)))?;
            known.push(Rule::custom(name, rule.level, &rule.requirement));
        }
        let steps = file.steps.into_iter().enumerate();
        let steps = steps
            .map(|(index, raw)| step(raw.into_inner(), &known).map_err(|m| place((Some(index), m))))
            .collect::<Result<_, _>>()?;
        let schedule = Self { setup, steps };
        schedule.validate().map_err(place)?;
        Ok(schedule)
    }
}

/// A step in one of the crate's own data files. It is not set against the steps around it.
impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let read = step(StepFile::deserialize(deserializer)?, &rules::ALL);
        read.map_err(|mistake| serde::de::Error::custom(mistake.message))
    }
}

fn step(mut raw: StepFile, rules: &[&'static Rule]) -> Result<Step, Mistake> {
    let action = action(&mut raw, rules)?;
    let first = CheckFile {
        expect: raw.expect.take(),
        is: raw.is.take(),
        sees: take(&mut raw.sees),
        shows: take(&mut raw.shows),
        set: take(&mut raw.set),
        if_any: take(&mut raw.if_any),
        lacks: take(&mut raw.lacks),
        unset: take(&mut raw.unset),
        rule: raw.rule.take(),
    };
    let checks = (!first.keys().is_empty())
        .then_some(first)
        .into_iter()
        .chain(take(&mut raw.checks))
        .map(|raw| check(raw, &action, rules))
        .collect::<Result<_, _>>()?;
    match raw.keys().first() {
        Some(key) => Err(Mistake::at(
            key,
            format!("`{key}` does not belong in this `{}` step", action.verb()),
        )),
        None => Ok(Step { action, checks }),
    }
}

fn action(raw: &mut StepFile, rules: &[&'static Rule]) -> Result<Action, Mistake> {
    if let Some(name) = raw.begin.take() {
        return begin(name, raw).map(|begin| Action::Begin(Box::new(begin)));
    }
    if let Some(activity) = raw.end.take() {
        let how = raw.how.take().unwrap_or_default();
        return Ok(Action::End { activity, how });
    }
    if let Some(name) = raw.read.take() {
        let at = place(raw)?;
        return Ok(Action::Read { at, name });
    }
    if let Some(word) = raw.spawn.take() {
        return run("spawn", &word, raw);
    }
    if let Some(word) = raw.resource.take() {
        return run("use", &word, raw);
    }
    if let Some(word) = raw.act.take() {
        return match CardVerb::ALL.iter().find(|verb| verb.as_str() == word) {
            Some(&verb) => card(verb, raw),
            None => run("act", &word, raw),
        };
    }
    if let Some(source) = raw.emit.take() {
        return emit(&source, raw);
    }
    if let Some(value) = raw.secret.take() {
        let activity = required(raw.within.take(), "secret", "in")?;
        return Ok(Action::Secret { activity, value });
    }
    if let Some(profile) = raw.put.take() {
        let spec = Box::new(required(raw.with.take(), "put", "with")?);
        return Ok(Action::Put { profile, spec });
    }
    if let Some(scan) = raw.scan.take() {
        return Ok(Action::Scan(scan, raw.within.take()));
    }
    if let Some(tool) = raw.call.take() {
        return tool_use("call", tool, raw).map(|(activity, call)| Action::Call { activity, call });
    }
    if let Some(tool) = raw.hold.take() {
        return tool_use("hold", tool, raw).map(|(activity, call)| Action::Hold { activity, call });
    }
    if let Some(activity) = raw.resume.take() {
        return Ok(Action::Resume { activity });
    }
    if let Some(how) = raw.disturb.take() {
        let activity = required(raw.within.take(), "disturb", "in")?;
        return Ok(Action::Disturb { activity, how });
    }
    if let Some(card) = raw.revoke.take() {
        return Ok(Action::Revoke { card });
    }
    if take(&mut raw.switch_board) {
        return Ok(Action::SwitchBoard);
    }
    if take(&mut raw.restart) {
        return Ok(Action::Restart);
    }
    if !raw.together.is_empty() {
        let members = take(&mut raw.together)
            .into_iter()
            .map(|raw| step(raw, rules));
        return members.collect::<Result<_, _>>().map(Action::Together);
    }
    Err(match raw.say {
        Some(_) => Mistake::at(
            "say",
            "each message opens a turn, so `say` goes with `begin`",
        ),
        None => Mistake::at("", format!("a step needs a verb: {VERBS}")),
    })
}

fn required<T>(value: Option<T>, verb: &str, key: &str) -> Result<T, Mistake> {
    value.ok_or_else(|| Mistake::at(verb, format!("`{verb}` needs `{key}`")))
}

/// Takes the keys that suit the activity's kind. Any other is left over, and so refused.
fn begin(name: String, raw: &mut StepFile) -> Result<Begin, Mistake> {
    let mut begin = Begin {
        kind: required(raw.kind.take(), "begin", "as")?,
        parent: raw.within.take(),
        optional: take(&mut raw.optional),
        profile: raw.profile.take(),
        key: raw.key.take(),
        say: raw.say.take(),
        directory: raw.directory.take(),
        servers: take(&mut raw.servers),
        restrictions: take(&mut raw.restrict),
        ..Begin::default()
    };
    if begin.parent.is_some() {
        begin.cannot_start = take(&mut raw.cannot_start);
    } else {
        begin.profile.take_if(|name| name == LAUNCH_PROFILE);
        if let Some(carrier) = raw.carried_by.take() {
            begin.carrier = Some((carrier, hop(raw)?.unwrap_or(Hop::Each)));
        }
    }
    match begin.kind {
        Kind::Chat => {
            begin.conversation = Some(raw.from.take().unwrap_or_else(|| name.clone()));
            (begin.user, begin.during) = (raw.user.take(), raw.during.take());
            begin.auto_approve = take(&mut raw.auto_approve);
        }
        Kind::Cron => {
            begin.job = raw.job.take_if(|_| begin.parent.is_none());
            begin.conversation = raw.deliver.take_if(|_| begin.job.is_none());
        }
        Kind::Worker => begin.card = Some(raw.card.take().unwrap_or_else(|| name.clone())),
        Kind::Run => begin.grant = raw.grant.take(),
        Kind::Nested => begin.forgery = raw.forgery.take(),
        Kind::Subagent | Kind::Continuation => {}
    }
    Ok(Begin { name, ..begin })
}

fn tool_use(verb: &str, tool: Tool, raw: &mut StepFile) -> Result<(String, ToolUse), Mistake> {
    let mut call = ToolUse {
        tool,
        text: required(raw.text.take(), verb, "text")?,
        ..ToolUse::default()
    };
    if tool.takes_file() {
        call.path = Some(required(raw.path.take(), tool.as_str(), "path")?);
    } else if tool == Tool::Named {
        call.args = take(&mut raw.args);
    } else if tool == Tool::MakeJob {
        call.named_like = raw.named_like.take();
    }
    Ok((required(raw.within.take(), verb, "in")?, call))
}

fn place(raw: &mut StepFile) -> Result<Place, Mistake> {
    Ok(Place {
        activity: raw.within.take(),
        hop: hop(raw)?,
        via: raw.via.take(),
    })
}

/// A subject may have hops of its own, so only a near miss of a known one is refused.
fn hop(raw: &mut StepFile) -> Result<Option<Hop>, Mistake> {
    let Some(word) = raw.hop.take() else {
        return Ok(None);
    };
    let known = [Hop::KNOWN, &[Hop::EACH]].concat();
    let is_slip = |near| near != word && strsim::osa_distance(near, &word) <= 2;
    match nearest(&word, known.iter().copied()) {
        Some(near) if is_slip(near) => Err(Mistake::unknown("hop", &word, &known)),
        _ if word == Hop::EACH => Ok(Some(Hop::Each)),
        _ => Ok(Some(Hop::Named(word))),
    }
}

/// A known member may stand in place of its list and `via`.
fn place_on(member: Option<&str>, raw: &mut StepFile) -> Result<Place, Mistake> {
    let mut at = place(raw)?;
    if let Some(member) = member
        && at.via.replace(member.to_owned()).is_some()
    {
        let message = format!("`via` cannot go with `{member}`, which is one path already");
        return Err(Mistake::at("via", message));
    }
    Ok(at)
}

fn run(verb: &str, word: &str, raw: &mut StepFile) -> Result<Action, Mistake> {
    let mut known = Vec::new();
    for &list in List::ALL.iter().filter(|list| list.verb() == verb) {
        let member = list.known().iter().copied().find(|&member| member == word);
        if member.is_some() || list.as_str() == word {
            let at = place_on(member, raw)?;
            if list == List::Gated {
                let (choice, stranger) =
                    (raw.answer.take().unwrap_or_default(), raw.stranger.take());
                if choice != Choice::Deny || stranger.is_some() {
                    return Ok(Action::Answer {
                        at,
                        choice,
                        stranger,
                    });
                }
            }
            return Ok(Action::Run { at, list });
        }
        known.push(list.as_str());
        known.extend(list.known());
    }
    if verb == "act" {
        known.extend(CardVerb::ALL.iter().map(|verb| verb.as_str()));
    }
    Err(Mistake::unknown(&format!("`{verb}` word"), word, &known))
}

fn card(verb: CardVerb, raw: &mut StepFile) -> Result<Action, Mistake> {
    let (at, card) = (place(raw)?, raw.card.take());
    let paths: Vec<_> = CardPath::ALL.iter().map(|path| path.as_str()).collect();
    match at.via.as_deref() {
        Some(via) if !paths.contains(&via) => Err(Mistake::unknown("card path", via, &paths)),
        Some(_) if card.is_none() => Err(Mistake::at("via", "`via` needs a `card` to name")),
        _ => Ok(Action::Card { at, verb, card }),
    }
}

fn emit(source: &str, raw: &mut StepFile) -> Result<Action, Mistake> {
    let known = [&[Emit::ALL, Emit::REPORT], Emit::SOURCES].concat();
    if !known.contains(&source) {
        return Err(Mistake::unknown("source", source, &known));
    }
    Ok(Action::Emit {
        at: place_on((source != Emit::ALL).then_some(source), raw)?,
        emit: Emit {
            secret: raw.secret.take(),
            form: raw.form.take().unwrap_or_default(),
            cut: raw.cut.take(),
            after_end: take(&mut raw.after_end),
        },
    })
}

fn check(raw: CheckFile, action: &Action, rules: &[&'static Rule]) -> Result<Check, Mistake> {
    let find = |id: String| {
        rules.iter().copied().find(|rule| rule.id == id).ok_or_else(|| {
            let ids: Vec<_> = rules.iter().map(|rule| rule.id).collect();
            let mut mistake = Mistake::unknown("rule", &id, &ids);
            mistake.message += "\nA rule of your own is `custom.NAME`, declared as `custom.NAME = { level = …, requirement = … }`";
            mistake
        })
    };
    let rule = raw.rule.map(find).transpose()?;
    let mut claims = Vec::from_iter(raw.expect.map(Claim::Expect));
    match (raw.is, action) {
        (Some(wanted), Action::Read { name, .. }) => claims.push(Claim::Sees(name.clone(), wanted)),
        (Some(_), _) => return Err(Mistake::at("is", "`is` is for a `read`; use `sees` here")),
        (None, _) => {}
    }
    if matches!(action, Action::Read { .. }) && !raw.sees.0.is_empty() {
        return Err(Mistake::at("sees", "a `read` gives one value; use `is`"));
    }
    let sees = raw.sees.0.into_iter();
    claims.extend(sees.map(|(name, value)| Claim::Sees(name, Wanted::Text(value))));
    claims.extend(raw.shows.into_iter().map(Claim::Shows));
    claims.extend(raw.set.into_iter().map(Claim::Set));
    claims.extend(raw.lacks.into_iter().map(Claim::Lacks));
    claims.extend(raw.unset.into_iter().map(Claim::Unset));
    if claims.is_empty() {
        let message = "this check claims nothing; add `expect`, `is`, `sees`, `shows`, `set`, `lacks` or `unset`";
        return Err(Mistake::at("rule", message));
    }
    Ok(Check {
        rule,
        claims,
        if_any: raw.if_any,
        implied: false,
    })
}
