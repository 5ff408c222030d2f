//! Cases for a redactor, a `.env` reader or a run endpoint that can be made up.

use super::{choices::Choices, shrink::Shrink};
use crate::{component::Trial, file::Header, protocol::message::Parts, rules::Rule};

/// A trial that can be made up.
pub(crate) trait Generated: Trial + Shrink {
    /// How many to try when the user does not say.
    const DEFAULT_CASES: u64;

    /// A trial that a subject with these parts can take.
    fn generate(choices: &mut Choices, parts: &Parts) -> Self;

    /// Whether it is quick for any subject, and so quick to shrink.
    fn is_small(&self) -> bool;
}

/// The scenario file that judges `trial` by `rule`.
pub(crate) fn to_toml<T: Trial>(
    trial: T,
    rule: &'static Rule,
    title: &str,
    parts: &Parts,
) -> String {
    let header = Header::new(title, T::PART);
    trial.into_case(rule, parts).to_toml(&header)
}
