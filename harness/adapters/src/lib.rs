//! Drives unmodified runtimes such as Hermes Agent, and holds the `init` templates. Outside the stable API.

#[allow(
    dead_code,
    unused_imports,
    reason = "the engine that uses it is not here yet"
)]
mod blackbox;
#[allow(dead_code, reason = "the engine that uses it is not here yet")]
mod door;
mod driver;
pub mod hermes;
#[allow(
    dead_code,
    unused_imports,
    reason = "the engine that uses it is not here yet"
)]
mod recipe;
pub mod sandbox;
pub mod template;

use std::{ffi::OsString, io, path::Path, process::ExitCode};

/// The first argument with which a program must hand the rest to [`main`].
pub const ENTRY: &str = "__black-box";

/// Runs a black-box adapter.
pub fn main(args: Vec<OsString>) -> ExitCode {
    let served = match args.as_slice() {
        [word, rest @ ..] if word == sandbox::WORD => sandbox::main(rest),
        [recipe, venv] if recipe == hermes::RECIPE => {
            hermes::serve(Path::new(venv)).map(|()| ExitCode::SUCCESS)
        }
        _ => Err(io::Error::other(format!(
            "usage: {ENTRY} {} VENV_DIR",
            hermes::RECIPE
        ))),
    };
    served.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}
