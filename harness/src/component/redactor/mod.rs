//! The oracle for a streaming redactor.
//!
//! [`coverage`] finds which bytes of the input lie in a secret, by plain search.
//! [`output`] asks whether the output could have come from that input, and
//! [`hold_back`] whether it came soon enough.

mod coverage;
mod evidence;
pub(crate) mod forms;
mod hold_back;
mod judge;
mod output;
pub(crate) mod sentinel;

pub(crate) use forms::Encoding;
pub(crate) use judge::judge;

use self::coverage::Coverage;
use super::{Case, Check, Finding, Steps, Trial, literal::show};
use crate::{
    Subject,
    adapter::{
        Adapter, Error, Redactor, Result,
        redactor::{Capabilities, Event},
    },
    file::header::Part,
    protocol::message::Parts,
    report::Judgement,
    rules::{self, Rule},
    subject::Session,
};

/// What is played into one fresh stream.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stream {
    pub(crate) events: Vec<Event>,
    /// The encodings that a redactor must declare to take it.
    pub(crate) encodings: Vec<Encoding>,
}

impl Stream {
    pub(crate) fn new(events: Vec<Event>) -> Self {
        Self {
            events,
            encodings: Vec::new(),
        }
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = &[u8]> {
        self.events.iter().filter_map(|event| match event {
            Event::Secret(secret) => Some(&**secret),
            Event::Write(_) => None,
        })
    }

    pub(crate) fn writes(&self) -> impl Iterator<Item = &[u8]> {
        self.events.iter().filter_map(|event| match event {
            Event::Write(bytes) => Some(&**bytes),
            Event::Secret(_) => None,
        })
    }

    /// All that is written.
    pub(crate) fn text(&self) -> Vec<u8> {
        self.writes().collect::<Vec<_>>().concat()
    }

    /// Why a redactor that declares this cannot be given the stream, if so.
    pub(crate) fn beyond(&self, declared: &Capabilities) -> Option<String> {
        let encodings = Encoding::declared(declared);
        if let Some(missing) = self.encodings.iter().find(|e| !encodings.contains(e)) {
            return Some(format!("the redactor does not declare `{missing}`"));
        }
        let mut from_first_write = self.events.iter().skip_while(|event| !is_write(event));
        if !declared.late_secrets && !from_first_write.all(is_write) {
            return Some(NO_LATE_SECRETS.to_owned());
        }
        let mut pieces = self.secrets().chain(self.writes());
        if declared.text_only && pieces.any(|piece| str::from_utf8(piece).is_err()) {
            return Some("the redactor takes only text, cut between characters".to_owned());
        }
        let shortest = declared.min_length.max(1);
        if self.secrets().any(|s| length(s, declared) < shortest) {
            return Some(format!(
                "the redactor masks nothing shorter than {shortest}"
            ));
        }
        let sentinel = declared.sentinel.as_bytes();
        let confusable = sentinel::text_is_confusable(&self.text(), sentinel)
            || self
                .secrets()
                .any(|secret| sentinel::secret_is_confusable(secret, sentinel, &encodings));
        confusable.then(|| format!("it could be confused with the sentinel {}", show(sentinel)))
    }
}

/// The length of `bytes` as the redactor counts it.
pub(crate) fn length(bytes: &[u8], declared: &Capabilities) -> usize {
    if declared.text_only {
        bytes.iter().filter(|&&byte| starts_character(byte)).count()
    } else {
        bytes.len()
    }
}

pub(crate) fn starts_character(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

fn is_write(event: &Event) -> bool {
    matches!(event, Event::Write(_))
}

const NO_REDACTOR: &str = "the subject has no redactor";
const NO_LATE_SECRETS: &str = "the redactor takes no secret after the first write";

fn redactor(adapter: &dyn Adapter) -> Result<&dyn Redactor> {
    let missing = || Error::Unsupported(NO_REDACTOR.to_owned());
    adapter.redactor().ok_or_else(missing)
}

impl Trial for Stream {
    const PART: Part = Part::Redactor;
    const RULES: &[&Rule] = &[
        rules::NO_WHOLE_SECRET,
        rules::PRESERVES_TEXT,
        rules::CONTAINING_SECRET_WHOLE,
        rules::FULL_COVER,
        rules::CHUNK_INVARIANT,
        rules::BOUNDED_HOLD_BACK,
        rules::TIGHT_HOLD_BACK,
        rules::LATE_SECRET,
        rules::ENCODINGS,
    ];

    type Setup = Capabilities;

    fn lacks_part(parts: &Parts) -> Option<String> {
        /// Generated secrets are this long at least, and a stream has to hold a few.
        const LONGEST_MINIMUM: usize = 1024;
        match &parts.redactor {
            None => Some(NO_REDACTOR.to_owned()),
            Some(declared) if declared.min_length > LONGEST_MINIMUM => Some(format!(
                "the redactor's `min_length` is {}, and the limit is {LONGEST_MINIMUM}",
                declared.min_length
            )),
            Some(_) => None,
        }
    }

    fn paths(rule: &Rule, parts: &Parts) -> Result<Vec<Option<String>>, String> {
        let declared = parts.redactor.as_ref().ok_or(NO_REDACTOR)?;
        if rule == rules::LATE_SECRET && !declared.late_secrets {
            return Err(NO_LATE_SECRETS.to_owned());
        }
        if rule != rules::ENCODINGS {
            return Ok(vec![None]);
        }
        match Encoding::declared(declared).as_slice() {
            [] => Err("the redactor declares no encoding that scopecheck knows".to_owned()),
            encodings => Ok(encodings.iter().map(|e| Some(e.to_string())).collect()),
        }
    }

    fn unsupported(&self, parts: &Parts) -> Option<String> {
        self.beyond(parts.redactor.as_ref()?)
    }

    fn rules(&self) -> Vec<&'static Rule> {
        judge::tested(self, &Coverage::new(self, &self.encodings))
    }

    fn reaches(&self, check: &Check) -> bool {
        let named = |path: &String| self.encodings.iter().any(|e| e.as_str() == path);
        check.path.as_ref().is_none_or(named)
    }

    fn set_up(session: &Session, _: &Subject) -> Result<Capabilities> {
        Ok(redactor(&*session.adapter)?.capabilities())
    }

    fn judge(&self, adapter: &dyn Adapter, declared: &mut Capabilities) -> Result<Vec<Finding>> {
        self.judge_briefly(adapter, declared, &[])
    }

    fn judge_briefly(
        &self,
        adapter: &dyn Adapter,
        declared: &mut Capabilities,
        known: &[Check],
    ) -> Result<Vec<Finding>> {
        judge(self, redactor(adapter)?, declared, known)
    }

    fn judge_closely(
        &self,
        adapter: &dyn Adapter,
        declared: &mut Capabilities,
    ) -> Result<Vec<Finding>> {
        let redactor = redactor(adapter)?;
        let mut findings = judge(self, redactor, declared, &[])?;
        let passed = |finding: &Finding, rule| {
            finding.check.rule == rule && finding.judgement == Judgement::Pass
        };
        if let Some(found) = findings
            .iter_mut()
            .find(|f| passed(f, rules::CHUNK_INVARIANT))
        {
            found.judgement = judge::every_cut(self, redactor, declared)?;
        }
        // Long encoded forms can put the bound beyond a short text. To hold nothing meets it.
        if findings.iter().any(|f| passed(f, rules::TIGHT_HOLD_BACK)) {
            findings.push(Finding::new(
                rules::BOUNDED_HOLD_BACK,
                None,
                Judgement::Pass,
            ));
        }
        Ok(findings)
    }

    fn notes(_: &dyn Adapter, declared: &mut Capabilities) -> Result<Vec<String>> {
        let known = |name: &&String| Encoding::ALL.iter().any(|e| e.as_str() == *name);
        let unknown = declared.encodings.iter().filter(|name| !known(name));
        let note = |name: &String| {
            let name = show(name.as_bytes());
            format!("the encoding {name} is not one that scopecheck knows, and was not checked")
        };
        Ok(unknown.map(note).collect())
    }

    fn into_case(mut self, rule: &'static Rule, parts: &Parts) -> Case {
        let declared = parts.redactor.iter().flat_map(Encoding::declared);
        let mut encodings: Vec<_> = declared.collect();
        let coverage = Coverage::new(&self, &encodings);
        encodings.retain(|&e| coverage.demanded().any(|form| form.encoding == Some(e)));
        self.encodings = encodings;
        Case {
            rules: vec![rule],
            steps: Steps::Redactor(self),
        }
    }
}
