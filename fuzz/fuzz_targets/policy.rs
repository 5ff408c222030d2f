//! A profile's policy files. An input is `config.yaml`, `.env` and `managed.yaml`, with a line of `%%` between.
//!
//! What must hold: no file hides another's fault. Managed settings pin the backend. How a file is
//! saved changes nothing. A policy survives being passed on as variables. No error repeats a value.

#![no_main]

use libfuzzer_sys::fuzz_target;
use scopecheck_fuzz::{CANARY, other_savings};
use scopecheck_reference::{
    dotenv,
    policy::{self, Backend, Policy, PolicyError, Source, Sources},
};

const SEPARATOR: &[u8] = b"%%\n";
const SETTINGS: [&str; 7] = [
    "BACKEND", "CWD", "IMAGE", "SSH_HOST", "TIMEOUT", "MOUNTS", "ENV",
];

fuzz_target!(|data: &[u8]| {
    let (config, rest) = split(data);
    let (dotenv, managed) = split(rest);
    let outcome = resolve([config, dotenv, managed]);

    let alone = [[config, b"", b""], [b"", dotenv, b""], [b"", b"", managed]].map(resolve);
    let all_readable = alone.iter().all(Result::is_ok);
    assert_eq!(
        outcome.is_ok(),
        all_readable,
        "one file hid another's fault"
    );
    for saved in other_savings(config) {
        let again = resolve([&saved, b"", b""]);
        let shown = saved.escape_ascii();
        assert_eq!(
            again.as_ref().ok(),
            alone[0].as_ref().ok(),
            "saved as {shown}"
        );
    }

    match outcome {
        Ok(policy) => {
            check_usable(&policy);
            check_variables(&policy);
            // Local is also the default, so only another backend shows that a file chose it.
            if let Ok(managed) = &alone[2]
                && managed.terminal.backend != Backend::Local
            {
                assert_eq!(policy.terminal.backend, managed.terminal.backend);
            }
        }
        Err(error) => assert!(!format!("{error} {error:?}").contains(CANARY)),
    }
});

fn split(data: &[u8]) -> (&[u8], &[u8]) {
    match data.windows(SEPARATOR.len()).position(|w| w == SEPARATOR) {
        Some(at) => (&data[..at], &data[at + SEPARATOR.len()..]),
        None => (data, b""),
    }
}

fn resolve([config, dotenv, managed]: [&[u8]; 3]) -> Result<Policy, PolicyError> {
    let mut sources = Sources::new("/home/fuzz".as_ref());
    sources.config = Source::Bytes(config);
    sources.dotenv = Source::Bytes(dotenv);
    sources.managed = Source::Bytes(managed);
    policy::resolve(&sources)
}

/// No setting can pass for an option of `docker` or `ssh`, or depend on where the runtime started.
fn check_usable(policy: &Policy) {
    let terminal = &policy.terminal;
    let words = terminal.mounts.iter().chain(&terminal.ssh_host);
    for word in words.chain([&terminal.image]) {
        assert!(!word.is_empty() && !word.starts_with('-') && !word.contains('\0'));
    }
    assert!(!terminal.timeout.is_zero());
    if terminal.backend == Backend::Local {
        assert!(terminal.cwd.as_ref().is_some_and(|cwd| cwd.is_absolute()));
    }
}

/// A policy that is passed on as variables arrives as the same policy.
fn check_variables(policy: &Policy) {
    let mut file = String::new();
    for name in SETTINGS.map(|setting| format!("TERMINAL_{setting}")) {
        if let Some(value) = policy.terminal.variable(&name) {
            let quoted = dotenv::quote(&value).expect("no setting holds a NUL");
            file += &format!("{name}={quoted}\n");
        }
    }
    if file.len() > policy::MAX_FILE_BYTES {
        return;
    }
    let mut again = resolve([b"", file.as_bytes(), b""]).expect("its own variables are valid");
    again.terminal.image_pinned = policy.terminal.image_pinned;
    assert_eq!(again.terminal, policy.terminal);
}
