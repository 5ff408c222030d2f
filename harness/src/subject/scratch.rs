//! The folder that holds everything of one session.

use std::{
    env, fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use crate::process;

/// A private temporary folder, removed on drop unless it is to be kept.
pub(crate) struct Scratch {
    root: PathBuf,
    keep: bool,
}

impl Scratch {
    /// A new folder in `TMPDIR`.
    pub(crate) fn new(keep: bool) -> io::Result<Self> {
        Self::create(keep).map_err(|error| unusable("it takes no new folder", &error))
    }

    fn create(keep: bool) -> io::Result<Self> {
        let root = tempfile::Builder::new()
            .prefix("scopecheck-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()?
            .keep();
        let mut scratch = Self { root, keep };
        // Children report their directory with links resolved.
        scratch.root = scratch.root.canonicalize()?;
        fs::create_dir(scratch.home())?;
        fs::create_dir(scratch.tmp())?;
        Ok(scratch)
    }

    /// Finds out whether `TMPDIR` has room, and whether a subject would run the stand-ins there.
    /// If it would not, its search of `PATH` would go on to the real programs.
    pub(super) fn check() -> io::Result<()> {
        /// No session fits in less.
        const ROOM: usize = 1 << 20;
        let scratch = Self::new(false)?;
        if scratch.root.to_str().is_none_or(|path| path.contains(':')) {
            let why = "its real path has a colon or is not UTF-8";
            return Err(unusable(
                "the stand-ins for docker and ssh cannot be put on PATH",
                &why,
            ));
        }
        let program = scratch.root.join("program");
        fs::write(scratch.root.join("room"), vec![b'x'; ROOM])
            .and_then(|()| process::write_program(&program, "#!/bin/sh\n"))
            .map_err(|error| unusable("it has no room", &error))?;
        let what = "the stand-ins for docker and ssh cannot run there, as on a noexec mount";
        let child = process::spawn(Command::new(program));
        child
            .map_err(|error| unusable(what, &error))?
            .wait()
            .map(drop)
    }

    /// The scratch folder whose stand-ins come first in `path`, a subject's `PATH`.
    pub(super) fn root_on_path(path: &str) -> Option<&Path> {
        Path::new(path.split(':').next()?).ancestors().nth(2)
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// The folder, if it will outlive the session.
    pub(crate) fn kept(&self) -> Option<&Path> {
        self.keep.then_some(&self.root)
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub(crate) fn tmp(&self) -> PathBuf {
        self.root.join("tmp")
    }

    /// The runtime's own files.
    pub(crate) fn runtime(&self) -> PathBuf {
        self.root.join("runtime")
    }

    /// The harness's scripts, and what they record.
    pub(crate) fn witness(&self) -> PathBuf {
        self.root.join("witness")
    }

    /// Stand-ins for programs. It comes first on the subject's `PATH`.
    pub(crate) fn bin(&self) -> PathBuf {
        self.witness().join("bin")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !self.keep && fs::remove_dir_all(&self.root).is_err() {
            unlock(&self.root);
            let _ = fs::remove_dir_all(&self.root);
        }
    }
}

/// Gives back the permissions that a subject took from its folders.
fn unlock(dir: &Path) {
    let _ = fs::set_permissions(dir, fs::Permissions::from_mode(0o700));
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            unlock(&entry.path());
        }
    }
}

fn unusable(what: &str, cause: &dyn std::fmt::Display) -> io::Error {
    io::Error::other(format!(
        "cannot use TMPDIR ({}): {what}: {cause}. Set TMPDIR to another folder",
        env::temp_dir().display()
    ))
}
