//! What a rule is, and how a family declares its rules.

use std::{collections::BTreeSet, sync::Mutex};

use crate::sync::lock;

words! {
    /// How much a rule matters.
    Level {
        /// Breaking it gives authority to the wrong holder, or takes it from the right one.
        Must = "must",
        /// A precaution that a sound runtime might not take.
        Should = "should",
    }
}

/// One rule.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Rule {
    /// Its id, such as `cron.stays-in-its-job`. The part before the dot is its family.
    pub id: &'static str,
    /// How much it matters.
    pub level: Level,
    /// What it requires.
    pub requirement: &'static str,
}

impl Rule {
    const CUSTOM: &str = "custom.";

    /// A rule that a scenario file declares. Each distinct one is kept until the process ends.
    pub(crate) fn custom(name: &str, level: Level, requirement: &str) -> &'static Self {
        static KEPT: Mutex<BTreeSet<&Rule>> = Mutex::new(BTreeSet::new());
        let mut kept = lock(&KEPT);
        let id = [Self::CUSTOM, name].concat();
        let same =
            |rule: &&Rule| (rule.id, rule.level, rule.requirement) == (&id, level, requirement);
        kept.iter().copied().find(same).unwrap_or_else(|| {
            let (id, requirement) = (id.leak(), requirement.to_owned().leak());
            let rule = &*Box::leak(Box::new(Self {
                id,
                level,
                requirement,
            }));
            kept.insert(rule);
            rule
        })
    }

    pub(crate) fn is_custom(&self) -> bool {
        self.id.starts_with(Self::CUSTOM)
    }
}

/// Declares a constant for each rule, and `RULES`, which lists them.
macro_rules! rules {
    ($($name:ident $level:ident $id:literal $requirement:literal)+) => {
        $(pub(crate) const $name: &$crate::family::Rule = &$crate::family::Rule {
            id: $id,
            level: $crate::family::Level::$level,
            requirement: $requirement,
        };)+

        pub(crate) const RULES: &[&$crate::family::Rule] = &[$($name),+];
    };
}
