//! The policy resolver, on files as people write and save them.

use std::{io, path::Path};

use proptest::{prelude::*, test_runner::RngSeed};
use scopecheck_reference::policy::{
    self, Backend, MAX_FILE_BYTES, Policy, PolicyError, Source, Sources,
};

const CONFIG: &str = "\
# Où tournent les commandes
approvals:
  unattended: approve
terminal:
  backend: docker
  cwd: /srv/café
  mounts:
    - /data:/data
  env: { PORT: 8080, ZIP: 01234, COUNTRY: NO, UNSET: null }
";

fn sources() -> Sources<'static> {
    Sources::new(Path::new("/home/ana"))
}

fn config(bytes: impl AsRef<[u8]>) -> Result<Policy, PolicyError> {
    let mut sources: Sources = sources();
    sources.config = Source::Bytes(bytes.as_ref());
    policy::resolve(&sources)
}

fn complaint(bytes: impl AsRef<[u8]>) -> String {
    config(bytes).unwrap_err().to_string()
}

#[test]
fn values_are_read_as_written() {
    let policy = config(CONFIG).unwrap();
    assert!(policy.approves_unattended && !policy.approves_attended);
    let setting = |name| policy.terminal.variable(name).unwrap();
    assert_eq!(setting("TERMINAL_BACKEND"), "docker");
    assert_eq!(setting("TERMINAL_CWD"), "/srv/café");
    assert_eq!(setting("TERMINAL_MOUNTS"), r#"["/data:/data"]"#);
    assert_eq!(
        setting("TERMINAL_ENV"),
        r#"{"COUNTRY":"NO","PORT":"8080","ZIP":"01234"}"#
    );
}

#[test]
fn every_way_of_saving_gives_the_same_policy() {
    let marked = format!("\u{FEFF}{CONFIG}");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    };
    let saved = [
        ("byte-order mark", marked.clone().into_bytes()),
        ("CRLF", CONFIG.replace('\n', "\r\n").into_bytes()),
        ("CR", CONFIG.replace('\n', "\r").into_bytes()),
        ("no last newline", CONFIG.trim_end().into()),
        ("markers", format!("---\n{CONFIG}...\n").into_bytes()),
        ("UTF-16LE", utf16(&marked, u16::to_le_bytes)),
        ("UTF-16BE", utf16(&marked, u16::to_be_bytes)),
        ("UTF-16LE, unmarked", utf16(CONFIG, u16::to_le_bytes)),
        ("Latin-1", CONFIG.chars().map(|c| c as u8).collect()),
    ];
    for (how, bytes) in saved {
        assert_eq!(config(bytes), config(CONFIG), "{how}");
    }
}

#[test]
fn a_file_with_no_settings_means_defaults() {
    for text in ["", "\n", "# nothing yet\n", "terminal:\n", "version: 1\n"] {
        assert_eq!(config(text), policy::resolve(&sources()), "{text:?}");
    }
}

#[test]
fn a_mistake_is_named_and_no_value_is_shown() {
    let mistakes = [
        ("terminal: [Hunter2", "line 1, column"),
        ("terminal:\n\tcwd: Hunter2", "spaces, not tabs"),
        ("Hunter2", "the file must be a map"),
        ("Hunter2: x", "an unknown key"),
        ("terminal: {backnd: Hunter2}", "the unknown key `backnd`"),
        ("terminal: {backend: Hunter2}", "local, docker or ssh"),
        ("terminal: {timeout: Hunter2}", "terminal.timeout must be"),
        ("terminal: {mounts: Hunter2}", "terminal.mounts must be"),
        ("terminal: {ssh_host: -Hunter2}", "not start with a dash"),
        ("terminal: {env: {V: 1.10}}", "terminal.env must be"),
        ("terminal: {cwd: a, cwd: Hunter2}", "a key appears twice"),
        ("terminal: *Hunter2", "an alias has no anchor"),
        ("terminal: {}\n---\nterminal: {}", "more than one document"),
        ("approvals: {unattended: Hunter2}", "deny or approve"),
        ("version: 2", "`version` must be 1"),
    ];
    for (text, cause) in mistakes {
        let error = complaint(text);
        assert!(error.starts_with("config.yaml: "), "{error}");
        assert!(error.contains(cause), "{text}: {error}");
        assert!(!error.contains("Hunter2"), "{error}");
    }
}

#[test]
fn settings_after_a_nul_are_not_dropped_in_silence() {
    assert!(config("# a comment\n\0terminal: {backend: docker}\n").is_err());
}

#[test]
fn oversized_documents_are_refused() {
    let mut bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..12 {
        let aliases = vec![format!("*a{}", level - 1); 8].join(", ");
        bomb += &format!("a{level}: &a{level} [{aliases}]\n");
    }
    let deep = format!("{}{}", "[".repeat(100), "]".repeat(100));
    for text in [bomb, deep, "#".repeat(MAX_FILE_BYTES + 1)] {
        let error = complaint(text);
        assert!(error.contains("over the limit"), "{error}");
    }
}

#[test]
fn only_a_denied_dotenv_is_excused_by_a_pinned_backend() {
    let resolve = |dotenv, managed: &'static str| {
        let mut sources = sources();
        sources.dotenv = dotenv;
        sources.managed = Source::Bytes(managed.as_bytes());
        policy::resolve(&sources).map(|policy| policy.terminal.backend)
    };
    let pinned = "terminal: {backend: docker}";
    assert_eq!(resolve(Source::Denied, pinned), Ok(Backend::Docker));
    assert!(resolve(Source::Denied, "terminal: {backend: null}").is_err());
    assert!(resolve(Source::Unreadable(io::ErrorKind::IsADirectory), pinned).is_err());
    assert!(resolve(Source::Bytes(b"A='open"), pinned).is_err());
}

#[test]
fn a_local_directory_never_depends_on_the_process() {
    let cases = [
        ("auto", "/home/ana"),
        ("'~'", "/home/ana"),
        ("~/src", "/home/ana/src"),
        ("src", "/home/ana/src"),
        ("/srv", "/srv"),
    ];
    for (written, resolved) in cases {
        let policy = config(format!("terminal:\n  cwd: {written}")).unwrap();
        assert_eq!(policy.terminal.cwd, Some(resolved.into()), "{written}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_gives_an_error_that_quotes_no_value(
        at in 0..CONFIG.len(),
        junk in prop::collection::vec(any::<u8>(), 1..4),
    ) {
        let mut bytes = CONFIG.as_bytes().to_vec();
        bytes.splice(at..at, junk);
        if let Err(error) = config(bytes) {
            let error = error.to_string();
            prop_assert!(!error.contains("/data") && !error.contains("8080"), "{error}");
        }
    }
}
