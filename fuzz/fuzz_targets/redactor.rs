//! The reference redactor, against the harness's oracle and on secrets that resemble its sentinel.
//!
//! What must hold: every redactor rule, by the harness's oracle, with encodings on and off. No
//! output spells a secret that resembles the sentinel.

#![no_main]

use libfuzzer_sys::fuzz_target;
use scopecheck_harness::{
    adapter::{
        self,
        redactor::{Capabilities, Event, Released},
    },
    oracle,
};
use scopecheck_reference::redact::{Encoding, Redactor, SENTINEL, Secrets};

fuzz_target!(|data: &[u8]| {
    let Some((mode, rest)) = data.split_first() else {
        return;
    };
    let encodings: &[_] = match mode % 3 {
        0 => return check_sentinel(rest),
        1 => &[],
        _ => &[
            Encoding::Base64,
            Encoding::Percent,
            Encoding::Json,
            Encoding::Crlf,
            Encoding::Base64Wrapped,
            Encoding::JsonVariants,
            Encoding::Lines,
            Encoding::Trimmed,
            Encoding::UrlPassword,
        ],
    };
    if let Err(failure) = oracle::strict_redactor(&Reference { encodings }, rest) {
        panic!("{failure}");
    }
});

struct Reference {
    encodings: &'static [Encoding],
}

impl adapter::Redactor for Reference {
    fn redact(&self, events: &[Event]) -> adapter::Result<Released> {
        let secrets = Secrets::builder().encodings(self.encodings).build([""; 0]);
        let mut redactor = Redactor::new(secrets);
        let mut written = Vec::new();
        for event in events {
            match event {
                Event::Secret(secret) => redactor.add_secret(&**secret),
                Event::Write(input) => {
                    let mut output = Vec::new();
                    redactor.push(input, &mut output);
                    written.push(output.into());
                }
                _ => unreachable!("the oracle sends only what is declared"),
            }
        }
        let mut closed = Vec::new();
        redactor.finish(&mut closed);
        Ok(Released::new(written, closed))
    }

    fn capabilities(&self) -> Capabilities {
        let mut declared = Capabilities::default();
        declared.sentinel = SENTINEL.to_owned();
        declared.late_secrets = true;
        declared.encodings = self.encodings.iter().map(Encoding::to_string).collect();
        declared
    }
}

/// The oracle keeps its secrets unlike the sentinel. Here each line but the last is any secret at all.
fn check_sentinel(data: &[u8]) {
    /// Few enough that some sentinel suits them all.
    const MOST_SECRETS: usize = 8;
    let mut lines: Vec<_> = data.splitn(MOST_SECRETS + 1, |&b| b == b'\n').collect();
    let text = lines.pop().unwrap_or_default();
    let secrets = lines.iter().map(|line| &line[..line.len().min(24)]);
    let secrets: Vec<_> = secrets.filter(|secret| !secret.is_empty()).collect();

    let together = Secrets::new(&secrets);
    let output = together.mask(text);
    for secret in &secrets {
        let shows = output.windows(secret.len()).any(|window| window == *secret);
        assert!(!shows, "the output spells {}", secret.escape_ascii());
    }

    let mut one_by_one = Secrets::default();
    for secret in &secrets {
        one_by_one.insert(secret);
    }
    assert_eq!(
        one_by_one.mask(text),
        output,
        "the order of compiling shows"
    );
}
