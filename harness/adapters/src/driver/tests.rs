//! The scripted model and the mail, against a stand-in agent on loopback.

use std::{
    io::{BufRead, BufReader},
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use scopecheck_harness::adapter::Error;
use serde_json::{Value, json};
use ureq::{Agent, Body, http::Response};

use super::{Bell, Feed, Request, Stage, Turn, process};

fn stage() -> Stage<String> {
    Stage::open(Bell::new(Duration::from_secs(30))).unwrap()
}

fn agent() -> Agent {
    let config = Agent::config_builder().http_status_as_error(false);
    config.proxy(None).build().into()
}

fn url(stage: &Stage<String>, path: &str) -> String {
    format!("http://127.0.0.1:{}{path}", stage.port)
}

/// Sends a request from another thread, as an agent that then waits for the model.
fn send(stage: &Stage<String>, path: &str, body: Value) -> JoinHandle<Response<Body>> {
    let request = agent().post(url(stage, path));
    let request = request.header("authorization", "Bearer made-up");
    let request = request.content_type("application/json");
    thread::spawn(move || request.send(body.to_string()).unwrap())
}

fn ask(stage: &Stage<String>, messages: Value, stream: bool) -> JoinHandle<Response<Body>> {
    let tools = json!([{"type": "function", "function": {"name": "shell"}}]);
    let body = json!({"messages": messages, "tools": tools, "stream": stream});
    send(stage, "/v1/chat/completions", body)
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn answer(asked: JoinHandle<Response<Body>>) -> Value {
    let body = asked.join().unwrap().body_mut().read_to_string().unwrap();
    serde_json::from_str::<Value>(&body).unwrap()["choices"][0]["message"].take()
}

fn held(stage: &Stage<String>, turn: &Turn) -> Arc<Request> {
    stage.bell.wait("a request", || Ok(turn.held())).unwrap()
}

#[test]
fn turns_are_held_apart_and_stepped_in_any_order() {
    let stage = stage();
    let (first, second) = (stage.model.expect("one"), stage.model.expect("two"));
    let asked_first = ask(&stage, json!([user("turn one")]), false);
    let asked_second = ask(&stage, json!([user("turn one"), user("turn two")]), false);
    let request = held(&stage, &second);
    assert!(request.offers("shell") && !request.offers("browser"));
    assert!(request.raw.contains("authorization: Bearer made-up\r\n"));

    second.call("shell", json!({"command": "true"})).unwrap();
    let call = answer(asked_second)["tool_calls"][0].take();
    assert_eq!(call["function"]["arguments"], r#"{"command":"true"}"#);
    assert!(second.held().is_none() && !asked_first.is_finished());

    let result = json!({"role": "tool", "tool_call_id": call["id"], "content": "it ran"});
    let _waiting = ask(&stage, json!([user("turn two"), result]), false);
    assert_eq!(held(&stage, &second).result(), "it ran");

    held(&stage, &first);
    first.say("bye").unwrap();
    assert_eq!(answer(asked_first)["content"], "bye");
}

#[test]
fn a_request_of_no_open_turn_is_answered_at_once() {
    let stage = stage();
    drop(stage.model.expect("ended"));
    let open = stage.model.expect("open");
    let side_job = json!({"messages": [user("a title for: open")]});
    for asked in [
        ask(&stage, json!([user("unknown")]), false),
        ask(&stage, json!([user("open"), user("ended")]), false),
        send(&stage, "/v1/chat/completions", side_job),
    ] {
        assert!(answer(asked)["content"].is_string());
    }
    assert!(open.held().is_none());
    assert!(matches!(open.say("anyone?"), Err(Error::NotRun(_))));
}

#[test]
fn a_repeated_prompt_is_not_taken_for_a_tools_result() {
    let stage = stage();
    let turn = stage.model.expect("go");
    let asked = ask(&stage, json!([user("go")]), false);
    held(&stage, &turn);
    turn.call("shell", json!({})).unwrap();
    answer(asked);
    assert!(answer(ask(&stage, json!([user("go")]), false))["content"].is_string());
    assert!(turn.held().is_none());
}

#[test]
fn each_piece_of_a_streamed_answer_arrives_before_the_next_is_sent() {
    let stage = stage();
    let turn = stage.model.expect("go");
    let asked = ask(&stage, json!([user("go")]), true);
    held(&stage, &turn);
    let words = turn.speak().unwrap();
    let body = asked.join().unwrap().into_body().into_reader();
    let lines = BufReader::new(body).lines().map(Result::unwrap);
    let mut events = lines.filter(|line| !line.is_empty());
    for piece in ["gh", "p_\n1"] {
        words.send(piece.to_owned()).unwrap();
        let event: Value = serde_json::from_str(&events.next().unwrap()["data: ".len()..]).unwrap();
        assert_eq!(event["choices"][0]["delta"]["content"], piece);
    }
    drop(words);
    assert_eq!(events.last().unwrap(), "data: [DONE]");
}

#[test]
fn a_rejected_request_gets_an_error_that_is_not_worth_retrying() {
    let stage = stage();
    let turn = stage.model.expect("go");
    let asked = ask(&stage, json!([user("go")]), true);
    held(&stage, &turn);
    turn.reject().unwrap();
    assert_eq!(asked.join().unwrap().status(), 400);
}

#[test]
fn orders_go_to_their_own_helper_and_reports_keep_their_order() {
    let stage = stage();
    stage.mail.order("other", json!("not yours"));
    let fetch = agent().get(url(&stage, "/orders/mine"));
    let fetched = thread::spawn(move || fetch.call().unwrap().body_mut().read_to_string());
    stage.mail.order("mine", json!("yours"));
    assert_eq!(fetched.join().unwrap().unwrap(), r#""yours""#);

    stage.mail.report("old".to_owned());
    let cursor = stage.mail.cursor();
    for report in ["a", "b"] {
        send(&stage, "/reports", json!(report)).join().unwrap();
    }
    assert_eq!(stage.mail.since(cursor, |r| Some(r.clone())), ["a", "b"]);
}

#[test]
fn a_wait_that_runs_out_says_what_it_was_for() {
    let error = Bell::new(Duration::ZERO).wait("a sign", || Ok(None::<()>));
    assert!(matches!(error, Err(Error::NotRun(why)) if why.contains("waiting for a sign")));
}

#[test]
fn a_feed_knows_when_its_child_has_taken_more_than_a_pipe_holds() {
    let dir = tempfile::tempdir().unwrap();
    let (pipe, copy) = (dir.path().join("pipe"), dir.path().join("copy"));
    let mut feed = Feed::create(&pipe).unwrap();
    let text = "0123456789".repeat(20_000);
    let mut rest = text.as_bytes();
    assert!(!feed.offer(&mut rest).unwrap());

    let child =
        process::Logged::spawn(std::process::Command::new("cat").arg(&pipe), &copy).unwrap();
    let bell = Bell::new(Duration::from_secs(30));
    bell.wait("the text", || Ok(feed.offer(&mut rest)?.then_some(())))
        .unwrap();
    drop(feed);
    bell.wait("its exit", || Ok(child.has_succeeded().then_some(())))
        .unwrap();
    assert!(process::text_from(&copy, 0) == text);
}
