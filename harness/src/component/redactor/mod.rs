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
pub(crate) mod wrapped;

pub(crate) use forms::Encoding;
pub(crate) use judge::judge;

use self::coverage::Coverage;
use super::{Case, Check, Input, Judged, Steps, literal::show};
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

/// In a stated output, this stands for whatever the redactor's sentinel is.
const STATED_SENTINEL: &[u8] = b"[MASKED]";

/// The secrets and writes of one fresh stream.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stream {
    pub(crate) events: Vec<Event>,
    /// The encodings that a redactor must declare to take it.
    pub(crate) encodings: Vec<Encoding>,
    /// The output that a written case states.
    pub(crate) expected: Option<Vec<u8>>,
}

impl Stream {
    pub(crate) fn new(events: Vec<Event>) -> Self {
        Self {
            events,
            encodings: Vec::new(),
            expected: None,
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

    /// Those of `encodings` in which the text has a form that must be masked.
    pub(crate) fn demanded_of(&self, encodings: &[Encoding]) -> Vec<Encoding> {
        let coverage = Coverage::new(self, encodings, 1);
        let is_demanded = |&e: &Encoding| coverage.demanded().any(|form| form.encoding == Some(e));
        encodings.iter().copied().filter(is_demanded).collect()
    }

    /// Whether it states another output than the oracle would expect, so that only that counts.
    fn overrules_oracle(&self) -> bool {
        let ideal = || Coverage::new(self, &self.encodings, 1).masked(STATED_SENTINEL);
        self.expected
            .as_ref()
            .is_some_and(|stated| *stated != ideal())
    }

    /// Why a redactor that declares this cannot be given the stream, if so.
    pub(crate) fn why_unsupported(&self, declared: &Capabilities) -> Option<String> {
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
        if self.secrets().any(|s| length(s, declared) < shortest) && !self.overrules_oracle() {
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

const NO_REDACTOR: &str = "the adapter drives no redactor";
const NO_LATE_SECRETS: &str = "the redactor takes no secret after the first write";

fn redactor(adapter: &dyn Adapter) -> Result<&dyn Redactor> {
    let missing = || Error::Unsupported(NO_REDACTOR.to_owned());
    adapter.redactor().ok_or_else(missing)
}

impl Input for Stream {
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
    const STATED_RESULT: Option<&Rule> = Some(rules::REDACT_STATED_RESULT);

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
        self.why_unsupported(parts.redactor.as_ref()?)
    }

    fn rules(&self) -> Vec<&'static Rule> {
        let mut tested = Vec::from_iter(self.expected.as_ref().and(Self::STATED_RESULT));
        if !self.overrules_oracle() {
            tested.extend(judge::tested(
                self,
                &Coverage::new(self, &self.encodings, 1),
            ));
        }
        tested
    }

    fn reaches(&self, check: &Check) -> bool {
        let named = |path: &String| self.encodings.iter().any(|e| e.as_str() == path);
        check.path.as_ref().is_none_or(named)
    }

    fn set_up(session: &Session, _: &Subject) -> Result<Capabilities> {
        Ok(redactor(&*session.adapter)?.capabilities())
    }

    fn judge(
        &self,
        adapter: &dyn Adapter,
        declared: &mut Capabilities,
        known: &[Check],
    ) -> Result<Vec<Judged>> {
        judge(self, redactor(adapter)?, declared, known)
    }

    fn judge_thoroughly(
        &self,
        adapter: &dyn Adapter,
        declared: &mut Capabilities,
    ) -> Result<Vec<Judged>> {
        let redactor = redactor(adapter)?;
        let mut results = judge(self, redactor, declared, &[])?;
        let passed = |result: &Judged, rule| {
            result.check.rule == rule && result.judgement == Judgement::Pass
        };
        if let Some(found) = results
            .iter_mut()
            .find(|f| passed(f, rules::CHUNK_INVARIANT))
        {
            found.judgement = judge::every_cut(self, redactor, declared)?;
        }
        // A short text may never reach the bound, but a tight hold-back is a bounded one.
        if results.iter().any(|f| passed(f, rules::TIGHT_HOLD_BACK)) {
            results.push(Judged::new(rules::BOUNDED_HOLD_BACK, None, Judgement::Pass));
        }
        Ok(results)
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
        self.encodings = self.demanded_of(&Vec::from_iter(declared));
        Case::new(rule, Steps::Redactor(self))
    }
}
