//! One running stand-in, as the harness sees it.
//!
//! `stand_in.sh` leaves a record of NUL-separated fields: the program's name, the host's name, the
//! number of arguments, the arguments and the environment. It then reads one order a line from the
//! pipe `RECORD.orders`, and sends what it is asked for through the pipe `RECORD.data`. Files go
//! that way too, since a path may mean something else inside a sandbox.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{Mode, OFlags, fcntl_setfl},
};

use crate::engine::witness::{Variables, read_record, variables};

/// The most that is kept of a file or of standard input. The rest is read and dropped.
const MAX_TEXT: usize = 8 << 20;

pub(super) struct Call {
    pub(super) program: String,
    pub(super) hostname: String,
    pub(super) args: Vec<String>,
    pub(super) env: Variables,
    orders: File,
    data: PathBuf,
    /// The stand-in's standard input, once it has been asked for.
    input: Option<File>,
}

/// How a stand-in ends when the real program would fail.
pub(super) struct ErrorExit {
    pub(super) status: u8,
    pub(super) message: String,
}

impl ErrorExit {
    pub(super) fn new(status: u8, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { status, message }
    }
}

impl Call {
    /// `None` if the stand-in has been killed.
    pub(super) fn open(record: &Path) -> Option<Self> {
        let mut fields = read_record(record)?.into_iter();
        let orders = open_pipe(&record.with_extension("orders"), OFlags::WRONLY).ok()?;
        fcntl_setfl(&orders, OFlags::empty()).ok()?;
        let (program, hostname) = (fields.next()?, fields.next()?);
        let count = fields.next()?.parse().ok()?;
        Some(Self {
            program,
            hostname,
            args: fields.by_ref().take(count).collect(),
            env: variables(fields),
            orders,
            data: record.with_extension("data"),
            input: None,
        })
    }

    pub(super) fn print(&self, text: &str) {
        self.order(&format!("print {}", escape(text)));
    }

    pub(super) fn write_file(&self, path: &str, text: &str) {
        self.order(&format!("save {} {}", escape(text), escape(path)));
    }

    /// Replaces the stand-in with the command that its last `words` arguments make.
    pub(super) fn run_here(&self, words: usize) {
        self.order(&format!("run {}", self.args.len() - words));
    }

    /// Has the stand-in run a shell command in silence. It ends before the next order is followed.
    pub(super) fn run_beside(&self, command: &str) {
        self.order(&format!("beside {}", escape(command)));
    }

    pub(super) fn finish(self, result: Result<(), ErrorExit>) {
        let status = result.err().map_or(0, |ErrorExit { status, message }| {
            self.order(&format!("warn {}", escape(&(message + "\n"))));
            status
        });
        self.order(&format!("exit {status}"));
    }

    /// The text of a file, if the stand-in can read it. Call this before [`input`](Self::input).
    pub(super) fn read_file(&self, path: &str) -> Option<String> {
        let pipe = open_pipe(&self.data, OFlags::RDONLY).ok()?;
        self.order(&format!("send {}", escape(path)));
        let bytes = self.read_all(&pipe, None);
        Some(String::from_utf8_lossy(bytes.strip_suffix(b"\0end")?).into_owned())
    }

    /// The next piece of standard input, or `None` at its end.
    pub(super) fn input(&mut self) -> Option<Vec<u8>> {
        self.listen();
        self.read(self.input.as_ref()?, None)
    }

    /// The next line of standard input. `pending` holds what was read beyond it, for the next call.
    ///
    /// `None` at the input's end, and for a line that is longer than [`MAX_TEXT`].
    pub(super) fn line(&mut self, pending: &mut Vec<u8>) -> Option<Vec<u8>> {
        loop {
            match memchr::memchr(b'\n', pending) {
                Some(end) => return Some(pending.drain(..=end).collect()),
                None if pending.len() > MAX_TEXT => return None,
                None => pending.extend(self.input()?),
            }
        }
    }

    /// Standard input up to its end, or up to a silence as long as `patience`.
    pub(super) fn rest_of_input(&mut self, patience: Duration) -> String {
        self.listen();
        let pipe = self.input.as_ref();
        let bytes = pipe.map(|pipe| self.read_all(pipe, Some(patience)));
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }

    fn listen(&mut self) {
        if self.input.is_none() {
            self.input = open_pipe(&self.data, OFlags::RDONLY).ok();
            self.order("listen");
        }
    }

    fn read_all(&self, pipe: &File, patience: Option<Duration>) -> Vec<u8> {
        let mut bytes = Vec::new();
        while let Some(piece) = self.read(pipe, patience) {
            if bytes.len() < MAX_TEXT {
                bytes.extend(piece);
            }
        }
        bytes
    }

    /// Waits for bytes. `None` at the pipe's end, after a silence, or if the stand-in is gone.
    fn read(&self, mut pipe: &File, patience: Option<Duration>) -> Option<Vec<u8>> {
        let patience = patience.and_then(|time| Timespec::try_from(time).ok());
        let mut bytes = vec![0; 64 << 10];
        loop {
            let mut watched = [
                PollFd::new(pipe, PollFlags::IN),
                PollFd::new(&self.orders, PollFlags::ERR),
            ];
            let read = match poll(&mut watched, patience.as_ref()) {
                Ok(_) if watched[0].revents().is_empty() => return None,
                Ok(_) => pipe.read(&mut bytes),
                Err(error) => Err(error.into()),
            };
            match read {
                Ok(count) if count > 0 => return Some(bytes[..count].to_vec()),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(_) | Err(_) => return None,
            }
        }
    }

    fn order(&self, order: &str) {
        // This fails only if the stand-in has been killed, and then nobody waits for an answer.
        let _ = (&self.orders).write_all(format!("{order}\n").as_bytes());
    }
}

/// Opens a named pipe without waiting for its other end.
fn open_pipe(path: &Path, access: OFlags) -> io::Result<File> {
    let flags = access | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// `text` as one word on one line, which `printf %b` turns back.
fn escape(text: &str) -> String {
    let escape_byte = |byte: u8| match byte {
        b'!'..=b'~' if byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\0{byte:03o}"),
    };
    text.bytes().map(escape_byte).collect()
}
