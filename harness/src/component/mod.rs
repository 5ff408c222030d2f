//! Cases for a redactor, a `.env` reader and the run endpoint, judged by oracles.
//!
//! A case holds no expected output. The oracle for its part works that out, so
//! a written case and a generated one are the same thing.

pub(crate) mod dotenv;
mod file;
mod literal;
pub(crate) mod redactor;
pub(crate) mod request;
mod run;
mod trial;

use std::slice;

pub(crate) use file::schemas;
pub(crate) use trial::{Bench, Check, Finding, Trial};

use crate::{
    Subject,
    file::{Header, Problem},
    protocol::message::Parts,
    report::CheckResult,
    rules::Rule,
};

/// The body of a scenario whose `checks` key names one of these parts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Case {
    /// The rules that it reports on. Its steps put each of them to the test.
    rules: Vec<&'static Rule>,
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
    /// Reads a scenario file's text, whose header is already read and is not for `runtime`.
    pub(crate) fn parse(header: &Header, text: &str) -> Result<Self, Problem> {
        file::read(header.checks, text)
    }

    /// The text of a scenario file that [`parse`](Self::parse) reads back as this case.
    pub(crate) fn to_toml(&self, header: &Header) -> String {
        file::write(self, header)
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
        match &self.steps {
            Steps::Redactor(stream) => run::run(id, slice::from_ref(stream), rules, subject, None),
            Steps::Dotenv { files, dialect } => {
                run::run(id, files, rules, subject, dialect.then_some(notes))
            }
            Steps::Request(requests) => run::run(id, requests, rules, subject, None),
        }
    }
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
