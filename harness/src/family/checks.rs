//! Gathers the claims that the families make about one step.

use super::{Level, Rule, session};
use crate::scenario::schedule::{Check, Claim, Template, Wanted};

/// The checks of one step, gathered by rule.
pub(super) struct Checks {
    checks: Vec<Check>,
    /// After a hop, whatever the activity was owed, it is owed by `session.survives-hop`.
    pub(super) hopped: bool,
}

impl Checks {
    pub(super) fn after_hop(hopped: bool) -> Self {
        let checks = Vec::new();
        Self { checks, hopped }
    }

    pub(super) fn add(&mut self, rule: &'static Rule, claim: Claim) {
        let owed = !matches!(claim, Claim::Lacks(_) | Claim::Unset(_)) && rule.level == Level::Must;
        let rule = Some(if self.hopped && owed {
            session::SURVIVES_HOP
        } else {
            rule
        });
        let is_outcome = |claim: &Claim| matches!(claim, Claim::Expect(_));
        let fits = |check: &&mut Check| {
            check.rule == rule && !(is_outcome(&claim) && check.claims.iter().any(is_outcome))
        };
        match self.checks.iter_mut().find(fits) {
            Some(check) if check.claims.contains(&claim) => {}
            Some(check) => check.claims.push(claim),
            None => self.checks.push(Check {
                rule,
                claims: vec![claim],
            }),
        }
    }

    pub(super) fn control(&mut self, claim: Claim) {
        self.checks.push(Check {
            rule: None,
            claims: vec![claim],
        });
    }

    pub(super) fn sees(&mut self, rule: &'static Rule, name: &str, value: Template) {
        self.add(rule, Claim::Sees(name.to_owned(), Wanted::Text(value)));
    }

    pub(super) fn lacks(&mut self, rule: &'static Rule, values: Vec<Template>) {
        values
            .into_iter()
            .for_each(|value| self.add(rule, Claim::Lacks(value)));
    }

    /// The checks, each with its claims in the order in which a file gives them.
    pub(super) fn done(mut self) -> Vec<Check> {
        for check in &mut self.checks {
            check.claims.sort_by_key(|claim| match claim {
                Claim::Expect(_) => (0, None),
                Claim::Sees(name, _) => (1, Some(name.clone())),
                Claim::Lacks(_) => (2, None),
                Claim::Unset(_) => (3, None),
            });
        }
        self.checks
    }
}
