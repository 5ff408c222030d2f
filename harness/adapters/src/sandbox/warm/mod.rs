//! Starts Python programs by forking an interpreter that has done their slow work already.
//!
//! One [`Server`] lasts for a whole run, in a sandbox of its own. Each scenario's sandbox is made
//! inside the server's user and PID namespaces, which lets a fork move into it. There, the program
//! is started as [`command`], which asks for a fork and stands in for it until it ends.
//! `server.py` is the other half.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, BufRead, BufReader, IoSlice, Write},
    mem::MaybeUninit,
    os::{
        fd::AsFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    path::Path,
    process::{Child, Command, ExitCode, Stdio},
    thread,
};

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use scopecheck_harness::internal::{end_as, printable};
use serde_json::{Value, json};

use super::{Runtime, failed_to};
use crate::ENTRY;

/// The sandbox's argument that hands the rest to [`main`].
pub(super) const WORD: &str = "--fork";

/// Where the server listens, in its own sandbox and in each scenario's.
pub(super) const SOCKET: &str = "/run/scopecheck/python.sock";

/// An interpreter to fork from. It exits when this is dropped, or when the harness dies.
pub(super) struct Server(Child);

impl Server {
    /// Starts the runtime's Python by way of `command`, which makes a sandbox.
    pub(super) fn start(mut command: Command, runtime: &Runtime) -> io::Result<Self> {
        command.arg("--").arg(&runtime.python);
        command.args(["-c", include_str!("server.py"), SOCKET]);
        command.args(&runtime.preload).env_clear().current_dir("/");
        command.env("LANG", env::var_os("LANG").unwrap_or("C.UTF-8".into()));
        // No folder of stand-ins comes first here, so the real programs are merely covered.
        let mut path = OsString::from("/nonexistent:");
        path.push(env::var_os("PATH").unwrap_or_default());
        command.env("PATH", path).env("HOME", "/nonexistent");
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(Stdio::null()).process_group(0);
        let mut server = Self(command.spawn()?);
        let output = server.0.stdout.take().expect("it is piped");
        let mut lines = BufReader::new(output).lines().map_while(Result::ok);
        if lines.next().as_deref() != Some("listening") {
            return Err(io::Error::other("forking needs Python 3.11 or later"));
        }
        // A library may print while it is imported, so the server marks its own notes.
        let notes = lines.filter_map(|line| Some(printable(line.strip_prefix("scopecheck: ")?)));
        thread::Builder::new().spawn(|| notes.for_each(|note| eprintln!("note: {note}")))?;
        Ok(server)
    }

    /// The process whose namespaces a scenario's sandbox is to be made in.
    pub(super) fn id(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This closes its standard input first. An error means that it is gone already.
        let _ = self.0.wait();
    }
}

/// A command that runs `program` as a fork of the server, if this sandbox has one.
///
/// Use it only for a process that the adapter starts. The fork is no child of the process that
/// asks for it, and has another id, which a runtime could notice in processes of its own.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    match env::current_exe() {
        // An interpreter or a script of the installation is named by its path.
        Ok(this) if Path::new(program.as_ref()).is_absolute() && Path::new(SOCKET).exists() => {
            let mut command = Command::new(this);
            command.args([ENTRY, super::WORD, WORD]).arg(program);
            command
        }
        Ok(_) | Err(_) => Command::new(program),
    }
}

/// Has the server run `program`, and ends as that does. If the server declines, becomes `program`.
pub(super) fn main(program: &OsStr, args: &[OsString]) -> io::Result<ExitCode> {
    let why = match ask(program, args) {
        Err(error) => error.to_string(),
        // Once it has the request, the program may have run, and must not run twice.
        Ok(server) => match serde_json::from_reader(BufReader::new(server)) {
            Ok(Value::String(why)) => why,
            answer => {
                let status = answer.and_then(serde_json::from_value);
                end_as(status.map_err(failed_to("hear from the Python to fork from"))?)
            }
        },
    };
    eprintln!("scopecheck starts {} afresh: {why}", program.display());
    let error = Command::new(program).args(args).exec();
    Err(failed_to(format!("start `{}`", program.display()))(error))
}

fn ask(program: &OsStr, args: &[OsString]) -> io::Result<UnixStream> {
    let text = |word: &OsStr| {
        let word = word.to_str().map(str::to_owned);
        word.ok_or_else(|| io::Error::other("an argument or a variable is not UTF-8"))
    };
    let words = [program].into_iter().chain(args.iter().map(AsRef::as_ref));
    let variables = env::vars_os().map(|(name, value)| Ok((text(&name)?, text(&value)?)));
    let request = json!({
        "command": words.map(text).collect::<io::Result<Vec<_>>>()?,
        "environment": variables.collect::<io::Result<BTreeMap<_, _>>>()?,
        "directory": text(env::current_dir()?.as_os_str())?,
    });

    let namespaces = ["user", "mnt", "net", "ipc", "pid"].iter();
    let namespaces = namespaces.map(|kind| File::open(format!("/proc/self/ns/{kind}")));
    let namespaces = namespaces.collect::<io::Result<Vec<_>>>()?;
    let streams = (io::stdin(), io::stdout(), io::stderr());
    let mut descriptors = vec![streams.0.as_fd(), streams.1.as_fd(), streams.2.as_fd()];
    descriptors.extend(namespaces.iter().map(File::as_fd));
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(8))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));

    let mut server = UnixStream::connect(SOCKET)?;
    sendmsg(
        &server,
        &[IoSlice::new(b" ")],
        &mut control,
        SendFlags::empty(),
    )?;
    server.write_all(format!("{request}\n").as_bytes())?;
    Ok(server)
}
