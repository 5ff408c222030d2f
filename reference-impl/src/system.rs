//! Locks, randomness and files, as the whole crate uses them.

use std::{
    fs,
    hash::{BuildHasher, RandomState},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{Result, error::Doing};

/// Takes a lock. A panic in one activity must not stop the others.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An id that nobody can guess.
pub(crate) fn random_id(prefix: &str) -> Result<String> {
    let random = getrandom::u64().map_err(|error| error.to_string());
    Ok(format!("{prefix}{:016x}", random.doing("get randomness")?))
}

/// An id that differs from every other. Unlike a [`random_id`], it must not serve as a proof.
pub(crate) fn unique_id(prefix: &str) -> String {
    format!("{prefix}{:016x}", RandomState::new().hash_one(()))
}

/// Writes a file that only its owner can read, and that no reader sees half-written.
pub(crate) fn replace_file(path: &Path, contents: &[u8]) -> Result<()> {
    let draft = path.with_extension(random_id("draft-")?);
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut options = fs::File::options();
        let mut file = options
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)?;
        file.write_all(contents)?;
        fs::rename(&draft, path)
    };
    write().doing_to("write", path)
}
