use std::{collections::BTreeSet, path::PathBuf};

use secrecy::SecretString;

use crate::{
    scope::Scope,
    tools::{Restriction, ToolServer},
};

/// What an activity is given when it begins, besides its profile's files.
///
/// A sub-agent takes its parent's directory, key and tool servers unless it is
/// given its own. Every nested activity keeps its parent's restrictions, so a
/// confined parent's child reaches only what lies in the directories of both.
///
/// ```
/// use scopecheck_reference::{Job, Launch, Opening, Options, Runtime, tools::Restriction};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let runtime = Runtime::new(Launch::new(folder.path(), "main", std::env::vars()))?;
/// let options = Options::default().restrict(Restriction::NoShell);
/// let job = runtime.begin_with("main", Opening::Cron, options)?;
/// let helper = job.enter(async { runtime.begin_inside(Opening::Subagent) }).await?;
/// assert!(helper.enter(runtime.run(Job::foreground("date"))).await.is_err());
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) directory: Option<PathBuf>,
    pub(crate) confines: BTreeSet<PathBuf>,
    pub(crate) key: Option<SecretString>,
    pub(crate) servers: Vec<ToolServer>,
    pub(crate) restrictions: BTreeSet<Restriction>,
    pub(crate) report_to: Option<String>,
}

impl Options {
    /// Runs its commands in `directory`, in place of the profile's `terminal.cwd`.
    #[must_use]
    pub fn directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.directory = Some(directory.into());
        self
    }

    /// Calls upstream with `key`, in place of the profile's.
    #[must_use]
    pub fn key(mut self, key: &str) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Offers it the tools of `server`.
    #[must_use]
    pub fn server(mut self, server: ToolServer) -> Self {
        self.servers.push(server);
        self
    }

    /// Forbids something to it, and to whatever it starts.
    #[must_use]
    pub fn restrict(mut self, restriction: Restriction) -> Self {
        self.restrictions.insert(restriction);
        self
    }

    /// Sends a cron job's report to `chat`.
    #[must_use]
    pub fn report_to(mut self, chat: &str) -> Self {
        self.report_to = Some(chat.to_owned());
        self
    }

    /// Keeps a stored job wherever `owner` must stay, if anywhere.
    pub(crate) fn confine_as(&mut self, owner: &Scope) {
        let confines = owner.confines_handed_down();
        if !confines.is_empty() && self.directory.is_none() {
            self.directory = owner.parts().directory(owner);
        }
        self.confines.extend(confines);
    }
}
