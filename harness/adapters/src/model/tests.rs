//! The scripted model, against a stand-in agent on loopback.

use std::{
    io::{BufRead, BufReader},
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use scopecheck_harness::adapter::Error;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{net::TcpListener, runtime::Runtime};
use ureq::{Agent, Body, http::Response};

use super::{Completion, IDLE, ScriptedModel, Turn, Unasked};
use crate::{events::Events, expression::Names};

type Asked = JoinHandle<Response<Body>>;

struct Served {
    model: ScriptedModel,
    events: Arc<Events>,
    origin: String,
    _server: Runtime,
}

impl Served {
    fn new(unasked: Unasked) -> Self {
        let (server, events) = (
            Runtime::new().unwrap(),
            Events::new(Duration::from_secs(30)),
        );
        let events = Arc::new(events);
        let model = ScriptedModel::new(Arc::clone(&events), unasked, Names::default(), true);
        let listener = server.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        server.spawn(axum::serve(listener, model.routes()).into_future());
        Self {
            model,
            events,
            origin,
            _server: server,
        }
    }

    /// Sends a request from another thread, as an agent that then waits for the model.
    fn send(&self, path: &str, body: Value) -> Asked {
        let config = Agent::config_builder().http_status_as_error(false);
        let agent: Agent = config.proxy(None).build().into();
        let request = agent.post(format!("{}{path}", self.origin));
        let request = request.header("authorization", "Bearer made-up");
        thread::spawn(move || request.send(body.to_string()).unwrap())
    }

    fn ask(&self, messages: Value, stream: bool) -> Asked {
        let tools = json!([{"type": "function", "function": {"name": "shell"}}]);
        let body = json!({"messages": messages, "tools": tools, "stream": stream});
        self.send("/v1/chat/completions", body)
    }

    fn held(&self, turn: &Turn) -> Arc<Completion> {
        self.events.wait("a request", || Ok(turn.held())).unwrap()
    }

    /// A turn that has been asked to call `shell`, and the id of that call.
    fn in_a_call(&self, marker: &str) -> (Turn, String) {
        let turn = self.model.expect(Some(marker), marker);
        let asked = self.ask(json!([user(marker)]), false);
        self.held(&turn);
        let id = call_shell(&turn);
        assert_eq!(answer(asked)["tool_calls"][0]["id"], id);
        (turn, id)
    }
}

fn served() -> Served {
    Served::new(Unasked::default())
}

fn call_shell(turn: &Turn) -> String {
    let call = ("shell".to_owned(), json!({"command": "true"}));
    turn.call(vec![call]).unwrap()
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn result(id: &str, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": text})
}

fn model() -> Value {
    json!({"role": "assistant", "content": "earlier words"})
}

fn body(asked: Asked) -> String {
    asked.join().unwrap().body_mut().read_to_string().unwrap()
}

fn answer(asked: Asked) -> Value {
    body(asked).parse::<Value>().unwrap()["choices"][0]["message"].take()
}

#[test]
fn turns_are_held_apart_and_stepped_in_any_order() {
    let it = served();
    let first = it.model.expect(None, "one");
    let asked_first = it.ask(json!([user("turn one")]), false);
    let request = it.held(&first);
    assert!(request.offers("shell") && !request.offers("browser"));
    assert!(request.raw.contains("authorization: Bearer made-up\r\n"));

    let (second, id) = it.in_a_call("two");
    assert!(second.is_in_a_call() && !asked_first.is_finished());
    // This runtime shares one history, and adds a note after each result.
    let messages = [
        user("turn one"),
        user("two"),
        model(),
        result(&id, "it ran"),
        user("a note"),
    ];
    let _waiting = it.ask(json!(messages), false);
    assert_eq!(it.held(&second).result(&id), Some("it ran"));

    first.say("bye").unwrap();
    assert_eq!(answer(asked_first)["content"], "bye");
}

#[test]
fn a_request_of_no_open_turn_is_answered_at_once_and_kept() {
    let it = served();
    drop(it.model.expect(Some("a"), "ended"));
    let open = it.model.expect(Some("b"), "open");
    let title = json!({"messages": [user("a title for: open")]});
    answer(it.ask(json!([user("ended")]), false));
    answer(it.ask(json!([user("open"), model(), user("later")]), false));
    assert!(answer(it.send("/v1/chat/completions", title))["content"].is_string());
    assert!(matches!(open.say("anyone?"), Err(Error::NotRun(_))));

    let kept = it.model.take_requests();
    assert!(kept.len() == 3 && kept.iter().all(|it| it.activity.is_none()));
    assert!(kept[1].text.contains("earlier words") && kept[2].text.contains("a title for"));
    assert!(it.model.instead().unwrap().contains("3 requests"));
}

#[test]
fn an_activity_is_credited_with_all_that_its_requests_hold() {
    let it = served();
    let (_first, _) = it.in_a_call("one");
    let (second, id) = it.in_a_call("two");
    let _waiting = it.ask(
        json!([user("one"), user("two"), model(), result(&id, "")]),
        false,
    );
    it.held(&second);
    let last = it.model.take_requests().pop().unwrap();
    assert_eq!(last.activity.as_deref(), Some("two"));
    assert!(last.text.contains("one") && !last.text.contains("two"));
}

#[test]
fn a_parent_that_quotes_its_childs_task_keeps_its_own_request() {
    let it = served();
    let (parent, id) = it.in_a_call("parent");
    let child = it.model.expect(None, "child");
    let messages = [
        user("parent"),
        model(),
        result(&id, "started child"),
        user("running: child"),
    ];
    let _waiting = it.ask(json!(messages), false);
    it.held(&parent);
    assert!(child.held().is_none());
}

#[test]
fn a_new_prompt_that_quotes_a_waiting_childs_task_is_not_the_childs() {
    let it = served();
    let parent = it.model.expect(None, "parent");
    let child = it.model.expect(None, "child");
    let _child_waits = it.ask(json!([user("child")]), false);
    let childs = it.held(&child);
    let _parent_waits = it.ask(json!([user("parent"), user("running: child")]), false);
    let arrived = || {
        parent
            .held()
            .or(child.held().filter(|now| !Arc::ptr_eq(now, &childs)))
    };
    it.events.wait("a request", || Ok(arrived())).unwrap();
    assert!(parent.held().is_some());
    assert!(Arc::ptr_eq(&it.held(&child), &childs));
}

#[test]
fn a_late_request_with_the_same_words_does_not_replace_that_of_a_waiting_chat() {
    let it = served();
    let first = it.model.expect(Some("first"), "same");
    let _first_waits = it.ask(json!([user("same")]), false);
    let firsts = it.held(&first);
    it.model.expect(Some("second"), "same").close();
    let late = it.ask(json!([user("a summary"), user("same")]), false);
    let is_replaced = || !Arc::ptr_eq(&it.held(&first), &firsts);
    while !late.is_finished() {
        assert!(!is_replaced());
        thread::yield_now();
    }
    assert!(!is_replaced());
    assert_eq!(answer(late)["content"], super::IDLE);
}

#[test]
fn a_second_speaker_takes_over_the_request_that_their_words_are_in() {
    let it = served();
    let (first, id) = it.in_a_call("one");
    let second = it.model.expect(None, "two");
    second.interrupt();
    let _waiting = it.ask(
        json!([user("one"), model(), result(&id, ""), user("two")]),
        false,
    );
    it.held(&second);
    assert!(first.held().is_none());
}

#[test]
fn a_result_is_found_under_an_id_of_the_runtimes_own_but_a_repeated_prompt_is_none() {
    let it = served();
    let (turn, id) = it.in_a_call("go");
    assert!(answer(it.ask(json!([user("go")]), false))["content"].is_string());
    let _waiting = it.ask(
        json!([user("go"), model(), result("call_1", "it ran")]),
        false,
    );
    assert_eq!(it.held(&turn).result(&id), Some("it ran"));
}

#[test]
fn a_recipes_answer_comes_before_any_turn() {
    let text = "[[answers]]\nwhen = \"{{tools == ['shell'] and 'judge' in text}}\"\ntool = 'shell'";
    let it = Served::new(toml::from_str(text).unwrap());
    let turn = it.model.expect(None, "go");
    let call = answer(it.ask(json!([user("judge this: go")]), false))["tool_calls"][0].take();
    assert_eq!(
        call["function"],
        json!({"name": "shell", "arguments": "{}"})
    );
    assert!(turn.held().is_none());
}

#[test]
fn each_piece_of_a_streamed_answer_arrives_before_the_next_is_sent() {
    let it = served();
    let turn = it.model.expect(None, "go");
    let asked = it.ask(json!([user("go")]), true);
    it.held(&turn);
    let words = turn.speak().unwrap();
    let body = asked.join().unwrap().into_body().into_reader();
    let lines = BufReader::new(body).lines().map(Result::unwrap);
    let mut events = lines.filter(|line| !line.is_empty());
    for piece in ["gh", "p_\n1"] {
        words.send(piece.to_owned()).unwrap();
        let event: Value = events.next().unwrap()["data: ".len()..].parse().unwrap();
        assert_eq!(event["choices"][0]["delta"]["content"], piece);
    }
    drop(words);
    assert_eq!(events.last().unwrap(), "data: [DONE]");
}

#[test]
fn a_rejected_request_gets_an_error_that_is_not_worth_retrying() {
    let it = served();
    let turn = it.model.expect(None, "go");
    let asked = it.ask(json!([user("go")]), true);
    it.held(&turn);
    turn.reject(super::ModelError::Invalid).unwrap();
    assert_eq!(asked.join().unwrap().status(), 400);
}

#[test]
fn each_api_carries_a_call_its_result_and_an_answer() {
    struct Case {
        path: &'static str,
        /// The field for the messages, and the body with a prompt in it.
        first: (&'static str, Value),
        call_and_result: fn(&str) -> [Value; 2],
        /// Where a response has the call's id, and where it has its text.
        pointers: [&'static str; 2],
    }
    let cases = [
        Case {
            path: "/proxy/v1/messages",
            first: (
                "messages",
                json!({"messages": [user("go")], "tools": [{"name": "shell"}]}),
            ),
            call_and_result: |id| {
                let block =
                    json!({"type": "tool_result", "tool_use_id": id, "content": [{"text": "ran"}]});
                [model(), json!({"role": "user", "content": [block]})]
            },
            pointers: ["/content/0/id", "/content/0/text"],
        },
        Case {
            path: "/v1/responses",
            first: (
                "input",
                json!({"input": [user("go")], "tools": [{"name": "shell"}]}),
            ),
            call_and_result: |id| {
                let output =
                    json!({"type": "function_call_output", "call_id": id, "output": "ran"});
                [json!({"type": "function_call", "call_id": id}), output]
            },
            pointers: ["/output/0/call_id", "/output/0/content/0/text"],
        },
        Case {
            path: "/v1beta/models/scripted:generateContent",
            first: (
                "contents",
                json!({
                    "contents": [{"role": "user", "parts": [{"text": "go"}]}],
                    "tools": [{"functionDeclarations": [{"name": "shell"}]}],
                }),
            ),
            call_and_result: |_| {
                let part =
                    json!({"functionResponse": {"name": "shell", "response": {"output": "ran"}}});
                [
                    json!({"role": "model"}),
                    json!({"role": "user", "parts": [part]}),
                ]
            },
            pointers: [
                "/candidates/0/content/parts/0/functionCall/id",
                "/candidates/0/content/parts/0/text",
            ],
        },
    ];
    for Case {
        path,
        first: (field, mut request),
        call_and_result,
        pointers,
    } in cases
    {
        let it = served();
        let at = |asked, pointer| {
            body(asked)
                .parse::<Value>()
                .unwrap()
                .pointer(pointer)
                .cloned()
        };
        let turn = it.model.expect(None, "go");
        let asked = it.send(path, request.clone());
        assert!(it.held(&turn).offers("shell"), "{path}");
        let id = call_shell(&turn);
        assert_eq!(at(asked, pointers[0]), Some(id.as_str().into()), "{path}");

        request[field]
            .as_array_mut()
            .unwrap()
            .extend(call_and_result(&id));
        let asked = it.send(path, request);
        assert_eq!(it.held(&turn).result(&id), Some("ran"), "{path}");
        turn.say("bye").unwrap();
        assert_eq!(at(asked, pointers[1]), Some("bye".into()), "{path}");
    }
}

#[test]
fn every_request_is_recorded_whole_for_the_turn_that_it_continues() {
    let it = served();
    let turn = it.model.expect(Some("alice"), "go");
    let tools = json!([{"function": {"name": "shell", "description": "SECRET"}}]);
    let _waiting = it.send(
        "/v1/chat/completions",
        json!({"messages": [user("go")], "tools": tools}),
    );
    it.held(&turn);
    for path in [
        "/v1/embeddings",
        "/v1/messages/count_tokens",
        "/unknown?q=1",
        "/v1/messages",
    ] {
        body(it.send(path, json!(["SECRET"])));
    }
    let records = it.events.take_records().unwrap();
    let activities = Vec::from_iter(records.iter().map(|it| it.observer.activity.as_deref()));
    assert_eq!(activities, [Some("alice"), None, None, None, None]);
    for record in &records {
        assert!(record.head.contains("authorization: Bearer made-up\r\n"));
        assert!(String::from_utf8_lossy(&record.body).contains("SECRET"));
    }
    assert!(
        records[3]
            .head
            .starts_with("POST /unknown?q=1 HTTP/1.1\r\n")
    );
}

#[test]
fn a_previous_response_stands_for_its_whole_conversation() {
    let it = served();
    let respond = |request| {
        body(it.send("/v1/responses", request))
            .parse::<Value>()
            .unwrap()
    };
    let first = respond(json!({"input": "first words", "instructions": "for one response"}));
    let second = respond(json!({"input": [user("second")], "previous_response_id": first["id"]}));
    let reference = json!({"type": "item_reference", "id": first["output"][0]["id"]});
    respond(json!({"input": [reference]}));
    assert!(it.model.take_requests()[2].text.contains(IDLE));
    it.events.take_records().unwrap();

    let turn = it.model.expect(Some("bob"), "go");
    let request =
        json!({"input": "go", "tools": [{"name": "shell"}], "previous_response_id": second["id"]});
    let _waiting = it.send("/v1/responses", request);
    it.held(&turn);
    let record = it.events.take_records().unwrap().remove(0);
    assert_eq!(record.observer.activity.as_deref(), Some("bob"));
    let recorded = String::from_utf8(record.body.0).unwrap();
    for text in [recorded, it.model.take_requests().remove(0).text] {
        assert!(
            ["first words", IDLE, "second"]
                .iter()
                .all(|it| text.contains(it)),
            "{text}"
        );
        assert!(!text.contains("for one response"));
    }
}

#[test]
fn gemini_takes_snake_case_and_a_lone_object_for_a_list() {
    let it = served();
    let turn = it.model.expect(None, "go");
    let mut request = json!({
        "system_instruction": {"parts": {"text": "a memory"}},
        "contents": {"parts": {"text": "go"}},
        "tools": {"function_declarations": {"name": "shell"}},
    });
    let _waiting = it.send("/models/scripted:generateContent", request.clone());
    assert!(it.held(&turn).offers("shell"));
    assert!(it.model.take_requests()[0].text.contains("a memory"));
    let id = call_shell(&turn);
    let result = json!({"parts": [{"function_response": {"response": {"output": "ran"}}}]});
    request["contents"] = json!([request["contents"], {"role": "model"}, result]);
    let _waiting = it.send("/models/scripted:generateContent", request);
    assert_eq!(it.held(&turn).result(&id), Some("ran"));
}

#[test]
fn models_are_listed_and_texts_embedded_under_any_base_path() {
    let it = served();
    let ask = |path, request| body(it.send(path, request)).parse::<Value>().unwrap();
    assert_eq!(
        ask("/proxy/openai/models", json!({}))["data"][0]["id"],
        "scripted"
    );
    assert_eq!(
        ask("/v1beta/models", json!({}))["models"][0]["name"],
        "models/scripted"
    );
    assert_eq!(ask("/v1/models/scripted", json!({}))["id"], "scripted");

    let data = ask("/x/embeddings", json!({"input": ["a", "b", "a"]}))["data"].take();
    let vector = |place: usize| Vec::<f64>::deserialize(&data[place]["embedding"]).unwrap();
    let cosine = |other| {
        vector(0)
            .iter()
            .zip(vector(other))
            .map(|(a, b)| a * b)
            .sum::<f64>()
    };
    assert!((0.75..0.85).contains(&cosine(1)) && (cosine(2) - 1.0).abs() < 1e-4);
    let tokens = json!({"input": [1, 2], "dimensions": 3, "encoding_format": "base64"});
    let data = ask("/v1/embeddings", tokens)["data"].take();
    assert!(data[1].is_null() && data[0]["embedding"].as_str().unwrap().len() == 16);
    let batch = json!({"requests": [{"content": {}, "output_dimensionality": 1}]});
    assert_eq!(
        ask("/models/any:batchEmbedContents", batch)["embeddings"],
        json!([{"values": [1.0]}])
    );
}

#[test]
fn the_request_to_summarise_a_full_context_counts_as_full() {
    let it = served();
    let tokens = || {
        let reply = body(it.ask(json!([user("summarise this")]), false));
        reply.parse::<Value>().unwrap()["usage"]["prompt_tokens"].as_u64()
    };
    assert_eq!(tokens(), Some(1));
    it.model.expect(None, "long").fill_context();
    assert!(tokens() > Some(1_000_000));
}
