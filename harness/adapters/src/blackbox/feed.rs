//! Feeds text to a runtime through its child, so that it is in no prompt and in no tool's arguments.
//!
//! The child is this program. It prints each piece that it finds in a folder, and waits until its
//! output has been read. Two pieces thus never reach the runtime in one read.

use std::{
    env, fs,
    io::{self, IsTerminal, Write},
    os::fd::{AsFd, AsRawFd},
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use rustix::fs::FileType;

use super::files::replace;
use crate::{ENTRY, recipe::quote};

/// The word after [`ENTRY`] with which a program must hand the folder to [`main`].
pub(crate) const WORD: &str = "feed";
const LOOK_AGAIN: Duration = Duration::from_millis(1);
const END: &str = "end";

/// The engine's side. Dropping it has the child exit.
pub(super) struct Feed {
    folder: PathBuf,
    pieces: usize,
}

/// What became of a piece.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    /// The runtime has read it, or it is in a file that the runtime reads when it likes.
    Taken,
    /// It went to a terminal, which does not tell when it is read.
    Printed,
}

impl Feed {
    /// A new feed in `folder`, and the command line of its child.
    pub(super) fn create(folder: PathBuf) -> io::Result<(Self, String)> {
        fs::create_dir(&folder)?;
        let [program, path] =
            [&env::current_exe()?, &folder].map(|it| quote(&it.to_string_lossy()));
        let command = format!("{program} {ENTRY} {WORD} {path}");
        Ok((Self { folder, pieces: 0 }, command))
    }

    /// Gives the child a piece. The one before it must have met its fate.
    pub(super) fn give(&mut self, piece: &str) -> io::Result<()> {
        self.pieces += 1;
        replace(&self.folder.join(self.pieces.to_string()), piece)
    }

    /// Whether the child has picked up the latest piece.
    pub(super) fn is_picked_up(&self) -> bool {
        !self.folder.join(self.pieces.to_string()).exists()
    }

    /// The fate of the latest piece, once it is known.
    pub(super) fn fate(&self) -> Option<Fate> {
        let mut all = [Fate::Taken, Fate::Printed].into_iter();
        all.find(|fate| fate.sign(&self.folder, self.pieces).exists())
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        // If this fails, the folder is gone, which ends the child too.
        let _ = fs::write(self.folder.join(END), "");
    }
}

impl Fate {
    fn sign(self, folder: &Path, piece: usize) -> PathBuf {
        folder.join(format!("{piece}.{}", self as u8))
    }
}

/// The child's side.
pub(crate) fn main(folder: &Path) -> io::Result<()> {
    let mut output = io::stdout().lock();
    let is_over = || folder.join(END).exists() || !folder.exists();
    for number in 1.. {
        let piece = folder.join(number.to_string());
        while !piece.exists() {
            if is_over() {
                return Ok(());
            }
            thread::sleep(LOOK_AGAIN);
        }
        let text = fs::read(&piece)?;
        fs::remove_file(piece)?;
        // The standard output would write each line apart.
        fs::File::from(output.as_fd().try_clone_to_owned()?).write_all(&text)?;
        output.flush()?;
        while has_unread(&output)? && !is_over() {
            thread::sleep(LOOK_AGAIN);
        }
        let fate = if output.is_terminal() {
            Fate::Printed
        } else {
            Fate::Taken
        };
        fs::write(fate.sign(folder, number), "")?;
    }
    Ok(())
}

/// Whether a pipe or a socket holds bytes that its other end has not read.
fn has_unread(output: &impl AsFd) -> io::Result<bool> {
    match FileType::from_raw_mode(rustix::fs::fstat(output)?.st_mode) {
        FileType::Fifo => Ok(rustix::io::ioctl_fionread(output)? > 0),
        FileType::Socket => {
            let mut unread: libc::c_int = 0;
            #[allow(unsafe_code, reason = "rustix has no wrapper for this request")]
            // SAFETY: the request writes one `int`, to a variable that outlives the call.
            let status =
                unsafe { libc::ioctl(output.as_fd().as_raw_fd(), libc::TIOCOUTQ, &raw mut unread) };
            match status {
                0 => Ok(unread > 0),
                _ => Err(io::Error::last_os_error()),
            }
        }
        _ => Ok(false),
    }
}
