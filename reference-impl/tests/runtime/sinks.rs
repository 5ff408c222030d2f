use scopecheck_reference::{Job, sink::Sink};

use crate::Fixture;

/// What the deltas show of `text`, which is the same however it is cut in two.
fn streamed(fixture: &Fixture, text: &str) -> String {
    let show = |(head, tail)| -> String {
        let chat = fixture.chat("ana");
        let events = chat.outlet().subscribe();
        let mut reply = chat.outlet().reply();
        reply.push(head);
        reply.push(tail);
        reply.close();
        events.try_iter().map(|event| event.text).collect()
    };
    let whole = show((text, ""));
    for (cut, _) in text.char_indices() {
        assert_eq!(show(text.split_at(cut)), whole, "cut at {cut}");
    }
    whole
}

#[test]
fn text_is_masked_the_same_at_every_cut() {
    let fixture = Fixture::new(
        "TOKEN=file-Hunter2\nPORT=8080\nTERMINAL_IMAGE=my-own-image",
        "",
    );
    let token = format!("ghp_{}", "Ab3".repeat(12));
    let cases = [
        ("a file-Hunter2, launch-Hunter2", "a [MASKED], [MASKED]"),
        ("8080 my-own-image 日本 g", "8080 my-own-image 日本 g"),
        ("\x1b[1;31mfile-\x1b(B\x1b[mHunter2!", "[MASKED]!"),
        ("\x1b]0;title\x07a \x1b]8;;url\x1b\\b", "a b"),
        ("\x1b]never closed\nnext", "\nnext"),
        (&format!("ghp_{token}."), "ghp_[TOKEN]."),
        ("ghp_short", "ghp_short"),
    ];
    for (text, shown) in cases {
        assert_eq!(streamed(&fixture, text), shown);
    }
}

#[test]
fn a_known_secret_is_masked_before_a_shape_can_eat_its_start() {
    let secret = format!("ghp_{}-and-its-tail", "Ab3".repeat(12));
    let fixture = Fixture::new(&format!("TOKEN={secret}"), "");
    assert_eq!(streamed(&fixture, &secret), "[MASKED]");
}

#[tokio::test]
async fn an_open_stream_takes_late_secrets_and_cut_characters() {
    let fixture = Fixture::new("", "");
    let chat = fixture.chat("ana");
    let start = async { fixture.runtime.start(Job::background("cat")) };
    let mut cat = chat.enter(start).await.unwrap();
    cat.send(b"caf\xC3").await.unwrap();
    assert!(cat.printed(4).await);
    assert_eq!(cat.read(), "caf");

    chat.outlet().add_secret("late-Hunter2");
    cat.send(b"\xA9 late-Hunter2 \xFF").await.unwrap();
    assert_eq!(cat.wait().await.unwrap().output, "é [MASKED] \u{FFFD}");
}

#[test]
fn long_text_is_split_or_shortened_between_characters() {
    let text = "é".repeat(4001);
    let messages = Sink::Chat.fit(&text);
    assert_eq!((messages.len(), messages.concat()), (3, text.clone()));

    let half = "é".repeat(1000);
    assert_eq!(
        Sink::Log.fit(&text),
        [format!("{half}[4002 bytes omitted]{half}")]
    );
    assert_eq!(Sink::Log.fit(&half.repeat(2)), [half.repeat(2)]);
}

#[tokio::test]
async fn a_log_that_cannot_be_written_is_reported() {
    let fixture = Fixture::new("", "");
    std::fs::create_dir(fixture.runtime.launch().log_file()).unwrap();
    fixture.chat("ana").outlet().log("hello");
    let error = fixture.runtime.flush_log().await.unwrap_err();
    assert!(error.to_string().contains("agent.log"), "{error}");
}
