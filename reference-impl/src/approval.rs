use crate::{Result, Runtime};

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
