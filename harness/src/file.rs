//! Reading the files that people bring, and writing ours.

use std::{
    fs,
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use crate::scenario::LoadError;

/// Reads a text file of at most `limit` bytes, in UTF-8 or marked UTF-16, without its byte-order mark.
pub(crate) fn read_text(path: &Path, limit: usize) -> Result<String, LoadError> {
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
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes[2..].as_chunks();
        let units: Vec<_> = pairs.iter().map(|&pair| unit(pair)).collect();
        let text = String::from_utf16(&units).ok().filter(|_| rest.is_empty());
        text.ok_or_else(|| refuse("it is marked as UTF-16 but is not; save it as UTF-8".into()))
    };
    match bytes.as_slice() {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, text @ ..] | text => match str::from_utf8(text) {
            Ok(text) => Ok(text.to_owned()),
            Err(error) => {
                let line = memchr::memchr_iter(b'\n', &text[..error.valid_up_to()]).count() + 1;
                Err(refuse(format!(
                    "line {line} is not UTF-8; save it as UTF-8"
                )))
            }
        },
    }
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
