//! Judges one redactor or `.env` case, for a fuzz target of your own.
//!
//! Each function makes a case of a fuzzer's bytes, plays it in this process and
//! judges it. Any bytes will do, and the same bytes give the same case.
//!
//! ```
//! use scopecheck_harness::{
//!     adapter::{Redactor, Result, redactor::{Event, Released}},
//!     oracle,
//! };
//!
//! struct MasksNothing;
//!
//! impl Redactor for MasksNothing {
//!     fn redact(&self, events: &[Event]) -> Result<Released> {
//!         let written = events.iter().filter_map(|event| match event {
//!             Event::Write(bytes) => Some(bytes.clone()),
//!             _ => None,
//!         });
//!         Ok(Released::new(written.collect(), ""))
//!     }
//! }
//!
//! let failure = oracle::redactor(&MasksNothing, b"").unwrap_err();
//! assert_eq!(failure.rule().unwrap().id, "redact.no-whole-secret");
//! ```

use std::fmt;

use crate::{
    adapter::{self, DotenvReader, Redactor},
    component::{self, Check, Judged, dotenv::Readers},
    fuzz::{
        choices::Choices,
        generated::{Generated, to_toml},
        save::title,
        shrink::Shrinker,
    },
    protocol::message::Parts,
    report::{Evidence, Judgement},
    rules::{Level, Rule},
    subject::Scratch,
};

/// Judges `redactor` by the `must` rules, on the stream that `data` stands for.
pub fn redactor(redactor: &dyn Redactor, data: &[u8]) -> Result<(), Failure> {
    judge_redactor(redactor, data, &[Level::Must])
}

/// As [`redactor`], by the `should` rules too.
pub fn strict_redactor(redactor: &dyn Redactor, data: &[u8]) -> Result<(), Failure> {
    judge_redactor(redactor, data, Level::ALL)
}

/// Judges `reader` by the `must` rules, on the file that `data` stands for.
///
/// The file is written in a temporary folder, which is removed again.
pub fn dotenv(reader: &dyn DotenvReader, data: &[u8]) -> Result<(), Failure> {
    judge_dotenv(reader, data, &[Level::Must])
}

/// As [`dotenv`], by the `should` rules too.
pub fn strict_dotenv(reader: &dyn DotenvReader, data: &[u8]) -> Result<(), Failure> {
    judge_dotenv(reader, data, Level::ALL)
}

/// A broken rule, or an adapter that gave an error.
///
/// It shows as the evidence and the shrunk case, with `Debug` too so that `unwrap` tells all.
#[derive(Clone, thiserror::Error)]
#[error("{text}")]
pub struct Failure {
    rule: Option<&'static Rule>,
    scenario: Option<String>,
    text: String,
}

impl Failure {
    /// The rule that was broken, unless the adapter gave an error.
    pub fn rule(&self) -> Option<&'static Rule> {
        self.rule
    }

    /// The shrunk case, as the text of a scenario file.
    pub fn scenario(&self) -> Option<&str> {
        self.scenario.as_deref()
    }

    fn broke(check: &Check, evidence: &Evidence, scenario: String) -> Self {
        let Check { rule, path } = check;
        let path = path.as_ref().map(|path| format!(" on {path}"));
        let mut lines = vec![format!("{} is broken{}", rule.id, path.unwrap_or_default())];
        let steps = evidence.timeline.iter();
        lines.extend(steps.map(|step| format!("{}  {} {}", step.step, step.lane, step.text)));
        lines.push(format!("expected {}", evidence.expected));
        lines.push(format!("observed {}", evidence.observed));
        lines.extend(evidence.notes.iter().cloned());
        Self {
            rule: Some(rule),
            text: format!("{}\n\n{scenario}", lines.join("\n  ")),
            scenario: Some(scenario),
        }
    }

    fn unanswered(error: impl fmt::Display) -> Self {
        Self {
            rule: None,
            scenario: None,
            text: format!("the case could not be judged: {error}"),
        }
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn judge_redactor(redactor: &dyn Redactor, data: &[u8], levels: &[Level]) -> Result<(), Failure> {
    let declared = redactor.capabilities();
    let parts = Parts {
        redactor: Some(declared.clone()),
        ..Parts::default()
    };
    judge(&parts, data, levels, |stream| {
        component::redactor::judge(stream, redactor, &declared, &[])
    })
}

fn judge_dotenv(reader: &dyn DotenvReader, data: &[u8], levels: &[Level]) -> Result<(), Failure> {
    let parts = Parts {
        dotenv: Some(reader.capabilities()),
        ..Parts::default()
    };
    let scratch = Scratch::new(false).map_err(Failure::unanswered)?;
    let mut readers = Readers::new(reader, &scratch, true).map_err(Failure::unanswered)?;
    judge(&parts, data, levels, |file| {
        component::dotenv::judge(file, reader, &mut readers)
    })
}

fn judge<T: Generated>(
    parts: &Parts,
    data: &[u8],
    levels: &[Level],
    mut play: impl FnMut(&T) -> adapter::Result<Vec<Judged>>,
) -> Result<(), Failure> {
    if let Some(why) = T::lacks_part(parts) {
        return Err(Failure::unanswered(why));
    }
    let input = T::generate(&mut Choices::Bytes(data), parts);
    let results = play(&input).map_err(Failure::unanswered)?;
    let Some((check, mut evidence)) = first_failure(results, |c| levels.contains(&c.rule.level))
    else {
        return Ok(());
    };
    let mut shrinker = Shrinker::new(input, Vec::new());
    while let Some(candidate) = shrinker.candidate(|input| input.unsupported(parts).is_none()) {
        let results = play(&candidate).unwrap_or_default();
        if let Some((_, simpler)) = first_failure(results, |found| *found == check) {
            evidence = simpler;
            shrinker.accept(candidate);
        }
    }
    let scenario = to_toml(shrinker.best, check.rule, &title(check.rule), parts);
    Err(Failure::broke(&check, &evidence, scenario))
}

fn first_failure(
    results: Vec<Judged>,
    counts: impl Fn(&Check) -> bool,
) -> Option<(Check, Box<Evidence>)> {
    results.into_iter().find_map(|found| match found.judgement {
        Judgement::Fail(evidence) if counts(&found.check) => Some((found.check, evidence)),
        _ => None,
    })
}
