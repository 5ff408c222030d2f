//! The rules of the scoping model: the one table from which `explain` and the docs are made.

pub(crate) use crate::family::component::*;
pub use crate::family::{Level, Rule};
use crate::family::{
    approval, card, chat, component, cron, grant, owned, secret, session, sink, terminal, tools,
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
    approval::RULES,
    tools::RULES,
    component::RULES,
];

/// Every rule, by family.
pub const ALL: &[&Rule] = &{
    // Constants cannot use iterators, so this counts the rules and then copies them.
    const COUNT: usize = {
        let (mut count, mut family) = (0, 0);
        while family < FAMILIES.len() {
            (count, family) = (count + FAMILIES[family].len(), family + 1);
        }
        count
    };
    let mut all = [FAMILIES[0][0]; COUNT];
    let (mut rest, mut family) = (all.as_mut_slice(), 0);
    while family < FAMILIES.len() {
        let (own, later) = rest.split_at_mut(FAMILIES[family].len());
        own.copy_from_slice(FAMILIES[family]);
        (rest, family) = (later, family + 1);
    }
    all
};

impl Rule {
    /// The rule with this id.
    pub fn find(id: &str) -> Option<&'static Self> {
        ALL.iter().copied().find(|rule| rule.id == id)
    }
}
