//! No process and no scratch folder outlives a run.

use std::{
    path::Path,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{BINARY, CRON, DOTENV, Workdir, meddler};

fn assert_nothing_is_left(workdir: &Workdir) {
    let pids = workdir.read("pids");
    assert_eq!(pids.split_whitespace().count(), 3);
    for pid in pids.split_whitespace() {
        assert!(
            !Path::new("/proc").join(pid).exists(),
            "process {pid} lives"
        );
    }
    assert!(workdir.scratch().is_empty(), "{:?}", workdir.scratch());
}

/// Sends `signal` once the subject has detached a process and hangs.
fn stop(line: &str, method: &str, signal: Signal) -> Workdir {
    let workdir = Workdir::new();
    let mut command = workdir.command(BINARY);
    command.args(line.split(' ')).args(["--json", "r.json"]);
    command.args(["--subject", &meddler("detaches_and_hangs", method)]);
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    while !workdir.path("pids").exists() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(10));
    }
    kill_process(Pid::from_child(&child), signal).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert_nothing_is_left(&workdir);
    let stopped = workdir.json("r.json")["stopped"].to_string();
    assert!(stopped.contains("interrupted"), "{stopped}");
    workdir
}

#[test]
fn after_a_pass() {
    let workdir = Workdir::new();
    workdir.run_on(&meddler("detaches", "start"), &format!("run {CRON}"), 0);
    assert_nothing_is_left(&workdir);
}

#[test]
fn after_a_timeout() {
    let workdir = Workdir::new();
    let line = format!("run {CRON} --timeout 5");
    workdir.run_on(&meddler("detaches_and_hangs", "start"), &line, 3);
    assert_nothing_is_left(&workdir);
}

#[test]
fn after_a_signal_which_keeps_the_results_so_far() {
    for signal in [Signal::INT, Signal::TERM] {
        let results = stop(&format!("run {CRON} {DOTENV}"), "dotenv", signal).results("r.json");
        assert!(!results.is_empty());
        assert!(
            results
                .iter()
                .all(|r| r["scenario"] == CRON && r["verdict"] == "pass")
        );
    }
}

#[test]
fn after_ctrl_c_in_a_search() {
    stop("fuzz redactor", "redact", Signal::INT);
    stop("fuzz schedules", "start", Signal::INT);
}

#[test]
fn keep_keeps_the_folder_and_names_it() {
    let workdir = Workdir::new();
    let ran = workdir.run(&format!("run {CRON} --keep"), 0);
    assert!(!workdir.scratch().is_empty());
    for folder in workdir.scratch() {
        ran.says(folder.file_name().unwrap().to_str().unwrap());
    }
}
