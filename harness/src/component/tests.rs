//! The scenario formats, and the oracles' own arithmetic.

use super::{
    Case,
    dotenv::grammar,
    literal::show,
    redactor::{Encoding, forms},
    request::validity::Validity,
};

fn parse(text: &str) -> Result<Case, String> {
    let header = toml::from_str(text).unwrap();
    Case::parse(&header, text).map_err(|problem| problem.locate("file", text).to_string())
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
        (
            "dotenv",
            "steps = [{ read = 'A=1', expect = { A = 1 } }]",
            "a table whose values are strings",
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
        let error = parse(&text).unwrap_err();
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
    assert_eq!(
        demanded("a&/é", Encoding::JsonVariants),
        [r"a&/\u00e9", r"a\u0026/é", r"a&\/\u00e9", r"a\u0026/\u00E9"]
    );
    let lines = "{\r\n  MIIEvQIBADANBgkq\r\nshort-one\n----------------\n}";
    assert_eq!(demanded(lines, Encoding::Lines), ["MIIEvQIBADANBgkq"]);
    assert_eq!(
        demanded(" tok-4f9a27c1\n", Encoding::Trimmed),
        ["tok-4f9a27c1"]
    );
    assert_eq!(
        demanded(
            "pg://app:tok%404f9a27c1@db/x?a=tok-5d3b61a0",
            Encoding::UrlPassword
        ),
        ["tok%404f9a27c1", "tok@4f9a27c1"]
    );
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

#[test]
fn a_null_grant_may_be_taken_or_refused() {
    let of = |body: &str| Validity::of(body.as_bytes(), &["KEY".to_owned()]);
    for grant in [
        r#""runtime_env":null"#,
        r#""runtime_env":{},"environment":null"#,
    ] {
        assert!(matches!(
            of(&format!(r#"{{"input":"hi",{grant}}}"#)),
            Validity::Either(_)
        ));
    }
    let also_wrong = r#"{"input":"hi","runtime_env":{"PATH":"x"},"environment":null}"#;
    assert!(matches!(of(also_wrong), Validity::Invalid(_)));
}

#[test]
fn a_stated_result_is_always_judged_and_is_saved() {
    let stream = "steps = [{ secret = 'tok' }, { write = 'tok' }]";
    let files = r#"steps = [{ read = 'A=x y', expect = { "A.b" = "x\ny" } }, { read = 'A', expect = 'rejected' }]"#;
    for (part, body, rules) in [
        (
            "redactor",
            format!("rules = ['redact.full-cover']\nexpect = '[MASKED]'\n{stream}"),
            &["redact.full-cover", "redact.stated-result"][..],
        ),
        (
            "redactor",
            format!("expect = 'tok'\n{stream}"),
            &["redact.stated-result"],
        ),
        (
            "dotenv",
            files.to_owned(),
            &["dotenv.readers-agree", "dotenv.stated-result"],
        ),
    ] {
        let text = format!("title = 't'\nchecks = '{part}'\n{body}\n");
        let case = parse(&text).unwrap();
        assert_eq!(
            Vec::from_iter(case.rules().iter().map(|rule| rule.id)),
            rules
        );
        assert_eq!(
            parse(&case.to_toml(&toml::from_str(&text).unwrap())),
            Ok(case)
        );
    }
}
