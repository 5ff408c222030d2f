//! The `scopecheck` command.

mod command;
mod console;
mod fingerprint;
mod gate;
mod outputs;
mod reference;
mod signals;
mod subject;

use std::{env, process::ExitCode};

use clap::Parser;

/// Bad usage or input, in words for the user.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The exit status for bad usage or input. clap uses it too.
const BAD_USAGE: u8 = 2;

fn main() -> ExitCode {
    // The binary is also its own adapters, started thousands of times, so they come before all else.
    let rest = || env::args_os().skip(2).collect();
    match env::args_os().nth(1) {
        Some(entry) if entry == scopecheck_fixtures::ENTRY => scopecheck_fixtures::main(rest()),
        Some(entry) if entry == scopecheck_adapters::ENTRY => scopecheck_adapters::main(rest()),
        _ => match command::Command::parse().run() {
            Ok(status) => ExitCode::from(status as u8),
            Err(error) => {
                console::complain("error", &error.to_string());
                ExitCode::from(BAD_USAGE)
            }
        },
    }
}
