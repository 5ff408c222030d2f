//! The scenario formats, and the oracles' own arithmetic.

use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{
    dotenv::{File, grammar},
    literal::show,
    redactor::{Encoding, Stream, forms},
    request::{Request, validity::Validity},
};
use crate::{
    Scenario,
    adapter::{redactor, runtime},
    file::Header,
    fuzz::{choices::Choices, generated::Generated},
    protocol::message::Parts,
    scenario::Body,
};

fn parts(sentinel: &str, text_only: bool) -> Parts {
    Parts {
        redactor: Some(redactor::Capabilities {
            sentinel: sentinel.to_owned(),
            min_length: if text_only { 5 } else { 1 },
            text_only,
            late_secrets: !text_only,
            encodings: Encoding::ALL.iter().map(Encoding::to_string).collect(),
            ..Default::default()
        }),
        dotenv: Some(Default::default()),
        runtime: Some(runtime::Capabilities {
            grant_keys: vec!["RUN_TOKEN".to_owned(), "RUN_URL".to_owned()],
            ..Default::default()
        }),
    }
}

fn generated<T: Generated>(parts: &Parts) -> impl Iterator<Item = T> {
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    (0..100).map(move |_| T::generate(&mut Choices::Random(&mut rng), parts))
}

fn round_trips<T: Generated>() {
    let parts = parts("[MASKED]", false);
    let header = Header {
        format: 1,
        title: "a \"title\"\n".to_owned(),
        source: Some("https://example.test/1".to_owned()),
        checks: T::PART,
    };
    for trial in generated::<T>(&parts) {
        let Some(&rule) = trial.rules().first() else {
            continue;
        };
        let case = trial.into_case(rule, &parts);
        let text = case.to_toml(&header);
        let read = Scenario::parse("saved", &text).unwrap();
        assert_eq!(read.title(), header.title);
        assert_eq!(read.body, Body::Component(case), "{text}");
    }
}

#[test]
fn generated_cases_read_back_as_they_were_saved() {
    round_trips::<Stream>();
    round_trips::<File>();
    round_trips::<Request>();
}

#[test]
fn generated_streams_keep_to_what_is_declared() {
    for (sentinel, text_only) in [
        ("[MASKED]", true),
        ("***", false),
        ("█", true),
        ("a", false),
    ] {
        let parts = parts(sentinel, text_only);
        for stream in generated::<Stream>(&parts) {
            let declared = parts.redactor.as_ref().unwrap();
            assert_eq!(stream.beyond(declared), None, "{sentinel}: {stream:?}");
        }
    }
}

#[test]
fn a_mistake_is_placed_and_explained() {
    let mistakes = [
        (
            "redactor",
            "stepz = []",
            "3:1: unknown key `stepz`; did you mean `steps`?",
        ),
        (
            "redactor",
            "steps = [{ wrote = 'x' }]",
            "3:12: unknown key `wrote`; did you mean `write`?",
        ),
        (
            "redactor",
            "steps = [{ secret = 'x' }]",
            "3:9: this scenario checks nothing",
        ),
        (
            "redactor",
            "steps = [{ secret = '' }]",
            "3:10: a secret cannot be empty",
        ),
        ("redactor", "steps = [{}]", "either `secret` or `write`"),
        (
            "redactor",
            "steps = [{ write = [256] }]",
            "a byte from 0 to 0xff",
        ),
        (
            "redactor",
            "steps = [{ write = { repeat = 'xy', times = 4000000000 } }]",
            "the limit is 512 KiB",
        ),
        (
            "redactor",
            "steps = []\nencodings = ['base46']",
            "did you mean `base64`?",
        ),
        (
            "redactor",
            "steps = []\nrules = ['redact.late-secrets']",
            "did you mean `redact.late-secret`?",
        ),
        (
            "redactor",
            "steps = [{ write = 'x' }]\nrules = ['redact.full-cover']",
            "4:10: no step puts",
        ),
        (
            "dotenv",
            "steps = [{ read = 'A=x y' }]\nrules = ['dotenv.core']",
            "no step puts",
        ),
        (
            "dotenv",
            "steps = [{ read = 0xe9, charset = 'utf-16le' }]",
            "only text can be saved",
        ),
        ("dotenv", "steps = []", "this scenario checks nothing"),
        (
            "run-request",
            "steps = [{ post = '{}' }]",
            "no answer to this request is wrong",
        ),
    ];
    for (part, body, message) in mistakes {
        let text = format!("title = 't'\nchecks = '{part}'\n{body}\n");
        let error = Scenario::parse("file", &text).unwrap_err().to_string();
        assert!(error.contains(message), "{body}: {error}");
    }
}

#[test]
fn evidence_spells_out_what_cannot_be_seen() {
    assert_eq!(show(b"a\x1b\xff\n"), r#""a\u001b" 0xff "\n""#);
    assert_eq!(
        show(&[b"ab".repeat(3000), b"c".into()].concat()),
        r#""ab"×3000 "c""#
    );
}

#[test]
fn only_undisputed_forms_are_demanded() {
    let demanded = |secret: &str, encoding| {
        let forms = forms::of(secret.as_bytes(), &[encoding])
            .into_iter()
            .skip(1);
        let demanded = forms.filter(|form| form.demanded);
        demanded
            .map(|form| String::from_utf8(form.bytes).unwrap())
            .collect::<Vec<_>>()
    };
    // `hunter2` is `aHVudGVyMg==`, `xhunter2` is `eGh1bnRlcjI=`, and `xyhunter2` is `eHlodW50ZXIy`.
    assert_eq!(
        demanded("hunter2", Encoding::Base64),
        ["aHVudGVyM", "h1bnRlcj", "odW50ZXIy"]
    );
    assert_eq!(demanded("a b/é", Encoding::Percent), ["a%20b%2F%C3%A9"]);
    assert_eq!(demanded("a\"\n\x01", Encoding::Json), [r#"a\"\n\u0001"#]);
    assert!(demanded("a (b)", Encoding::Percent).is_empty());
    assert!(demanded("é\"", Encoding::Json).is_empty());
}

#[test]
fn the_core_grammar_takes_no_dialect() {
    let core = grammar::read("  export A='x # y' # c\n\nB=\"1\n2\"\nC= # c\nC=YWI==").unwrap();
    let values: Vec<_> = core.values.values().collect();
    assert_eq!(values, ["x # y", "1\n2", "YWI=="]);
    for (form, _) in super::dotenv::dialect::FORMS {
        assert!(grammar::read(form).is_none(), "{form}");
    }
}

#[test]
fn a_grant_near_the_limit_is_judged_only_where_all_counts_agree() {
    let of = |bytes: usize| {
        let body = serde_json::json!({"input": "hi", "environment": {"KEY": "x".repeat(bytes)}});
        Validity::of(body.to_string().as_bytes(), &["KEY".to_owned()])
    };
    assert_eq!(of(32_757), Validity::Valid);
    assert!(matches!(of(32_768), Validity::Open(_)));
    assert!(matches!(of(32_769), Validity::Invalid(_)));
}
