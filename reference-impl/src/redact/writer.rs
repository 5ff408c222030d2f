//! A writer that masks what passes through it.

use std::{
    fmt,
    io::{self, ErrorKind, Write},
};

use super::{Redactor, Secrets};

/// One call takes at most this much, which bounds the buffer.
const LARGEST_WRITE: usize = 64 * 1024;

/// Masks what is written to it, and passes the rest on at once.
///
/// Flushing does not release an unfinished prefix of a secret.
/// [`finish`](Self::finish) does, and so does dropping the writer, which
/// ignores errors. As with any buffered writer, an error may surface one call late.
///
/// ```
/// use std::io::Write;
/// use scopecheck_reference::redact::{Secrets, Writer};
///
/// let mut log = Writer::new(Vec::new(), Secrets::new(["hunter2"]));
/// write!(log, "password: hun")?;
/// log.flush()?;
/// assert_eq!(log.get_ref(), b"password: ");
/// writeln!(log, "ter2")?;
/// assert_eq!(log.finish()?, b"password: [MASKED]\n");
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct Writer<W: Write> {
    /// Present until `finish` takes it.
    inner: Option<W>,
    outbox: Outbox,
}

impl<W: Write> Writer<W> {
    /// Wraps `inner`.
    pub fn new(inner: W, secrets: Secrets) -> Self {
        Self {
            inner: Some(inner),
            outbox: Outbox::new(secrets),
        }
    }

    /// See [`Redactor::add_secret`].
    pub fn add_secret(&mut self, secret: impl AsRef<[u8]>) {
        self.outbox.redactor.add_secret(secret);
    }

    /// The wrapped writer.
    pub fn get_ref(&self) -> &W {
        self.inner.as_ref().expect("only `finish` takes the writer")
    }

    /// Ends the stream, writes and flushes what was held back, and returns the wrapped writer.
    pub fn finish(mut self) -> io::Result<W> {
        self.outbox.close();
        let flushed = self.flush();
        let inner = self.inner.take().expect("only `finish` takes the writer");
        flushed.map(|()| inner)
    }

    fn send(&mut self) -> io::Result<()> {
        self.outbox.check()?;
        while let Some((unsent, inner)) = self.outbox.unsent().zip(self.inner.as_mut()) {
            let outcome = inner.write(unsent);
            self.outbox.record(outcome)?;
        }
        Ok(())
    }
}

impl<W: Write> Write for Writer<W> {
    fn write(&mut self, input: &[u8]) -> io::Result<usize> {
        self.send()?;
        let taken = self.outbox.take(input);
        self.outbox.late_error = self.send().err();
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.send()?;
        self.inner.as_mut().map_or(Ok(()), Write::flush)
    }
}

impl<W: Write> Drop for Writer<W> {
    fn drop(&mut self) {
        self.outbox.close();
        // Nobody is left to tell of an error; `finish` is for callers who care.
        let _ = self.flush();
    }
}

/// A redactor, and the part of its output that the wrapped writer has yet to take.
pub(super) struct Outbox {
    pub(super) redactor: Redactor,
    masked: Vec<u8>,
    sent: usize,
    /// Met after the input was taken, when it could no longer be returned: an
    /// error from `write` promises that nothing was written.
    pub(super) late_error: Option<io::Error>,
}

impl Outbox {
    pub(super) fn new(secrets: Secrets) -> Self {
        Self {
            redactor: Redactor::new(secrets),
            masked: Vec::new(),
            sent: 0,
            late_error: None,
        }
    }

    /// Returns how much of `input` it took.
    pub(super) fn take(&mut self, input: &[u8]) -> usize {
        let taken = input.len().min(LARGEST_WRITE);
        self.redactor.push(&input[..taken], &mut self.masked);
        taken
    }

    pub(super) fn close(&mut self) {
        self.redactor.finish(&mut self.masked);
    }

    /// Returns the error that the last write could not.
    pub(super) fn check(&mut self) -> io::Result<()> {
        self.late_error.take().map_or(Ok(()), Err)
    }

    pub(super) fn unsent(&self) -> Option<&[u8]> {
        Some(&self.masked[self.sent..]).filter(|unsent| !unsent.is_empty())
    }

    /// Notes what came of writing `unsent`.
    pub(super) fn record(&mut self, outcome: io::Result<usize>) -> io::Result<()> {
        match outcome {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(count) => self.sent += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        if self.sent == self.masked.len() {
            self.masked.clear();
            self.sent = 0;
        }
        Ok(())
    }
}

impl fmt::Debug for Outbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.redactor.fmt(f)
    }
}
