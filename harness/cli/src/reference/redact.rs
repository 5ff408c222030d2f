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
use scopecheck_reference::{
    dotenv::Warning,
    redact::{Encoding, EnvEntry, EnvFile, Redactor, Secrets},
};
use wildmatch::WildMatch;

use crate::{Result, console};

/// A pipe holds this much, and it fits in cache beside its masked copy.
const BUFFER: usize = 64 * 1024;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A .env file whose values are masked; may be repeated
    #[arg(long, value_name = "FILE", required = true)]
    secrets: Vec<PathBuf>,
    /// Mask only the keys that match one of these patterns, such as '*_KEY,*_TOKEN', in any case
    #[arg(long, value_name = "GLOBS", value_delimiter = ',')]
    keys: Vec<String>,
    /// Leave the keys that match one of these patterns alone, such as 'DEBUG,*_PORT'
    #[arg(long, value_name = "GLOBS", value_delimiter = ',')]
    skip_keys: Vec<String>,
    /// Other forms of each value to mask, separated by commas. `lines`, `trimmed` and
    /// `url-password` are on unless the list has `none`
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        value_parser = encoding_names(),
        default_value = Encoding::Crlf.name()
    )]
    encodings: Vec<String>,
    /// Leave values shorter than this alone, such as the 1 of DEBUG=1
    #[arg(long, value_name = "BYTES", default_value_t = 1)]
    min_length: usize,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let secrets = self.secrets()?;
        if secrets.is_empty() {
            console::complain("warning", "--secrets gave no value to mask");
        }
        copy(Redactor::new(secrets))
    }

    fn secrets(&self) -> Result<Secrets> {
        let mut encodings = self.encodings();
        let mut entries = Vec::new();
        let environment = environment();
        for path in &self.secrets {
            let name = path.display();
            let file = EnvFile::read(path, &environment).map_err(|e| format!("{name}: {e}"))?;
            for warning in file.warnings() {
                console::complain("warning", &format!("{name}: {warning}"));
                // A program that reads the file as bytes prints its values as they were saved.
                if matches!(warning, Warning::LegacyText { .. }) {
                    encodings.push(Encoding::Windows1252);
                }
            }
            entries.extend_from_slice(file.entries());
        }
        self.pick(&mut entries);

        let is_kept = |value: &&Vec<u8>| value.len() >= self.min_length;
        let (kept, left_out): (Vec<_>, _) =
            (entries.iter()).partition(|entry| entry.values().iter().all(|value| is_kept(&value)));
        warn(&left_out, "is shorter than --min-length, and is not masked");
        warn(
            &Vec::from_iter(kept.into_iter().filter(|entry| entry.mangles_text())),
            "is so short or common that harmless text will be masked too; \
             pick the secrets with --keys or --skip-keys",
        );
        let values = entries.iter().flat_map(EnvEntry::values).filter(is_kept);
        Ok(Secrets::builder().encodings(&encodings).build(values))
    }

    fn encodings(&self) -> Vec<Encoding> {
        let listed = |name: &str| self.encodings.iter().any(|listed| listed == name);
        let is_on = |encoding: &Encoding| {
            let by_default = Encoding::PARTS.contains(encoding) && !listed("none");
            by_default || listed("all") || listed(encoding.name())
        };
        Encoding::ALL.iter().copied().filter(is_on).collect()
    }

    /// Applies `--keys` and `--skip-keys`.
    fn pick(&self, entries: &mut Vec<EnvEntry>) {
        let compile = |glob: &String| WildMatch::new_case_insensitive(glob.trim());
        let picked: Vec<_> = self.keys.iter().map(compile).collect();
        let skipped: Vec<_> = self.skip_keys.iter().map(compile).collect();
        // A misspelt name would let its secret through. A wildcard may well match nothing.
        for (name, glob) in self.keys.iter().zip(&picked) {
            if !name.contains(['*', '?']) && !entries.iter().any(|e| glob.matches(e.key())) {
                console::complain("warning", &format!("--keys: no key `{name}` has a value"));
            }
        }
        entries.retain(|entry| {
            let matches = |globs: &[WildMatch]| globs.iter().any(|glob| glob.matches(entry.key()));
            (picked.is_empty() || matches(&picked)) && !matches(&skipped)
        });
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

/// Says that the value of each of `entries` has this `problem`.
fn warn(entries: &[&EnvEntry], problem: &str) {
    let labels: BTreeSet<_> = entries.iter().map(|entry| entry.label()).collect();
    if !labels.is_empty() {
        let labels = Vec::from_iter(labels).join(", ");
        console::complain("warning", &format!("{labels}: the value {problem}"));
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
    let mut buffer = vec![0; BUFFER];
    let mut masked = Vec::with_capacity(BUFFER);
    loop {
        let count = match stdin.read(&mut buffer) {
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
