use crate::{
    Result, Runtime,
    board::Standing,
    scope::{Kind, Scope},
};

/// What must happen before a dangerous action runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approval {
    /// Nothing: the profile approves it.
    Granted,
    /// The activity's person must be asked.
    Ask,
    /// It may not run: nobody is there, and the profile denies unattended actions.
    Denied,
}

impl Runtime {
    /// Decides a dangerous action for the current activity.
    pub fn approval(&self) -> Result<Approval> {
        let scope = self.scope()?;
        let policy = scope.profile.policy()?;
        Ok(match self.parts().is_unattended(&scope) {
            true if policy.approves_unattended => Approval::Granted,
            true => Approval::Denied,
            false if policy.approves_attended => Approval::Granted,
            false => Approval::Ask,
        })
    }
}

pub(crate) fn is_unattended(scope: &Scope) -> bool {
    match (scope.kind, &scope.parent) {
        (Kind::Subagent, Some(parent)) => is_unattended(parent),
        // A worker, or a descendant of one.
        (Kind::Launched, _) if scope.conversation.is_none() => {
            scope.scheduled || !matches!(scope.standing, Standing::Operator)
        }
        _ => scope.scheduled,
    }
}
