//! Saves a shrunk case as a scenario file.

use std::path::Path;

use crate::{Subject, file::write_atomically, report::Evidence, rules::Rule};

/// The title of a saved case that broke `rule`.
pub(crate) fn title(rule: &Rule) -> String {
    format!("{} holds for this generated case", rule.id)
}

/// Writes `text` under `out`, and says in `evidence` where it is and how to replay it,
/// or why it could not be written. The search keeps its results either way.
///
/// The file's name is `name`, made safe, and a hash of `text`: a later search
/// neither repeats a file nor replaces another.
pub(super) fn save(out: &Path, name: &str, text: &str, subject: &Subject, evidence: &mut Evidence) {
    /// Leaves room for the hash in any file system's names.
    const LONGEST: usize = 120;
    let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
    let stem: String = name.chars().map(safe).take(LONGEST).collect();
    let path = out.join(format!("{stem}-{:08x}.toml", hash(text)));
    if let Err(error) = write_atomically(&path, text.as_bytes()) {
        evidence
            .notes
            .push(format!("cannot save {}: {error}", path.display()));
        return;
    }
    let file = path.to_string_lossy().into_owned();
    evidence.again = Some(subject.again(&file));
    evidence.file = Some(file);
}

/// FNV-1a, which unlike the standard hasher is the same in every release.
fn hash(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}
