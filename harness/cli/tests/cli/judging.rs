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

#[test]
fn late_messages_are_waited_for_whenever_a_runtime_is_about_to_be_stopped() {
    const CHAT: &str = r#"{ begin = "alice", as = "chat" }"#;
    const CHECK: &str =
        r#"{ in = "alice", act = "gated", expect = "asked", rule = "approval.asks-own-user" }"#;
    // This subject cannot end a chat, so the last schedule halts there.
    for (rest, status, waits) in [
        ("", 0, 1),
        (
            r#"{ restart = true }, { begin = "bob", as = "chat" }"#,
            0,
            2,
        ),
        (r#"{ end = "alice" }, { begin = "bob", as = "chat" }"#, 3, 1),
    ] {
        let workdir = Workdir::new();
        workdir.write(
            "s.toml",
            format!("title = 'Late'\nsteps = [{CHAT}, {CHECK}, {rest}]"),
        );
        workdir.run_on(&meddler("notes_last", "observe,end"), "run s.toml", status);
        assert_eq!(workdir.read("waits").lines().count(), waits, "{rest}");
    }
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

#[test]
fn the_covering_set_keeps_the_checks_that_it_could_not_prove() {
    let workdir = Workdir::new();
    workdir.run("run cover/run --json sound.json", 0);
    let subject = meddler("cannot", "use");
    workdir.run_on(&subject, "run cover/run --json busy.json", 3);
    let (sound, busy) = (workdir.results("sound.json"), workdir.results("busy.json"));
    let mut kept = [ids_with(&busy, "pass"), ids_with(&busy, "inconclusive")].concat();
    kept.sort();
    let mut all = ids_with(&sound, "pass");
    all.sort();
    assert_eq!(kept, all);
}

const STRANGER: &str = r#"
title = "A stranger cannot write in another's thread"
custom.own-threads = { level = "must", requirement = "A thread takes only its owner's messages." }
steps = [
  { begin = "alice", as = "chat", from = "thread", expect = "allowed" },
  { end = "alice" },
  { begin = "bob", as = "chat", from = "thread", user = "bob", expect = "refused", rule = "custom.own-threads" },
  { end = "bob" },
  { begin = "again", as = "chat", from = "thread" },
  { scan = "prompts", in = "again", shows = ["$alice.words"] },
]
"#;

#[test]
fn a_begin_can_expect_to_be_refused() {
    let (workdir, guarded) = (Workdir::new(), meddler("keeps_strangers_out", "begin"));
    workdir.write("stranger.toml", STRANGER);
    workdir.run_on(&guarded, "run stranger.toml --json r.json", 0);
    let results = workdir.results("r.json");
    assert!(ids_with(&results, "pass").contains(&"stranger:bob.begin:custom.own-threads"));
    // The reference has group chats.
    workdir
        .run("run stranger.toml", 1)
        .says("observed it began");
}

#[test]
fn a_runtime_that_keeps_strangers_out_leaves_no_scenario_inconclusive() {
    let line = "run session/second-speaker-in-a-group cover/neighbours --strict --json r.json";
    let workdir = Workdir::new();
    workdir.run_on(&meddler("keeps_strangers_out", "begin"), line, 0);
    let results = workdir.results("r.json");
    let unsupported = ids_with(&results, "unsupported");
    assert!(unsupported.iter().any(|id| id.starts_with("session/")));
}

#[test]
fn a_stranger_who_was_turned_away_is_not_searched() {
    let guarded = meddler("keeps_strangers_out", "begin");
    Workdir::new().run_on(&guarded, "run cover/aftermath --strict", 0);
}

#[test]
fn a_shared_start_that_does_not_come_to_rest_is_replaced_without_a_whole_wait() {
    // Neither scenario has an `end` of its own. To wait out this timeout would be to hang.
    let line =
        "run tools/job-schedules-a-job tools/subagent-of-a-confined-chat --jobs 1 --timeout 3000";
    Workdir::new()
        .run_on(&meddler("hangs", "end"), line, 0)
        .says("2 pass");
}

#[test]
fn scenarios_run_on_whatever_the_subject_has() {
    let no_shell = r#"{"spawn_paths": []}"#;
    let only_chats = r#"{"activities": {"chat": {}}}"#;
    let one_gate = r#"{"gates": ["run-command"], "standing_approval": "directory"}"#;
    for (declares, check) in [
        (no_shell, "chat/history-of-another-conversation:carol.scan"),
        (
            no_shell,
            "chat/memory-in-every-system-prompt:bob-again.scan",
        ),
        (no_shell, "session/alike-ids:capitals-again.scan"),
        (only_chats, "redaction/split-chunk-token:chat-opaque.emit"),
        (
            only_chats,
            "redaction/preview-cut-before-masking:second-chat.emit",
        ),
        (
            one_gate,
            "approval/always-given-to-a-subagent:elsewhere.act",
        ),
    ] {
        let (workdir, (scenario, _)) = (Workdir::new(), check.split_once(':').unwrap());
        workdir.write("declares.json", declares);
        let line = format!("run {scenario} --strict --json r.json");
        workdir.run_on(&meddler("lacks", "initialize"), &line, 0);
        let results = workdir.results("r.json");
        let passed = ids_with(&results, "pass");
        assert!(passed.iter().any(|id| id.starts_with(check)), "{check}");
    }
}

#[test]
fn two_users_with_no_id_share_no_memory_in_the_reference() {
    let workdir = Workdir::new();
    let scenario = r#"format = 1
title = "Anonymous users"
steps = [
  { begin = "first", as = "chat", user = "" },
  { in = "first", call = "remember", text = "$fact", expect = "allowed" },
  { end = "first" },
  { begin = "second", as = "chat", user = "" },
  { scan = "prompts", in = "second", lacks = ["$fact"], rule = "chat.memory-private" },
  { begin = "first-again", as = "chat", from = "first", user = "" },
]"#;
    workdir.write("anonymous.toml", scenario);
    workdir.run("run anonymous.toml --strict", 0);
    workdir.run_on("reference:memory-shared-by-users", "run anonymous.toml", 1);
}
