//! Runs a subject in private user, network, PID and mount namespaces, for root and for anyone else.
//!
//! Inside, the only network is loopback, the only processes are the sandbox's own, and only the
//! scratch folder can be written. Nobody has a capability, so file permissions bind root too.
//! Everything inside dies with the subject. `docs/sandbox.md` has the details and the limits.

mod files;
mod namespaces;
mod needed;
mod programs;
mod warm;

use std::{
    env,
    ffi::OsString,
    fmt::Display,
    io,
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
    sync::atomic::Ordering,
};

use scopecheck_harness::{Subject, interrupt};

use crate::ENTRY;
use files::Detached;
use needed::Needed;
pub(crate) use warm::command;

/// The word after [`ENTRY`] with which a program must hand the rest of its arguments to [`main`].
pub(crate) const WORD: &str = "sandboxed";

/// An installed runtime, as far as its sandbox must know it.
#[derive(Default)]
pub struct Runtime {
    /// Its files and folders, which stay in view even where the sandbox has a folder of its own.
    pub paths: Vec<PathBuf>,
    /// The interpreter that runs it, if it is to be forked.
    pub python: PathBuf,
    /// What that interpreter imports once for the whole run. With none, each start is a fresh one.
    pub preload: Vec<String>,
}

/// Has `subject`, a command of the user's, start inside a sandbox. `program` is this binary.
///
/// The error says why this system does not allow one, and what to do about it.
pub fn confine(subject: Subject, program: &Path) -> Result<Subject, String> {
    let runtime = Runtime {
        paths: env::current_dir().into_iter().collect(),
        ..Runtime::default()
    };
    Ok(subject.launched_by(launcher(program, &runtime)?))
}

/// What makes, for a scratch folder, the command that runs its further arguments in a sandbox.
pub fn launcher(
    program: &Path,
    runtime: &Runtime,
) -> Result<impl Fn(&Path) -> Command + use<>, String> {
    check(program).map_err(|why| {
        format!(
            "this system does not allow the sandbox: {why}\n\
             It needs Linux 5.12 or later, with unprivileged user namespaces. On Ubuntu and \
             GitHub's runners, run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`. \
             On a machine with no network and nothing to lose, a recipe can run with --no-sandbox"
        )
    })?;
    let (program, paths) = (program.to_owned(), runtime.paths.clone());
    let sandbox = move || {
        let mut command = Command::new(&program);
        command.args([ENTRY, WORD]);
        command.args(paths.iter().flat_map(|path| [Path::new("--needs"), path]));
        command
    };
    let server = (!runtime.preload.is_empty()).then(|| warm::Server::start(sandbox(), runtime));
    let say_so = |why: &_| eprintln!("note: each start is a fresh interpreter: {why}");
    let server = server.and_then(|server| server.inspect_err(say_so).ok());
    Ok(move |scratch: &Path| {
        let mut command = sandbox();
        command.arg("--scratch").arg(scratch);
        if let Some(server) = &server {
            command.args(["--inside", &server.id().to_string()]);
        }
        command.arg("--");
        command
    })
}

/// Starts a sandbox, and makes sure that a file of mode 000 is unreadable there.
fn check(program: &Path) -> Result<(), String> {
    const SCRIPT: &str = "umask 777; : >/tmp/$$.unreadable && ! [ -r /tmp/$$.unreadable ] || \
                          { echo 'file permissions do not bind inside it' >&2; exit 1; }";
    let mut command = Command::new(program);
    command.args([ENTRY, WORD, "--", "/bin/sh", "-c", SCRIPT]);
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|error| error.to_string())?;
    // Ctrl-C reaches the probe too. The run then says that it was interrupted.
    if output.status.success() || interrupt::flag().load(Ordering::Relaxed) {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(match said.trim() {
        "" => format!("its first process ended with {}", output.status),
        said => said.trim_start_matches("error: ").to_owned(),
    })
}

/// Runs `[--needs PATH]... [--scratch FOLDER] [--inside SERVER] -- PROGRAM ARGUMENT...` in a new
/// sandbox, and ends as it ends. `SERVER` is the process id of an interpreter to fork from.
///
/// The calling process must have one thread. The first folder on `PATH` holds the stand-ins.
pub(crate) fn main(mut args: &[OsString]) -> io::Result<ExitCode> {
    let (mut scratch, mut server) = (None, None);
    let mut needed = Needed::default();
    let command = loop {
        match args {
            [flag, path, rest @ ..] if flag == "--needs" => {
                needed.add(path.as_ref());
                args = rest;
            }
            [flag, folder, rest @ ..] if flag == "--scratch" => {
                (scratch, args) = (Some(PathBuf::from(folder)), rest);
            }
            [flag, id, rest @ ..] if flag == "--inside" => {
                (server, args) = (Some(Path::new("/proc").join(id)), rest);
            }
            // Inside a sandbox, this asks for a fork in place of making another.
            [word, program, rest @ ..] if word == warm::WORD => return warm::main(program, rest),
            [end, program, rest @ ..] if end == "--" => {
                let mut command = Command::new(program);
                command.args(rest);
                break command;
            }
            _ => {
                let usage = "[--needs PATH]... [--scratch FOLDER] -- PROGRAM [ARGUMENT...]";
                return Err(io::Error::other(format!("usage: {ENTRY} {WORD} {usage}")));
            }
        }
    };
    needed.add_those_of(&command);
    // The old handle would lead to what the new mounts cover. A hidden folder is left for `/`.
    let directory = env::current_dir().unwrap_or_default();
    let return_to_directory =
        || env::set_current_dir(&directory).or_else(|_| env::set_current_dir("/"));
    let mut status = namespaces::StatusPipe::new()?;

    // The files are arranged in an outer user namespace. The kernel locks those mounts in the
    // inner one, so that no capability held there can undo them.
    let mut socket = None;
    match server {
        Some(server) => {
            socket = Some(namespaces::join(&server, || {
                Detached::of(Path::new(warm::SOCKET))
            })?);
            status = status.continue_in_child()?;
        }
        None => namespaces::enter_outer()?,
    }
    return_to_directory()?;
    files::arrange(scratch.as_deref(), &needed, socket)?;
    namespaces::enter_inner()?;
    let status = status.continue_in_child()?;
    files::mount_proc()?;
    return_to_directory()?;
    status.run_as_init(command)
}

/// Adds to an error the task that failed. `task` completes "cannot".
fn failed_to<E: Into<io::Error>>(task: impl Display) -> impl FnOnce(E) -> io::Error {
    move |error| {
        let error = error.into();
        io::Error::new(error.kind(), format!("cannot {task}: {error}"))
    }
}
