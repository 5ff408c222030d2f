//! `scopecheck reference redact`.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Write},
    os::fd::AsFd,
    path::PathBuf,
};

use clap::builder::PossibleValuesParser;
use scopecheck_reference::{
    dotenv::Warning,
    redact::{Encoding, Redactor, Secrets},
};

use crate::{Result, console};

/// A pipe holds this much, and it fits in cache beside its masked copy.
const BUFFER: usize = 64 * 1024;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A .env file whose values are masked; may be repeated
    #[arg(long, value_name = "FILE", required = true)]
    secrets: Vec<PathBuf>,
    /// Other forms of each value to mask, separated by commas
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
        let mut encodings = Encoding::ALL.to_vec();
        encodings.retain(|encoding| {
            let mut names = self.encodings.iter();
            names.any(|name| name == "all" || name == encoding.name())
        });
        let mut values = Vec::new();
        for path in &self.secrets {
            let file = super::dotenv::read(path)?;
            // A program that reads the file as bytes prints its values as they were saved.
            let is_legacy = |warning| matches!(warning, &Warning::LegacyText { .. });
            if file.warnings().iter().any(is_legacy) {
                encodings.push(Encoding::Windows1252);
            }
            values.extend(file.into_values().into_values());
        }
        values.retain(|value| value.len() >= self.min_length);
        Ok(Secrets::builder().encodings(&encodings).build(values))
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
