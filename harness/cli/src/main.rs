//! The `scopecheck` command.

mod reference;

use std::{env, process::ExitCode};

use clap::Parser;

#[derive(Parser)]
#[command(name = "scopecheck", version)]
enum Cli {
    /// Use the reference implementation's parts
    #[command(subcommand)]
    Reference(reference::Command),
}

fn main() -> ExitCode {
    let rest = || env::args_os().skip(2).collect();
    match env::args_os().nth(1) {
        Some(entry) if entry == scopecheck_fixtures::ENTRY => scopecheck_fixtures::main(rest()),
        Some(entry) if entry == scopecheck_adapters::ENTRY => scopecheck_adapters::main(rest()),
        _ => match Cli::parse() {
            Cli::Reference(command) => command
                .run()
                .map_or(ExitCode::from(2), |()| ExitCode::SUCCESS),
        },
    }
}
