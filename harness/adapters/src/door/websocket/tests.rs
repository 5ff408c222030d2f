use std::{io::Write, net::TcpStream, thread};

use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

use crate::door::{
    Choice,
    test_support::{Opened, listen},
};

fn send(socket: &mut WebSocket<TcpStream>, frame: &Value) {
    socket.send(Message::text(frame.to_string())).unwrap();
}

fn receive(socket: &mut WebSocket<TcpStream>) -> Option<Value> {
    serde_json::from_str(socket.read().ok()?.to_text().ok()?).ok()
}

/// A runtime that greets with a challenge, and then sends back each frame's `echo`.
fn echo_server() -> u16 {
    let (listener, port) = listen();
    let serve = |stream| {
        let mut socket = tungstenite::accept(stream).unwrap();
        send(&mut socket, &json!({"challenge": 7, "type": "hello"}));
        if receive(&mut socket) != Some(json!({"proof": 7})) {
            return send(&mut socket, &json!("wrong proof"));
        }
        send(&mut socket, &json!({"type": "welcome"}));
        while let Some(frame) = receive(&mut socket) {
            send(&mut socket, &frame["echo"]);
        }
    };
    thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|s| drop(thread::spawn(move || serve(s))))
    });
    port
}

const CLIENT: &str = r#"
    [websocket]
    url = "ws://127.0.0.1:{{port}}/?user={{user}}"
    greeting = [{ expect.type = "hello" }, { send.proof = "{{event.challenge}}", expect.type = "welcome" }]
    say.echo = { type = "text", to = "{{text}}", text = "from {{chat}}" }
    answer.echo = { type = "text", text = "{{choice}} {{id}}" }
    cancel.echo.type = "end"
    events = [
      { when = "{{event.type == 'text'}}", chat = "{{event.to}}", text = "{{event.text}}" },
      { when = "{{event.type == 'ask'}}", chat = "a", prompt = "{{event.id}}" },
      { when = "{{event.type == 'end'}}", ends_turn = true },
    ]
"#;

#[test]
fn a_client_greets_speaks_answers_and_cancels() {
    let mut open = Opened::new(CLIENT, echo_server());
    assert!(open.door.is_ready("main").unwrap() && open.door.reports_turn_end());
    let ask = json!({"send": {"echo": {"type": "ask", "id": 4}}, "expect": {"type": "ask"}});
    assert_eq!(open.door.request(&ask, None).unwrap()["id"], 4);
    let (chat, prompt) = (open.chat("a", "ann"), open.prompt());
    open.door.say(&chat, "m1", "a").unwrap();
    open.door.answer(&chat, &prompt, Choice::Always).unwrap();
    open.door.cancel(&chat).unwrap();
    let lines = [open.line(), open.line(), open.line()];
    assert_eq!(lines, ["a chat: from a", "a chat: always 4", "a ended: "]);
}

#[test]
fn a_frame_for_one_chat_on_anothers_connection_reaches_that_other() {
    let mut open = Opened::new(CLIENT, echo_server());
    open.door.say(&open.chat("a", "ann"), "m1", "a").unwrap();
    assert_eq!(open.line(), "a chat: from a");
    open.door.say(&open.chat("b", "bob"), "m2", "a").unwrap();
    assert_eq!(open.line(), "b chat: from b");
    assert_eq!(open.observers_of("from "), ["a/ann/", "b/bob/"]);
}

#[test]
fn a_failed_greeting_quotes_the_last_frame() {
    let open = Opened::new(&CLIENT.replace("event.challenge", "8"), echo_server());
    let error = open.door.is_ready("main").unwrap_err().to_string();
    assert!(error.ends_with(r#"its last was "wrong proof""#), "{error}");
}

#[test]
fn a_server_takes_the_runtimes_connection_and_acknowledges() {
    let settings = r#"
        [websocket]
        listen = "{{port}}"
        address = "{{chat}}@g"
        say = { from = "{{address}}", text = "{{text}}" }
        events = [{ chat = "{{event.to}}", text = "{{event.text}}", reply.ack = "{{event.n}}" }]
    "#;
    let port = listen().1;
    let mut open = Opened::new(settings, port);
    assert!(!open.door.is_ready("main").unwrap() && !open.door.reports_turn_end());
    let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let (mut runtime, _) = tungstenite::client("ws://127.0.0.1/", stream).unwrap();
    for chat in ["a", "b"] {
        open.door.say(&open.chat(chat, "ann"), "m", "hi").unwrap();
        assert_eq!(receive(&mut runtime).unwrap()["from"], format!("{chat}@g"));
    }
    for (to, line) in [("a@g", "a chat: yes"), ("nobody@g", "nobody@g chat: yes")] {
        send(&mut runtime, &json!({"to": to, "text": "yes", "n": 1}));
        assert_eq!(receive(&mut runtime), Some(json!({"ack": 1})));
        assert_eq!(open.line(), line);
    }
}

#[test]
fn a_request_goes_in_the_recipes_envelope_and_its_error_is_reported() {
    let envelope = r#"
        request.send.echo = { id = "{{message}}", outcome = "{{request}}" }
        request.expect.id = "{{message}}"
        request.error = "{{event.outcome.error}}"
    "#;
    let door = Opened::new(&format!("{CLIENT}{envelope}"), echo_server()).door;
    assert_eq!(
        door.request(&json!({"n": 1}), None).unwrap()["outcome"]["n"],
        1
    );
    let error = door
        .request(&json!({"error": "busy"}), None)
        .unwrap_err()
        .to_string();
    assert!(error.ends_with(r#"the error "busy""#), "{error}");
}

#[test]
fn on_a_shared_connection_a_frame_reaches_its_addressee_or_whoever_asked_for_it() {
    let mut open = Opened::new(&CLIENT.replace("{{user}}", "all"), echo_server());
    let chat = open.chat("a", "ann");
    open.door.say(&chat, "m1", "a").unwrap();
    open.line();
    for echo in [json!({"to": "a"}), json!({"user": "ann"}), json!({})] {
        let echo = json!({"unknown": "SECRET", "to": echo["to"], "user": echo["user"]});
        let request = json!({"send": {"echo": echo}, "expect": {"unknown": "SECRET"}});
        open.door.request(&request, Some(&chat)).unwrap();
    }
    assert_eq!(open.observers_of("SECRET"), ["a//", "a/ann/main", "//"]);
}

#[test]
fn a_malformed_frame_spoils_the_record() {
    let port = listen().1;
    let open = Opened::new("websocket.listen = '{{port}}'", port);
    let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let (mut runtime, _) = tungstenite::client("ws://127.0.0.1/", stream).unwrap();
    // A text frame, masked with zeros, whose one byte is not UTF-8.
    runtime
        .get_mut()
        .write_all(b"\x81\x81\0\0\0\0\xe9")
        .unwrap();
    let error = open.context.events.wait("an error", || Ok(None::<()>));
    assert!(
        error
            .unwrap_err()
            .to_string()
            .contains("could not read a WebSocket frame")
    );
}
