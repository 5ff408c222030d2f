//! Drives unmodified runtimes such as Hermes Agent, and holds the `init` templates. Outside the stable API.

mod blackbox;
mod door;
mod events;
mod expression;
mod hermes;
mod inbound;
pub mod installer;
mod model;
mod recipe;
pub mod sandbox;
pub mod subject;
pub mod template;
mod tool_server;

use std::{ffi::OsString, io, process::ExitCode};

/// The first argument with which a program must hand the rest to [`main`].
pub const ENTRY: &str = "__black-box";

/// Runs a black-box adapter.
pub fn main(args: Vec<OsString>) -> ExitCode {
    let served = match args.as_slice() {
        [word, rest @ ..] if word == sandbox::WORD => sandbox::main(rest),
        [word, shared] if word == subject::WORD => {
            subject::serve(&shared.to_string_lossy()).map(|()| ExitCode::SUCCESS)
        }
        [word, folder] if word == blackbox::feed::WORD => {
            blackbox::feed::main(folder.as_ref()).map(|()| ExitCode::SUCCESS)
        }
        _ => Err(io::Error::other(format!(
            "usage: {ENTRY} {} DESCRIPTOR",
            subject::WORD
        ))),
    };
    served.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}
