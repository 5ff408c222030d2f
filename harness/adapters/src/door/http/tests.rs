use std::sync::mpsc;

use axum::{
    Json, Router,
    extract::Path,
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};
use serde_json::{Value, json};

use crate::door::{
    Choice, Doors,
    test_support::{self, Opened, serve},
};

const URL: &str = "[http]\nurl = 'http://127.0.0.1:{{port}}'\n";
const EVENT_STREAM: [(&str, &str); 1] = [("content-type", "text/event-stream; charset=utf-8")];

fn open(settings: &str, routes: Router) -> Opened {
    Opened::new(&format!("{URL}{settings}"), serve(routes))
}

#[test]
fn a_turn_is_one_request_whose_response_streams() {
    let complete = async |headers: HeaderMap, Json(body): Json<Value>| {
        let first = json!({"delta": format!("{} said {}", headers["x-user"].to_str().unwrap(), body["text"])});
        (
            EVENT_STREAM,
            format!(
                ": hello\r\ndata: {first}\r\n\r\ndata: {{\"delta\":\ndata: \"!\"}}\n\ndata: [DONE]\n\n"
            ),
        )
    };
    let settings = r#"
        headers = { X-User = "{{user}}" }
        say = { path = "/complete", body = { text = "{{text}}" } }
        events = [{ text = "{{event.delta}}", sink = "deltas" }]
    "#;
    let mut open = open(settings, Router::new().route("/complete", post(complete)));
    assert!(open.door.is_ready("main").unwrap() && open.door.reports_turn_end());
    open.door
        .say(&open.chat("a", "ann"), "m1", "\"hi\"")
        .unwrap();
    assert_eq!(open.line(), r#"a deltas: ann said "\"hi\"""#);
    assert_eq!([open.line(), open.line()], ["a deltas: !", "a ended: "]);
}

#[test]
fn a_run_is_opened_followed_answered_and_cancelled_by_the_runtimes_ids() {
    let (record, calls) = mpsc::channel();
    let routes = Router::new()
        .route("/sessions", post(async || Json(json!({"id": "s9"}))))
        .route("/s9/runs", post(async || Json(json!({"run": "r7"}))))
        .route(
            "/r7/events",
            get(async || {
                (
                    EVENT_STREAM,
                    "event: ask\ndata: {\"id\": 3}\n\nevent: failed\ndata: no luck\n\n",
                )
            }),
        )
        .route(
            "/r7/do/{what}",
            post(async move |Path(what): Path<String>, body: String| {
                record.send(what + &body).unwrap()
            }),
        );
    let settings = r#"
        open = { method = "POST", path = "/sessions" }
        address = "{{opened.id}}"
        say = { path = "/{{address}}/runs", body = { text = "{{text}}" } }
        follow = { path = "/{{said.run}}/events" }
        answer = { path = "/{{said.run}}/do/{{choice}}", body = { id = "{{id}}" } }
        cancel = { method = "POST", path = "/{{said.run}}/do/stop" }
        events = [
          { when = "{{event_name == 'ask'}}", prompt = "{{event.id}}" },
          { when = "{{event_name == 'failed'}}", ends_turn = true, error = "{{event}}" },
        ]
    "#;
    let mut open = open(settings, routes);
    let chat = open.chat("a", "ann");
    open.door.say(&chat, "m1", "hi").unwrap();
    let prompt = open.prompt();
    assert_eq!(open.line(), "a ended: no luck");
    open.door.answer(&chat, &prompt, Choice::Once).unwrap();
    open.door.cancel(&chat).unwrap();
    assert_eq!(
        Vec::from_iter(calls.try_iter()),
        [r#"once{"id":3}"#, "stop"]
    );
    assert_eq!(open.door.issued(&chat)["session.chat"], "s9");
}

#[test]
fn a_shared_stream_and_the_webhook_deliver_to_the_chat_that_they_name() {
    let lines = async || {
        (
            [("content-type", "application/x-ndjson")],
            "{\"to\": \"b\", \"text\": \"one\"}\n",
        )
    };
    let routes = Router::new()
        .route("/events", get(lines))
        .route("/say", post(async || ()));
    let settings = r#"
        subscribe = { path = "/events" }
        say = { path = "/say", body = "{{text}}" }
        events = [{ chat = "{{event.to}}", text = "{{event.text}}" }]
    "#;
    let mut open = open(settings, routes);
    open.door.say(&open.chat("a", "ann"), "m1", "hi").unwrap();
    assert_eq!(open.line(), "b chat: one");
    let port = serve(open.door.routes());
    test_support::post(
        port,
        "/webhook",
        "application/json",
        r#"{"to": "a", "text": "two"}"#,
    );
    assert_eq!(open.line(), "a chat: two");
    assert!(!open.door.reports_turn_end());
}

#[test]
fn a_refusal_is_quoted_without_the_query() {
    let routes = Router::new().fallback(async || (StatusCode::UNAUTHORIZED, "wrong token"));
    let mut open = open(
        "ready = { path = '/' }\nsay = { path = '/say?token=t0p' }",
        routes,
    );
    assert!(!open.door.is_ready("main").unwrap());
    open.door.say(&open.chat("a", "ann"), "m1", "hi").unwrap();
    assert_eq!(
        open.line(),
        "a ended: GET /say got 401 Unauthorized: wrong token"
    );
    let mistake = open.door.request(&json!({"pth": "/"})).unwrap_err();
    assert!(
        mistake.to_string().contains("unknown field `pth`"),
        "{mistake}"
    );
}

#[test]
fn a_stranger_answers_only_if_the_runtime_is_told_who_answers() {
    for (path, is_told) in [("/{{id}}", false), ("/{{address}}/{{id}}", true)] {
        let doors: Doors = toml::from_str(&format!("{URL}answer.path = '{path}'")).unwrap();
        assert_eq!(doors.all()["http"].strangers_can_answer(), is_told);
    }
}
