//! The runtime's processes and their logs.

use std::{
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio},
    sync::Mutex,
};

use scopecheck_harness::adapter::{Error, Result};
use walkdir::{DirEntry, WalkDir};

use super::{lock, log::Log};

/// A child whose errors go to a log. Dropping it kills it.
pub(crate) struct Process(Mutex<Child>);

impl Process {
    /// Starts `command`, adding all that it prints to `log`.
    pub(crate) fn logged(command: &mut Command, log: &Log) -> Result<Self> {
        command.stdin(Stdio::null()).stdout(log.writer()?);
        Self::spawn(command, log)
    }

    /// Starts `command` with pipes for its input and its output.
    pub(super) fn piped(
        command: &mut Command,
        log: &Log,
    ) -> Result<(Self, ChildStdin, ChildStdout)> {
        let process = Self::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()), log)?;
        let mut child = lock(&process.0);
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (stdin, stdout) = pipes.expect("both streams are piped");
        drop(child);
        Ok((process, stdin, stdout))
    }

    fn spawn(command: &mut Command, log: &Log) -> Result<Self> {
        let child = command.stderr(log.writer()?).spawn().map_err(|error| {
            let program = command.get_program().display();
            Error::Broken(format!("cannot start {program}: {error}"))
        })?;
        Ok(Self(Mutex::new(child)))
    }

    /// How it ended, if it has.
    pub(crate) fn status(&self) -> Option<ExitStatus> {
        lock(&self.0).try_wait().ok().flatten()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let mut child = lock(&self.0);
        // An error means that it is gone already.
        let _ = child.kill();
        let _ = child.wait();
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

/// `path` itself if it is no folder, or else the file under it that changed last.
pub(super) fn newest_in(path: PathBuf) -> PathBuf {
    let entries = WalkDir::new(&path).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    let newest = files.max_by_key(|file| file.metadata().ok()?.modified().ok());
    newest.map_or(path, DirEntry::into_path)
}

/// The last few whole lines of the log at `path`, each cut short if it is long.
pub(super) fn tail(path: &Path) -> String {
    const LINES: usize = 4;
    const WIDTH: usize = 240;
    const BYTES: u64 = 16 << 10;
    let text = text_from(path, length(path).saturating_sub(BYTES));
    let lines: Vec<_> = text.lines().filter(|l| !l.trim().is_empty()).collect();
    let last = lines[lines.len().saturating_sub(LINES)..].iter();
    let last: Vec<String> = last.map(|l| l.chars().take(WIDTH).collect()).collect();
    last.join("\n")
}
