//! What a process prints, copied to a file up to a limit.
//!
//! The process writes to a pipe and never to the file, so it cannot fill the disk.

use std::{
    fs::File,
    io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    thread,
};

use rustix::event::{PollFd, PollFlags, poll};
use scopecheck_harness::adapter::{Error, Result};

use super::{Events, lock};

/// The most that a log's file may hold. All of it is searched.
const MOST_KEPT: u64 = 32 << 20;
/// The most that may be printed, with the repeats that the file leaves out.
const MOST_PRINTED: u64 = 256 << 20;
/// A retry loop prints one line again and again. Further copies in one read show nothing new.
const REPEATS_KEPT: usize = 16;

pub(crate) struct Log {
    pub(super) path: PathBuf,
    writer: PipeWriter,
    copier: Arc<Mutex<Copier>>,
}

struct Copier {
    reader: PipeReader,
    file: File,
    printed: u64,
    kept: u64,
    /// How much of the file [`Log::unread`] has given out.
    read: u64,
}

impl Log {
    /// A log that goes on at the end of the file at `path`. Passing a limit ends the next wait.
    pub(super) fn open(path: &Path, events: &Arc<Events>) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        let watched = reader.try_clone()?;
        let mut options = File::options();
        let file = options.create(true).read(true).append(true).open(path)?;
        let length = file.metadata()?.len();
        let copier = Arc::new(Mutex::new(Copier {
            reader,
            file,
            printed: 0,
            kept: length,
            read: length,
        }));
        let (own, events) = (Arc::clone(&copier), Arc::clone(events));
        thread::Builder::new().spawn(move || {
            loop {
                _ = poll(&mut [PollFd::new(&watched, PollFlags::IN)], None);
                match lock(&own).copy() {
                    Ok(true) => {}
                    Ok(false) => return,
                    Err(error) => return events.fail(error),
                }
            }
        })?;
        let path = path.to_owned();
        Ok(Self {
            path,
            writer,
            copier,
        })
    }

    /// A standard output or error for a process.
    pub(super) fn writer(&self) -> io::Result<PipeWriter> {
        self.writer.try_clone()
    }

    /// Brings the file up to date.
    pub(super) fn flush(&self) -> Result<()> {
        lock(&self.copier).copy().map(drop)
    }

    /// Up to `most` bytes that have been printed and that no earlier call gave.
    pub(super) fn unread(&self, most: usize) -> Result<Vec<u8>> {
        let mut copier = lock(&self.copier);
        copier.copy()?;
        let mut bytes = vec![0; most.min((copier.kept - copier.read) as usize)];
        copier.file.read_exact_at(&mut bytes, copier.read)?;
        copier.read += bytes.len() as u64;
        Ok(bytes)
    }
}

impl Copier {
    /// Moves what the pipe holds to the file. False once the pipe has no writer left.
    fn copy(&mut self) -> Result<bool> {
        self.check_limits()?;
        let waiting = rustix::io::ioctl_fionread(&self.reader).map_err(io::Error::from)?;
        let mut bytes = vec![0; waiting.max(1) as usize];
        let length = match self.reader.read(&mut bytes) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(true),
            read => read?,
        };
        let lines: Vec<_> = bytes[..length].split_inclusive(|&b| b == b'\n').collect();
        let runs = lines.chunk_by(|a, b| a == b);
        let kept = runs.map(|run| run[0].repeat(run.len().min(REPEATS_KEPT)));
        let kept = kept.collect::<Vec<_>>().concat();
        self.file.write_all(&kept)?;
        self.printed += length as u64;
        self.kept += kept.len() as u64;
        self.check_limits().map(|()| length > 0)
    }

    fn check_limits(&self) -> Result<()> {
        if self.kept <= MOST_KEPT && self.printed <= MOST_PRINTED {
            return Ok(());
        }
        Err(Error::Broken(format!(
            "the runtime printed more than the limit of {} MiB, or {} MiB with repeated lines",
            MOST_KEPT >> 20,
            MOST_PRINTED >> 20
        )))
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, time::Duration};

    use super::*;

    fn open() -> (tempfile::TempDir, Arc<Events>, Log) {
        let dir = tempfile::tempdir().unwrap();
        let events = Arc::new(Events::new(Duration::from_secs(60)));
        let log = Log::open(&dir.path().join("log"), &events).unwrap();
        (dir, events, log)
    }

    #[test]
    fn each_byte_is_given_once_as_soon_as_it_is_printed() {
        let (_dir, _, log) = open();
        log.writer()
            .unwrap()
            .write_all(b"a\na\n\xffno end")
            .unwrap();
        assert_eq!(log.unread(5).unwrap(), b"a\na\n\xff");
        assert_eq!(log.unread(99).unwrap(), b"no end");
        assert_eq!(log.unread(99).unwrap(), b"");
    }

    #[test]
    fn a_retry_loop_takes_little_room_and_hides_nothing() {
        let (_dir, _, log) = open();
        let retries = "retrying after error 500\n".repeat(40_000);
        write!(log.writer().unwrap(), "{retries}token\n{retries}").unwrap();
        let text = String::from_utf8(log.unread(usize::MAX).unwrap()).unwrap();
        assert!(text.contains("500\ntoken\nretrying") && text.len() < retries.len() / 2);
    }

    #[test]
    fn a_flood_ends_the_wait_with_the_limit_and_leaves_the_disk_alone() {
        let (_dir, events, log) = open();
        let mut writer = log.writer().unwrap();
        thread::spawn(move || while writer.write_all(&[b'x'; 1 << 16]).is_ok() {});
        let error = events.wait("nothing", || Ok(None::<()>)).unwrap_err();
        assert!(matches!(&error, Error::Broken(why) if why.contains("limit of 32 MiB")));
        assert_eq!(log.unread(1), Err(error));
        assert!(fs::metadata(&log.path).unwrap().len() < MOST_KEPT + (2 << 20));
    }
}
