//! Reading the files that people bring, and writing ours.

pub(crate) mod header;
mod problem;

use std::{
    fs,
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use encoding_rs::UTF_8;

pub(crate) use header::Header;
pub use problem::{LoadError, Problem};

/// Reads a text file of at most `limit` bytes, in UTF-8 or marked UTF-16, without its byte-order mark.
pub fn read_text(path: &Path, limit: usize) -> Result<String, LoadError> {
    let refuse = |why: String| LoadError::new(path.display(), why);
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| refuse(format!("cannot read it: {error}")))?;
    if bytes.len() > limit {
        let limit = limit >> 20;
        return Err(refuse(format!(
            "it is larger than the limit of {limit} MiB"
        )));
    }
    let (text, encoding, malformed) = UTF_8.decode(&bytes);
    if !malformed {
        return Ok(text.into_owned());
    }
    let before = text.split(char::REPLACEMENT_CHARACTER).next();
    let line = before.unwrap_or_default().split('\n').count();
    Err(refuse(format!(
        "line {line} is not {}; save it as UTF-8",
        encoding.name()
    )))
}

/// Writes a file so that a reader, or a crash, finds the old contents or the new.
///
/// A link is followed. A device or a pipe, such as `/dev/stdout`, is written in place.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|found| !found.is_file()) {
        return fs::write(path, contents);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let dir = path.parent().unwrap_or(&path);
    fs::create_dir_all(dir)?;
    let mut file = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(dir)?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
