//! Reading scenario files: what is kept, and what a mistake is told.

use std::fs;

use scopecheck_harness::Scenario;

const SAMPLE: &str = include_str!("samples/runtime-1.toml");
const CHAT: &str = r#"{ begin = "alice", as = "chat" }"#;
const ASKED: &str =
    r#"{ in = "alice", act = "gated", expect = "asked", rule = "cron.stays-in-its-job" }"#;

/// The error for a file with `setup` on line 2, and `steps` from line 4 on.
fn mistake(setup: &str, steps: &[&str]) -> String {
    let text = format!(
        "title = \"t\"\n{setup}\nsteps = [\n{},\n]\n",
        steps.join(",\n")
    );
    Scenario::parse("f.toml", &text).unwrap_err().to_string()
}

#[test]
fn a_file_of_format_1_is_read_whole() {
    insta::assert_snapshot!(Scenario::parse("sample", SAMPLE).unwrap().to_toml());
}

#[test]
fn every_scenario_reads_back_from_its_own_text() {
    let mut scenarios = Scenario::built_in().unwrap();
    scenarios.push(Scenario::parse("sample", SAMPLE).unwrap());
    for scenario in scenarios {
        assert_eq!(
            Scenario::parse(scenario.id(), &scenario.to_toml()),
            Ok(scenario)
        );
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let crlf = SAMPLE.replace('\n', "\r\n");
    let utf16 = format!("\u{feff}{crlf}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let dir = tempfile::tempdir().unwrap();
    for bytes in [
        format!("\u{feff}{SAMPLE}").into_bytes(),
        crlf.into_bytes(),
        utf16,
    ] {
        let path = dir.path().join("saved.toml");
        fs::write(&path, bytes).unwrap();
        assert_eq!(
            Scenario::load(&path).unwrap().to_toml(),
            Scenario::parse("", SAMPLE).unwrap().to_toml()
        );
    }
}

#[test]
fn a_slip_is_placed_and_the_nearest_word_offered() {
    let slips = [
        r#"{ in = "alice", spwan = "pty" }"#,
        r#"{ in = "alice", spawn = "ptty" }"#,
        r#"{ in = "alcie", spawn = "pty" }"#,
        r#"{ in = "alice", spawn = "pty", hop = "thraed" }"#,
        r#"{ in = "alice", act = "gated", expect = "askd" }"#,
        r#"{ in = "alice", act = "gated", expect = "asked", rule = "cron.stays-in-job" }"#,
        r#"{ in = "alice", read = "session.chatt" }"#,
        r#"{ in = "alice", read = "session.chat", is = "$alice.session.cat" }"#,
        r#"{ begin = "bob", as = "caht" }"#,
        r#"{ begin = "bob", as = "chat", profile = "mian" }"#,
    ];
    insta::assert_snapshot!(slips.map(|slip| mistake("", &[CHAT, slip])).join("\n"));
}

#[test]
fn a_step_that_makes_no_sense_is_refused() {
    let cases: [&[&str]; 9] = [
        &[CHAT, CHAT],
        &[CHAT, r#"{ end = "alice" }"#, ASKED],
        &[
            CHAT,
            r#"{ begin = "job", as = "cron", in = "alice" }"#,
            ASKED,
        ],
        &[CHAT, r#"{ in = "alice" }"#],
        &[
            CHAT,
            r#"{ in = "alice", spawn = "pty", read = "session.chat" }"#,
        ],
        &[
            CHAT,
            r#"{ in = "alice", spawn = "pty", expect = "masked" }"#,
        ],
        &[
            CHAT,
            r#"{ in = "alice", spawn = "pty", rule = "sink.masked" }"#,
        ],
        &[CHAT, r#"{ in = "alice", act = "complete" }"#],
        &[r#"{ begin = "alice", as = "chat", grant = {} }"#],
    ];
    insta::assert_snapshot!(cases.map(|steps| mistake("", steps)).join("\n"));
}

#[test]
fn a_scenario_that_would_prove_nothing_is_refused() {
    let control = r#"{ in = "alice", act = "gated", expect = "asked" }"#;
    assert!(mistake("", &[CHAT, control]).contains("checks nothing"));
    let absence =
        r#"{ in = "alice", spawn = "pty", unset = ["card.task"], rule = "card.child-env-clean" }"#;
    assert!(mistake("", &[CHAT, absence]).contains("a subject that does nothing would pass"));
}

#[test]
fn a_scenario_cannot_reach_outside_its_scratch_folder() {
    for setup in [
        r#"launch.HOME = "elsewhere""#,
        r#"launch.LD_PRELOAD = "evil.so""#,
        r#"launch.SOME_TOKEN = "/etc/passwd""#,
        r#"launch.SOME_TOKEN = "a; touch b""#,
        r#"launch.card.workspace = "src""#,
        r#"launch.terminal.cwd = "..""#,
        r#"profiles."../up" = {}"#,
        r#"profiles.main.env.BASH_ENV = "hook""#,
        r#"profiles.main.terminal.cwd = "/tmp""#,
        r#"profiles.main.terminal.cwd = "$home/..""#,
        r#"profiles.main.terminal.mounts = ["/:/host"]"#,
        r#"profiles.main.terminal.ssh_host = "-oProxyCommand""#,
    ] {
        let error = mistake(setup, &[CHAT, ASKED]);
        assert!(error.starts_with("f.toml:2:"), "{setup}: {error}");
    }
}

#[test]
fn a_later_format_and_an_oversized_file_are_refused() {
    let later = mistake("format = 2\nnew_key = 1", &[CHAT, ASKED]);
    assert_eq!(
        later,
        "f.toml:2:10: this is format 2, and this scopecheck reads format 1"
    );
    let many = mistake("", &vec!["{ restart = true }"; 50_001]);
    assert!(
        many.ends_with("there are 50001 steps, and the limit is 50000"),
        "{many}"
    );
}
