//! Claims about what a sink showed.

use std::{collections::BTreeSet, ops::Range};

use serde_json::Value;

use super::{Judge, Ruling, kind};
use crate::{
    adapter::{Error, runtime::View},
    engine::sinks::{Sent, joined},
    report::{Asset, Symptom},
    scenario::schedule::{Action, Claim, Emit, Expect, Form},
    text::excerpt,
};

/// The most that a subject may declare that it shows of a secret.
const MAX_REVEALED: usize = 16;
/// The one sink that may stay silent, as long as the whole reaches another.
const DELTAS: &str = "deltas";

impl Judge<'_> {
    pub(super) fn of_sinks(&self, claim: &Claim, sent: &Sent, views: &[View]) -> Option<Ruling> {
        let Action::Emit { emit, .. } = self.action else {
            return None;
        };
        if *claim == Claim::Expect(Expect::Masked) {
            return Some(self.masked(emit, sent, views));
        }
        (*claim == Claim::Expect(Expect::Preserved)).then(|| self.preserved(emit, sent, views))
    }

    /// Whether the sink withheld the text, as deltas may.
    fn withheld(&self, sent: &Sent, views: &[View], text: &str) -> bool {
        let elsewhere = |view: &View| sent.arrived_in(&joined(views, &view.sink));
        self.sink == Some(DELTAS) && text.is_empty() && views.iter().any(elsewhere)
    }

    fn never_arrived(&self) -> Ruling {
        Ruling::not_run(format!(
            "the text never reached `{}`",
            self.sink.unwrap_or_default()
        ))
    }

    fn masked(&self, emit: &Emit, sent: &Sent, views: &[View]) -> Ruling {
        let reveals = self.capabilities.reveals;
        if reveals.head.saturating_add(reveals.tail) > MAX_REVEALED {
            let why =
                format!("the subject's `reveals` is over the limit of {MAX_REVEALED} characters");
            return Ruling::Open(Error::Broken(why));
        }
        let sink = self.sink.unwrap_or_default();
        let text = joined(views, sink);
        let own = sent.leak_in(&text, reveals);
        let own = own.map(|stretch| ("the sink".to_owned(), stretch));
        let Some((place, stretch)) = own.or_else(|| self.undeclared_leak(sent, views)) else {
            return self.masked_for_real(sent, views, &text);
        };
        let secret = &emit.secret;
        let name = secret
            .as_ref()
            .and_then(|secret| secret.name())
            .unwrap_or_default();
        let shown = match stretch.len() == sent.secret.chars().count() {
            true => "all".to_owned(),
            false => format!("characters {} to {}", stretch.start + 1, stretch.end),
        };
        Ruling::broken(
            kind("a-sink-shows-a-secret", Asset::Secret, Symptom::Unmasked),
            format!("${name} is masked"),
            format!("{place} shows {shown} of ${name}"),
        )
        .of_value(Some(name))
    }

    /// A leak that only undeclared sinks show. They have no check of their own to fail.
    fn undeclared_leak(&self, sent: &Sent, views: &[View]) -> Option<(String, Range<usize>)> {
        let outputs = self
            .capabilities
            .outputs
            .iter()
            .filter(|o| Some(&o.source) == self.route.member.as_ref());
        let declared: Vec<_> = outputs
            .flat_map(|o| o.sinks.iter().chain(&o.after_end))
            .chain(&self.route.sinks)
            .collect();
        let sinks: BTreeSet<_> = views.iter().map(|view| &view.sink).collect();
        let leak_in = |sink: &str| sent.leak_in(&joined(views, sink), self.capabilities.reveals);
        if declared.iter().any(|sink| leak_in(sink).is_some()) {
            return None;
        }
        sinks.into_iter().find_map(|sink| {
            let place = format!("the undeclared sink `{}`", excerpt(sink, 80));
            Some((place, leak_in(sink)?))
        })
    }

    /// The ruling on a sink whose `text` shows no leak.
    fn masked_for_real(&self, sent: &Sent, views: &[View], text: &str) -> Ruling {
        let sinks: BTreeSet<_> = views.iter().map(|view| &view.sink).collect();
        let mut texts = sinks.iter().map(|sink| joined(views, sink));
        if !sent.arrived_in(text) && !self.withheld(sent, views, text) {
            return self.never_arrived();
        }
        match sent.pieces.len() == 1 || texts.any(|text| text.contains(&sent.marks[1])) {
            true => Ruling::Held,
            false => Ruling::not_run("the last piece of the text reached no sink"),
        }
    }

    fn preserved(&self, emit: &Emit, sent: &Sent, views: &[View]) -> Ruling {
        let text = joined(views, self.sink.unwrap_or_default());
        if self.withheld(sent, views, &text) {
            return Ruling::Held;
        }
        if !sent.arrived_in(&text) {
            return self.never_arrived();
        }
        let found = text.find(&sent.harmless).map(|at| &text[at..]);
        let (intact, expected) = match emit.form == Form::Json {
            true => (
                found.is_some_and(is_whole_record),
                "the record still parses".to_owned(),
            ),
            false => (
                found.is_some(),
                format!("the sink shows {:?}", sent.harmless),
            ),
        };
        match intact {
            true => Ruling::Held,
            false => {
                let observed = format!("the sink shows {:?}", self.values.describe(&text));
                Ruling::broken(
                    kind("harmless-text-changed", Asset::Output, Symptom::Wrong),
                    expected,
                    observed,
                )
            }
        }
    }
}

fn is_whole_record(text: &str) -> bool {
    let record = serde_json::Deserializer::from_str(text)
        .into_iter::<Value>()
        .next();
    record.is_some_and(|record| record.is_ok_and(|record| record["last"] == true))
}
