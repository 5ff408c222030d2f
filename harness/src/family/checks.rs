//! Gathers the claims that the families make about one step.

use super::{Level, Rule, session};
use crate::scenario::schedule::{Check, Claim, Expect, Template, Wanted};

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
        let owed = !claim.is_absence() && rule.level == Level::Must;
        let rule = Some(if self.hopped && owed {
            session::SURVIVES_HOP
        } else {
            rule
        });
        // A check has one outcome. A role that the subject lacks must not hide its other claims.
        let clashes = |other: &Claim| match (other, &claim) {
            (Claim::Expect(_), Claim::Expect(_)) => *other != claim,
            _ => matches!(other, Claim::Unset(_)) != matches!(claim, Claim::Unset(_)),
        };
        let fits = |check: &&mut Check| {
            check.rule == rule && !check.if_any && !check.claims.iter().any(clashes)
        };
        match self.checks.iter_mut().find(fits) {
            Some(check) if check.claims.contains(&claim) => {}
            Some(check) => check.claims.push(claim),
            None => self.push(rule, claim, false),
        }
    }

    /// Adds a claim that must hold on all of the step's paths or on none.
    pub(super) fn add_if_any(&mut self, rule: &'static Rule, claim: Claim) {
        self.push(Some(rule), claim, true);
    }

    pub(super) fn control(&mut self, claim: Claim) {
        self.push(None, claim, false);
    }

    /// Expects an outcome under `rule`, or with none as a control.
    pub(super) fn expect(&mut self, rule: impl Into<Option<&'static Rule>>, expect: Expect) {
        match rule.into() {
            Some(rule) => self.add(rule, Claim::Expect(expect)),
            None => self.control(Claim::Expect(expect)),
        }
    }

    fn push(&mut self, rule: Option<&'static Rule>, claim: Claim, if_any: bool) {
        self.checks.push(Check {
            rule,
            claims: vec![claim],
            if_any,
            implied: false,
        });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.checks.is_empty()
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
                Claim::Shows(_) => (2, None),
                Claim::Set(_) => (3, None),
                Claim::Lacks(_) => (4, None),
                Claim::Unset(_) => (5, None),
            });
        }
        self.checks
    }
}
