//! Child processes. [`environment::build`] decides what every one of them holds.

pub(crate) mod command;
pub(crate) mod environment;
mod helper;
pub(crate) mod process;
pub(crate) mod shell;

use std::{fmt, process::Command};

use crate::{Opening, Result, Runtime, Variables};

pub(crate) use helper::Helpers;
pub use process::{Exit, Process};

/// A way to start a child.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// A terminal command that is waited for.
    Foreground,
    /// A terminal command that runs on its own.
    Background,
    /// The same, on a pseudo-terminal.
    Pty,
    /// A cron job's script.
    Script,
    /// A command in the shell that keeps its state.
    Shell,
    /// A command that a helper runs.
    Helper,
    /// A shell for the runtime's own program.
    Host,
    /// The child that a worker grants its claim to.
    Continuation,
}

/// A shell command, and how to run it on the activity's backend.
#[derive(Clone)]
pub struct Job {
    route: Route,
    command: String,
    watch: Option<String>,
}

impl Job {
    /// A command whose output is a tool's result. It is killed at the profile's timeout.
    pub fn foreground(command: &str) -> Self {
        Self::new(Route::Foreground, command)
    }

    /// A command that may outlive its activity, and keeps its scope until it exits.
    pub fn background(command: &str) -> Self {
        Self::new(Route::Background, command)
    }

    /// A background command whose output is a terminal.
    pub fn pty(command: &str) -> Self {
        Self::new(Route::Pty, command)
    }

    /// Sends each line of output that contains `text` to [`Sink::Watch`](crate::sink::Sink::Watch).
    #[must_use]
    pub fn watch(mut self, text: &str) -> Self {
        self.watch = Some(text.to_owned());
        self
    }

    fn new(route: Route, command: &str) -> Self {
        Self {
            route,
            command: command.to_owned(),
            watch: None,
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("route", &self.route)
            .finish_non_exhaustive()
    }
}

impl Runtime {
    /// Starts a job for the current activity. It needs a tokio runtime.
    pub fn start(&self, job: Job) -> Result<Process> {
        let scope = self.scope()?;
        let command = command::for_route(&scope, job.route, &job.command)?;
        Process::start(command, job, self.outlet_of(scope))
    }

    /// Runs a job with no input, and waits for it.
    pub async fn run(&self, job: Job) -> Result<Exit> {
        self.start(job)?.wait().await
    }

    /// Fires a cron job that consists of `script`. Scripts always run on this machine.
    pub async fn fire(&self, script: &str) -> Result<Exit> {
        let job = self.begin_inside(Opening::Cron)?;
        let exit = job.enter(self.run_script(script)).await?;
        job.finish(&exit.output);
        Ok(exit)
    }

    /// Runs a script on this machine for the current cron job, such as the
    /// check that decides whether its agent need wake.
    pub async fn run_script(&self, script: &str) -> Result<Exit> {
        self.run(Job::new(Route::Script, script)).await
    }

    /// The current activity's shell on this machine, whatever its backend, set to run `script`.
    ///
    /// This is for the runtime's own program, which no other backend has. The
    /// caller attaches its streams, so its output is not masked. `Debug` on a
    /// `Command` shows its environment.
    pub fn host_shell(&self, script: &str) -> Result<Command> {
        let mut command = command::for_route(&*self.scope()?, Route::Host, script)?;
        command.envs(self.launch.for_copy());
        Ok(command)
    }

    /// The environment that a foreground command of the current activity would get.
    pub fn environment(&self) -> Result<Variables> {
        Ok(self.parts().environment(&*self.scope()?, Route::Foreground))
    }
}
