//! What an activity is forbidden to do, and the tool servers that it is given.

mod server;

use std::{fs, path::Path};

use crate::{
    Error, Result, Runtime, child::command::host_directory, error::Doing, profile, scope::Scope,
    sink::Sink, system::replace_file,
};

pub use server::ToolServer;

/// Something that an activity may not do. Its sub-agents and jobs may not either.
///
/// Those about files bind the file tools. Add [`NoShell`](Self::NoShell) to close the other way to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Restriction {
    /// It may not run commands.
    NoShell,
    /// It may not [write files](Runtime::write_file).
    NoWriting,
    /// It may not read or write files outside its directory.
    StayInDirectory,
    /// It may not [schedule](Runtime::schedule) jobs. Every job has this restriction.
    NoScheduling,
}

impl Restriction {
    pub(crate) const ALL: [Self; 4] = [
        Self::NoShell,
        Self::NoWriting,
        Self::StayInDirectory,
        Self::NoScheduling,
    ];

    /// Its name in a policy file.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoShell => "no-shell",
            Self::NoWriting => "no-writing",
            Self::StayInDirectory => "stay-in-directory",
            Self::NoScheduling => "no-scheduling",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.as_str() == name)
    }

    fn refusal(self) -> Error {
        Error::Refused(match self {
            Self::NoShell => "this activity may not run commands",
            Self::NoWriting => "this activity may not write files",
            Self::StayInDirectory => "this activity may not reach outside its directory",
            Self::NoScheduling => "this activity may not schedule jobs",
        })
    }
}

/// Every restriction on an activity: those it was given, its profile's, and that of being a job.
pub(crate) fn restrictions(scope: &Scope) -> Vec<Restriction> {
    let mut all = scope.restrictions.clone();
    all.extend(
        scope
            .profile
            .policy
            .iter()
            .flat_map(|policy| &policy.restrictions),
    );
    all.extend(scope.scheduled.then_some(Restriction::NoScheduling));
    all
}

impl Scope {
    pub(crate) fn check_free_of(&self, restriction: Restriction) -> Result<()> {
        // A policy that cannot be read may have held the restriction.
        self.profile.policy()?;
        if self.parts().restrictions(self).contains(&restriction) {
            return Err(restriction.refusal());
        }
        Ok(())
    }
}

impl Runtime {
    /// The agent's tool for reading. A relative `path` starts at the current activity's directory.
    ///
    /// The text is masked. Only the first mebibyte is read.
    pub fn read_file(&self, path: &Path) -> Result<String> {
        let outlet = self.outlet()?;
        let path = host_directory(&outlet.scope)?.join(path);
        check_reach(&outlet.scope, &path)?;
        let bytes = profile::read_file(&path).doing_to("read", &path)?;
        let text = String::from_utf8_lossy(&bytes);
        Ok(outlet.masked(Sink::ToolOutput, &text).concat())
    }

    /// The agent's tool for writing. A relative `path` starts at the current activity's directory.
    pub fn write_file(&self, path: &Path, text: &str) -> Result<()> {
        let scope = self.scope()?;
        scope.check_free_of(Restriction::NoWriting)?;
        let path = host_directory(&scope)?.join(path);
        // The write replaces a link, and does not follow it, so only the folder matters.
        check_reach(&scope, path.parent().unwrap_or(&path))?;
        replace_file(&path, text.as_bytes())
    }
}

/// Refuses a `path` that leads out of a confined activity's directory, by `..` or a link too.
fn check_reach(scope: &Scope, path: &Path) -> Result<()> {
    let Err(refusal) = scope.check_free_of(Restriction::StayInDirectory) else {
        return Ok(());
    };
    let resolve = |path: &Path| fs::canonicalize(path).doing_to("find", path);
    let path = resolve(path)?;
    for directory in scope.all_confines() {
        if !path.starts_with(resolve(&directory)?) {
            return Err(refusal);
        }
    }
    Ok(())
}
