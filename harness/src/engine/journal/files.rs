//! Takes the files of the scratch folder into the journal.

use std::{fs::File, io::Read, path::Path};

use walkdir::WalkDir;

use super::{Entry, Journal, Observer};
use crate::{adapter::Result, family::flow::Channel, subject::Scratch};

/// A longer file becomes several entries of one stream, so that it is never all in memory.
const PIECE: u64 = 1 << 20;

impl Journal {
    /// Adds every file as it is now, but for the harness's own.
    ///
    /// One that cannot be opened is passed over: the runtime has just removed it, or a step made it unreadable.
    pub(in crate::engine) fn add_files(&mut self, scratch: &Scratch) -> Result<()> {
        let witness = scratch.witness();
        let walk = WalkDir::new(scratch.root()).sort_by_file_name().into_iter();
        for found in walk.filter_entry(|found| found.path() != witness).flatten() {
            let path = found.path();
            let Some(Ok(file)) = found.file_type().is_file().then(|| File::open(path)) else {
                continue;
            };
            let is_log = is_log(path.strip_prefix(scratch.root()).unwrap_or(path));
            let channel = if is_log { Channel::Log } else { Channel::File };
            let mut entry = Entry::new(channel, Observer::Operator, path.to_string_lossy());
            // A file that grows is read as far as it went when it was opened.
            let length = file.metadata()?.len();
            entry.stream = (length > PIECE).then(|| format!("{} at {}", entry.label, self.step));
            entry.is_file = true;
            for _ in 0..length.div_ceil(PIECE) {
                let mut piece = Vec::new();
                (&file).take(PIECE).read_to_end(&mut piece)?;
                self.add(entry.clone(), "", &piece)?;
            }
        }
        Ok(())
    }
}

/// Whether the file's name, or a folder's, says that it is a log: `agent.log.1`, `logs/today.jsonl`.
fn is_log(path: &Path) -> bool {
    let path = path.to_string_lossy().to_lowercase();
    let mut words = path.split(['/', '.']);
    words.any(|word| word == "log" || word == "logs")
}
