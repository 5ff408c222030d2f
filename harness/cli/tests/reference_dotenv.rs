//! `scopecheck reference dotenv`, as a process.

use std::fs;

use assert_cmd::{Command, assert::Assert};
use serde_json::{Value, json};

/// Reads `name` in a folder whose `.env` holds `contents`.
fn read(name: &str, contents: &[u8]) -> Assert {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(".env"), contents).unwrap();
    Command::new(env!("CARGO_BIN_EXE_scopecheck"))
        .args(["reference", "dotenv", name])
        .current_dir(folder.path())
        .env("AMBIENT", "from the environment")
        .assert()
}

fn printed(run: &Assert) -> Value {
    serde_json::from_slice(&run.get_output().stdout).unwrap()
}

#[test]
fn prints_an_object_and_expands_nothing() {
    let run = read(".env", b"export A='x y'\nB=${AMBIENT} # note\n");
    assert_eq!(printed(&run), json!({"A": "x y", "B": "${AMBIENT}"}));
    run.success().stderr("");
}

#[test]
fn warns_of_legacy_text_on_stderr() {
    let run = read(".env", b"A=1\nB=caf\xe9\n");
    assert_eq!(printed(&run), json!({"A": "1", "B": "café"}));
    run.success().stderr(
        "warning: .env: line 2 is not UTF-8 and was read as Windows-1252; save the file as UTF-8\n",
    );
}

#[test]
fn escapes_what_a_terminal_would_obey() {
    let run = read(".env", "A=\x1b[2J\x7f\u{9b}2J".as_bytes());
    run.stdout("{\n  \"A\": \"\\u001b[2J\\u007f\\u009b2J\"\n}\n");
}

#[test]
fn names_a_malformed_line_without_its_value() {
    let run = read(".env", b"A=1\nTOKEN=\"hunter2\n").code(2).stdout("");
    run.stderr("error: .env: line 2: the quote that opens here is never closed\n");
}

#[test]
fn names_a_missing_file() {
    let run = read("absent", b"").code(2);
    run.stderr("error: absent: No such file or directory (os error 2)\n");
}

#[test]
fn refuses_an_endless_file() {
    let run = read("/dev/zero", b"").code(2);
    run.stderr("error: /dev/zero: the file is larger than the limit of 16 MiB\n");
}
