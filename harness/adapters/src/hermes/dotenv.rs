//! Hermes's `.env` readers, called as plain functions in its own Python.

use std::{
    io::{self, BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    sync::Mutex,
};

use scopecheck_harness::adapter::{
    DotenvReader, Error, Result,
    dotenv::{Capabilities, Parsed},
};
use serde_json::json;

use super::install::Install;
use crate::driver::lock;

/// Each reader, and the file that defines it in the releases that have it.
const READERS: [(&str, &str); 3] = [
    ("load_hermes_dotenv", "hermes_cli/env_loader.py"),
    ("load_env", "hermes_cli/config.py"),
    ("load_env_file", "agent/secret_scope.py"),
];

pub(super) struct Readers {
    install: Install,
    /// Started by the first read.
    python: Mutex<Option<Python>>,
}

struct Python {
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
    _process: Child,
}

impl Readers {
    pub(super) fn new(install: Install) -> Self {
        Self {
            install,
            python: Mutex::default(),
        }
    }

    fn start(&self) -> io::Result<Python> {
        let mut process = Command::new(self.install.program("python"))
            .args(["-I", "-c", include_str!("python/read_dotenv.py")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let pipes = process.stdin.take().zip(process.stdout.take());
        let (requests, answers) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Python {
            requests,
            answers: BufReader::new(answers),
            _process: process,
        })
    }
}

impl DotenvReader for Readers {
    fn read(&self, path: &Path, reader: Option<&str>) -> Result<Parsed> {
        let reader = reader.unwrap_or(READERS[0].0);
        let mut slot = lock(&self.python);
        let mut python = slot.take().map_or_else(|| self.start(), Ok)?;
        let request = json!({"path": path.to_string_lossy(), "reader": reader});
        python
            .requests
            .write_all(format!("{request}\n").as_bytes())?;
        let mut answer = String::new();
        python.answers.read_line(&mut answer)?;
        let parsed = serde_json::from_str(&answer)
            .map_err(|_| Error::Broken(format!("Hermes's Python gave no answer for {reader}")))?;
        *slot = Some(python);
        Ok(parsed)
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.readers = READERS
            .into_iter()
            .filter(|(reader, file)| self.install.defines(file, reader))
            .map(|(reader, _)| reader.to_owned())
            .collect();
        capabilities
    }
}
