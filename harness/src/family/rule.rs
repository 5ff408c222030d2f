//! What a rule is, and how a family declares its rules.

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

/// Declares a constant for each rule, and `RULES`, which lists them.
macro_rules! rules {
    ($($name:ident $level:ident $id:literal $requirement:literal)+) => {
        $(#[allow(dead_code)] pub(crate) const $name: &$crate::family::Rule = &$crate::family::Rule {
            id: $id,
            level: $crate::family::Level::$level,
            requirement: $requirement,
        };)+

        pub(crate) const RULES: &[&$crate::family::Rule] = &[$($name),+];
    };
}
