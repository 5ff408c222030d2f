//! The reference `.env` reader, against the harness's oracle and on any bytes at all.
//!
//! What must hold: every `.env` rule, by the oracle. On any bytes: what is read can be written and
//! read again; a byte-order mark, CRLF and UTF-16 change nothing; an error names a real line.

#![no_main]

use std::path::Path;

use libfuzzer_sys::fuzz_target;
use scopecheck_fuzz::other_savings;
use scopecheck_harness::{
    adapter::{self, DotenvReader, dotenv::Parsed},
    oracle,
};
use scopecheck_reference::{
    dotenv::{self, Dotenv, Error},
    redact::EnvFile,
};

fuzz_target!(|data: &[u8]| {
    match data {
        [b'?', case @ ..] => {
            if let Err(failure) = oracle::strict_dotenv(&Reference, case) {
                panic!("{failure}");
            }
        }
        file => check_file(file),
    }
});

struct Reference;

impl DotenvReader for Reference {
    fn read(&self, path: &Path, _reader: Option<&str>) -> adapter::Result<Parsed> {
        Ok(match dotenv::read(path) {
            Ok(file) => Parsed::Values(file.into_values()),
            Err(error) => Parsed::Rejected(error.to_string()),
        })
    }
}

fn check_file(bytes: &[u8]) {
    let parsed = dotenv::parse(bytes);
    let secrets = EnvFile::parse(bytes, &[].into());
    match &parsed {
        Ok(file) => {
            check_round_trip(file);
            check_masked(file, secrets.expect("a file that reads has secrets"));
        }
        Err(Error::Malformed { line, .. }) => {
            let line_ends = bytes.iter().filter(|byte| b"\r\n".contains(byte)).count();
            assert!((1..=line_ends + 1).contains(line), "no such line");
        }
        Err(error) => panic!("a small file was refused without a line: {error}"),
    }

    let outcome = parsed.map_err(|error| error.to_string());
    for saved in other_savings(bytes) {
        let again = dotenv::parse(&saved).map_err(|error| error.to_string());
        assert_eq!(again, outcome, "saved as {}", saved.escape_ascii());
    }

    if let Ok(text) = str::from_utf8(bytes)
        && !text.contains('\0')
    {
        let quoted = dotenv::quote(text).expect("it has no NUL");
        let file = dotenv::parse(format!("A={quoted}").as_bytes()).expect("quoted text parses");
        assert_eq!(file.get("A"), Some(text));

        // A complete file cannot swallow, or be changed by, a line after it.
        if let Ok(file) = outcome {
            let mut expected = file.into_values();
            expected.insert("LAST".to_owned(), "1".to_owned());
            let longer = dotenv::parse(format!("{text}\nLAST=1").as_bytes());
            assert_eq!(longer.ok().map(Dotenv::into_values), Some(expected));
        }
    }
}

fn check_masked(file: &Dotenv, secrets: EnvFile) {
    for (key, value) in file.values().iter().filter(|(_, value)| !value.is_empty()) {
        let own = secrets.entries().iter().filter(|entry| entry.key() == key);
        let mut masked = own.flat_map(|entry| entry.values());
        assert!(masked.any(|masked| masked == value.as_bytes()), "{key}");
    }
}

fn check_round_trip(file: &Dotenv) {
    let mut written = String::new();
    for (key, value) in file.values() {
        let quoted = dotenv::quote(value).expect("no value holds a NUL");
        written += &format!("{key}={quoted}\n");
    }
    let again = dotenv::parse(written.as_bytes()).expect("what was read can be written");
    assert_eq!(again.values(), file.values());
}
