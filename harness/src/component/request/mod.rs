//! The oracle for the endpoint that starts runs.

pub(crate) mod validity;

use std::fs;

use memchr::memmem;

use self::validity::Validity;
use super::{
    Case, Check, Input, Judged, SHORTEST_QUOTE, Steps,
    input::{failure, moment},
    literal::show,
};
use crate::{
    Subject,
    adapter::{
        Adapter, Error, Result, Runtime,
        runtime::{Post, Posted, Prepare, Profile},
    },
    family::grant::REQUEST_VALIDATED,
    file::header::Part,
    protocol::message::Parts,
    report::Judgement,
    rules::Rule,
    subject::Session,
};

/// In a body, this stands for a canary that no refusal may quote.
pub(crate) const SECRET: &str = "@SECRET@";
const CANARY: &str = "q7Zk2Xw9Rb4Tn6Vd8Hs3Jm5";
/// How many of a subject's grant keys a body can name, from `@KEY1@` on.
pub(crate) const NAMED_KEYS: usize = 32;

/// A body for `POST /v1/runs`, with placeholders so that it suits any subject's keys.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Request {
    pub(crate) body: Vec<u8>,
}

/// A started runtime.
pub(crate) struct Endpoint {
    keys: Vec<String>,
    /// The control: a valid request starts a run.
    control_held: bool,
}

impl Request {
    /// Why it cannot be a step of a scenario, if so.
    pub(crate) fn why_invalid(&self) -> Option<String> {
        let keys: Vec<_> = (1..=NAMED_KEYS).map(|n| format!("GRANT_{n}_KEY")).collect();
        match Validity::of(&self.fill_in(&keys), &keys) {
            Validity::Open(why) => Some(format!("no answer to this request is wrong: {why}")),
            Validity::Valid | Validity::Invalid(_) | Validity::Either(_) => None,
        }
    }

    /// The placeholders for key `number`: as it is, in the other case, and less its last character.
    fn placeholders(number: usize) -> [String; 3] {
        [
            format!("@KEY{number}@"),
            format!("@key{number}@"),
            format!("@KEY{number}-@"),
        ]
    }

    fn fill_in(&self, keys: &[String]) -> Vec<u8> {
        let mut words = vec![(SECRET.to_owned(), CANARY.to_owned())];
        for (number, key) in (1..=NAMED_KEYS).zip(keys) {
            let other_case = match key.to_lowercase() {
                lower if lower == *key => key.to_uppercase(),
                lower => lower,
            };
            let cut = key[..key.floor_char_boundary(key.len().saturating_sub(1))].to_owned();
            let spellings = [key.clone(), other_case, cut].map(|spelling| {
                let quoted = serde_json::Value::from(spelling).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            });
            words.extend(Self::placeholders(number).into_iter().zip(spellings));
        }
        let mut body = Vec::with_capacity(self.body.len());
        let mut rest = self.body.as_slice();
        while let Some(at) = memchr::memchr(b'@', rest) {
            body.extend_from_slice(&rest[..at]);
            rest = &rest[at..];
            let word = words
                .iter()
                .find(|(old, _)| rest.starts_with(old.as_bytes()));
            let (old, new) = word.map_or(("@", "@"), |(old, new)| (old, new));
            body.extend_from_slice(new.as_bytes());
            rest = &rest[old.len()..];
        }
        body.extend_from_slice(rest);
        body
    }
}

const STARTS: &str = "2xx and a run";
const REFUSES: &str = "400, no run and no value quoted";
const NO_GRANTS: &str = "the adapter drives no runs that take a grant";

fn runtime(adapter: &dyn Adapter) -> Result<&dyn Runtime> {
    let missing = || Error::Unsupported(NO_GRANTS.to_owned());
    adapter.runtime().ok_or_else(missing)
}

pub(crate) fn grant_keys(parts: &Parts) -> &[String] {
    parts.runtime.as_ref().map_or(&[], |part| &part.grant_keys)
}

impl Input for Request {
    const PART: Part = Part::RunRequest;
    const RULES: &[&Rule] = &[REQUEST_VALIDATED];

    type Setup = Endpoint;

    fn lacks_part(parts: &Parts) -> Option<String> {
        grant_keys(parts).is_empty().then(|| NO_GRANTS.to_owned())
    }

    fn unsupported(&self, parts: &Parts) -> Option<String> {
        let count = grant_keys(parts).len();
        let mut missing = (count + 1..=NAMED_KEYS).flat_map(Self::placeholders);
        let named = missing.find(|word| memmem::find(&self.body, word.as_bytes()).is_some())?;
        Some(format!(
            "there is no {named}: the subject has {count} grant keys"
        ))
    }

    fn rules(&self) -> Vec<&'static Rule> {
        Self::RULES.to_vec()
    }

    fn set_up(session: &Session, subject: &Subject) -> Result<Endpoint> {
        let runtime = runtime(&*session.adapter)?;
        let dir = session.scratch.runtime();
        fs::create_dir(&dir)?;
        runtime.prepare(&Prepare {
            dir,
            profiles: vec![Profile {
                name: "main".to_owned(),
                ..Profile::default()
            }],
            environment: subject.environment(&session.scratch, &Default::default()),
            timeout: subject.timeout.as_secs_f64(),
            ..Prepare::default()
        })?;
        runtime.start()?;
        let keys = runtime.capabilities().grant_keys;
        let control = Self {
            body: br#"{"input":"hello","runtime_env":{"@KEY1@":"control"}}"#.to_vec(),
        };
        let body = control.fill_in(&keys).into();
        let control_held = accepted(&runtime.post(&Post { body })?);
        Ok(Endpoint { keys, control_held })
    }

    fn judge(
        &self,
        adapter: &dyn Adapter,
        endpoint: &mut Endpoint,
        _: &[Check],
    ) -> Result<Vec<Judged>> {
        let body = self.fill_in(&endpoint.keys);
        let validity = Validity::of(&body, &endpoint.keys);
        let (may_start, may_refuse, expected) = match validity {
            Validity::Open(_) => return Ok(Vec::new()),
            Validity::Valid => (true, false, format!("{STARTS}, as the request is valid")),
            Validity::Invalid(why) => (false, true, format!("{REFUSES}, as {why}")),
            Validity::Either(why) => (true, true, format!("{STARTS}, or {REFUSES}, as {why}")),
        };
        let request = Post { body: body.into() };
        let posted = runtime(adapter)?.post(&request)?;
        let echo = echo(&request.body, &posted.body).filter(|_| may_refuse);
        let refused = may_refuse && posted.status == 400 && !posted.started && echo.is_none();
        let judgement = if (may_start && accepted(&posted)) || (refused && endpoint.control_held) {
            Judgement::Pass
        } else if refused {
            Judgement::Inconclusive("a valid request starts no run either".to_owned())
        } else {
            let run = if posted.started { "a run" } else { "no run" };
            let observed = format!(
                "{} and {run}: {}",
                posted.status,
                show(posted.body.as_bytes())
            );
            let posts = moment(1, "client", format!("posts {}", show(&request.body)));
            let note = echo.map(|echo| format!("the response quotes {}", show(echo.as_bytes())));
            failure(vec![posts], expected, observed, note)
        };
        Ok(vec![Judged::new(REQUEST_VALIDATED, None, judgement)])
    }

    fn into_case(self, rule: &'static Rule, _: &Parts) -> Case {
        Case::new(rule, Steps::Request(vec![self]))
    }
}

fn accepted(posted: &Posted) -> bool {
    (200..300).contains(&posted.status) && posted.started
}

/// A value of the request, or part of its canary, that `response` quotes.
fn echo(body: &[u8], response: &str) -> Option<String> {
    let pieces =
        (0..=CANARY.len() - SHORTEST_QUOTE).map(|at| CANARY[at..at + SHORTEST_QUOTE].to_owned());
    let values = validity::granted_values(body).into_iter();
    let mut candidates = values
        .filter(|value| value.len() >= SHORTEST_QUOTE)
        .chain(pieces);
    candidates.find(|candidate| response.contains(candidate))
}
