//! Recipe files. They are read and checked, and never run.
//!
//! What must hold: a byte-order mark and CRLF change nothing. An error names the file and a real
//! line.

#![no_main]

use libfuzzer_sys::fuzz_target;
use scopecheck_adapters::subject::about;
use scopecheck_fuzz::{check_complaint, windows_savings};

const NAME: &str = "fuzzed";

fuzz_target!(|data: &[u8]| {
    let Ok(text) = str::from_utf8(data) else {
        return;
    };
    let outcome = about(NAME, text);
    if let Err(complaint) = &outcome {
        check_complaint(complaint, &format!("{NAME}.toml"), text);
    }
    for saved in windows_savings(data) {
        let again = about(NAME, &saved);
        assert_eq!(
            again.as_ref().ok(),
            outcome.as_ref().ok(),
            "saved as {saved:?}"
        );
    }
});
