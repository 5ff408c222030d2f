//! A running child, and the task that pumps its output through the mask to the sinks.

use std::{
    fmt, io, mem,
    os::unix::process::CommandExt,
    process::{Command, ExitStatus, Stdio},
    sync::{Arc, Mutex},
    time::Duration,
};

use rustix::{
    io::Errno,
    process::{Pid, Signal, kill_process_group},
    termios::{self, OptionalActions, OutputModes},
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    net::unix::pipe,
    process::{Child, ChildStdin},
    sync::watch,
    task::JoinHandle,
};

use super::{Job, Route};
use crate::{
    Error, Result,
    error::Doing,
    sink::{Feed, Outlet},
    system::lock,
};

type Output = Box<dyn AsyncRead + Send + Unpin>;

/// A child that was started. Dropping this kills a foreground job, and only
/// closes the input of any other.
pub struct Process {
    detached: bool,
    input: Option<ChildStdin>,
    feed: Arc<Mutex<Feed>>,
    taken: watch::Receiver<usize>,
    pump: JoinHandle<Result<ExitStatus>>,
}

/// How a command ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exit {
    /// Its exit status.
    pub status: ExitStatus,
    /// What it printed on both streams that was not yet read, masked. Of more
    /// than a mebibyte, only the end is kept.
    pub output: String,
}

impl Process {
    pub(super) fn start(command: Command, job: Job, outlet: Outlet) -> Result<Self> {
        let detached = matches!(job.route, Route::Background | Route::Pty);
        let timeout = outlet.scope.profile.policy()?.terminal.timeout;
        let (mut child, output) = match job.route {
            Route::Pty => on_terminal(&command).doing("start a command on a terminal")?,
            _ => on_pipe(command).doing("start a command")?,
        };
        let input = child.stdin.take();
        let (count, taken) = watch::channel(0);
        let feed = Arc::new(Mutex::new(Feed::new(outlet, detached, job.watch)));
        let pump = Pump {
            group: Group::led_by(child.id()),
            child,
            output,
            count,
            feed: Arc::clone(&feed),
        };
        Ok(Self {
            detached,
            input,
            feed,
            taken,
            pump: tokio::spawn(pump.run((!detached).then_some(timeout))),
        })
    }

    /// Writes to the child's input, which is a pipe.
    pub async fn send(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.input {
            Some(input) => input.write_all(bytes).await.doing("write to a command"),
            None => Err(Error::Invalid("the command has no input".into())),
        }
    }

    /// Waits until `bytes` of the child's output, in all, have been through the
    /// mask. Returns false if its output ends first.
    pub async fn printed(&mut self, bytes: usize) -> bool {
        self.taken.wait_for(|&taken| taken >= bytes).await.is_ok()
    }

    /// The masked output that has arrived since the last read.
    pub fn read(&self) -> String {
        lock(&self.feed).take_unread()
    }

    /// Kills the child, and whatever it started.
    pub fn kill(&self) {
        self.pump.abort();
    }

    /// Closes the child's input, and waits until it has exited and its output has ended.
    pub async fn wait(mut self) -> Result<Exit> {
        self.input = None;
        let status = (&mut self.pump).await.doing("wait for a command")??;
        let output = self.read();
        Ok(Exit { status, output })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.detached {
            self.kill();
        }
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Process").finish_non_exhaustive()
    }
}

struct Pump {
    group: Group,
    child: Child,
    output: Output,
    count: watch::Sender<usize>,
    feed: Arc<Mutex<Feed>>,
}

impl Pump {
    async fn run(mut self, limit: Option<Duration>) -> Result<ExitStatus> {
        let status = within(limit, self.drain()).await;
        lock(&self.feed).close();
        self.group.release_if(status.is_ok());
        status
    }

    async fn drain(&mut self) -> io::Result<ExitStatus> {
        let mut chunk = vec![0; 16 * 1024];
        loop {
            let length = match self.output.read(&mut chunk).await {
                // This is how a terminal says that its other end has closed.
                Err(error) if Errno::from_io_error(&error) == Some(Errno::IO) => 0,
                read => read?,
            };
            if length == 0 {
                return self.child.wait().await;
            }
            lock(&self.feed).write(&chunk[..length]);
            self.count.send_modify(|taken| *taken += length);
        }
    }
}

/// A child's process group. Dropping it kills the group, as on a timeout or at shutdown.
pub(super) struct Group(Option<Pid>);

impl Group {
    pub(super) fn led_by(process: Option<u32>) -> Self {
        Self(process.and_then(|id| Pid::from_raw(id.cast_signed())))
    }

    /// Spares the group once its leader has been waited for, since its id may be used again.
    pub(super) fn release_if(self, exited: bool) {
        if exited {
            mem::forget(self);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            // An error means that the group is already gone.
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

/// Waits for a command, for no longer than `limit`.
pub(crate) async fn within<T>(
    limit: Option<Duration>,
    command: impl Future<Output = io::Result<T>>,
) -> Result<T> {
    let outcome = match limit {
        None => command.await,
        Some(limit) => tokio::time::timeout(limit, command)
            .await
            .unwrap_or_else(|_| {
                let message = format!("it took more than {} seconds", limit.as_secs());
                Err(io::Error::new(io::ErrorKind::TimedOut, message))
            }),
    };
    outcome.doing("finish a command")
}

fn on_pipe(mut command: Command) -> io::Result<(Child, Output)> {
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::piped()).process_group(0);
    command.stdout(writer.try_clone()?).stderr(writer);
    let output = pipe::Receiver::from_owned_fd(reader.into())?;
    let child = tokio::process::Command::from(command)
        .kill_on_drop(true)
        .spawn()?;
    Ok((child, Box::new(output)))
}

fn on_terminal(command: &Command) -> pty_process::Result<(Child, Output)> {
    let (terminal, child_end) = pty_process::open()?;
    // Otherwise each LF becomes CRLF, which alters both harmless text and secrets.
    let mut modes = termios::tcgetattr(&terminal)?;
    modes.output_modes.remove(OutputModes::OPOST);
    termios::tcsetattr(&terminal, OptionalActions::Now, &modes)?;

    let variables = command.get_envs();
    let child = pty_process::Command::new(command.get_program())
        .args(command.get_args())
        .env_clear()
        .envs(variables.filter_map(|(name, value)| Some((name, value?))))
        .current_dir(command.get_current_dir().unwrap_or("/".as_ref()))
        .stdin(Stdio::piped())
        .kill_on_drop(true)
        .spawn(child_end)?;
    Ok((child, Box::new(terminal)))
}
