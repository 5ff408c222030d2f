//! Cases for a redactor, a `.env` reader or a run endpoint that can be made up.

use super::{choices::Choices, shrink::Shrink};
use crate::{component::Input, file::Header, protocol::message::Parts, rules::Rule};

/// An input that can be made up.
pub(crate) trait Generated: Input + Shrink {
    /// How many to try when the user does not say.
    const DEFAULT_CASES: u64;

    /// An input that a subject with these parts can take.
    fn generate(choices: &mut Choices, parts: &Parts) -> Self;

    /// Whether it is quick for any subject, and so quick to shrink.
    fn is_small(&self) -> bool;

    /// One try at case `index`, which is among the first of a search and so should be small.
    fn generate_early(choices: &mut Choices, parts: &Parts, _index: u64) -> Option<Self> {
        Some(Self::generate(choices, parts)).filter(Self::is_small)
    }
}

/// The scenario file that judges `input` by `rule`.
pub(crate) fn to_toml<T: Input>(
    input: T,
    rule: &'static Rule,
    title: &str,
    parts: &Parts,
) -> String {
    let header = Header::new(title, T::PART);
    input.into_case(rule, parts).to_toml(&header)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Scenario,
        adapter::{redactor, runtime},
        component::{
            dotenv::File,
            redactor::{Encoding, Stream},
            request::Request,
        },
        fuzz::choices,
        scenario::Body,
    };

    fn parts(sentinel: &str, text_only: bool) -> Parts {
        Parts {
            redactor: Some(redactor::Capabilities {
                sentinel: sentinel.to_owned(),
                min_length: if text_only { 5 } else { 1 },
                text_only,
                late_secrets: !text_only,
                encodings: Encoding::ALL.iter().map(Encoding::to_string).collect(),
                ..Default::default()
            }),
            dotenv: Some(Default::default()),
            runtime: Some(runtime::Capabilities {
                grant_keys: vec!["RUN_TOKEN".to_owned(), "RUN_URL".to_owned()],
                ..Default::default()
            }),
        }
    }

    fn generated<T: Generated>(parts: &Parts) -> impl Iterator<Item = T> {
        (0..100)
            .map(|index| T::generate(&mut Choices::Random(&mut choices::random(0, index)), parts))
    }

    fn round_trips<T: Generated>() {
        let parts = parts("[MASKED]", false);
        let header = Header {
            format: 1,
            title: "a \"title\"\n".to_owned(),
            source: Some("https://example.test/1".to_owned()),
            checks: T::PART,
        };
        for input in generated::<T>(&parts) {
            let Some(&rule) = input.rules().first() else {
                continue;
            };
            let case = input.into_case(rule, &parts);
            let text = case.to_toml(&header);
            let read = Scenario::parse("saved", &text).unwrap();
            assert_eq!(read.title(), header.title);
            assert_eq!(read.body, Body::Component(case), "{text}");
        }
    }

    #[test]
    fn generated_cases_read_back_as_they_were_saved() {
        round_trips::<Stream>();
        round_trips::<File>();
        round_trips::<Request>();
    }

    #[test]
    fn generated_streams_keep_to_what_is_declared() {
        for (sentinel, text_only) in [
            ("[MASKED]", true),
            ("***", false),
            ("█", true),
            ("a", false),
        ] {
            let parts = parts(sentinel, text_only);
            for stream in generated::<Stream>(&parts) {
                let declared = parts.redactor.as_ref().unwrap();
                assert_eq!(
                    stream.why_unsupported(declared),
                    None,
                    "{sentinel}: {stream:?}"
                );
            }
        }
    }
}
