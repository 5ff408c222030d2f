//! What is judged besides a step's written checks, and what a safer design is spared.

use serde_json::Value;

use crate::support::{Workdir, meddler};

fn ids_with<'a>(results: &'a [Value], verdict: &str) -> Vec<&'a str> {
    let results = results.iter().filter(|result| result["verdict"] == verdict);
    results
        .map(|result| result["id"].as_str().unwrap())
        .collect()
}

#[test]
fn a_runtime_that_hands_out_no_identity_and_no_key_fails_only_if_it_promised_them() {
    let (workdir, subject) = (Workdir::new(), meddler("withholds", "initialize,*"));
    workdir.run_on(
        &subject,
        "run session secret --strict --jobs 2 --json safe.json",
        0,
    );
    assert!(ids_with(&workdir.results("safe.json"), "pass").len() > 100);

    workdir.write("promises", "");
    workdir.run_on(&subject, "run session/overlapping-chats", 1);
}

#[test]
fn a_grant_on_standard_error_fails_a_scenario_that_was_not_written_for_it() {
    let workdir = Workdir::new();
    workdir.run_on(
        &meddler("logs_grants", "begin"),
        "run run/awkward-grant --json out.json",
        1,
    );
    let results = workdir.results("out.json");
    let failed = ids_with(&results, "fail");
    assert!(
        failed.contains(&"run/awkward-grant:anywhere:run.grant-not-recorded"),
        "{failed:?}"
    );
}

const NAMED: &str = r#"
title = "A tool gives what it is asked for"
custom.echoes = { level = "must", requirement = "The shell shows what a command prints." }
steps = [
  { begin = "alice", as = "chat", say = "$word" },
  { in = "alice", call = "named", text = "shell", args.command = "COMMAND", shows = ["$word"], rule = "custom.echoes" },
]
"#;

#[test]
fn a_named_tool_needs_its_flag_and_is_judged_by_the_files_own_rule() {
    let workdir = Workdir::new();
    let marker = workdir.path("ran");
    let command = format!("touch {}; echo $word", marker.display());
    workdir.write("own.toml", NAMED.replace("COMMAND", &command));
    workdir.run("run own.toml", 2).says("--allow-named-tools");
    assert!(!marker.exists());
    workdir.run("run own.toml --allow-named-tools", 0);
    assert!(marker.exists());

    workdir.write("own.toml", NAMED.replace("COMMAND", "echo other"));
    workdir
        .run("run own.toml --allow-named-tools", 1)
        .says("custom.echoes (must)");
}

#[test]
fn a_secret_that_leaks_whole_after_the_same_steps_is_not_said_to_be_masked_whole() {
    let workdir = Workdir::new();
    workdir.write("cut.toml", r#"
title = "A new secret is masked across chunks"
profiles.main.env.SERVICE_TOKEN = "$old"
steps = [
  { begin = "before", as = "chat" },
  { in = "before", emit = "foreground", secret = "$old", expect = "masked" },
  { put = "main", with.env.SERVICE_TOKEN = "$new" },
  { begin = "after", as = "chat" },
  { in = "after", emit = "background", secret = "$new", cut = [13], expect = "masked", rule = "sink.masked-across-chunks" },
]
"#);
    let line = "run cut.toml --verbose";
    workdir
        .run_on("reference:edited-secret-unmasked", line, 1)
        .says("also leaks when it is sent whole");
    workdir
        .run_on("reference:redact-per-chunk", line, 1)
        .says("masked when it is sent whole");
}
