//! The secrets of a `.env` file, on named cases and against the real bash.

use std::{collections::BTreeMap, fs, process::Command};

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use scopecheck_reference::redact::{Encoding, EnvEntry, EnvFile, SENTINEL, Secrets};

fn secrets(file: &str) -> Secrets {
    let environment = BTreeMap::from([("OUTER".to_owned(), "from-outside".to_owned())]);
    let file = EnvFile::parse(file.as_bytes(), &environment).expect(file);
    let values = file.entries().iter().flat_map(EnvEntry::values);
    Secrets::builder().encodings(Encoding::PARTS).build(values)
}

#[test]
fn masks_what_each_reader_gives() {
    let cases = [
        // bash
        (r"K=tok\ 4f9a\27c1", "tok 4f9a27c1"),
        (r#"K='tok'"-4f9a"27c1"#, "tok-4f9a27c1"),
        (r"K='it'\''s-4f9a27'", "it's-4f9a27"),
        (r"K=$'tok\t\x34f9a\0627'", "tok\t4f9a27"),
        ("K=\"tok-4f9a\\\n27c1\"", "tok-4f9a27c1"),
        ("K=tok-4f9a$UNSET-27c1", "tok-4f9a-27c1"),
        ("A=tok\nK=\"$A-4f9a${B:-27c1}\"", "tok-4f9a27c1"),
        ("K=tok-$OUTER", "tok-from-outside"),
        ("K=tok-\nK+=4f9a27c1", "tok-4f9a27c1"),
        ("set -a\ndeclare -x A=1 K=\"tok-4f9a27c1\"", "tok-4f9a27c1"),
        ("K=$(date)tok-4f9a27c1", "tok-4f9a27c1"),
        // python-dotenv
        (r"K='it\'s-4f9a\\27'", r"it's-4f9a\27"),
        (r#"K="tok\b4f9a\'27""#, "tok\x084f9a'27"),
        ("A=tok\nK='${A}-4f9a27c1'", "tok-4f9a27c1"),
        // npm dotenv
        ("K=tok-4f9a#27c1", "tok-4f9a"),
        ("K=`tok-4f9a\n27c1`", "tok-4f9a\n27c1"),
        (r#"K="tok\"4f9a\n27""#, "tok\\\"4f9a\n27"),
        ("K: tok-4f9a27c1==", "tok-4f9a27c1=="),
        // An earlier value, and a line of a key whose `\n` the program undoes.
        ("K=tok-4f9a27c1\nK=other", "tok-4f9a27c1"),
        (r"K='BEGIN\nMIIEvQIBADANBgkq\nEND'", "MIIEvQIBADANBgkq"),
        // Credentials in URLs.
        ("K=redis://:p%40ss-4f9a@cache:6379/0", "p@ss-4f9a"),
        ("K=pg://app:p@ss/4f9a@db", "p@ss/4f9a"),
        ("K=pg://app:pa/ss-4f9a@db/x", "pa/ss-4f9a"),
        (
            "K='amqp://a:first-4f9a@h,amqp://b:next-27c1@h'",
            "next-27c1",
        ),
        ("K='jdbc:pg://db/x?ssl=1&password=tok-4f9a'", "tok-4f9a"),
        (
            "K=https://0123456789abcdef0123@errors.test/1",
            "0123456789abcdef0123",
        ),
    ];
    for (file, printed) in cases {
        assert_eq!(secrets(file).mask_str(printed), SENTINEL, "{file}");
    }
}

#[test]
fn a_reading_or_part_that_would_mangle_text_is_left_out() {
    let cases = [
        ("K=pa$word-4f9a", "pa"),
        ("K=1#4f9a27c1", "2026-12-18"),
        ("K=true\nK=tok-4f9a27", "true"),
        ("K='{\n  \"k\": \"4f9a27c1\"\n}'", "{ }"),
        ("K='a\n----------\nb'", "----------"),
        ("K='    on    '", "on"),
        (
            "K=pg://app:app@db.internal:5432/orders",
            "app db.internal 5432 orders",
        ),
        ("K=https://h.test:8080/users/a@b.test", "8080/users/a"),
    ];
    for (file, harmless) in cases {
        assert_eq!(secrets(file).mask_str(harmless), harmless, "{file}");
    }
}

#[test]
fn tells_settings_from_short_secrets() {
    let settings = "DEBUG=1 LOG_LEVEL=info NODE_ENV=production PORT=8080 HOST=0.0.0.0 TZ=UTC \
        WAIT=30s RATIO=0.75 DELAY=300000 LANG=en_US.UTF-8 DB_USER=orders VERBOSE=True \
        MAX_TOKENS=4096 TOKEN_TTL=3600 AUTH_ENABLED=true USE_AUTH=1 BYPASS_CACHE=0 KEYBOARD=us";
    let secrets = "PIN=1234 adminPin=12 PIN2=1234 PGPASSWORD=postgres DBPASS=admin OTP=1 \
        DOOR_CODE=4821 API_KEY=test SECRET_KEY_BASE=dev USE_PIN=1234 MAX_PASSWORD=apple \
        A=hunter2 A=aB3x9 A=qZxWv A=482913 A=lighthouse TOKEN_TTL=tok-4f9a27";
    for (lines, expected) in [(settings, true), (secrets, false)] {
        for line in lines.split(' ') {
            let file = EnvFile::parse(line.as_bytes(), &BTreeMap::new()).unwrap();
            assert_eq!(file.entries()[0].is_setting(), expected, "{line}");
        }
    }
}

#[test]
fn a_line_that_no_reader_takes_is_refused_without_its_text() {
    for file in [
        "A=1\nK='hunter2\n",
        "A=1\nhunter2\n",
        "A=1\nK=\"x\nB=\"hunter2\"",
    ] {
        let error = EnvFile::parse(file.as_bytes(), &BTreeMap::new()).unwrap_err();
        let error = error.to_string();
        assert!(error.starts_with("line 2: ") && !error.contains("hunter2"));
    }
}

#[test]
fn references_cannot_blow_a_small_file_up() {
    let file = "A=0123456789\n".to_owned() + &"A=${A}${A}\n".repeat(100);
    let parsed = EnvFile::parse(file.as_bytes(), &BTreeMap::new()).unwrap();
    let values = parsed.entries().iter().flat_map(EnvEntry::values);
    assert!(values.map(Vec::len).sum::<usize>() < 256 << 10);
}

/// Ways to write a value for bash. The last three leave some of its syntax live, as people do.
const STYLES: [fn(&str) -> String; 8] = [
    |value| format!("'{}'", value.replace('\'', r"'\''")),
    |value| format!("'{}'", value.replace('\'', r#"'"'"'"#)),
    |value| format!("\"{}\"", escape(value, |c| "\"\\$`".contains(c))),
    |value| format!("$'{}'", value.as_bytes().escape_ascii()),
    |value| escape(value, |c| !c.is_alphanumeric()).replace("\\\n", "'\n'"),
    |value| {
        format!(
            "\"{}\"",
            value.replace(['"', '`', '(', '{', '[', '\\'], r"\n")
        )
    },
    |value| {
        value.replace(
            |c: char| c.is_whitespace() || "\"'`\\(){[<>|&;".contains(c),
            ".",
        )
    },
    |value| format!("\"{}${{K0}}\"", escape(value, |c| "\"\\$`".contains(c))),
];

fn escape(value: &str, is_special: fn(char) -> bool) -> String {
    let escaped = |c| is_special(c).then_some('\\').into_iter().chain([c]);
    value.chars().flat_map(escaped).collect()
}

/// A secret, and how its line is written: the style, what comes before, and what comes after.
fn assignments() -> impl Strategy<Value = Vec<(String, usize, String, String)>> {
    // It has eight digits at each end, so that no reading of it is too short to mask.
    let secret = "[0-9]{8}[ -~\t\n\\\\$'\"#nté日]{0,16}[.][0-9]{8}";
    let (before, after) = ("(export |  |declare -x )?", "(;| # it's| )?");
    vec((secret, 0..STYLES.len(), before, after), 1..6)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nothing_that_bash_prints_of_a_file_shows(assignments in assignments()) {
        let (mut file, mut print) = (String::new(), r". ./.env && printf '%s\0'".to_owned());
        for (number, (secret, style, before, after)) in assignments.iter().enumerate() {
            // What only the running shell knows, such as its process id, is no secret of the file.
            let written = STYLES[*style](secret);
            let unknowable = ["$$", "$0", "$-", "$_"].iter().any(|name| secret.contains(name));
            let written = if unknowable { STYLES[style % 5](secret) } else { written };
            file += &format!("{before}K{number}={written}{after}\n");
            print += &format!(" \"$K{number}\"");
        }
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(".env"), &file).unwrap();
        let mut bash = Command::new("bash");
        bash.args(["--norc", "-c", &print]).env_clear().current_dir(&folder);
        let printed = bash.output().unwrap();
        prop_assert!(printed.status.success() && printed.stderr.is_empty(), "{file}");

        let secrets = secrets(&file);
        let expected = format!("{}\0", secrets.sentinel()).repeat(assignments.len());
        let masked = secrets.mask(&printed.stdout);
        prop_assert_eq!(String::from_utf8_lossy(&masked), expected, "{}", file);
    }
}
