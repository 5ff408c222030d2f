//! The redactor, against a brute-force model and on named cases.

use base64::{Engine, engine::general_purpose::STANDARD};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use scopecheck_reference::redact::{Encoding, Redactor, SENTINEL, Secrets};

/// What must be out once `text` has been written, if `held` bytes are held back.
fn model(secrets: &[Vec<u8>], text: &[u8], held: usize) -> Vec<u8> {
    let mut covered = vec![false; text.len() + 1];
    for (start, secret) in (0..text.len()).flat_map(|at| secrets.iter().map(move |s| (at, s))) {
        if text[start..].starts_with(secret) {
            covered[start..start + secret.len()].fill(true);
        }
    }
    let settled = text.len() - held;
    let mut output = Vec::new();
    for at in 0..=settled {
        if covered[at] && (at == 0 || !covered[at - 1]) {
            output.extend(SENTINEL.bytes());
        } else if !covered[at] && at < settled {
            output.push(text[at]);
        }
    }
    output
}

fn live_suffix(secrets: &[Vec<u8>], text: &[u8]) -> usize {
    let lengths = secrets
        .iter()
        .flat_map(|secret| (0..secret.len()).filter(|&length| text.ends_with(&secret[..length])));
    lengths.max().unwrap_or(0)
}

/// Secrets that resemble each other, at lengths that reach every stride of the
/// filter, and writes made of their parts and of filler.
fn cases() -> impl Strategy<Value = (Vec<Vec<u8>>, Vec<u8>, Vec<usize>)> {
    let alphabets = select(vec![&b"ab"[..], b"abc\0\xff", b"abcdefghijklmnop"]);
    (alphabets, select(vec![1, 3, 8, 13, 32, 80])).prop_flat_map(|(alphabet, shortest)| {
        let secrets = vec(vec(select(alphabet), shortest..shortest + 9), 1..7);
        let pieces = vec((0..7usize, 0..120usize, 0..90usize, any::<bool>()), 0..12);
        let cuts = vec(prop_oneof![0..4usize, 0..300usize], 0..12);
        (secrets, pieces, cuts).prop_map(|(secrets, pieces, cuts)| {
            let mut text = Vec::new();
            for (index, length, filler, apart) in pieces {
                let secret = &secrets[index % secrets.len()];
                text.extend(secret.iter().take(length % (2 * secret.len())));
                text.resize(text.len() + filler * usize::from(apart), b'.');
            }
            (secrets, text, cuts)
        })
    })
}

fn cut<'a>(mut text: &'a [u8], lengths: &[usize]) -> Vec<&'a [u8]> {
    let mut writes = Vec::new();
    for &length in lengths {
        writes.extend(text.split_off(..length.min(text.len())));
    }
    writes.push(text);
    writes
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_write_releases_exactly_what_is_settled(
        (secrets, text, cuts) in cases(),
        compiled_together in 0..7usize,
    ) {
        let (first, rest) = secrets.split_at(compiled_together.min(secrets.len()));
        let mut redactor = Redactor::new(Secrets::new(first));
        rest.iter().for_each(|secret| redactor.add_secret(secret));

        let (mut written, mut output) = (Vec::new(), Vec::new());
        for write in cut(&text, &cuts) {
            written.extend(write);
            redactor.push(write, &mut output);
            prop_assert_eq!(&output, &model(&secrets, &written, live_suffix(&secrets, &written)));
        }
        redactor.finish(&mut output);
        prop_assert_eq!(output, model(&secrets, &text, 0));
    }

    #[test]
    fn a_late_secret_does_not_disturb_a_match_under_way((secrets, text, cuts) in cases()) {
        let mut redactor = Redactor::new(Secrets::new(&secrets));
        let mut output = Vec::new();
        for (length, write) in (0..).step_by(7).zip(cut(&text, &cuts)) {
            redactor.push(write, &mut output);
            redactor.add_secret("z".repeat(length));
        }
        redactor.finish(&mut output);
        prop_assert_eq!(output, model(&secrets, &text, 0));
    }
}

#[test]
fn masks_a_secret_at_every_offset_near_a_block_boundary() {
    let secret = "0123456789abcdefghijklmnopqrstuvwxyz";
    let secrets = Secrets::new([secret]);
    for offset in 16_300..16_400 {
        let filler = ".".repeat(offset);
        let masked = secrets.mask_str(&format!("{filler}{secret}{filler}"));
        assert!(masked == format!("{filler}{SENTINEL}{filler}"), "{offset}");
    }
}

#[test]
fn masks_a_secret_longer_than_a_block_and_releases_a_near_miss() {
    let secret = "a".repeat(50_000) + "b";
    let secrets = Secrets::new([&secret]);
    assert_eq!(secrets.mask_str(&format!("aa{secret}a")), "aa[MASKED]a");
    let near_miss = "a".repeat(120_000) + "c";
    assert!(secrets.mask_str(&near_miss) == near_miss);
}

#[test]
fn tells_all_256_bytes_apart_after_a_shared_prefix() {
    let secret = |byte: u8| [b'x', byte, !byte, b'y'];
    let secrets = Secrets::new((0..=255).map(secret));
    for byte in 0..=255 {
        assert_eq!(secrets.mask(&secret(byte)), SENTINEL.as_bytes());
        let other = [b'x', byte, byte, b'y'];
        assert_eq!(secrets.mask(&other), other);
    }
}

#[test]
fn masks_each_of_thousands_of_late_secrets() {
    let mut redactor = Redactor::new(Secrets::default());
    let mut output = Vec::new();
    for n in 0..3000 {
        redactor.add_secret(format!("token-{n};"));
        redactor.push(format!("token-{}; ", n / 2).as_bytes(), &mut output);
    }
    assert!(output == "[MASKED] ".repeat(3000).as_bytes());
}

#[test]
fn a_finished_redactor_starts_afresh() {
    let mut redactor = Redactor::new(Secrets::new(["abab"]));
    let mut output = Vec::new();
    for stream in ["abab", "abab", "ab", "ab"] {
        redactor.push(stream.as_bytes(), &mut output);
        redactor.finish(&mut output);
    }
    assert_eq!(output, b"[MASKED][MASKED]abab");
}

#[test]
fn masks_each_encoding() {
    use Encoding::*;
    let secret = "a/b \"é\"\n~?>(😀";
    // Written by Python's base64, urllib and json, and by Node's URL functions.
    let cases = [
        (Base64, "YS9iICLDqSIKfj8+KPCfmIAK", "[MASKED]AK"),
        (Base64, "dWEvYiAiw6kiCn4/Pijwn5iACg==", "dW[MASKED]Cg=="),
        (Base64, "dXZhL2IgIsOpIgp+Pz4o8J+YgAo=", "dXZ[MASKED]Ao="),
        (Base64Url, "YS9iICLDqSIKfj8-KPCfmIAK", "[MASKED]AK"),
        (Base64Url, "dWEvYiAiw6kiCn4_Pijwn5iACg==", "dW[MASKED]Cg=="),
        (Base64Url, "dXZhL2IgIsOpIgp-Pz4o8J-YgAo=", "dXZ[MASKED]Ao="),
        (
            Percent,
            "a%2Fb%20%22%C3%A9%22%0A~%3F%3E%28%F0%9F%98%80",
            SENTINEL,
        ),
        (
            PercentVariants,
            "a/b%20%22%C3%A9%22%0A~%3F%3E%28%F0%9F%98%80",
            SENTINEL,
        ),
        (
            PercentVariants,
            "a%2Fb+%22%C3%A9%22%0A~%3F%3E%28%F0%9F%98%80",
            SENTINEL,
        ),
        (
            PercentVariants,
            "a%2fb%20%22%c3%a9%22%0a~%3f%3e%28%f0%9f%98%80",
            SENTINEL,
        ),
        (
            PercentVariants,
            "a%2Fb%20%22%C3%A9%22%0A~%3F%3E(%F0%9F%98%80",
            SENTINEL,
        ),
        (
            PercentVariants,
            "a%2Fb+%22%C3%A9%22%0A%7E%3F%3E%28%F0%9F%98%80",
            SENTINEL,
        ),
        (Json, r#"a/b \"é\"\n~?>(😀"#, SENTINEL),
        (JsonAscii, r#"a/b \"\u00e9\"\n~?>(\ud83d\ude00"#, SENTINEL),
        (Crlf, "a/b \"é\"\r\n~?>(😀", SENTINEL),
    ];
    for (encoding, text, expected) in cases {
        let secrets = Secrets::builder().encodings(&[encoding]).build([secret]);
        assert_eq!(secrets.mask_str(text), expected, "{encoding}");
        assert_eq!(Secrets::new([secret]).mask_str(text), text);
    }
}

#[test]
fn masks_json_as_each_language_writes_it() {
    let secrets = Secrets::builder().encodings(&[Encoding::JsonVariants]);
    let secrets = secrets.build(["</a&'=+\"é\x1b"]);
    let cases = [
        ("Go", r#"\u003c/a\u0026'=+\"é\u001b"#),
        ("Gson", r#"\u003c/a\u0026\u0027\u003d+\"é\u001b"#),
        ("Jackson", r#"</a&'=+\"é\u001B"#),
        ("PHP", r#"<\/a&'=+\"\u00e9\u001b"#),
        (".NET", r"\u003C/a\u0026\u0027=\u002B\u0022\u00E9\u001B"),
        ("Swift", r#"<\/a&'=+\"é\u001b"#),
    ];
    for (writer, text) in cases {
        assert_eq!(secrets.mask_str(text), SENTINEL, "{writer}");
    }
}

#[test]
fn masks_wrapped_base64_wherever_the_secret_meets_a_line_end() {
    let secret = "0123456789abcdefghij".repeat(6);
    let secrets = Secrets::builder().encodings(&[Encoding::Base64Wrapped]);
    let secrets = secrets.build([&secret]);
    for (width, line_end) in [
        (76, "\n"),
        (76, "\r\n"),
        (64, "\n"),
        (64, "\n    "),
        (60, " "),
    ] {
        for before in 0..60 {
            let encoded = STANDARD.encode(format!("{}{secret}\n", "-".repeat(before)));
            let lines: Vec<_> = encoded.as_bytes().chunks(width).collect();
            let wrapped = lines.join(line_end.as_bytes());
            let mut masked = secrets.mask(&wrapped);

            let (mut redactor, mut streamed) = (Redactor::new(secrets.clone()), Vec::new());
            wrapped
                .chunks(1)
                .for_each(|byte| redactor.push(byte, &mut streamed));
            redactor.finish(&mut streamed);
            assert_eq!(streamed, masked);

            masked.retain(|byte| !byte.is_ascii_whitespace());
            assert_eq!(masked, secrets.mask(encoded.as_bytes()), "{width} {before}");
            assert!(masked.len() < encoded.len() - secret.len());
        }
    }
}

#[test]
fn a_short_secret_does_not_mask_single_letters_as_base64() {
    let secrets = Secrets::builder().encodings(Encoding::ALL).build(["1"]);
    assert_eq!(secrets.mask_str("ME 1"), "ME [MASKED]");
}

#[test]
fn the_sentinel_never_helps_to_spell_a_secret() {
    let cases: [&[&str]; 5] = [
        &["MASK"],
        &["x[MASKED]y"],
        &["D]y"],
        &["x["],
        &["[", "<", "(", "*", "#"],
    ];
    for confusing in cases {
        let mut secrets = Secrets::new(["key"]);
        secrets.extend(confusing);
        let output = secrets.mask_str("xkeyy");
        assert_eq!(output, format!("x{}y", secrets.sentinel()));
        assert!(confusing.iter().all(|secret| !output.contains(secret)));
    }
}

#[test]
fn a_new_sentinel_suits_the_earlier_secrets_too() {
    let mut secrets = Secrets::new(["hidden"]);
    secrets.insert("MASK");
    assert_eq!(secrets.sentinel(), "(withheld)");
}

#[test]
fn debug_shows_neither_a_secret_nor_held_text() {
    let mut redactor = Redactor::new(Secrets::new(["hunter2"]));
    redactor.push(b"hunt", &mut Vec::new());
    assert_eq!(
        format!("{redactor:?}"),
        "Redactor { secrets: Secrets { encodings: [], .. }, .. }"
    );
}
