//! The folder that holds everything of one session.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

/// A private temporary folder, removed on drop unless it is to be kept.
pub(crate) struct Scratch {
    root: PathBuf,
    keep: bool,
}

impl Scratch {
    pub(crate) fn new(keep: bool) -> io::Result<Self> {
        let explain = |error: io::Error| {
            io::Error::new(
                error.kind(),
                format!("cannot make a scratch folder: {error}"),
            )
        };
        let root = tempfile::Builder::new()
            .prefix("scopecheck-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()
            .map_err(explain)?
            .keep();
        let mut scratch = Self { root, keep };
        // Children report their directory with links resolved.
        scratch.root = scratch.root.canonicalize()?;
        fs::create_dir(scratch.home())?;
        fs::create_dir(scratch.tmp())?;
        Ok(scratch)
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
