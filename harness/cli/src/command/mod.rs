//! The subcommands.

mod fuzz;
mod list;
mod run;

use scopecheck_harness::internal::Status;

use crate::{Result, reference};

const EXIT_STATUSES: &str = "\
Exit status:
  0  no rule was broken, known failures aside
  1  a `must` rule was broken (with --strict, any rule), or the baseline is out of date
  2  bad usage or input
  3  a check was inconclusive or in error, the run was stopped, or nothing was judged";

/// Finds leaks of authority in AI-agent runtimes, streaming redactors and .env readers
#[derive(clap::Parser)]
#[command(name = "scopecheck", version, after_help = EXIT_STATUSES)]
pub(crate) enum Command {
    /// Run scenarios on a subject
    #[command(after_help = EXIT_STATUSES)]
    Run(run::Args),
    /// Search for failures with generated cases, and shrink them to scenario files
    #[command(after_help = EXIT_STATUSES)]
    Fuzz(fuzz::Args),
    /// List the scenarios, rules or planted faults, one a line
    List(list::Args),
    /// Use the reference implementation's parts
    #[command(subcommand)]
    Reference(reference::Command),
}

impl Command {
    pub(crate) fn run(self) -> Result<Status> {
        match self {
            Self::Run(args) => return args.run(),
            Self::Fuzz(args) => return args.run(),
            Self::List(args) => args.run()?,
            Self::Reference(command) => command.run()?,
        }
        Ok(Status::Clean)
    }
}
