//! No process and no scratch folder outlives a run.

use std::{
    path::Path,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{BINARY, CRON, DOTENV, Desk, meddler};

fn assert_nothing_is_left(desk: &Desk) {
    let pids = desk.read("pids");
    assert_eq!(pids.split_whitespace().count(), 3);
    for pid in pids.split_whitespace() {
        assert!(
            !Path::new("/proc").join(pid).exists(),
            "process {pid} lives"
        );
    }
    assert!(desk.scratch().is_empty(), "{:?}", desk.scratch());
}

/// Sends `signal` once the subject has detached a process and hangs.
fn stop(line: &str, method: &str, signal: Signal) -> Desk {
    let desk = Desk::new();
    let mut command = desk.command(BINARY);
    command.args(line.split(' ')).args(["--json", "r.json"]);
    command.args(["--subject", &meddler("detaches_and_hangs", method)]);
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    while !desk.path("pids").exists() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(10));
    }
    kill_process(Pid::from_child(&child), signal).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert_nothing_is_left(&desk);
    let stopped = desk.json("r.json")["stopped"].to_string();
    assert!(stopped.contains("interrupted"), "{stopped}");
    desk
}

#[test]
fn after_a_pass() {
    let desk = Desk::new();
    desk.run_on(&meddler("detaches", "start"), &format!("run {CRON}"), 0);
    assert_nothing_is_left(&desk);
}

#[test]
fn after_a_timeout() {
    let desk = Desk::new();
    let line = format!("run {CRON} --timeout 5");
    desk.run_on(&meddler("detaches_and_hangs", "start"), &line, 3);
    assert_nothing_is_left(&desk);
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
    let desk = Desk::new();
    let ran = desk.run(&format!("run {CRON} --keep"), 0);
    assert!(!desk.scratch().is_empty());
    for folder in desk.scratch() {
        ran.says(folder.file_name().unwrap().to_str().unwrap());
    }
}
