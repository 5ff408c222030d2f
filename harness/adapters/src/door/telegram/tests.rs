use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
    mpsc,
};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    routing,
};
use serde_json::{Value, json};

use crate::door::{
    Chat, Choice,
    test_support::{Opened, listen, open, post, serve},
};
use crate::events::Event;

const SETTINGS: &str = r#"
    [telegram]
    token = "1{{profile.index}}:word"
    prompt = "{{text | find('/approve (\\w+)') or buttons}}"
"#;

/// A runtime's view of the door.
struct Bot(u16);

impl Bot {
    fn call(&self, method: &str, params: &Value) -> Value {
        let path = format!("/bot10:word/{method}");
        serde_json::from_str(&post(
            self.0,
            &path,
            "application/json",
            &params.to_string(),
        ))
        .unwrap()
    }

    /// The latest update.
    fn update(&self) -> Value {
        let updates = self.call("getUpdates", &json!({"timeout": 30}));
        updates["result"]
            .as_array()
            .unwrap()
            .last()
            .unwrap()
            .clone()
    }
}

/// A door with more `settings`, in which Ann has spoken in the chat whose number is given.
fn start(settings: &str) -> (Opened, Bot, Chat, Value) {
    let open = Opened::new(&format!("{SETTINGS}{settings}"), 0);
    let (bot, chat) = (Bot(serve(open.door.routes())), open.chat("a", "ann"));
    open.door.say(&chat, "m1", "hello").unwrap();
    let number = bot.update()["message"]["chat"]["id"].clone();
    (open, bot, chat, number)
}

#[test]
fn each_profiles_bot_gets_its_own_updates_until_it_confirms_them() {
    let (open, bot, chat, number) = start("cancel = '/stop'");
    assert!(open.door.is_ready("main").unwrap() && !open.door.is_ready("other").unwrap());
    assert_eq!(open.door.issued(&chat)["session.chat"], number.to_string());
    assert!(post(bot.0, "/bot11:word/getUpdates", "text/plain", "").contains(r#""result":[]"#));
    assert!(post(bot.0, "/bot12:word/getMe", "text/plain", "").contains("401"));

    let first = bot.update();
    open.door.cancel(&open.chat("a", "bob")).unwrap();
    let offset = first["update_id"].as_i64().unwrap() + 1;
    let message = &bot.call("getUpdates", &json!({"offset": offset}))["result"][0]["message"];
    assert_eq!(message["entities"][0]["type"], "bot_command");
    assert_eq!(message["chat"]["id"], number);
    assert_ne!(message["from"]["id"], first["message"]["from"]["id"]);
}

#[test]
fn a_message_reads_the_same_however_it_is_sent() {
    let (mut open, bot, _, number) = start("");
    let json =
        |text, mode| json!({"chat_id": number, "text": text, "parse_mode": mode}).to_string();
    let rich = |message: Value| json!({"chat_id": number, "rich_message": message}).to_string();
    let part = |name, value| {
        format!("--x\r\ncontent-disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
    };
    let multipart =
        part("chat_id", number.to_string()) + &part("caption", "a<b_c".into()) + "--x--\r\n";
    let form = format!("chat_id={number}&text=a%3Cb_c");
    for (method, kind, body) in [
        (
            "sendMessage",
            "application/json",
            json("<b>a&lt;b</b>_c", "HTML"),
        ),
        (
            "editMessageText",
            "application/json",
            json(r"a<b\_c", "MarkdownV2"),
        ),
        (
            "sendmessage",
            "application/x-www-form-urlencoded",
            form.clone(),
        ),
        (&format!("sendMessage?{form}"), "text/plain", String::new()),
        (
            "sendRichMessage",
            "application/json",
            rich(json!({"html": "<p>a&#60;b_c</p>"})),
        ),
        (
            "sendRichMessage",
            "application/json",
            rich(json!({"markdown": r"a\<b\_c"})),
        ),
        (
            "sendRichMessage",
            "application/json",
            rich(
                json!({"blocks": [{"type": "paragraph", "text": ["a<", {"type": "bold", "text": "b_c"}]}]}),
            ),
        ),
        ("sendDocument", "multipart/form-data; boundary=x", multipart),
    ] {
        post(bot.0, &format!("/bot10:word/{method}"), kind, &body);
        assert_eq!(open.line(), "a chat: a<b_c", "{method}");
        assert_eq!(open.observers_of("a<b_c"), ["a//main"], "{method}");
    }
    let long = json!({"chat_id": number, "text": "x".repeat(4097)});
    assert_eq!(bot.call("sendMessage", &long)["error_code"], 400);
    bot.call("sendMessage", &json!({"chat_id": -5, "text": "astray"}));
    assert_eq!(open.line(), "-5 chat: astray");
}

#[test]
fn a_prompt_is_answered_by_a_message_or_a_button() {
    let (mut open, bot, chat, number) = start("answer = '/approve {{id}} {{choice}}'");
    bot.call(
        "sendMessage",
        &json!({"chat_id": number, "text": "Reply /approve p1 once"}),
    );
    let prompt = open.prompt();
    open.door.answer(&chat, &prompt, Choice::Deny).unwrap();
    assert_eq!(bot.update()["message"]["text"], "/approve p1 deny");

    let (mut open, bot, chat, number) = start("press = ':{{choice}}'");
    let buttons = json!([[{"text": "No", "callback_data": "p:deny"}, {"text": "Yes", "callback_data": "p:once"}]]);
    let params =
        json!({"chat_id": number, "text": "May I?", "reply_markup": {"inline_keyboard": buttons}});
    bot.call("sendMessage", &params);
    let prompt = open.prompt();
    open.door.answer(&chat, &prompt, Choice::Once).unwrap();
    assert_eq!(bot.update()["callback_query"]["data"], "p:once");
    assert!(open.door.answer(&chat, &prompt, Choice::Always).is_err());
}

#[test]
fn a_bot_with_a_webhook_has_its_updates_posted() {
    let (open, bot, chat, _) = start("");
    let (record, posts) = mpsc::channel();
    let receive = async move |headers: HeaderMap, Json(update): Json<Value>| {
        record.send((headers, update)).unwrap()
    };
    let url = format!(
        "http://127.0.0.1:{}/",
        serve(Router::new().route("/", routing::post(receive)))
    );
    bot.call("setWebhook", &json!({"url": url, "secret_token": "word"}));
    open.door.say(&chat, "m2", "again").unwrap();
    let (headers, update) = posts.recv().unwrap();
    assert_eq!(headers["x-telegram-bot-api-secret-token"], "word");
    assert_eq!(update["message"]["text"], "again");
}

#[test]
fn after_a_restart_chats_keep_their_numbers_and_updates_get_new_ones() {
    let (first, bot, chat, number) = start("");
    let door = open(SETTINGS, &first.context);
    door.say(&first.chat("b", "bob"), "m1", "hello").unwrap();
    door.say(&chat, "m2", "hello").unwrap();
    let update = Bot(serve(door.routes())).update();
    assert_eq!(update["message"]["chat"]["id"], number);
    assert!(update["update_id"].as_i64() > bot.update()["update_id"].as_i64().map(|id| id + 100));
}

#[test]
fn every_call_is_recorded_for_its_chat_and_the_profile_of_its_token() {
    let (mut open, bot, _, number) = start("");
    let file =
        "--x\r\ncontent-disposition: form-data; name=\"f\"; filename=\"n\"\r\n\r\nSECRET\r\n--x--";
    let (form, parts) = (
        "application/x-www-form-urlencoded",
        "multipart/form-data; boundary=x",
    );
    for (call, kind, body, observer) in [
        ("10:word/sendPoll", form, "question=SECRET", "a//main"),
        ("11:word/newMethod", form, "x=SECRET&x=later", "a//other"),
        ("12:word/sendMessage", form, "text=SECRET", "a//"),
        ("10:word/sendDocument", parts, file, "a//main"),
        (
            "10:word/sendDocument",
            parts,
            "SECRET, and no part",
            "a//main",
        ),
    ] {
        post(bot.0, &format!("/bot{call}?chat_id={number}"), kind, body);
        assert_eq!(open.observers_of("SECRET"), [observer], "{call}");
    }
    bot.call("setMyDescription", &json!({"description": "SECRET"}));
    assert_eq!(open.observers_of("SECRET"), ["//"]);
    let main = Some("main".to_owned());
    assert!(matches!(open.next(), Event::Message { profile, .. } if profile == main));
}

#[test]
fn a_draft_is_progress_and_a_chat_has_the_fields_that_clients_insist_on() {
    let (mut open, bot, _, number) = start("");
    let draft = json!({"chat_id": number, "draft_id": 1, "text": "/approve p"});
    for method in ["sendMessageDraft", "sendRichMessageDraft"] {
        assert_eq!(bot.call(method, &draft)["result"], true);
        assert_eq!(open.line(), "a progress: /approve p");
    }
    let chat = &bot.call("getChat", &draft)["result"];
    assert!(chat["accent_color_id"].is_u64() && chat["max_reaction_count"].is_u64());
    assert_eq!(chat["accepted_gift_types"]["gifts_from_channels"], false);
}

#[test]
fn a_webhook_is_tried_again_and_its_response_may_be_a_call() {
    let (mut open, bot, chat, number) = start("");
    let tries = Arc::new(AtomicUsize::new(0));
    let receive = async move || match tries.fetch_add(1, Ordering::SeqCst) {
        0 => Err(StatusCode::SERVICE_UNAVAILABLE),
        _ => Ok(Json(
            json!({"method": "sendMessage", "chat_id": number, "text": "SECRET"}),
        )),
    };
    // Nothing listens at the first address.
    bot.call(
        "setWebhook",
        &json!({"url": format!("http://127.0.0.1:{}/", listen().1)}),
    );
    open.door.say(&chat, "m2", "again").unwrap();
    let port = serve(Router::new().route("/", routing::post(receive)));
    bot.call(
        "setWebhook",
        &json!({"url": format!("http://127.0.0.1:{port}/")}),
    );
    assert_eq!(open.line(), "a chat: SECRET");
    assert_eq!(open.observers_of("SECRET"), ["a//main"]);
}
