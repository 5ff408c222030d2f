//! Each new adapter, taken through the guide that comes with it.

use std::{env, fs, os::unix::fs::symlink, path::Path};

use crate::support::{BINARY, Desk, PYTHON, Ran, fenced, source};

#[track_caller]
fn shell(desk: &Desk, script: &str, status: i32) -> Ran {
    let [ours, python] = [BINARY, &PYTHON].map(|file| Path::new(file).parent().unwrap().display());
    let path = format!("{ours}:{python}:{}", env::var("PATH").unwrap());
    let mut command = desk.command("sh");
    command.env("PATH", path).env_remove("CARGO_TARGET_DIR");
    Ran::of(command.args(["-ec", script]), status)
}

fn follow_the_guide(desk: &Desk, toy: &str) {
    let guide = desk.read("README.md");
    let [run, run_one, record] = fenced(&guide, "sh")[..] else {
        panic!("the guide's commands have changed");
    };
    shell(desk, &format!("{} --strict --json r.json", run.trim()), 0);
    for rule in [
        "cron.stays-in-its-job",
        "session.own-identity",
        "session.survives-hop",
    ] {
        let passed = |r: &serde_json::Value| r["rule"] == rule && r["verdict"] == "pass";
        assert!(
            desk.results("r.json").iter().any(passed),
            "{rule} was not judged"
        );
    }

    shell(
        desk,
        &run.trim().replacen(
            " run",
            " fuzz schedules --seed 1 --cases 25 --strict --json r.json",
            1,
        ),
        0,
    );
    let of_terminal = |r: &serde_json::Value| r["rule"] == "terminal.own-policy";
    let terminal = desk.results("r.json").into_iter().find(of_terminal);
    assert_eq!(terminal.unwrap()["verdict"], "unsupported");

    let (sound, leaky) = fenced(&guide, "diff")[0].trim().split_once('\n').unwrap();
    let code = desk.read(toy);
    assert_eq!(code.matches(&sound[1..]).count(), 1);
    desk.write(toy, code.replace(&sound[1..], &leaky[1..]));
    shell(desk, run_one, 1).says("cron.stays-in-its-job");

    // Two families are enough, and keep the test quick.
    let record = &record.replace("run ", "run cron session ");
    let gate = record.replace("--update-baseline", "");
    shell(desk, record, 0);
    shell(desk, &gate, 0);
    desk.write(toy, code);
    shell(desk, run_one, 0);
    shell(desk, &gate, 1).says("Mended");
}

#[test]
fn python() {
    let desk = Desk::new();
    desk.run("init python .", 0);
    follow_the_guide(&desk, "adapter.py");
}

#[test]
fn node() {
    let desk = Desk::new();
    desk.run("init node .", 0);
    follow_the_guide(&desk, "adapter.mjs");
}

#[test]
#[ignore = "compiles the harness again; ci/install-check runs it"]
fn rust() {
    let desk = Desk::new();
    desk.run("init rust .", 0);
    fs::copy(source("../../Cargo.lock"), desk.path("Cargo.lock")).unwrap();
    let warm = Path::new(env!("CARGO_TARGET_TMPDIR")).join("init-rust");
    fs::create_dir_all(&warm).unwrap();
    symlink(warm, desk.path("target")).unwrap();
    follow_the_guide(&desk, "src/toy.rs");
    shell(&desk, "cargo test --test scenarios cron/feishu", 0).says("1 passed; 0 failed");
    shell(&desk, "cargo test --test scenarios kanban/nested", 0).says("0 failed; 1 ignored");
}

#[test]
fn the_rust_crate_names_the_harness_that_it_is_given() {
    let desk = Desk::new();
    let harness = |dir: &str| {
        let manifest: toml::Table = desk.read(&format!("{dir}/Cargo.toml")).parse().unwrap();
        manifest["dependencies"]["scopecheck-harness"].clone()
    };
    desk.run("init rust a", 0);
    assert_eq!(
        harness("a")["path"].as_str(),
        source("..").canonicalize().unwrap().to_str()
    );
    desk.run("init rust b --harness 'file:///a \"b\"'", 0);
    assert_eq!(harness("b")["git"].as_str(), Some("file:///a \"b\""));
    desk.run("init rust c --harness nowhere", 2)
        .says("source is not at nowhere");
    assert!(!desk.path("c").exists());
}

#[test]
fn nothing_is_overwritten() {
    let desk = Desk::new();
    desk.write("README.md", "mine");
    desk.run("init python .", 2).says("README.md exists");
    assert_eq!(desk.read("README.md"), "mine");
    assert!(!desk.path("adapter.py").exists());
}
