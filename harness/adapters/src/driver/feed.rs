//! Feeds text to a runtime's child, so that it is in no prompt and in no tool's arguments.

use std::{
    fs::File,
    io::{self, ErrorKind, Write},
    path::Path,
};

use rustix::fs::{CWD, Mode, OFlags, mkfifoat};

/// A named pipe for a child to copy to its output. Dropping it is the end of the file.
pub(crate) struct Feed(File);

impl Feed {
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR)?;
        // Opened for reading too, it need not wait for the child.
        let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(Self(rustix::fs::open(path, flags, Mode::empty())?.into()))
    }

    /// Moves what fits from `rest` into the pipe. True once the child has taken it all.
    pub(crate) fn offer(&mut self, rest: &mut &[u8]) -> io::Result<bool> {
        match self.0.write(rest) {
            Ok(written) => *rest = &rest[written..],
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        Ok(rest.is_empty() && rustix::io::ioctl_fionread(&self.0)? == 0)
    }
}
