//! A probe that waits on a named pipe until the harness lets it go.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use rustix::{
    fs::{CWD, FileType, Mode, OFlags},
    io::Errno,
};

use crate::{
    adapter::{Error, Result},
    interrupt,
};

pub(in crate::engine) struct Hold {
    pipe: PathBuf,
    writer: Option<File>,
}

impl Hold {
    pub(super) fn new(pipe: PathBuf) -> io::Result<Self> {
        rustix::fs::mknodat(CWD, &pipe, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)?;
        Ok(Self { pipe, writer: None })
    }

    /// Returns once the probe is waiting: until then, the pipe cannot be opened for writing.
    pub(in crate::engine) fn wait_for_probe(&mut self, timeout: Duration) -> Result<()> {
        let (start, flags) = (
            Instant::now(),
            OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC,
        );
        while self.writer.is_none() {
            match rustix::fs::open(&self.pipe, flags, Mode::empty()) {
                Ok(writer) => self.writer = Some(writer.into()),
                Err(_) if interrupt::requested() => return Err(Error::Interrupted),
                Err(Errno::NXIO) if start.elapsed() < timeout => {
                    thread::sleep(Duration::from_millis(2))
                }
                Err(Errno::NXIO) => {
                    return Err(Error::NotRun(
                        "the command that waits never started".to_owned(),
                    ));
                }
                Err(error) => return Err(io::Error::from(error).into()),
            }
        }
        Ok(())
    }

    pub(in crate::engine) fn let_go(self) -> Result<()> {
        let written = self
            .writer
            .map_or(Ok(()), |mut writer| writer.write_all(b"go\n"));
        written.map_err(|_| Error::NotRun("the command that waits had been ended".to_owned()))
    }
}
