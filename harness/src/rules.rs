//! The rules of the scoping model: the one table from which `explain` and the docs are made.

use std::sync::LazyLock;

pub(crate) use crate::family::component::*;
pub use crate::family::{Level, Rule};
use crate::family::{
    approval, card, chat, component, cron, grant, owned, secret, session, sink, terminal, tools,
    user,
};

const FAMILIES: &[&[&Rule]] = &[
    session::RULES,
    cron::RULES,
    card::RULES,
    terminal::RULES,
    secret::RULES,
    grant::RULES,
    sink::RULES,
    chat::RULES,
    owned::RULES,
    user::RULES,
    approval::RULES,
    tools::RULES,
    component::RULES,
];

/// Every rule, by family.
pub static ALL: LazyLock<Vec<&Rule>> = LazyLock::new(|| FAMILIES.concat());

impl Rule {
    /// The rule with this id.
    pub fn find(id: &str) -> Option<&'static Self> {
        ALL.iter().copied().find(|rule| rule.id == id)
    }
}
