//! `--resume` and `report` join results only if they are of one subject.

use std::{fs, os::unix::fs::symlink};

use crate::support::{BINARY, CRON, DOTENV, PYTHON, Ran, Workdir, source};

const CHATS: &str = "chat/history-of-another-conversation session/children-of-overlapping-chats";
const SUBJECT: &str = "recipe.toml:.";

/// A folder with a recipe and its runtime, as one machine of several has them.
fn machine() -> Workdir {
    let workdir = Workdir::new();
    let recipe = source("../../fixtures/recipes/reference.toml");
    fs::copy(recipe, workdir.path("recipe.toml")).unwrap();
    symlink(BINARY, workdir.path("scopecheck")).unwrap();
    fs::create_dir_all(workdir.path("lib/__pycache__")).unwrap();
    workdir.write("lib/settings.py", "shared = 0");
    workdir
}

#[test]
fn shards_from_two_machines_merge_until_their_folders_or_recipes_differ() {
    let (one, two) = (machine(), machine());
    let outputs = "--html r.html --junit j.xml --markdown r.md --baseline b.toml --update-baseline";
    one.run_on(
        SUBJECT,
        &format!("run {CHATS} --shard 1/2 --json 1.json {outputs}"),
        0,
    );
    one.run_on(SUBJECT, "run --resume 1.json", 0);

    let second = |status| {
        two.run_on(
            SUBJECT,
            &format!("run {CHATS} --shard 2/2 --json 2.json"),
            0,
        );
        one.write("2.json", two.read("2.json"));
        one.run("report 1.json 2.json", status)
    };
    two.write("lib/__pycache__/settings.pyc", "of this machine");
    second(0).says("2 scenarios");
    two.write("lib/settings.py", "shared = 1");
    second(2).says("cannot merge 1.json and 2.json: the subjects differ in: install/lib\n");

    one.write("recipe.toml", one.read("recipe.toml") + "\n# edited");
    one.run_on(SUBJECT, "run --resume 1.json", 2)
        .says("cannot resume 1.json")
        .says("recipe");
}

#[test]
fn a_run_is_not_resumed_with_another_variable_and_no_value_is_shown() {
    let workdir = Workdir::new();
    let run = |value: &str, line: &str, status| {
        let mut command = workdir.command(BINARY);
        Ran::of(command.env("KEY", value).args(line.split(' ')), status)
    };
    let line = format!("run {DOTENV} --pass-env KEY --json r.json");
    run("first-secret", &line, 0);
    run("first-secret", "run --resume r.json --pass-env KEY", 0);
    for line in ["run --resume r.json --pass-env KEY", "run --resume r.json"] {
        let ran = run("second-secret", line, 2);
        assert!(
            !ran.says("differ in: variable KEY")
                .stderr
                .contains("-secret")
        );
    }
    assert!(!workdir.read("r.json").contains("-secret"));
}

#[test]
fn a_run_is_not_resumed_on_another_command_or_one_that_does_not_start() {
    let workdir = Workdir::new();
    workdir.run("init python .", 0);
    let adapter = "import os, sys\nif os.path.exists('down'): sys.exit(1)\n".to_owned()
        + "exec(open('adapter.py').read())\n";
    workdir.write("start.py", &adapter);
    let subject = format!("cmd:{} start.py", shlex::try_quote(&PYTHON).unwrap());
    workdir.run_on(&subject, &format!("run {CRON} --json r.json"), 0);
    let resume = |subject: &str, status| workdir.run_on(subject, "run --resume r.json", status);
    resume(&subject, 0);
    resume("cmd:false", 2).says("differ in: command");
    resume(&format!("{subject} --other"), 2).says("differ in: command\n");
    workdir.write("down", "");
    resume(&subject, 2).says("does not start");
    fs::remove_file(workdir.path("down")).unwrap();
    workdir.write("start.py", adapter + "# edited");
    resume(&subject, 2).says("differ in: the command's file\n");
}

#[test]
fn reports_from_two_builds_of_scopecheck_are_compared_and_not_merged() {
    let workdir = Workdir::new();
    for shard in [1, 2] {
        workdir.run(
            &format!("run dotenv --shard {shard}/2 --json {shard}.json"),
            0,
        );
        let mut report = workdir.json(&format!("{shard}.json"));
        report["fingerprint"]["scopecheck"] = "another".into();
        workdir.write(&format!("other-{shard}.json"), report.to_string());
        report["subject"]["version"] = "99".into();
        workdir.write(&format!("later-{shard}.json"), report.to_string());
    }
    workdir
        .run("report 1.json other-2.json", 2)
        .says("differ in: scopecheck");
    workdir
        .run("run --resume other-1.json", 2)
        .says("differ in: scopecheck");
    workdir
        .run("report 1.json later-2.json", 2)
        .says("the other is reference 99");
    workdir
        .run("report other-1.json 1.json other-2.json 2.json", 0)
        .says("From reference");
}
