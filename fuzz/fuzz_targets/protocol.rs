//! Lines of the adapter protocol, given to the server as requests and to the client as answers.
//!
//! What must hold: each request gets one well-formed answer that the client reads, whatever came
//! before. The client takes only its own answer, and ignores unknown fields.

#![no_main]

use std::path::Path;

use libfuzzer_sys::fuzz_target;
use scopecheck_harness::{
    adapter::{
        Adapter, DotenvReader, Identity, Redactor, Result, Runtime,
        dotenv::Parsed,
        redactor::{Event, Released},
        runtime::{Begin, Begun, Capabilities, End, Ended, Prepare, Prepared},
    },
    protocol::{recode_answer, serve},
};
use serde_json::{Value, json};

/// One method for each shape of answer.
const METHODS: [&str; 15] = [
    "initialize",
    "redact",
    "dotenv",
    "prepare",
    "begin",
    "end",
    "read",
    "spawn",
    "inspect",
    "use",
    "emit",
    "put",
    "post",
    "observe",
    "call",
];

fuzz_target!(|data: &[u8]| {
    let mut answers = Vec::new();
    for line in data.split_inclusive(|&byte| byte == b'\n') {
        let answer = served(line);
        check_server(line, &answer);
        answers.extend(answer);
        for method in METHODS {
            check_client(method, line);
        }
    }
    assert_eq!(served(data), answers, "one line disturbed another");
});

fn served(requests: &[u8]) -> Vec<u8> {
    let mut answers = Vec::new();
    serve(&Inert, requests, &mut answers).expect("the server goes on after any short line");
    answers
}

fn check_server(line: &[u8], answer_line: &[u8]) {
    let request: Option<Value> = serde_json::from_slice(line).ok();
    if answer_line.is_empty() {
        let id = request.as_ref().and_then(|request| request.get("id"));
        assert!(id.is_none_or(Value::is_null), "a request got no answer");
        return;
    }
    let line_end = answer_line.iter().position(|&byte| byte == b'\n');
    assert_eq!(line_end, Some(answer_line.len() - 1), "an answer is a line");
    let answer: Value = serde_json::from_slice(answer_line).expect("an answer is JSON");
    assert_eq!(answer["jsonrpc"], "2.0");
    assert_ne!(
        answer.get("result").is_some(),
        answer.get("error").is_some()
    );

    // The server skips unknown fields, so it may take a line that `Value` cannot hold.
    let (Some(request), Some(result)) = (request, answer.get("result")) else {
        return;
    };
    assert!(request.is_object(), "served what is no request");
    assert_eq!(answer["id"].is_number(), request["id"].is_number());
    if let (Some(method), Some(id)) = (request["method"].as_str(), request["id"].as_u64())
        && METHODS.contains(&method)
    {
        let received = recode_answer(method, id, answer_line);
        assert_eq!(received.as_ref(), Ok(result), "the client disagrees");
    }
}

fn check_client(method: &str, line: &[u8]) {
    /// An adapter's own error is kept to 4,000 characters.
    const LONGEST_COMPLAINT: usize = 5000;
    let result = match recode_answer(method, 1, line) {
        Ok(result) => result,
        Err(complaint) => return assert!(complaint.chars().count() < LONGEST_COMPLAINT),
    };
    assert!(
        recode_answer(method, 2, line).is_err(),
        "took another's answer"
    );
    if let Ok(answer) = serde_json::from_slice::<Value>(line) {
        assert_eq!(answer["id"], 1, "took an answer without the request's id");
        assert!(answer["error"].is_null(), "took an error for a result");
        assert!(
            answer["result"].is_object(),
            "took a result that is no object"
        );
    }

    let mut grown = result.clone();
    grown["added-later"] = json!([1]);
    for written in [&result, &grown] {
        let line = json!({"jsonrpc": "2.0", "id": 1, "result": written, "added-later": 1});
        let again = recode_answer(method, 1, line.to_string().as_bytes());
        assert_eq!(again.as_ref(), Ok(&result), "`{method}` read {written}");
    }
}

/// Answers without acting, since the paths and commands in a request are the fuzzer's.
struct Inert;

impl Adapter for Inert {
    fn identity(&self) -> Identity {
        Identity::new("inert", "1")
    }

    fn runtime(&self) -> Option<&dyn Runtime> {
        Some(self)
    }

    fn redactor(&self) -> Option<&dyn Redactor> {
        Some(self)
    }

    fn dotenv(&self) -> Option<&dyn DotenvReader> {
        Some(self)
    }
}

impl Redactor for Inert {
    fn redact(&self, events: &[Event]) -> Result<Released> {
        let written = events.iter().filter_map(|event| match event {
            Event::Write(bytes) => Some(bytes.clone()),
            _ => None,
        });
        Ok(Released::new(written.collect(), Vec::new()))
    }
}

impl DotenvReader for Inert {
    fn read(&self, path: &Path, _reader: Option<&str>) -> Result<Parsed> {
        Ok(Parsed::Rejected(path.display().to_string()))
    }
}

impl Runtime for Inert {
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    fn prepare(&self, _request: &Prepare) -> Result<Prepared> {
        Ok(Prepared::default())
    }

    fn start(&self) -> Result<()> {
        Ok(())
    }

    fn begin(&self, request: &Begin) -> Result<Begun> {
        let mut begun = Begun::default();
        begun.issued = request.grant.clone().unwrap_or_default();
        Ok(begun)
    }

    fn end(&self, request: &End) -> Result<Ended> {
        let mut ended = Ended::default();
        ended.delivered = Some(request.report.clone());
        Ok(ended)
    }
}
