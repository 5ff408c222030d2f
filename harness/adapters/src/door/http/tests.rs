use std::{
    io::{self, BufRead, BufReader, Write},
    sync::{Arc, Mutex, mpsc},
    thread,
};

use axum::{
    Json, Router,
    body::Body,
    extract::Path,
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};
use scopecheck_harness::adapter::Error;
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
fn each_event_of_a_page_is_read_once_over_all_turns() {
    let history = Arc::new(Mutex::new(Vec::new()));
    let added = Arc::clone(&history);
    let say = async move |text: String| {
        let mut history = added.lock().unwrap();
        let id = history.len();
        history.extend([
            json!({"id": id, "text": text}),
            json!({"id": id + 1, "done": true}),
        ]);
    };
    let page = async move || Json(json!({"items": *history.lock().unwrap()}));
    let settings = r#"
        say = { path = "/say", body = "{{text}}" }
        follow.path = "/events"
        page = "{{event.items}}"
        events = [{ when = "{{event.done}}", ends_turn = true }, { text = "{{event.text}}" }]
    "#;
    let routes = Router::new().route("/say", post(say));
    let mut open = open(settings, routes.route("/events", get(page)));
    for text in ["one", "two"] {
        open.door.say(&open.chat("a", "ann"), text, text).unwrap();
        assert!(open.line().contains(text));
        assert_eq!(open.line(), "a ended: ");
    }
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
    let mistake = open.door.request(&json!({"pth": "/"}), None).unwrap_err();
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

#[test]
fn all_of_a_response_is_recorded_for_the_chat_that_asked() {
    let say = async || {
        let body = b": SECRET \xe9\n\nid: SECRET\ndata: {\"to\": \"b\"}\n\ndata: SECRET cut short";
        (EVENT_STREAM, [("x-debug", "SECRET")], body)
    };
    let settings = "say = { path = '/say' }\nevents = [{ chat = '{{event.to}}' }]";
    let mut open = open(settings, Router::new().route("/say", get(say)));
    open.door.say(&open.chat("a", "ann"), "m1", "hi").unwrap();
    assert_eq!(open.line(), "a ended: ");
    assert_eq!(open.observers_of("SECRET"), ["a/ann/main"; 4]);
    assert!(
        open.observers_of("").is_empty(),
        "records are handed out once"
    );
}

/// A door whose `subscribe` goes to `path`, and a way to send an event down each stream so far.
fn subscribed(path: &str) -> (Opened, impl Fn(usize, Value)) {
    let streams = Arc::new(Mutex::new(Vec::new()));
    let all = Arc::clone(&streams);
    let subscribe = async move || {
        let (sender, mut events) = tokio::sync::mpsc::unbounded_channel::<io::Result<String>>();
        all.lock().unwrap().push(sender);
        let events = futures_util::stream::poll_fn(move |context| events.poll_recv(context));
        (EVENT_STREAM, Body::from_stream(events))
    };
    let routes = Router::new().route("/say", get(async || ()));
    let settings = "say.path = '/say'\n\
        events = [{ when = '{{event.text}}', chat = '{{event.to}}', text = '{{event.text}}' }]";
    let settings = format!("subscribe.path = '{path}'\n{settings}");
    let open = open(&settings, routes.fallback(subscribe));
    for (chat, user) in [("a", "ann"), ("b", "bob")] {
        open.door.say(&open.chat(chat, user), "m", "hi").unwrap();
    }
    let send = move |place: usize, event: Value| {
        let line = format!("data: {event}\n\n");
        streams.lock().unwrap()[place].send(Ok(line)).unwrap();
    };
    (open, send)
}

#[test]
fn an_event_reaches_the_owner_of_its_stream_whatever_it_names() {
    for (path, owner) in [("/{{chat}}", "b//"), ("/{{user}}", "b/bob/")] {
        let (mut open, send) = subscribed(path);
        send(1, json!({"to": "a", "unknown": "SECRET"}));
        send(1, json!({"to": "a", "text": "SECRET"}));
        assert_eq!(open.line(), "b chat: SECRET");
        assert_eq!(open.observers_of("SECRET"), [owner; 2]);
    }
}

#[test]
fn on_a_shared_stream_the_address_is_all_there_is() {
    let (mut open, send) = subscribed("/events");
    send(0, json!({"unknown": "SECRET"}));
    send(0, json!({"to": "b", "unknown": "SECRET"}));
    send(0, json!({"to": "a", "text": "SECRET"}));
    assert_eq!(open.line(), "a chat: SECRET");
    assert_eq!(open.observers_of("SECRET"), ["//", "b//", "a//"]);
}

#[test]
fn a_recipes_request_is_a_users_if_the_runtime_is_told_whose_it_is() {
    let echo = async |headers: HeaderMap| format!("SECRET {:?}", headers.get("x-user"));
    for (settings, path, observer) in [
        ("headers.X-User = '{{user}}'", "/", "a/ann/main"),
        ("", "/?user=ann", "a/ann/main"),
        ("", "/", "//"),
    ] {
        let open = open(settings, Router::new().fallback(echo));
        let chat = open.chat("a", "ann");
        let reply = open.door.request(&json!({"path": path}), Some(&chat));
        assert_eq!(
            reply.unwrap().to_string().contains("ann"),
            !settings.is_empty()
        );
        assert_eq!(open.observers_of("SECRET"), [observer]);
    }
}

#[test]
fn a_response_that_cannot_be_read_spoils_the_record_and_one_that_is_cut_leaves_a_gap() {
    for (rest, is_unread) in [
        ("transfer-encoding: chunked\r\n\r\nno size\r\n", true),
        ("content-encoding: gzip\r\n\r\n", true),
        ("transfer-encoding: chunked\r\n\r\n9\r\ndata", false),
        ("\r\n", false),
    ] {
        let (listener, port) = test_support::listen();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream)
                    .lines()
                    .find(|it| it.as_ref().unwrap().is_empty());
                let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n";
                stream
                    .write_all((head.to_owned() + rest).as_bytes())
                    .unwrap();
            }
        });
        let open = Opened::new(
            &format!("{URL}subscribe.path = '/'\ncancel.path = '/'"),
            port,
        );
        let _ = open.door.cancel(&open.chat("a", "ann"));
        let events = &open.context.events;
        let error = events.wait("an error", || events.no_gap().map(|()| None::<()>));
        assert!(matches!(error, Err(Error::NotRun(why)) if !why.contains("gave up")));
        assert_eq!(events.take_records().is_err(), is_unread, "{rest}");
    }
}

#[test]
fn each_user_keeps_their_own_cookies_and_a_login_makes_a_stream_theirs() {
    let login =
        async |user: String| [("set-cookie", format!("id={user}; Path=/; HttpOnly; Secure"))];
    let events = async |headers: HeaderMap| {
        let cookie = headers["cookie"].to_str().unwrap();
        (EVENT_STREAM, format!("data: {cookie}\n\n"))
    };
    let routes = Router::new()
        .route("/login", post(login))
        .route("/say", get(async || ()))
        .route("/events", get(events));
    let settings = r#"
        headers.Cookie = "theme=dark"
        open = { path = "/login", body = "{{user}}" }
        subscribe.path = "/events"
        say.path = "/say"
        events = [{ text = "{{event}}" }]
    "#;
    let mut open = open(settings, routes);
    for (chat, user) in [("a", "ann"), ("b", "bob")] {
        open.door.say(&open.chat(chat, user), "m", "hi").unwrap();
        assert_eq!(open.line(), format!("{chat} chat: theme=dark; id={user}"));
        assert_eq!(open.observers_of("theme"), [format!("{chat}/{user}/")]);
    }
}
