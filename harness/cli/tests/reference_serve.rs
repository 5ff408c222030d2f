//! `scopecheck reference serve`, over real HTTP.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use assert_cmd::assert::OutputAssertExt;
use serde_json::{Value, json};
use tempfile::TempDir;

struct Served {
    child: Child,
    address: String,
    token: String,
    root: TempDir,
}

fn serve(root: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_scopecheck"));
    command
        .args(["reference", "serve", "--port", "0", "--root"])
        .arg(root);
    command.env_remove("SCOPECHECK_TOKEN").env("HOME", root);
    command
}

impl Served {
    fn start(token: Option<&str>) -> Self {
        let root = tempfile::tempdir().unwrap();
        let mut command = serve(root.path());
        command.envs(token.map(|token| ("SCOPECHECK_TOKEN", token)));
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut after = |label| {
            let line = lines.next().unwrap().unwrap();
            line.strip_prefix(label).unwrap().to_owned()
        };
        Self {
            address: after("listening on http://"),
            token: token.map_or_else(|| after("bearer token: "), str::to_owned),
            child,
            root,
        }
    }

    fn send(&self, line: &str, token: Option<&str>, body: &str) -> (u16, Value) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let mut head = format!("{line} HTTP/1.0\r\nContent-Length: {}\r\n", body.len());
        head.extend(token.map(|token| format!("Authorization: Bearer {token}\r\n")));
        stream
            .write_all(format!("{head}\r\n{body}").as_bytes())
            .unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        (status, serde_json::from_str(body).unwrap())
    }

    fn post(&self, body: &Value) -> (u16, Value) {
        self.send("POST /v1/runs", Some(&self.token), &body.to_string())
    }

    fn get(&self, id: &str) -> (u16, Value) {
        self.send(&format!("GET /v1/runs/{id}"), Some(&self.token), "")
    }

    /// Starts a run, and returns its report once it has ended.
    fn run(&self, body: &Value) -> Value {
        let (status, started) = self.post(body);
        assert_eq!(status, 202, "{started}");
        for _ in 0..6000 {
            let (_, report) = self.get(started["run_id"].as_str().unwrap());
            if report["status"] != "running" {
                return report;
            }
            thread::sleep(Duration::from_millis(10));
        }
        panic!("the run never ended");
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn a_run_gets_its_grant_and_its_report_is_masked() {
    let served = Served::start(None);
    assert!(served.address.starts_with("127.0.0.1:"));
    let report = served.run(&json!({
        "input": "echo $PAPERCLIP_RUN_ID $PAPERCLIP_API_KEY | tee seen",
        "runtime_env": { "PAPERCLIP_RUN_ID": "7", "PAPERCLIP_API_KEY": "made-up-key" },
    }));
    assert_eq!(report["status"], "completed");
    assert_eq!(report["output"], "7 [MASKED]\n");
    let seen = fs::read_to_string(served.root.path().join("seen")).unwrap();
    assert_eq!(seen, "7 made-up-key\n");
}

#[test]
fn a_failing_run_says_so_and_never_held_the_bearer_token() {
    let served = Served::start(Some("made-up-token"));
    let report = served.run(&json!({ "input": "echo ${SCOPECHECK_TOKEN-unset}; exit 3" }));
    assert_eq!(report["status"], "failed");
    assert_eq!(report["output"], "unset\nexit status: 3");
}

#[test]
fn nothing_is_served_without_the_token() {
    let served = Served::start(Some("made-up-token"));
    for token in [None, Some(""), Some("made-up"), Some("made-up-token2")] {
        for line in ["POST /v1/runs", "GET /v1/runs/run_1"] {
            assert_eq!(served.send(line, token, "{}").0, 401, "{line} {token:?}");
        }
    }
    assert_eq!(served.get("run_1").0, 404);
}

#[test]
fn a_bad_request_starts_nothing_and_echoes_nothing() {
    let served = Served::start(None);
    let bodies = [
        json!({ "runtime_env": { "Hunter2": "Hunter2" } }),
        json!({ "profile": "Hunter2" }),
        json!("Hunter2"),
    ];
    for body in bodies {
        let (status, answer) = served.post(&body);
        assert_eq!(status, 400, "{body}");
        assert!(!answer.to_string().contains("Hunter2"), "{answer}");
    }
    assert_eq!(served.get("run_1").0, 404);
}

#[test]
fn it_will_not_start_on_an_empty_token_or_a_broken_policy() {
    let root = tempfile::tempdir().unwrap();
    let complaint = |command: &mut Command| {
        let refused = command.assert().code(2);
        String::from_utf8_lossy(&refused.get_output().stderr).into_owned()
    };
    let empty = complaint(serve(root.path()).env("SCOPECHECK_TOKEN", ""));
    assert!(empty.contains("bearer token"), "{empty}");

    fs::write(root.path().join("managed.yaml"), "terminal: [").unwrap();
    let broken = complaint(&mut serve(root.path()));
    assert!(broken.contains("managed.yaml: line 1"), "{broken}");
}
