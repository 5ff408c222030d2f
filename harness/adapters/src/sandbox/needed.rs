//! What a subject needs of the host's files. The sandbox hides the rest of `/tmp` and its like.

use std::{
    collections::BTreeSet,
    env, fs,
    os::unix::ffi::OsStrExt,
    path::{self, Path, PathBuf},
    process::Command,
};

use super::files::TEMPORARY;

/// Files, folders and links. Only the last part of each path can be a link.
#[derive(Default)]
pub(super) struct Needed(BTreeSet<PathBuf>);

impl Needed {
    /// Adds what `command` names, and the folders of `PATH` and its like.
    pub(super) fn add_those_of(&mut self, command: &Command) {
        let words = [command.get_program()]
            .into_iter()
            .chain(command.get_args());
        let lists = env::vars_os().filter(|(name, _)| name.as_bytes().ends_with(b"PATH"));
        let folders = lists.flat_map(|(_, list)| Vec::from_iter(env::split_paths(&list)));
        for path in words.map(PathBuf::from).chain(folders) {
            self.add(&path);
        }
    }

    /// Adds `path` if it exists. A program does not run alone, so a file brings its folder, and a
    /// `bin` brings the folder that holds it.
    pub(super) fn add(&mut self, path: &Path) {
        let (Ok(path), Ok(real)) = (path::absolute(path), path.canonicalize()) else {
            return;
        };
        self.add_links_to(&path);
        if is_temporary(&real) {
            let entries = fs::read_dir(real).into_iter().flatten().flatten();
            return self.0.extend(entries.map(|entry| entry.path()));
        }
        let is_whole = |it: &&Path| it.is_dir() && !it.ends_with("bin");
        let whole = real.ancestors().find(is_whole);
        let whole = whole.filter(|it| !is_temporary(it)).unwrap_or(&real);
        self.0.insert(whole.to_owned());
    }

    fn add_links_to(&mut self, path: &Path) {
        for step in path.ancestors() {
            if let (Ok(target), Some(name)) = (fs::read_link(step), step.file_name())
                && let Some(Ok(folder)) = step.parent().map(Path::canonicalize)
                && self.0.insert(folder.join(name))
            {
                self.add_links_to(&folder.join(target));
            }
        }
    }

    /// What is needed inside `folder`, as paths from there. None of them holds another.
    pub(super) fn inside(&self, folder: &Path) -> Vec<&Path> {
        let paths = self.0.iter().flat_map(|path| path.strip_prefix(folder));
        let mut paths = Vec::from_iter(paths.filter(|path| !path.as_os_str().is_empty()));
        paths.dedup_by(|later, earlier| later.starts_with(earlier));
        paths
    }
}

fn is_temporary(folder: &Path) -> bool {
    TEMPORARY.iter().any(|it| folder == Path::new(it))
}
