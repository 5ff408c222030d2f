//! The `.env` reader, on its own dialect and on files as people save them.

use proptest::{prelude::*, test_runner::RngSeed};
use scopecheck_reference::dotenv::{self, Error, Problem, SIZE_LIMIT, Warning};

fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes_of).collect()
}

#[test]
fn reads_each_form() {
    let cases = [
        ("K=", ""),
        ("K= # note", ""),
        ("K=\"\"#note", ""),
        ("\t export\tK = two words \t", "two words"),
        ("export=1\nexport =2\nK=old\n# K=comment\nK=new", "new"),
        ("K=#fff a#b # it's a note", "#fff a#b"),
        ("K=dG9rZW4==", "dG9rZW4=="),
        ("K=it's \"so\"", "it's \"so\""),
        (r"K=C:\new\", r"C:\new\"),
        (r"K='C:\new\' # note", r"C:\new\"),
        (r#"K="\n\r\t\"\\\d""#, "\n\r\t\"\\\\d"),
        ("K='one\n# two\nL=3'", "one\n# two\nL=3"),
        ("K=`a #b` # note", "a #b"),
        ("K=`it's\n\"two\"`\nL=1", "it's\n\"two\""),
        ("K=`a\nL=`b`", "`a"),
        ("L=1\nK=\"$L ${L} $(id) `id`\"", "$L ${L} $(id) `id`"),
        (
            "K=\u{a0}a\u{2028}b\u{85}c\x0c",
            "\u{a0}a\u{2028}b\u{85}c\x0c",
        ),
        ("a.b-c=1\n\u{feff}K=joined", "joined"),
    ];
    for (text, value) in cases {
        let file = dotenv::parse(text.as_bytes()).unwrap();
        assert_eq!(file.get("K"), Some(value), "{text:?}");
    }
}

#[test]
fn every_way_of_saving_reads_the_same() {
    let text = "A=é😀\n# note\nB=\"one\ntwo\"\n";
    let expected = dotenv::parse(text.as_bytes()).unwrap();
    assert_eq!(expected.get("B"), Some("one\ntwo"));
    for mark in ["", "\u{feff}"] {
        for line_end in ["\n", "\r\n", "\r"] {
            let text = mark.to_owned() + &text.replace('\n', line_end);
            let little = utf16(&text, u16::to_le_bytes);
            let big = utf16(&text, u16::to_be_bytes);
            for bytes in [text.as_bytes(), &little, &big] {
                assert_eq!(dotenv::parse(bytes).unwrap(), expected, "{bytes:?}");
            }
        }
    }
}

#[test]
fn a_legacy_line_leaves_the_utf8_lines_alone() {
    let file = dotenv::parse(b"A=\xc3\xa9\r\nB=\xe9\x80\x9f!\xff\r\nC=\xe9\r\n").unwrap();
    assert_eq!(Vec::from_iter(file.values().values()), ["é", "é€Ÿ!ÿ", "é"]);
    assert!(matches!(
        file.warnings(),
        [Warning::LegacyText { line: 2, .. }]
    ));
}

#[test]
fn names_the_line_and_the_problem() {
    let appended = [b"A=1\n", &utf16("B=2\n", u16::to_le_bytes)[..]].concat();
    let cases: [(&[u8], _, _); 10] = [
        (b"A='1\n2'\r\n\nhunter2\nB=1", 4, Problem::NoAssignment),
        (b"A: hunter2", 1, Problem::NoAssignment),
        (b"=hunter2", 1, Problem::BadKey),
        (b"set A=hunter2", 1, Problem::BadKey),
        (b"A=1\rB=\"hunter2\\\"\nC=3", 2, Problem::UnclosedQuote),
        (b"A=\"hunter2\nB=\"2\"", 1, Problem::TextAfterQuote),
        (&appended, 2, Problem::Nul),
        (b"\xff\xfe\0\0A\0\0\0", 1, Problem::Nul),
        (b"\xff\xfe\n\0A\0=\0\0\xd8", 2, Problem::BrokenUtf16),
        (b"\xff\xfeA\0=\0x", 1, Problem::BrokenUtf16),
    ];
    for (bytes, expected_line, expected_problem) in cases {
        let Err(Error::Malformed { line, problem, .. }) = dotenv::parse(bytes) else {
            panic!("{} was not refused", bytes.escape_ascii());
        };
        assert_eq!((line, problem), (expected_line, expected_problem));
    }
}

#[test]
fn reads_a_value_up_to_the_limit() {
    let mut bytes = b"A=".to_vec();
    bytes.resize(SIZE_LIMIT, b'x');
    let file = dotenv::parse(&bytes).unwrap();
    assert_eq!(file.get("A").map(str::len), Some(SIZE_LIMIT - 2));
    bytes.push(b'x');
    assert!(matches!(dotenv::parse(&bytes), Err(Error::TooLarge)));
}

#[test]
fn debug_shows_no_text() {
    let file = dotenv::parse(b"A=hunter2").unwrap();
    assert_eq!(
        format!("{file:?}"),
        "Dotenv { entries: 1, warnings: [], .. }"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_quoted_value_reads_back(value in "[\0nr\"'\\\\\r\n\t #$=é\u{feff}]{0,8}") {
        let Some(quoted) = dotenv::quote(&value) else {
            prop_assert!(value.contains('\0'));
            return Ok(());
        };
        let file = dotenv::parse(format!("A={quoted}\nB=1").as_bytes()).unwrap();
        prop_assert_eq!(Vec::from_iter(file.values().values()), [&value, "1"]);
    }
}
