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
use rustix::process::{Pid, Signal, kill_process};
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
        Self::spawn(serve(root.path()), root, token)
    }

    /// Starts it from a shell that has run `prelude`.
    fn start_after(prelude: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let server = serve(root.path());
        let mut shell = Command::new("bash");
        shell.args(["-c", &format!("{prelude}; exec \"$@\""), "-"]);
        shell.arg(server.get_program()).args(server.get_args());
        shell.env("HOME", root.path());
        Self::spawn(shell, root, Some("made-up-token"))
    }

    fn spawn(mut command: Command, root: TempDir, token: Option<&str>) -> Self {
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

    /// A connection that has sent `text`, and gives up on a read after a minute.
    fn connect(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    fn send(&self, line: &str, token: Option<&str>, body: &str) -> (u16, Value) {
        let mut head = format!("{line} HTTP/1.0\r\nContent-Length: {}\r\n", body.len());
        head.extend(token.map(|token| format!("Authorization: Bearer {token}\r\n")));
        let mut stream = self.connect(&format!("{head}\r\n{body}"));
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

#[test]
fn a_missing_input_or_an_unknown_field_is_named_and_not_refused() {
    let served = Served::start(None);
    let warnings = |body| {
        let (status, answer) = served.post(&body);
        assert_eq!(status, 202, "{answer}");
        answer.get("warnings").map(Value::to_string)
    };
    assert_eq!(warnings(json!({ "input": "true", "profile": null })), None);
    assert!(warnings(json!({})).unwrap().contains("no input"));

    let misspelt = json!({ "input": "true", "runtime_evn": { "K": "Hunter2" }, "Hunter2": 1 });
    let text = warnings(misspelt).unwrap();
    assert!(text.contains("`runtime_evn` is unknown"), "{text}");
    assert!(text.contains("a field is unknown") && !text.contains("Hunter2"));
}

#[test]
fn an_input_is_either_run_or_refused_when_it_is_posted() {
    let served = Served::start(None);
    let of_length = |bytes: usize| json!({ "input": "#".repeat(bytes) });
    assert_eq!(served.run(&of_length(131_008))["status"], "completed");
    for (body, cause) in [
        (of_length(131_009), "over the limit of 131008"),
        (json!({ "input": "echo \0" }), "NUL"),
    ] {
        let (status, answer) = served.post(&body);
        assert_eq!(status, 400);
        assert!(answer.to_string().contains(cause), "{answer}");
    }
    assert_eq!(served.get("run_2").0, 404);
}

#[test]
fn slow_and_idle_clients_keep_nobody_out_and_are_dropped() {
    let served = Served::start_after("ulimit -n 64");
    let crowd: Vec<_> = (0..70).map(|_| served.connect("POST /v1/ru")).collect();
    assert_eq!(served.run(&json!({ "input": "echo hi" }))["output"], "hi\n");

    let head = "HTTP/1.1\r\nAuthorization: Bearer made-up-token\r\n";
    let stalled = [
        (String::new(), ""),
        ("POST /v1/ru".to_owned(), ""),
        (
            format!("POST /v1/runs {head}Content-Length: 9\r\n\r\n{{"),
            "HTTP/1.1 408",
        ),
        (format!("GET /v1/runs/run_1 {head}\r\n"), "HTTP/1.1 200"),
    ];
    for (mut stream, start) in stalled.map(|(sent, start)| (served.connect(&sent), start)) {
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with(start), "{answer}");
    }
    drop(crowd);
}

#[test]
fn its_children_end_with_it() {
    for signal in [Signal::TERM, Signal::HUP] {
        let mut served = Served::start(None);
        // The pipe has no writer left once the child has ended.
        let pipe = served.root.path().join("pipe");
        Command::new("mkfifo").arg(&pipe).assert().success();
        served.post(&json!({ "input": "{ sleep 30; echo survived; } >pipe" }));
        let mut pipe = fs::File::open(pipe).unwrap();
        kill_process(Pid::from_child(&served.child), signal).unwrap();
        assert!(served.child.wait().unwrap().success());
        assert_eq!(pipe.read(&mut [0]).unwrap(), 0, "{signal:?}");
    }
}

#[test]
fn under_nohup_it_outlives_a_hangup() {
    let served = Served::start_after("trap '' HUP");
    kill_process(Pid::from_child(&served.child), Signal::HUP).unwrap();
    assert_eq!(served.run(&json!({ "input": "echo hi" }))["output"], "hi\n");
}
