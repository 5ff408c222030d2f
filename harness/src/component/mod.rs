//! Cases for a redactor, a `.env` reader and the run endpoint, judged by oracles.
//!
//! The oracle for each part works out what is right, so a written case and a generated one are
//! the same thing. A written case may also state the result that it expects.

// A new variant must not fall into an arm that passes.
#![deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]

pub(crate) mod dotenv;
mod format;
mod input;
mod literal;
pub(crate) mod redactor;
pub(crate) mod request;
mod run;

use std::slice;

pub(crate) use format::schemas;
pub(crate) use input::{Check, Input, Judged, Started};

use crate::{
    Subject,
    file::{Header, Problem},
    protocol::message::Parts,
    report::{CheckResult, Verdict},
    rules::Rule,
};

/// An error quotes a value if it has this many of its characters in a row. Fewer match by chance.
const SHORTEST_QUOTE: usize = 8;

/// The body of a scenario whose `checks` key names one of these parts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Case {
    /// The rules that it reports on. Its steps put each of them to the test.
    rules: Vec<&'static Rule>,
    /// The file lists them. If not, they are all that its steps put to the test.
    lists_rules: bool,
    steps: Steps,
}

#[derive(Clone, Debug, PartialEq)]
enum Steps {
    Redactor(redactor::Stream),
    Dotenv {
        files: Vec<dotenv::File>,
        /// Also note each reader's dialect.
        dialect: bool,
    },
    Request(Vec<request::Request>),
}

impl Case {
    /// The case that judges `steps` by one rule.
    fn new(rule: &'static Rule, steps: Steps) -> Self {
        Self {
            rules: vec![rule],
            lists_rules: true,
            steps,
        }
    }

    /// Reads a scenario file's text, whose header is already read and is not for `runtime`.
    pub(crate) fn parse(header: &Header, text: &str) -> Result<Self, Problem> {
        format::read(header.checks, text)
    }

    /// The text of a scenario file that [`parse`](Self::parse) reads back as this case.
    pub(crate) fn to_toml(&self, header: &Header) -> String {
        format::write(self, header)
    }

    /// The rules that it reports on.
    pub(crate) fn rules(&self) -> Vec<&'static Rule> {
        self.rules.clone()
    }

    /// Why a subject with these parts cannot run it at all, if so.
    pub(crate) fn unsupported(&self, parts: &Parts) -> Option<String> {
        match &self.steps {
            Steps::Redactor(stream) => {
                run::unsupported(slice::from_ref(stream), &self.rules, parts)
            }
            Steps::Dotenv { files, .. } => run::unsupported(files, &self.rules, parts),
            Steps::Request(requests) => run::unsupported(requests, &self.rules, parts),
        }
    }

    /// Runs it on a fresh subject. Notes for `Report::notes` go to `notes`.
    pub(crate) fn run(
        &self,
        id: &str,
        subject: &Subject,
        notes: &mut Vec<String>,
    ) -> Vec<CheckResult> {
        let rules = &self.rules;
        let results = match &self.steps {
            Steps::Redactor(stream) => run::run(id, slice::from_ref(stream), rules, subject, None),
            Steps::Dotenv { files, dialect } => {
                run::run(id, files, rules, subject, dialect.then_some(&mut *notes))
            }
            Steps::Request(requests) => run::run(id, requests, rules, subject, None),
        };
        if !self.lists_rules && !matches!(self.steps, Steps::Request(_)) {
            notes.extend(judged_rules(id, &results));
        }
        results
    }
}

/// Names the rules that passed a case, since none of them may be the one that it was written for.
fn judged_rules(id: &str, results: &[CheckResult]) -> Option<String> {
    let passed = results.iter().filter(|r| r.verdict == Verdict::Pass);
    let mut rules: Vec<_> = passed.map(|result| result.rule.as_str()).collect();
    rules.dedup();
    let has_failure = results.iter().any(|r| r.verdict == Verdict::Fail);
    let advice = match rules.iter().any(|rule| rule.ends_with(".stated-result")) {
        true => "",
        false => "; to demand a certain result, state it with `expect`",
    };
    (!has_failure && !rules.is_empty()).then(|| {
        format!(
            "{id} lists no `rules`, and was judged by {}{advice}",
            rules.join(", ")
        )
    })
}

/// `bytes` with `new` in place of each `old`.
pub(crate) fn replace(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut changed = Vec::with_capacity(bytes.len());
    let mut from = 0;
    for at in memchr::memmem::find_iter(bytes, old) {
        changed.extend_from_slice(&bytes[from..at]);
        changed.extend_from_slice(new);
        from = at + old.len();
    }
    changed.extend_from_slice(&bytes[from..]);
    changed
}

#[cfg(test)]
mod tests;
