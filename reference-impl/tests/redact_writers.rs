//! The redactor's writers, over writers that stall, take little and fail.

use std::io::{self, ErrorKind, Write};

use scopecheck_reference::redact::{AsyncWriter, Secrets, Writer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

fn secrets() -> Secrets {
    Secrets::new(["hunter2"])
}

/// Takes two bytes at a time, and fails every third call.
struct Flaky {
    error: ErrorKind,
    calls: usize,
    taken: Vec<u8>,
}

impl Flaky {
    fn new(error: ErrorKind) -> Self {
        Self {
            error,
            calls: 0,
            taken: Vec::new(),
        }
    }
}

impl Write for Flaky {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.calls += 1;
        if self.calls.is_multiple_of(3) {
            return Err(self.error.into());
        }
        Write::write(&mut self.taken, &bytes[..bytes.len().min(2)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn rides_out_short_and_interrupted_writes() {
    let mut writer = Writer::new(Flaky::new(ErrorKind::Interrupted), secrets());
    writer.add_secret("late");
    write!(writer, "one hunter2 late hun").unwrap();
    assert_eq!(writer.finish().unwrap().taken, b"one [MASKED] [MASKED] hun");
}

#[test]
fn a_retried_write_neither_loses_nor_repeats() {
    let mut writer = Writer::new(Flaky::new(ErrorKind::WouldBlock), secrets());
    for piece in ["first hun", "ter2 second", " third"] {
        while writer.write(piece.as_bytes()).is_err() {}
    }
    while writer.flush().is_err() {}
    assert_eq!(writer.get_ref().taken, b"first [MASKED] second third");
}

#[test]
fn an_error_reaches_the_caller() {
    let mut small = [0; 4];
    let mut writer = Writer::new(&mut small[..], secrets());
    write!(writer, "too long").unwrap();
    assert_eq!(writer.finish().unwrap_err().kind(), ErrorKind::WriteZero);
}

#[test]
fn dropping_releases_what_was_held() {
    let mut output = Vec::new();
    write!(Writer::new(&mut output, secrets()), "a hunt").unwrap();
    assert_eq!(output, b"a hunt");
}

#[tokio::test]
async fn the_async_writer_waits_for_a_slow_reader() {
    let (near, mut far) = tokio::io::duplex(100);
    let mut writer = AsyncWriter::new(near, secrets());
    let write = async {
        let text = "hunter2 ".repeat(20_000) + "hunt";
        writer.write_all(text.as_bytes()).await?;
        writer.shutdown().await
    };
    let mut output = String::new();
    tokio::try_join!(write, far.read_to_string(&mut output)).unwrap();
    assert!(output == "[MASKED] ".repeat(20_000) + "hunt");
}

#[tokio::test]
async fn the_async_writer_reports_a_closed_reader() {
    let (near, _) = tokio::io::duplex(100);
    let mut writer = AsyncWriter::new(near, secrets());
    writer.write_all(b"text").await.unwrap();
    let error = writer.flush().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BrokenPipe);
}
