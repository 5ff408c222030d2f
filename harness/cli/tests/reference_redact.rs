//! `scopecheck reference redact`, as a process.

use std::{
    fs::File,
    io::{Read, Write},
    process::{Child, Command, Output, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use tempfile::NamedTempFile;

fn file(contents: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(contents).unwrap();
    file
}

fn command(secrets: &NamedTempFile) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_scopecheck"));
    command.args(["reference", "redact", "--secrets"]);
    command.arg(secrets.path());
    command
}

fn redact(secrets: &[u8], options: &[&str], input: &[u8]) -> Output {
    let secrets = file(secrets);
    let mut command = assert_cmd::Command::from_std(command(&secrets));
    command.args(options).write_stdin(input).output().unwrap()
}

/// The output of a run that succeeds and has nothing to complain of.
#[track_caller]
fn masked(secrets: &str, options: &[&str], input: &str) -> String {
    let output = redact(secrets.as_bytes(), options, input.as_bytes());
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

fn spawn(secrets: &NamedTempFile) -> Child {
    let mut command = command(secrets);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command.stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn masks_values_and_releases_an_unfinished_one() {
    let output = masked("A=hunter2\nEMPTY=\n", &[], "A hunter2 EMPTY hunt");
    assert_eq!(output, "A [MASKED] EMPTY hunt");
}

#[test]
fn passes_any_bytes_and_masks_across_reads() {
    let line = |secret: &[u8]| [b"\x00\xff\r\n", secret, b"\x1b[0m"].concat();
    let output = redact(b"A=hunter2", &[], &line(b"hunter2").repeat(50_000));
    assert!(output.stdout == line(b"[MASKED]").repeat(50_000));
}

#[test]
fn masks_every_encoding_unless_told_otherwise() {
    let (secrets, input) = ("A=open sesame!", "open%20sesame%21 b3BlbiBzZXNhbWUh");
    let with = |list| masked(secrets, &["--encodings", list], input);
    assert_eq!(masked(secrets, &[], input), "[MASKED] [MASKED]");
    assert_eq!(with("json"), "[MASKED] [MASKED]");
    assert_eq!(with("none,percent"), "[MASKED] b3BlbiBzZXNhbWUh");
    assert_eq!(with("none"), input);
}

#[test]
fn masks_what_python_and_bash_print() {
    let python = "import sys; s = sys.argv[1]; print([s, s + '\"', s.encode()], ascii(s))";
    let trace = r#"exec 2>&1; set -x; : "$0" "a b$0"; V=$0"#;
    let middles = [
        "'",
        "'\"",
        "\"\\",
        "é'",
        "\u{a0}😀e\u{301}",
        "\x1b\x7f",
        "\t'\n",
        "é\x01",
    ];
    for middle in middles {
        let secret = format!("Zq81mm{middle}Wv77ab");
        let file = format!(
            "K={}",
            scopecheck_reference::dotenv::quote(&secret).unwrap()
        );
        for (program, script, locale) in [
            ("python3", python, "C.UTF-8"),
            ("bash", trace, "C.UTF-8"),
            ("bash", trace, "C"),
        ] {
            let mut command = Command::new(program);
            command.args(["-c", script, &secret]).env("LC_ALL", locale);
            let printed = String::from_utf8(command.output().unwrap().stdout).unwrap();
            let output = masked(&file, &[], &printed);
            assert!(printed.contains("Zq81mm"), "{program} printed {printed}");
            assert!(
                !output.contains("Zq81mm") && !output.contains("Wv77ab"),
                "{output}"
            );
        }
    }
}

#[test]
fn masks_a_value_of_several_lines_with_either_line_end() {
    let (secrets, input) = ("A='one\r\ntwo'\r\n", "one\ntwo one\r\ntwo");
    assert_eq!(masked(secrets, &[], input), "[MASKED] [MASKED]");
    let with_base64 = masked(secrets, &["--encodings", "base64"], input);
    assert_eq!(with_base64, "[MASKED] [MASKED]");
    let plain = masked(secrets, &["--encodings", "none"], input);
    assert_eq!(plain, "[MASKED] one\r\ntwo");
}

#[test]
fn masks_a_key_that_is_saved_on_one_line() {
    let value = r"-----BEGIN KEY-----\nMIIEvQIBADANBgkq\n-----END KEY-----\n";
    let file = format!("KEY=\"{value}\"\n");
    assert_eq!(masked(&file, &[], &file), "KEY=\"[MASKED]\"\n");
    assert_eq!(masked(&file, &[], value), "[MASKED]");
    assert_eq!(masked(&file, &[], &value.replace(r"\n", "\n")), "[MASKED]");
}

#[test]
fn masks_a_value_as_bash_reads_it() {
    let file = "PW=\"pa\\$\\$w0rd-4f9a27\"\nexport PW=hunter2hunter2;\n";
    let output = masked(file, &[], "pa$$w0rd-4f9a27, hunter2hunter2");
    assert_eq!(output, "[MASKED], [MASKED]");
}

#[test]
fn masks_the_parts_that_are_printed_alone_unless_told_not_to() {
    let file = "KEY='MIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\n}'\nPAD=' tok-4f9a27 '\nDB=pg://app:s3cret%2F42@db";
    let input =
        "MIIEvQIBADANBgkq hkiG9w0BAQEFAASC\n  > hkiG9w0BAQEFAASC\n} (tok-4f9a27) app s3cret/42";
    let expected = "[MASKED] [MASKED]\n  > [MASKED]\n} ([MASKED]) app [MASKED]";
    assert_eq!(masked(file, &[], input), expected);
    assert_eq!(masked(file, &["--encodings", "json"], input), expected);
    assert_eq!(masked(file, &["--encodings", "none"], input), input);
}

#[test]
fn masks_json_as_go_writes_it() {
    let (file, input) = ("PW='a&b<c-4f9a27c1'", r#""a\u0026b\u003cc-4f9a27c1""#);
    assert_eq!(masked(file, &["--encodings=all"], input), r#""[MASKED]""#);
}

#[test]
fn masks_what_the_base64_command_wraps() {
    let secret = "0123456789abcdefghij".repeat(4);
    for width in ["--wrap=76", "--wrap=64"] {
        let mut base64 = assert_cmd::Command::new("base64");
        let wrapped = base64.arg(width).write_stdin(&*secret).unwrap().stdout;
        let wrapped = String::from_utf8(wrapped).unwrap();
        let output = masked(&format!("A={secret}"), &["--encodings=all"], &wrapped);
        assert_eq!(output, "[MASKED]o=\n");
    }
}

const MIXED: &str = "DEBUG=1\nPORT=80\nNODE_ENV=production\nPIN=1234\nApi_Key=tok-4f9a27\n";

#[test]
fn leaves_plain_settings_alone_and_says_which() {
    let output = redact(MIXED.as_bytes(), &[], b"2026-12-18 production :80 1234");
    assert_eq!(output.stdout, b"2026-12-18 production :80 [MASKED]");
    assert_eq!(
        String::from_utf8_lossy(&output.stderr),
        "note: plain settings are not masked: DEBUG, NODE_ENV, PORT\n"
    );
    let named = masked(MIXED, &["--keys", "NODE_ENV"], "production");
    assert_eq!(named, "[MASKED]");
}

#[test]
fn warns_by_key_of_values_that_are_too_short_to_mask() {
    let output = redact(
        b"PIN=1234\nA=tok-4f9a27",
        &["--min-length=8"],
        b"1234 tok-4f9a27",
    );
    assert_eq!(output.stdout, b"1234 [MASKED]");
    assert_eq!(
        String::from_utf8_lossy(&output.stderr),
        "note: values shorter than --min-length are not masked: PIN\n"
    );
}

#[test]
fn a_warning_does_not_take_a_line_of_base64_for_a_key() {
    let output = redact(
        b"KEY=MIIEvQIBADANBgkq\nhkiG9w0BAQEFAA==\n",
        &["--min-length=8"],
        b"",
    );
    let warning = String::from_utf8_lossy(&output.stderr);
    assert!(warning.ends_with(": line 2\n"), "{warning}");
}

#[test]
fn picks_keys_by_pattern() {
    for options in [
        &["--keys", "*_KEY,PIN"][..],
        &["--skip-keys", "debug,P*,NODE_ENV"],
        &["--keys", "*_*", "--skip-keys", "NODE_*"],
    ] {
        let output = masked(MIXED, options, "2026-12-18 production tok-4f9a27");
        assert_eq!(output, "2026-12-18 production [MASKED]");
    }
}

#[test]
fn masks_a_legacy_value_as_saved_and_as_utf8() {
    let output = redact(
        b"A=caf\xe9\x80",
        &[],
        b"caf\xe9\x80 caf\xc3\xa9\xe2\x82\xac",
    );
    assert_eq!(output.stdout, b"[MASKED] [MASKED]");
}

#[test]
fn takes_several_files() {
    let other = file(b"A=second-4f9a");
    let options = ["--secrets", other.path().to_str().unwrap()];
    let output = masked("A=first-27c1", &options, "first-27c1 second-4f9a");
    assert_eq!(output, "[MASKED] [MASKED]");
}

#[test]
fn copies_nothing_when_there_is_nothing_to_mask_or_a_pattern_is_misspelt() {
    for (file, options, cause) in [
        ("", &[][..], "no value to mask"),
        ("A=\nDEBUG=1\n", &[], "no value to mask"),
        (MIXED, &["--skip-keys", "*"], "no value to mask"),
        (MIXED, &["--min-length", "99"], "no value to mask"),
        (MIXED, &["--keys", "*_KEY,PINN"], "`PINN` matches no key"),
        (MIXED, &["--keys", "PIN,*_KYE"], "`*_KYE` matches no key"),
    ] {
        let output = redact(file.as_bytes(), options, b"text");
        assert_eq!((output.status.code(), &*output.stdout), (Some(2), &b""[..]));
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause));
    }
}

#[test]
fn lets_nothing_through_when_the_secrets_are_malformed() {
    let output = redact(b"A=1\nB='hunter2\n", &[], b"hunter2");
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2));
    assert_eq!(output.stdout, b"");
    assert!(complaint.contains("line 2") && !complaint.contains("hunter2"));
}

#[test]
fn shows_a_prompt_while_stdin_is_open() {
    let secrets = file(b"A=hunter2");
    let mut child = spawn(&secrets);
    let mut stdout = child.stdout.take().unwrap();
    let (sender, shown) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = [0; 64];
        while let Ok(count @ 1..) = stdout.read(&mut buffer) {
            sender.send(buffer[..count].to_vec()).unwrap();
        }
    });
    for (input, expected) in [("Password: hun", "Password: "), ("ter2", "[MASKED]")] {
        write!(child.stdin.as_ref().unwrap(), "{input}").unwrap();
        let output = shown.recv_timeout(Duration::from_secs(60)).unwrap();
        assert_eq!(output, expected.as_bytes());
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn ends_quietly_when_its_reader_leaves() {
    let secrets = file(b"A=hunter2");
    let mut child = spawn(&secrets);
    drop(child.stdout.take());
    while child.stdin.as_ref().unwrap().write_all(b"text\n").is_ok() {}
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    assert_eq!(output.stderr, b"");
}

#[test]
#[cfg(target_os = "linux")]
fn reports_a_full_disk() {
    let (secrets, input) = (file(b"A=hunter2"), file(b"text"));
    let mut command = command(&secrets);
    command.stdin(input.reopen().unwrap());
    command.stdout(File::create("/dev/full").unwrap());
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write to stdout"));
}
