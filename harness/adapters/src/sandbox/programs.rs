//! Covers the real `docker`, `podman`, `ssh` and `scp`, so that a call to one meets its stand-in,
//! by whatever path it is made.

use std::{
    collections::BTreeSet,
    env, fs, io,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
};

use super::files;

const PROGRAMS: [&str; 4] = ["docker", "podman", "ssh", "scp"];

/// Where a runtime that sets its own `PATH` would look.
const USUAL_FOLDERS: [&str; 8] = [
    "/usr/local/sbin",
    "/usr/local/bin",
    "/usr/sbin",
    "/usr/bin",
    "/sbin",
    "/bin",
    "/snap/bin",
    "/home/linuxbrew/.linuxbrew/bin",
];

/// Covers each program in the usual folders and on `PATH`, whose first folder holds the stand-ins.
pub(super) fn cover() -> io::Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut folders = env::split_paths(&path);
    let stand_ins = folders.next().unwrap_or_default();
    let folders: BTreeSet<_> = (folders.chain(USUAL_FOLDERS.map(PathBuf::from)))
        .filter_map(|folder| Path::new(".").join(folder).canonicalize().ok())
        .collect();
    // All are found before any is covered, since one may be a link to another.
    let found = PROGRAMS.map(|name| {
        let files = folders.iter().flat_map(|dir| files_of(dir.join(name)));
        (name, files.collect::<BTreeSet<_>>())
    });
    for (name, real) in found {
        let forwarder = Path::new(files::OWN).join(name);
        write_forwarder(&forwarder, &stand_ins.join(name))?;
        for file in real {
            files::cover(&file, &forwarder)?;
        }
    }
    Ok(())
}

/// The file at `path`, if there is one, and the program that it links to. A target of another
/// name is left alone: it serves other commands too, as snap's and version managers' shims do.
fn files_of(path: PathBuf) -> Vec<PathBuf> {
    let Some(target) = path.canonicalize().ok().filter(|target| target.is_file()) else {
        return Vec::new();
    };
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    match PROGRAMS.iter().any(|program| name.contains(program)) {
        true => vec![path, target],
        false => vec![path],
    }
}

/// Writes a script that runs `stand_in`, which finds its records by its own path.
fn write_forwarder(path: &Path, stand_in: &Path) -> io::Result<()> {
    let word = shlex::bytes::try_quote(stand_in.as_os_str().as_bytes());
    let word = word.map_err(io::Error::other)?;
    fs::write(path, [b"#!/bin/sh\nexec ", &*word, b" \"$@\"\n"].concat())?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o755))
}
