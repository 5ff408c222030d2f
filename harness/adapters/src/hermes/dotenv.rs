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

use super::Found;
use crate::blackbox::lock;

const READERS: [&str; 3] = ["load_hermes_dotenv", "load_env", "load_env_file"];

pub(super) struct Readers {
    install: Found,
    /// Started by the first read.
    python: Mutex<Option<Python>>,
}

struct Python {
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
    _process: Child,
}

impl Readers {
    pub(super) fn new(install: Found) -> Self {
        Self {
            install,
            python: Mutex::default(),
        }
    }

    fn start(&self) -> io::Result<Python> {
        let mut process = Command::new(&self.install.python)
            .args(["-I", "-c", include_str!("python/read_dotenv.py")])
            .args(&self.install.checkout)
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
        let reader = reader.unwrap_or(READERS[0]);
        let mut slot = lock(&self.python);
        let mut python = slot.take().map_or_else(|| self.start(), Ok)?;
        let request = json!({"path": path.to_string_lossy(), "reader": reader});
        python
            .requests
            .write_all(format!("{request}\n").as_bytes())?;
        let mut answer = String::new();
        python.answers.read_line(&mut answer)?;
        let parsed = serde_json::from_str(&answer)
            .map_err(|_| Error::NotRun(format!("Hermes's Python gave no answer for {reader}")))?;
        *slot = Some(python);
        Ok(parsed)
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        let present = READERS.into_iter().filter(|it| !self.install.lacks(it));
        capabilities.readers = present.map(Into::into).collect();
        capabilities
    }
}
