//! The runtime's processes and their logs.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::Path,
    process::{Child, Command, Stdio},
    sync::Mutex,
};

use rustix::process::{Pid, Signal, kill_process};

use super::lock;

/// A child whose output goes to a file. Dropping it kills it.
pub(crate) struct Logged(Mutex<Child>);

impl Logged {
    /// Starts `command`, adding all that it prints to `log`.
    pub(crate) fn spawn(command: &mut Command, log: &Path) -> io::Result<Self> {
        let log = File::options().create(true).append(true).open(log)?;
        command.stdin(Stdio::null());
        let child = command.stdout(log.try_clone()?).stderr(log).spawn()?;
        Ok(Self(Mutex::new(child)))
    }

    pub(crate) fn has_exited(&self) -> bool {
        !matches!(lock(&self.0).try_wait(), Ok(None))
    }

    /// Whether it has exited with status 0.
    pub(crate) fn has_succeeded(&self) -> bool {
        matches!(lock(&self.0).try_wait(), Ok(Some(status)) if status.success())
    }
}

impl Drop for Logged {
    fn drop(&mut self) {
        let mut child = lock(&self.0);
        // An error means that it is gone already.
        let _ = child.kill();
        let _ = child.wait();
    }
}

/// A process that the runtime started.
#[derive(Clone, Copy)]
pub(crate) struct Descendant(pub(crate) i32);

impl Descendant {
    pub(crate) fn has_exited(self) -> bool {
        // The state follows the name, which is in brackets and may hold anything.
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0)).unwrap_or_default();
        stat.rsplit_once(") ")
            .is_none_or(|(_, state)| state.starts_with(['Z', 'X']))
    }

    /// The environment that it was launched with, as `NAME=value` entries.
    pub(crate) fn environment(self) -> io::Result<Vec<String>> {
        let entries = fs::read(format!("/proc/{}/environ", self.0))?;
        let entries = String::from_utf8_lossy(&entries);
        Ok(entries.split_terminator('\0').map(Into::into).collect())
    }

    pub(crate) fn terminate(self) -> io::Result<()> {
        let pid = Pid::from_raw(self.0.max(0)).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(kill_process(pid, Signal::TERM)?)
    }
}

/// The size of the file at `path`, or 0 if there is none.
pub(crate) fn length(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

/// The text of the file at `path` from byte `start` on, or nothing if there is none.
pub(crate) fn text_from(path: &Path, start: u64) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(start))?;
        file.read_to_end(&mut bytes)
    });
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The last few whole lines of the log at `path`, each cut short if it is long.
pub(crate) fn tail(path: &Path) -> String {
    const LINES: usize = 4;
    const WIDTH: usize = 240;
    const BYTES: u64 = 16 << 10;
    let text = text_from(path, length(path).saturating_sub(BYTES));
    let lines: Vec<_> = text.lines().filter(|l| !l.trim().is_empty()).collect();
    let last = lines[lines.len().saturating_sub(LINES)..].iter();
    let last: Vec<String> = last.map(|l| l.chars().take(WIDTH).collect()).collect();
    last.join("\n")
}
