//! `scopecheck reference redact`.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    ffi::OsString,
    fs::File,
    io::{self, ErrorKind, Read, Write},
    os::fd::AsFd,
    path::PathBuf,
};

use clap::builder::PossibleValuesParser;
use scopecheck_reference::redact::{Encoding, EnvEntry, EnvFile, Redactor, Secrets};
use wildmatch::WildMatch;

use crate::{Result, console};

/// A pipe holds this much, and it fits in cache beside its masked copy.
const BUFFER: usize = 64 * 1024;

/// On AMD processors, the kernel copies a cached file four times as slowly into a buffer that
/// starts just past a page's boundary, as a large allocation does.
#[repr(align(4096))]
struct PageAligned([u8; BUFFER]);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A .env file whose values are masked; may be repeated
    #[arg(long, value_name = "FILE", required = true)]
    secrets: Vec<PathBuf>,
    /// Mask exactly the keys that match one of these patterns, such as '*_KEY,*_TOKEN', in any
    /// case. By default, every key is masked but the plain settings, such as DEBUG=1
    #[arg(long, value_name = "GLOBS", value_delimiter = ',')]
    keys: Vec<String>,
    /// Leave the keys that match one of these patterns alone, such as '*_URL,*_REGION'
    #[arg(long, value_name = "GLOBS", value_delimiter = ',')]
    skip_keys: Vec<String>,
    /// Every form of a value is masked, unless this list has `none`. Then only the listed forms
    /// are, as in `none,json`
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = encoding_names())]
    encodings: Vec<String>,
    /// Leave values shorter than this alone, whatever their keys
    #[arg(long, value_name = "BYTES", default_value_t = 1)]
    min_length: usize,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        copy(Redactor::new(self.secrets()?))
    }

    fn secrets(&self) -> Result<Secrets> {
        let mut entries = self.pick(self.entries()?)?;
        let is_setting = |entry: &mut EnvEntry| self.keys.is_empty() && entry.is_setting();
        let settings: Vec<_> = entries.extract_if(.., is_setting).collect();
        tell("plain settings are not masked", &settings);

        let is_kept = |value: &&Vec<u8>| value.len() >= self.min_length;
        let has_short = |entry: &&EnvEntry| !entry.values().iter().all(|value| is_kept(&value));
        let short = entries.iter().filter(has_short);
        tell("values shorter than --min-length are not masked", short);

        let values = entries.iter().flat_map(EnvEntry::values).filter(is_kept);
        let secrets = Secrets::builder()
            .encodings(&self.encodings())
            .build(values);
        if secrets.is_empty() {
            return Err("--secrets gave no value to mask, so nothing is copied".into());
        }
        Ok(secrets)
    }

    fn entries(&self) -> Result<Vec<EnvEntry>> {
        let mut entries = Vec::new();
        let environment = environment();
        for path in &self.secrets {
            let name = path.display();
            let file = EnvFile::read(path, &environment).map_err(|e| format!("{name}: {e}"))?;
            for warning in file.warnings() {
                console::complain("warning", &format!("{name}: {warning}"));
            }
            entries.extend_from_slice(file.entries());
        }
        Ok(entries)
    }

    fn encodings(&self) -> Vec<Encoding> {
        let listed = |name: &str| self.encodings.iter().any(|listed| listed == name);
        let is_on = |it: &Encoding| !listed("none") || listed("all") || listed(it.name());
        Encoding::ALL.iter().copied().filter(is_on).collect()
    }

    /// Applies `--keys` and `--skip-keys`.
    fn pick(&self, mut entries: Vec<EnvEntry>) -> Result<Vec<EnvEntry>> {
        let compile = |glob: &String| WildMatch::new_case_insensitive(glob.trim());
        let picked: Vec<_> = self.keys.iter().map(compile).collect();
        let skipped: Vec<_> = self.skip_keys.iter().map(compile).collect();
        // A misspelt pattern would let its secret through.
        for (pattern, glob) in self.keys.iter().zip(&picked) {
            if !entries.iter().any(|entry| glob.matches(entry.key())) {
                let cause = format!("--keys: `{pattern}` matches no key that has a value");
                return Err(format!("{cause}, so nothing is copied").into());
            }
        }
        entries.retain(|entry| {
            let matches = |globs: &[WildMatch]| globs.iter().any(|glob| glob.matches(entry.key()));
            (picked.is_empty() || matches(&picked)) && !matches(&skipped)
        });
        Ok(entries)
    }
}

/// What `$NAME` stands for if the file does not set it. The program at the pipe's other end
/// most likely has the same.
fn environment() -> BTreeMap<String, String> {
    let text = |(name, value): (OsString, OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    env::vars_os().filter_map(text).collect()
}

/// Names the keys of `entries` on stderr, if there are any.
fn tell<'a>(what: &str, entries: impl IntoIterator<Item = &'a EnvEntry>) {
    let labels: BTreeSet<_> = entries.into_iter().map(EnvEntry::label).collect();
    if !labels.is_empty() {
        let labels = Vec::from_iter(labels).join(", ");
        console::complain("note", &format!("{what}: {labels}"));
    }
}

fn encoding_names() -> PossibleValuesParser {
    let names = Encoding::ALL.iter().map(|encoding| encoding.name());
    ["all", "none"].into_iter().chain(names).into()
}

/// Passes on what each read settles, so that a prompt shows at once.
fn copy(mut redactor: Redactor) -> Result<()> {
    let mut stdin = io::stdin().lock();
    // `Stdout` would hold back an unfinished line.
    let mut stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let buffer = &mut PageAligned([0; BUFFER]).0;
    let mut masked = Vec::with_capacity(BUFFER);
    loop {
        let count = match stdin.read(buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            outcome => outcome.map_err(|error| format!("cannot read stdin: {error}"))?,
        };
        masked.clear();
        match count {
            0 => redactor.finish(&mut masked),
            _ => redactor.push(&buffer[..count], &mut masked),
        }
        match stdout.write_all(&masked) {
            // The reader has all that it wants, as `head` does.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
            outcome => outcome.map_err(|error| format!("cannot write to stdout: {error}"))?,
        }
        if count == 0 {
            return Ok(());
        }
    }
}
