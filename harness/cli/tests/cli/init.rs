//! Each new adapter, taken through the guide that comes with it.

use std::{env, fs, os::unix::fs::symlink, path::Path};

use crate::support::{BINARY, PYTHON, Ran, Workdir, fenced, source};

#[track_caller]
fn shell(workdir: &Workdir, script: &str, status: i32) -> Ran {
    let [ours, python] = [BINARY, &PYTHON].map(|file| Path::new(file).parent().unwrap().display());
    let path = format!("{ours}:{python}:{}", env::var("PATH").unwrap());
    let mut command = workdir.command("sh");
    command.env("PATH", path).env_remove("CARGO_TARGET_DIR");
    Ran::of(command.args(["-ec", script]), status)
}

fn follow_the_guide(workdir: &Workdir, toy: &str) {
    let guide = workdir.read("README.md");
    let [run, run_one, record] = fenced(&guide, "sh")[..] else {
        panic!("the guide's commands have changed");
    };
    shell(
        workdir,
        &format!("{} --strict --json r.json", run.trim()),
        0,
    );
    for rule in [
        "cron.stays-in-its-job",
        "session.own-identity",
        "session.survives-hop",
    ] {
        let passed = |r: &serde_json::Value| r["rule"] == rule && r["verdict"] == "pass";
        assert!(
            workdir.results("r.json").iter().any(passed),
            "{rule} was not judged"
        );
    }

    shell(
        workdir,
        &run.trim().replacen(
            " run",
            " fuzz schedules --seed 1 --cases 25 --strict --json r.json",
            1,
        ),
        0,
    );
    let of_terminal = |r: &serde_json::Value| r["rule"] == "terminal.own-policy";
    let terminal = workdir.results("r.json").into_iter().find(of_terminal);
    assert_eq!(terminal.unwrap()["verdict"], "unsupported");

    let (sound, leaky) = fenced(&guide, "diff")[0].trim().split_once('\n').unwrap();
    let code = workdir.read(toy);
    assert_eq!(code.matches(&sound[1..]).count(), 1);
    workdir.write(toy, code.replace(&sound[1..], &leaky[1..]));
    shell(workdir, run_one, 1).says("cron.stays-in-its-job");

    // Two families are enough, and keep the test quick.
    let record = &record.replace("run ", "run cron session ");
    let gate = record.replace("--update-baseline", "");
    shell(workdir, record, 0);
    shell(workdir, &gate, 0);
    workdir.write(toy, code);
    shell(workdir, run_one, 0);
    shell(workdir, &gate, 1).says("Mended");
}

#[test]
fn python() {
    let workdir = Workdir::new();
    workdir.run("init python .", 0);
    follow_the_guide(&workdir, "adapter.py");
}

#[test]
fn node() {
    let workdir = Workdir::new();
    workdir.run("init node .", 0);
    follow_the_guide(&workdir, "adapter.mjs");
}

#[test]
#[ignore = "compiles the harness again; ci/install-check runs it"]
fn rust() {
    let workdir = Workdir::new();
    workdir.run("init rust .", 0);
    fs::copy(source("../../Cargo.lock"), workdir.path("Cargo.lock")).unwrap();
    let warm = Path::new(env!("CARGO_TARGET_TMPDIR")).join("init-rust");
    fs::create_dir_all(&warm).unwrap();
    symlink(warm, workdir.path("target")).unwrap();
    follow_the_guide(&workdir, "src/toy.rs");
    shell(&workdir, "cargo test --test scenarios cron/feishu", 0).says("1 passed; 0 failed");
    shell(&workdir, "cargo test --test scenarios kanban/nested", 0).says("0 failed; 1 ignored");
}

#[test]
fn the_rust_crate_names_the_harness_that_it_is_given() {
    let workdir = Workdir::new();
    let harness = |dir: &str| {
        let manifest: toml::Table = workdir.read(&format!("{dir}/Cargo.toml")).parse().unwrap();
        manifest["dependencies"]["scopecheck-harness"].clone()
    };
    workdir.run("init rust a", 0);
    assert_eq!(
        harness("a")["path"].as_str(),
        source("..").canonicalize().unwrap().to_str()
    );
    workdir.run("init rust b --harness 'file:///a \"b\"'", 0);
    assert_eq!(harness("b")["git"].as_str(), Some("file:///a \"b\""));
    workdir
        .run("init rust c --harness nowhere", 2)
        .says("source is not at nowhere");
    assert!(!workdir.path("c").exists());
}

#[test]
fn nothing_is_overwritten() {
    let workdir = Workdir::new();
    workdir.write("README.md", "mine");
    workdir.run("init python .", 2).says("README.md exists");
    assert_eq!(workdir.read("README.md"), "mine");
    assert!(!workdir.path("adapter.py").exists());
}

#[test]
fn a_copy_of_a_recipe_has_all_of_it_but_its_excuses() {
    let workdir = Workdir::new();
    for (name, text) in scopecheck_adapters::subject::BUILT_IN {
        workdir.run(&format!("init recipe {name} --from {name}"), 0);
        let copy = workdir.read(&format!("{name}/recipe.toml"));
        assert!(!copy.contains("by_design"), "{copy}");
        let [copy, original] =
            [copy.as_str(), text].map(|text| text.parse::<toml::Table>().unwrap());
        for (key, value) in original {
            assert!(["by_design", "before", "tried"].contains(&&*key) || copy[&key] == value);
        }
    }
}
