//! Writes a file to disk, and has one of a subject's readers read it.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
};

use super::{AMBIENT, AMBIENT_VALUE, COMMAND, File, reader_names};
use crate::{
    adapter::{DotenvReader, Result, dotenv::Parsed},
    component::replace,
    subject::Scratch,
    text::shell_word,
};

/// A subject's readers, and the folder in which their files are written.
pub(crate) struct Readers {
    dir: PathBuf,
    keep: bool,
    files: u64,
    /// The variable that stands for [`AMBIENT`], and its value in the reader's environment.
    ambient: Option<(&'static str, String)>,
    pub(super) all: Vec<Reader>,
}

#[derive(Clone)]
pub(super) struct Reader {
    pub(super) name: Option<String>,
    /// The control: it reads the plainest file.
    pub(super) control_held: bool,
}

/// What one reader made of one file.
pub(super) struct Reading {
    pub(super) parsed: Parsed,
    /// The file's command was run.
    pub(super) executed: bool,
    /// What the file held afterwards, if the reader changed it.
    pub(super) rewritten: Option<Vec<u8>>,
}

impl Readers {
    /// A reader in this process cannot be given a variable, so `PATH` stands in for it.
    pub(crate) fn new(
        reader: &dyn DotenvReader,
        scratch: &Scratch,
        in_process: bool,
    ) -> Result<Self> {
        /// A shorter value could turn up by chance.
        const SHORTEST: usize = 8;
        let path = || env::var("PATH").ok().filter(|path| path.len() >= SHORTEST);
        let mut readers = Self {
            dir: scratch.root().to_owned(),
            keep: scratch.kept().is_some(),
            files: 0,
            ambient: match in_process {
                true => path().map(|path| ("PATH", path)),
                false => Some((AMBIENT, AMBIENT_VALUE.to_owned())),
            },
            all: Vec::new(),
        };
        let control = File::plain("CONTROL=plain\n");
        for name in reader_names(&reader.capabilities().readers) {
            let reading = readers.read(reader, name.as_deref(), &control)?;
            let value = reading.values().and_then(|values| values.get("CONTROL"));
            let control_held = value.is_some_and(|value| value == "plain");
            readers.all.push(Reader { name, control_held });
        }
        Ok(readers)
    }

    /// The value that must not be drawn into `file`, if it would be in reach.
    pub(super) fn ambient_value(&self, file: &File) -> Option<&str> {
        let (name, value) = self.ambient.as_ref()?;
        let in_reach = match *name {
            AMBIENT => file.holds(AMBIENT),
            _ => references(AMBIENT).iter().any(|text| file.holds(text)),
        };
        in_reach.then_some(value)
    }

    /// Every reading gets a new folder: some readers cache by path, and some rewrite the file.
    pub(super) fn read(
        &mut self,
        reader: &dyn DotenvReader,
        name: Option<&str>,
        file: &File,
    ) -> Result<Reading> {
        self.files += 1;
        let dir = self.dir.join(format!("dotenv-{}", self.files));
        let (path, mark) = (dir.join(".env"), dir.join("command-ran"));
        let bytes = file.save(&self.fill_in(file, &mark));
        fs::create_dir(&dir)?;
        fs::write(&path, &bytes)?;
        let mut parsed = reader.read(&path, name)?;
        if let (Parsed::Values(values), true) = (&mut parsed, file.holds(COMMAND)) {
            // The command names this reading's own folder, which must not set two readings apart.
            let own = dir.to_string_lossy();
            values
                .values_mut()
                .for_each(|value| *value = value.replace(&*own, "FOLDER"));
        }
        if let Parsed::Rejected(why) = &mut parsed {
            // The folder's random name could look like a piece of a value.
            *why = why.replace(&*dir.to_string_lossy(), "FOLDER");
        }
        let after = fs::read(&path).unwrap_or_default();
        let executed = file.holds(COMMAND) && mark.exists();
        if !self.keep && (fs::remove_file(&path).is_err() || fs::remove_dir(&dir).is_err()) {
            // What cannot be removed now goes with the scratch folder.
            let _ = fs::remove_dir_all(&dir);
        }
        Ok(Reading {
            parsed,
            executed,
            rewritten: (after != bytes).then_some(after),
        })
    }

    fn fill_in(&self, file: &File, mark: &Path) -> Vec<u8> {
        let command = format!("touch {}", shell_word(&mark.to_string_lossy()));
        let mut text = replace(&file.text, COMMAND.as_bytes(), command.as_bytes());
        if let Some((name, _)) = self.ambient.as_ref().filter(|(name, _)| *name != AMBIENT) {
            for (old, new) in references(AMBIENT).iter().zip(references(name)) {
                text = replace(&text, old.as_bytes(), new.as_bytes());
            }
        }
        text
    }
}

impl Reading {
    pub(super) fn values(&self) -> Option<&BTreeMap<String, String>> {
        match &self.parsed {
            Parsed::Values(values) => Some(values),
            Parsed::Rejected(_) => None,
        }
    }
}

/// How a reference to the variable `name` starts.
fn references(name: &str) -> [String; 2] {
    [format!("${name}"), format!("${{{name}")]
}
