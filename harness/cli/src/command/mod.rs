//! The subcommands.

mod doctor;
mod explain;
mod fuzz;
mod init;
mod install;
mod list;
mod report;
mod run;
mod selftest;

use clap::CommandFactory;
use clap_complete::Shell;
use scopecheck_harness::internal::{self, Status};

use crate::{Result, console, reference};

const EXIT_STATUSES: &str = "\
Exit status:
  0  no rule was broken, known failures aside
  1  a `must` rule was broken (with --strict, any rule), or the run differs from its baseline
  2  bad usage or input
  3  a check was inconclusive or in error, the run was stopped, or nothing was judged";

/// Finds leaks of authority in AI-agent runtimes, streaming redactors and .env readers
#[derive(clap::Parser)]
#[command(name = "scopecheck", version, after_help = EXIT_STATUSES)]
pub(crate) enum Command {
    /// Install a release of a runtime that has a recipe, and print the value for --subject
    Install(install::Args),
    /// Run scenarios on a subject
    #[command(after_help = EXIT_STATUSES)]
    Run(run::Args),
    /// Search for failures with generated cases, and shrink them to scenario files
    #[command(after_help = EXIT_STATUSES)]
    Fuzz(fuzz::Args),
    /// Try each part that a subject declares once, and say what it did if that does not work
    Doctor(doctor::Args),
    /// List the scenarios, rules, built-in recipes or planted faults, one a line
    List(list::Args),
    /// Say what a rule requires, and which scenarios and faults test it
    Explain(explain::Args),
    /// Test the suite itself, on the reference and on each planted fault
    Selftest(selftest::Args),
    /// Merge the JSON reports of shards, or compare subjects or releases
    Report(report::Args),
    /// Write a recipe, or a working adapter, to start from
    Init(init::Args),
    /// Use the reference implementation's parts
    #[command(subcommand)]
    Reference(reference::Command),
    /// Print a JSON Schema
    Schema { of: Format },
    /// Print a completion script for a shell
    Completions { shell: Shell },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    /// One line of the adapter protocol
    Protocol,
    /// A scenario file
    Scenario,
    /// A recipe file
    Recipe,
    /// A report from --json
    Report,
}

impl Command {
    pub(crate) fn run(self) -> Result<Status> {
        match self {
            Self::Run(args) => return args.run(),
            Self::Fuzz(args) => return args.run(),
            Self::Doctor(args) => return args.run(),
            Self::Selftest(args) => return args.run(),
            Self::Report(args) => return args.run(),
            Self::List(args) => args.run()?,
            Self::Install(args) => args.run()?,
            Self::Init(args) => args.run()?,
            Self::Explain(args) => args.run()?,
            Self::Reference(command) => command.run()?,
            Self::Schema { of } => schema(of)?,
            Self::Completions { shell } => completions(shell)?,
        }
        Ok(Status::Clean)
    }
}

fn schema(of: Format) -> Result<()> {
    let schema = match of {
        Format::Protocol => internal::protocol_schema(),
        Format::Scenario => internal::scenario_schema(),
        Format::Recipe => scopecheck_adapters::subject::schema(),
        Format::Report => internal::report_schema(),
    };
    console::print(&(serde_json::to_string_pretty(&schema)? + "\n"))
}

fn completions(shell: Shell) -> Result<()> {
    // The generator panics if it cannot write, so it does not get stdout itself.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "scopecheck", &mut script);
    console::print(&String::from_utf8(script)?)
}
