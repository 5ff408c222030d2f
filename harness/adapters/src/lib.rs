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
mod sandbox;
pub mod template;

use std::{
    env,
    ffi::OsString,
    io,
    path::Path,
    process::{Command, ExitCode},
};

/// The first argument with which a program must hand the rest to [`main`].
pub const ENTRY: &str = "__black-box";

/// The word that asks for the rest of the arguments to be served inside the sandbox.
const SANDBOXED: &str = "sandboxed";

/// Runs a black-box adapter.
pub fn main(args: Vec<OsString>) -> ExitCode {
    let served = match args.as_slice() {
        [word, rest @ ..] if word == SANDBOXED => serve_confined(rest),
        [recipe, venv] if recipe == hermes::RECIPE => {
            hermes::serve(Path::new(venv)).map(|()| ExitCode::SUCCESS)
        }
        _ => Err(io::Error::other(format!(
            "usage: {ENTRY} [{SANDBOXED}] {} VENV_DIR",
            hermes::RECIPE
        ))),
    };
    served.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}

/// Starts this program again inside the sandbox, on the same standard streams.
fn serve_confined(args: &[OsString]) -> io::Result<ExitCode> {
    let mut command = Command::new(env::current_exe()?);
    command.arg(ENTRY).args(args);
    let status = sandbox::spawn(command)?.wait()?;
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
}
