//! Cases for a redactor, a `.env` reader and the run endpoint, judged by oracles.

use crate::{
    Subject,
    report::{CheckResult, Report},
    rules::Rule,
    scenario::{Header, Problem},
};

/// The body of a scenario whose `checks` key names one of these parts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Case {}

impl Case {
    /// Reads a scenario file's text, whose header is already read and is not for `runtime`.
    pub(crate) fn parse(_header: &Header, _text: &str) -> Result<Self, Problem> {
        Err(Problem::new(0..0, "not built yet"))
    }

    /// The rules that it reports on.
    pub(crate) fn rules(&self) -> Vec<&'static Rule> {
        match *self {}
    }

    /// Why a subject with these parts cannot run it at all, if so.
    pub(crate) fn unsupported(&self, _parts: &crate::protocol::message::Parts) -> Option<String> {
        match *self {}
    }

    /// Runs it on a fresh subject. Notes for [`Report::notes`] go to `notes`.
    pub(crate) fn run(
        &self,
        _id: &str,
        _subject: &Subject,
        _notes: &mut Vec<String>,
    ) -> Vec<CheckResult> {
        match *self {}
    }
}
