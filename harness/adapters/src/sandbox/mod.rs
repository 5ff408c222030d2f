//! Runs a subject in private user, network, PID and mount namespaces, for root and for anyone else.
//!
//! Inside, the only network is loopback, the only processes are the sandbox's own, and only the
//! scratch folder can be written. Nobody has a capability, so file permissions bind root too.
//! Everything inside dies with the subject. `docs/sandbox.md` has the details and the limits.

mod files;
mod namespaces;
mod programs;

use std::{
    env,
    ffi::OsString,
    fmt::Display,
    io,
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
};

use scopecheck_harness::Subject;

use crate::ENTRY;

/// The word after [`ENTRY`] with which a program must hand the rest of its arguments to [`main`].
pub(crate) const WORD: &str = "sandboxed";

/// Has `subject` start inside a sandbox, by way of `program`, which is this binary.
///
/// The error says why this system does not allow one, and what to do about it.
pub fn confine(subject: Subject, program: &Path) -> Result<Subject, String> {
    check(program).map_err(|why| {
        format!(
            "this system does not allow the sandbox: {why}\n\
             It needs Linux 5.12 or later, with unprivileged user namespaces. On Ubuntu and \
             GitHub's runners, run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`. \
             On a machine with no network and nothing to lose, a recipe can run with --no-sandbox"
        )
    })?;
    Ok(subject.launched_by(program, [ENTRY, WORD]))
}

/// Starts a sandbox, and makes sure that a file of mode 000 is unreadable there.
fn check(program: &Path) -> Result<(), String> {
    const SCRIPT: &str = "umask 777; : >/tmp/$$.unreadable && ! [ -r /tmp/$$.unreadable ] || \
                          { echo 'file permissions do not bind inside it' >&2; exit 1; }";
    let mut command = Command::new(program);
    command.args([ENTRY, WORD, "--", "/bin/sh", "-c", SCRIPT]);
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|error| error.to_string())?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(match said.trim() {
        "" => format!("its first process ended with {}", output.status),
        said => said.trim_start_matches("error: ").to_owned(),
    })
}

/// Runs `[--scratch FOLDER] -- PROGRAM ARGUMENT...` in a new sandbox, and ends as it ends.
///
/// The calling process must have one thread. The first folder on `PATH` holds the stand-ins.
pub(crate) fn main(mut args: &[OsString]) -> io::Result<ExitCode> {
    let mut scratch = None;
    let command = loop {
        match args {
            [flag, folder, rest @ ..] if flag == "--scratch" => {
                (scratch, args) = (Some(PathBuf::from(folder)), rest);
            }
            [end, program, rest @ ..] if end == "--" => {
                let mut command = Command::new(program);
                command.args(rest);
                break command;
            }
            _ => {
                let usage = "[--scratch FOLDER] -- PROGRAM [ARGUMENT...]";
                return Err(io::Error::other(format!("usage: {ENTRY} {WORD} {usage}")));
            }
        }
    };
    let directory = env::current_dir();
    let status = namespaces::StatusPipe::new()?;

    // The files are arranged in an outer user namespace. The kernel locks those mounts in the
    // inner one, so that no capability held there can undo them.
    namespaces::enter_outer()?;
    files::arrange(scratch.as_deref())?;
    namespaces::enter_inner()?;
    let status = status.continue_in_child()?;
    files::mount_proc()?;
    if let Ok(directory) = directory {
        // The old handle leads to what the new mounts cover. A hidden folder is left for `/`.
        env::set_current_dir(directory).or_else(|_| env::set_current_dir("/"))?;
    }
    status.run_as_init(command)
}

/// Adds to an error the task that failed. `task` completes "cannot".
fn failed_to<E: Into<io::Error>>(task: impl Display) -> impl FnOnce(E) -> io::Error {
    move |error| {
        let error = error.into();
        io::Error::new(error.kind(), format!("cannot {task}: {error}"))
    }
}
