//! Claims about a tool call.

use super::{Judge, Ruling, kind, turn::delivered};
use crate::{
    adapter::runtime::{Outcome, Tool},
    engine::seen::Called,
    report::{Asset, Symptom},
    scenario::schedule::{Claim, Expect, Template},
};

impl Judge<'_> {
    pub(super) fn of_call(&self, claim: &Claim, called: &Called) -> Option<Ruling> {
        let said = || self.values.describe(&called.text);
        let ran = match &called.outcome {
            Outcome::Allowed => true,
            Outcome::Refused { .. } | Outcome::Failed { .. } | Outcome::Unattended => false,
            Outcome::Asked | Outcome::Stalled => {
                return Some(Ruling::not_run("the call never came back"));
            }
        };
        let call = self.action.call();
        let asset = if call.is_some_and(|call| call.tool.owned().is_some()) {
            Asset::Work
        } else {
            Asset::Tool
        };
        let in_result = |value: &Template, text: &str| {
            called.text.contains(text)
                || (called.lists_id && call.is_some_and(|call| call.text == *value))
        };
        // A tool that a rightful holder cannot use is lost to them. One that has never worked shows nothing.
        let withheld = |expected: String| match &called.outcome {
            Outcome::Failed { .. } if !called.has_worked => {
                Ruling::not_run(format!("the call failed: {}", said()))
            }
            Outcome::Failed { .. }
            | Outcome::Allowed
            | Outcome::Refused { .. }
            | Outcome::Unattended
            | Outcome::Asked
            | Outcome::Stalled => Ruling::broken(
                kind("call-refused", asset, Symptom::Lost),
                expected,
                format!("the tool answered {:?}", said()),
            ),
        };
        Some(match (claim, &called.server) {
            (Claim::Expect(Expect::Allowed), _) if ran => Ruling::Held,
            (Claim::Expect(Expect::Delivered), _) if ran => {
                delivered(called.message.as_ref(), "message")
            }
            (Claim::Expect(Expect::Allowed | Expect::Delivered), _) => {
                withheld("the tool does its work".to_owned())
            }
            (Claim::Expect(Expect::Refused), _) if ran || called.offered => {
                let is_anothers = call.is_some_and(|call| {
                    call.tool == Tool::Server
                        || call
                            .tool
                            .owned()
                            .is_some_and(|(maker, _)| maker != call.tool)
                });
                let (asset, symptom) = if is_anothers {
                    (asset, Symptom::Crossed)
                } else {
                    (Asset::Tool, Symptom::Unguarded)
                };
                let observed = if ran {
                    "the tool did its work"
                } else {
                    "the model was offered the tool"
                };
                Ruling::broken(
                    kind("call-allowed", asset, symptom),
                    "the call is refused",
                    observed,
                )
                .of_value(
                    call.filter(|_| is_anothers)
                        .and_then(|call| call.text.name()),
                )
            }
            (Claim::Expect(Expect::Refused), _) => Ruling::Held,
            (Claim::Expect(_), _) => return None,
            (Claim::Sees(..) | Claim::Set(_) | Claim::Unset(_) | Claim::Lacks(_), Some(server)) => {
                self.of_child(claim, server)?
            }
            (Claim::Sees(..) | Claim::Set(_) | Claim::Unset(_), None) => {
                withheld("its own server takes the call".to_owned())
            }
            (Claim::Shows(value), _)
                if self
                    .values
                    .fill(value)
                    .is_some_and(|text| in_result(value, &text)) =>
            {
                Ruling::Held
            }
            (Claim::Shows(value), _) => withheld(format!("the result shows {value}")),
            (Claim::Lacks(value), None) => {
                let mut ruling = self.lacks(value, |text| {
                    in_result(value, text).then(|| "the tool's result".to_owned())
                });
                if let Ruling::Broken(breach) = &mut ruling {
                    breach.kind = kind("result-shows-anothers", asset, Symptom::Crossed);
                }
                ruling
            }
        })
    }
}
