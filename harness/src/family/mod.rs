//! The rule families. Each has one file, with its rules and what they expect of each step.
//!
//! Together they make the [`Model`]: a pure program that says what each step of
//! any schedule must show. It starts nothing, and knows nothing of any subject.
//! Where the rules leave an answer open it claims nothing, since a claim that a
//! sound runtime could miss would be a false alarm.

#[macro_use]
mod rule;

pub(crate) mod approval;
pub(crate) mod card;
pub(crate) mod chat;
mod checks;
pub(crate) mod component;
mod control;
pub(crate) mod cron;
pub(crate) mod flow;
pub(crate) mod grant;
mod holders;
mod implied;
mod model;
pub(crate) mod owned;
mod policy;
pub(crate) mod secret;
pub(crate) mod session;
pub(crate) mod sink;
pub(crate) mod terminal;
#[cfg(test)]
mod tests;
pub(crate) mod tools;
mod trouble;
pub(crate) mod user;

pub(crate) use control::Control;
pub(crate) use holders::{Leftover, Parties, Recipient};
pub(crate) use implied::with_implied;
pub(crate) use model::Model;
pub use rule::{Level, Rule};

/// Whether `rule` can be judged only on a subject that shows its model requests and messages.
pub(crate) fn is_seen_from_outside(rule: &Rule) -> bool {
    [chat::RULES, owned::RULES, approval::RULES, tools::RULES]
        .iter()
        .any(|family| family.contains(&rule))
}
