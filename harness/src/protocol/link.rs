//! The pipes to an adapter process: one request at a time, bounded in time and size.

use std::{
    io::{self, ErrorKind, Read, Write},
    os::unix::process::ExitStatusExt,
    process::{ChildStderr, ChildStdin, ChildStdout},
    time::{Duration, Instant},
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Serialize, de::DeserializeOwned};

use super::message::{self, MAX_LINE, Request};
use crate::{
    adapter::{Error, Result},
    interrupt,
    process::Kept,
    text::CUT,
};

/// How much of the adapter's stderr is kept for an error message.
const TAIL_BYTES: usize = 4096;
/// How much of it may gather before it is taken, to be searched for secrets.
const LOG_BYTES: usize = 32 << 20;
const TAIL_LINES: usize = 12;
/// How often a wait looks for Ctrl-C.
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 50_000_000,
};
/// How long an adapter gets to exit by itself once its stdin or stdout is closed.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Link {
    process: Kept,
    stdin: Option<ChildStdin>,
    stdout: ChildStdout,
    stderr: Option<ChildStderr>,
    timeout: Duration,
    /// It cuts the `timeout` short.
    pub(super) deadline: Option<Instant>,
    last_id: u64,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    chunk: Box<[u8]>,
    tail: Vec<u8>,
    log: Vec<u8>,
    /// Once the protocol is broken, every later request gets the same error.
    broken: Option<Error>,
}

enum Trouble {
    Closed,
    Said(String),
    Interrupted,
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::BrokenPipe => Self::Closed,
            _ => Self::Said(format!("the adapter's pipes failed: {error}")),
        }
    }
}

impl Link {
    pub(super) fn new(mut process: Kept, timeout: Duration) -> io::Result<Self> {
        let (stdin, stdout, stderr) = process.take_pipes()?;
        rustix::io::ioctl_fionbio(&stdin, true)?;
        rustix::io::ioctl_fionbio(&stderr, true)?;
        Ok(Self {
            process,
            stdin: Some(stdin),
            stdout,
            stderr: Some(stderr),
            timeout,
            deadline: None,
            last_id: 0,
            outgoing: Vec::new(),
            incoming: Vec::new(),
            chunk: vec![0; 64 << 10].into(),
            tail: Vec::new(),
            log: Vec::new(),
            broken: None,
        })
    }

    pub(super) fn call<T: DeserializeOwned>(
        &mut self,
        method: &str,
        params: &impl Serialize,
    ) -> Result<T> {
        if let Some(error) = &self.broken {
            return Err(error.clone());
        }
        self.last_id += 1;
        let request = Request {
            jsonrpc: "2.0",
            id: self.last_id,
            method,
            params,
        };
        self.outgoing.clear();
        serde_json::to_writer(&mut self.outgoing, &request)
            .map_err(|error| Error::Broken(format!("cannot encode `{method}`: {error}")))?;
        self.outgoing.push(b'\n');

        let answer = self.exchange(method).and_then(|end| {
            let answer = message::decode(method, self.last_id, &self.incoming[..end]);
            self.incoming.drain(..=end);
            answer.map_err(Trouble::Said)
        });
        match answer {
            Ok(Err(Error::Broken(what))) => Err(self.with_stderr(what)),
            Ok(answer) => answer,
            Err(trouble) => {
                let error = self.explain(method, trouble);
                self.process.kill();
                Err(self.broken.insert(error).clone())
            }
        }
    }

    /// Sends the request, and returns where the answering line ends in `incoming`.
    fn exchange(&mut self, method: &str) -> Result<usize, Trouble> {
        let started = Instant::now();
        let (mut sent, mut searched) = (0, 0);
        loop {
            if interrupt::requested() {
                return Err(Trouble::Interrupted);
            }
            if started.elapsed() > self.timeout
                || self.deadline.is_some_and(|it| it < Instant::now())
            {
                return Err(Trouble::Said(self.timed_out(method)));
            }
            let Some(stdin) = &mut self.stdin else {
                return Err(Trouble::Closed);
            };
            if sent < self.outgoing.len() {
                match stdin.write(&self.outgoing[sent..]) {
                    Ok(count) => sent += count,
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    // What it wrote before it went away may say why.
                    Err(error) if error.kind() == ErrorKind::BrokenPipe => sent = usize::MAX,
                    Err(error) => return Err(error.into()),
                }
            }
            if let Some(at) = memchr::memchr(b'\n', &self.incoming[searched..]) {
                let end = searched + at;
                if !message::is_notification(&self.incoming[..end]) {
                    return Ok(end);
                }
                self.incoming.drain(..=end);
                searched = 0;
                continue;
            }
            searched = self.incoming.len();
            if searched > MAX_LINE {
                return Err(Trouble::Said(format!(
                    "the answer to `{method}` is longer than the limit of {} MiB. \
                     Likely cause: output that never ends its line",
                    MAX_LINE >> 20
                )));
            }
            self.wait(sent < self.outgoing.len())?;
        }
    }

    /// Waits one tick at most for the pipes, and takes in what they hold.
    fn wait(&mut self, writing: bool) -> Result<(), Trouble> {
        let mut fds = vec![PollFd::new(&self.stdout, PollFlags::IN)];
        fds.extend(self.stderr.iter().map(|fd| PollFd::new(fd, PollFlags::IN)));
        if writing {
            fds.extend(self.stdin.iter().map(|fd| PollFd::new(fd, PollFlags::OUT)));
        }
        match poll(&mut fds, Some(&TICK)) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(errno) => return Err(io::Error::from(errno).into()),
        }
        let ready = |index: usize| fds.get(index).is_some_and(|fd| !fd.revents().is_empty());
        let (stdout_ready, stderr_ready) = (ready(0), ready(1));
        if stderr_ready {
            self.read_stderr();
        }
        if stdout_ready {
            match self.stdout.read(&mut self.chunk)? {
                0 => return Err(Trouble::Closed),
                count => self.incoming.extend_from_slice(&self.chunk[..count]),
            }
        }
        Ok(())
    }

    /// What it has written since this was last asked.
    pub(super) fn take_stderr(&mut self) -> Result<Vec<u8>> {
        let mut length = None;
        while length.replace(self.log.len()) != Some(self.log.len()) {
            self.read_stderr();
        }
        match self.log.len() < LOG_BYTES {
            true => Ok(std::mem::take(&mut self.log)),
            false => Err(Error::Broken(format!(
                "the adapter's standard error in one step is past the limit of {} MiB",
                LOG_BYTES >> 20
            ))),
        }
    }

    fn read_stderr(&mut self) {
        match self.stderr.as_mut().map(|pipe| pipe.read(&mut self.chunk)) {
            Some(Ok(0)) => self.stderr = None,
            Some(Ok(count)) => {
                self.tail.extend_from_slice(&self.chunk[..count]);
                let room = LOG_BYTES - self.log.len();
                self.log.extend_from_slice(&self.chunk[..count.min(room)]);
                if self.tail.len() > TAIL_BYTES {
                    // Drop whole lines, or mark the cut, so that the rest of a secret can be hidden.
                    let excess = self.tail.len() - TAIL_BYTES;
                    let line_end = memchr::memchr(b'\n', &self.tail[excess..self.tail.len() - 1]);
                    let (end, mark) = line_end.map_or((excess, CUT), |at| (excess + at + 1, ""));
                    self.tail.splice(..end, mark.bytes());
                }
            }
            Some(Err(_)) | None => {}
        }
    }

    fn timed_out(&self, method: &str) -> String {
        let cause = if self.incoming.is_empty() {
            "it does not flush stdout after each answer, the runtime hangs, or it needs a longer --timeout"
        } else {
            "its answer does not end with a newline"
        };
        format!(
            "the adapter did not answer `{method}` within {:?}, after {} earlier answers. Likely cause: {cause}",
            self.timeout,
            self.last_id - 1
        )
    }

    fn explain(&mut self, method: &str, trouble: Trouble) -> Error {
        let what = match trouble {
            Trouble::Interrupted => return Error::Interrupted,
            Trouble::Said(what) => what,
            Trouble::Closed => {
                let how = match self
                    .process
                    .wait(GRACE)
                    .map(|end| (end.code(), end.signal()))
                {
                    Some((Some(code), _)) => format!("exited with status {code}"),
                    Some((None, Some(signal))) => format!("was killed by signal {signal}"),
                    Some((None, None)) | None => "closed its stdout".to_owned(),
                };
                format!(
                    "the adapter {how} before it answered `{method}`. \
                     Likely cause: it crashed, or it does not keep reading stdin"
                )
            }
        };
        self.with_stderr(format!("{what}. See docs/protocol.md."))
    }

    fn with_stderr(&mut self, mut what: String) -> Error {
        self.read_stderr();
        let tail = String::from_utf8_lossy(&self.tail);
        let lines: Vec<_> = tail.trim_end().lines().collect();
        if !lines.is_empty() {
            what.push_str("\nThe end of its stderr:");
        }
        for line in &lines[lines.len().saturating_sub(TAIL_LINES)..] {
            what.push_str("\n  ");
            what.push_str(line);
        }
        Error::Broken(what)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.stdin = None;
        if self.broken.is_none() && !interrupt::requested() {
            self.process.wait(GRACE);
        }
    }
}
