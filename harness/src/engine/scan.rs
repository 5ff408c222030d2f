//! Searches the scratch folder for values that must not be on disk.

use std::{fs, io::Read, path::Path};

use memchr::memmem;

use crate::subject::Scratch;

/// The name of each of `wanted`, a list of names and values, that `bytes` holds.
pub(super) fn names_in<'a>(
    bytes: &'a [u8],
    wanted: &'a [(String, String)],
) -> impl Iterator<Item = &'a String> {
    let held = wanted
        .iter()
        .filter(|(_, value)| memmem::find(bytes, value.as_bytes()).is_some());
    held.map(|(name, _)| name)
}

/// The name of each value that some file holds, with that file. The harness's own are left out.
pub(super) fn disk(scratch: &Scratch, wanted: &[(String, String)]) -> Vec<(String, String)> {
    let mut found = Vec::new();
    let mut folders = vec![scratch.root().to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && path != scratch.witness() => folders.push(path),
                Ok(kind) if kind.is_file() => {
                    let place = format!("the file {}", path.display());
                    found.extend(
                        in_file(&path, wanted)
                            .into_iter()
                            .map(|name| (name, place.clone())),
                    );
                }
                _ => {}
            }
        }
    }
    found.sort();
    found
}

/// Reads in blocks that overlap by more than any value is long.
fn in_file(path: &Path, wanted: &[(String, String)]) -> Vec<String> {
    const BLOCK: u64 = 1 << 20;
    const OVERLAP: usize = 4096;
    let (mut names, mut block) = (Vec::new(), Vec::new());
    let Ok(file) = fs::File::open(path) else {
        return names;
    };
    while (&file)
        .take(BLOCK)
        .read_to_end(&mut block)
        .is_ok_and(|count| count > 0)
    {
        names.extend(names_in(&block, wanted).cloned());
        block.drain(..block.len().saturating_sub(OVERLAP));
    }
    names
}
